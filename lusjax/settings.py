"""Settings are frozen dataclasses. Files, weights and stored runs hold nested changes to them."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from lusjax.errors import SettingsError

Settings = TypeVar("Settings")


def merge_settings(default: Settings, changes: Mapping[str, Any]) -> Settings:
    """`default` with nested `changes`. At every depth, what they leave out keeps its value in `default`."""
    return parse_settings(type(default), _merged(default, changes))


def parse_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build the dataclass `kind` from stored `values`. An unknown key or a wrong type is named."""
    try:
        return TypeAdapter(kind).validate_python(values, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = "unknown setting" if first["type"] == "unexpected_keyword_argument" else first["msg"]
        raise SettingsError(f"{key}: {cause}") from None


def load_settings(default: Settings, path: Path | str | None) -> Settings:
    """`default` with the changes in a TOML file, if one is given."""
    if path is None:
        return default
    try:
        return merge_settings(default, tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise SettingsError(f"{path}: {error}") from None


def differences(stored: Any, current: Any, key: str = "", default: Any = None) -> list[str]:
    """How `current` settings differ from the JSON values that were `stored`, as a phrase for each.

    A setting that is newer than the stored ones counts as stored with its default. So the default of a new
    setting must do what was done without it.
    """
    if isinstance(stored, dict) and (is_dataclass(current) or isinstance(current, Mapping)):
        values, defaults = _values(current), _values(default) if default else _field_defaults(current)
        stored = {name: _as_json(value) for name, value in defaults.items()} | stored
        parts = [(name, stored.get(name), values.get(name), defaults.get(name)) for name in values | stored]
    elif isinstance(stored, list) and isinstance(current, list | tuple) and any(map(is_dataclass, current)):
        pairs = enumerate(zip_longest(stored, current))
        parts = [(str(index), old, new, None) for index, (old, new) in pairs]
    else:
        return (
            [] if stored == _as_json(current) else [f"{key} is {stored} there and {_as_json(current)} here"]
        )
    prefix = f"{key}." if key else ""
    return [line for name, old, new, usual in parts for line in differences(old, new, prefix + name, usual)]


def _merged(default: Any, changes: Any) -> Any:
    if not (is_dataclass(default) and isinstance(changes, Mapping)):
        return changes
    values = _values(default)
    return values | {name: _merged(values.get(name), change) for name, change in changes.items()}


def _values(settings: Any) -> dict[str, Any]:
    if isinstance(settings, Mapping):
        return dict(settings)
    return {field.name: getattr(settings, field.name) for field in fields(settings)}


def _field_defaults(settings: Any) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in (fields(settings) if is_dataclass(settings) else ())
        if (field.default, field.default_factory) != (MISSING, MISSING)
    }


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=asdict))
