"""Result files: one JSON a clip or scan."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from lusjax import __version__
from lusjax.errors import LusjaxError
from lusjax.lines import ClipLines

FORMAT_VERSION = 1
RECORD_VERSION = 1

Record = dict[str, Any]
_CLIP_LINES = TypeAdapter(ClipLines)


def plain(value: Any) -> Any:
    """Dataclasses, tuples and NumPy values as the types that JSON has, with floats to seven figures."""
    if isinstance(value, (float, np.floating)):
        return float(f"{value:.7g}")
    if isinstance(value, (tuple, list, np.ndarray)):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return value.item() if isinstance(value, np.generic) else value


def format_result(source: str, record: Mapping[str, Any]) -> str:
    """A result as JSON, with one line for each field, and for each frame."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(text, value)) + "\n ]"
        return json.dumps(value, allow_nan=False)

    whole = {"format_version": FORMAT_VERSION, "source": source, **record}
    return "{\n" + ",\n".join(f' "{key}": {text(value)}' for key, value in whole.items()) + "\n}\n"


def format_record(record: Mapping[str, Any]) -> str:
    """An evaluation or an agreement as JSON, under the versions of its format and of the package."""
    versions = {"format_version": RECORD_VERSION, "lusjax_version": __version__}
    return json.dumps(plain({**versions, **record}), indent=1, allow_nan=False) + "\n"


def read_result(path: Path) -> Record:
    """Read a result file, and check its version."""
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise LusjaxError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise LusjaxError(f"{path}: not JSON, or cut short") from None
    if not isinstance(record, dict) or not isinstance(record.get("source"), str):
        raise LusjaxError(f"{path}: not a lusjax result")
    if (version := record.get("format_version")) != FORMAT_VERSION:
        raise LusjaxError(f"{path}: format version {version!r}, but this lusjax reads {FORMAT_VERSION}")
    return record


def lines_to_record(lines: ClipLines) -> Record:
    """A clip's lines as the fields of its result, the summary first."""
    record = plain(lines)
    return {"summary": record.pop("summary"), **record, "frames": record["frames"]}


def lines_from_record(record: Record) -> ClipLines:
    """The inverse of `lines_to_record`."""
    try:
        return _CLIP_LINES.validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        raise LusjaxError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def read_lines(path: Path) -> tuple[str, ClipLines]:
    """(source, lines) of a result of `lusjax blines`."""
    record = read_result(path)
    try:
        return record["source"], lines_from_record(record)
    except LusjaxError as error:
        raise LusjaxError(f"{path}: {error}") from None
