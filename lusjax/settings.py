"""Settings are frozen dataclasses. Files hold nested changes to them; runs and data sets store them whole."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, asdict, field, fields, is_dataclass, replace
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic_core.core_schema import custom_error_schema

from lusjax.errors import SettingsError

Settings = TypeVar("Settings")
_FORMERLY = "formerly"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def checked(kind: type[Settings]) -> type[Settings]:
    """A frozen dataclass whose fields' types and ranges are checked as it is made."""
    made: Any = pydantic.dataclasses.dataclass(kind, frozen=True, config={"extra": "forbid"})
    build = made.__init__

    @wraps(build)
    def build_or_explain(self: Settings, *values: Any, **keywords: Any) -> None:
        try:
            build(self, *values, **keywords)
        except pydantic.ValidationError as error:
            raise _explained(error, kind) from None

    made.__init__ = build_or_explain
    return made


def between(low: float, high: float) -> Any:
    """The range of a `checked` field, as in `Annotated[float, between(0, 1)]`."""
    return pydantic.GetPydanticSchema(
        lambda kind, schema_of: custom_error_schema(
            schema_of(Annotated[kind, pydantic.Field(ge=low, le=high)]),
            "range",
            custom_error_message=f"it must be {'a whole number ' * (kind is int)}from {low:g} to {high:g}",
        )
    )


Share = Annotated[float, between(0, 1)]


def changed_default(default: Settings, *, formerly: Settings) -> Settings:
    """A default that has changed. Settings stored before the field existed get `formerly` instead."""
    return field(default=default, metadata={_FORMERLY: formerly})


def merge_settings(default: Settings, changes: Mapping[str, Any]) -> Settings:
    """`default` with nested `changes`. At every depth, what they leave out keeps its value in `default`."""
    return parse_settings(type(default), _merged(default, changes))


def stored_settings(default: Settings, stored: Mapping[str, Any]) -> Settings:
    """Read settings that any release stored. A missing key gets the value that earlier releases used."""
    return merge_settings(_former(default), stored)


def parse_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build the dataclass `kind` from stored `values`. An unknown key or a wrong type is named."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(values, extra="forbid")
    except pydantic.ValidationError as error:
        raise _explained(error, kind) from None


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


def as_begun(asked: Settings, stored: Mapping[str, Any], today: Any = None, former: Any = None) -> Settings:
    """The settings with which to resume a `stored` run: `asked`, but with the run's own old defaults."""
    changes = {}
    today = _defaults(asked) if today is None else _values(today)
    former = _former_values(asked, today) if former is None else _values(former)
    for name in today.keys() & former.keys():
        value, was = getattr(asked, name), stored.get(name, _as_json(former[name]))
        if is_dataclass(value) and is_dataclass(today[name]) and isinstance(was, dict):
            changes[name] = as_begun(value, was, today[name], former[name])
        elif value == today[name] != former[name] and was == _as_json(former[name]):
            changes[name] = former[name]
    return replace(asked, **changes)  # type: ignore[type-var]


def differences(stored: Any, current: Any, key: str = "", former: Any = None) -> list[str]:
    """How `current` settings differ from the JSON values that were `stored`, as a phrase for each."""
    if isinstance(stored, dict) and (is_dataclass(current) or isinstance(current, Mapping)):
        values = _values(current)
        before = _values(former) if former else _former_values(current, _defaults(current))
        stored = {name: _as_json(value) for name, value in before.items()} | stored
        parts = [(name, stored.get(name), values.get(name), before.get(name)) for name in values | stored]
    elif isinstance(stored, list) and isinstance(current, list | tuple) and any(map(is_dataclass, current)):
        parts = [(str(index), *pair, None) for index, pair in enumerate(zip_longest(stored, current))]
    else:
        now = _as_json(current)
        return [] if stored == now else [f"{key} is {stored} there and {now} here"]
    prefix = f"{key}." if key else ""
    return [line for name, old, new, usual in parts for line in differences(old, new, prefix + name, usual)]


def _explained(error: pydantic.ValidationError, kind: Any) -> SettingsError:
    first = error.errors()[0]
    outer, *inner = first["loc"] or [kind.__name__]
    key = ".".join(map(str, [fields(kind)[outer].name if isinstance(outer, int) else outer, *inner]))
    if first["type"] == "range":
        given = first["input"]
        return SettingsError(
            f"{key} is {f'{given:g}' if isinstance(given, float) else repr(given)}; {first['msg']}"
        )
    cause = "unknown setting" if first["type"] == "unexpected_keyword_argument" else first["msg"]
    return SettingsError(f"{key}: {cause}")


def _merged(default: Any, changes: Any) -> Any:
    if not (is_dataclass(default) and isinstance(changes, Mapping)):
        return changes
    values = _values(default)
    return values | {name: _merged(values.get(name), change) for name, change in changes.items()}


def _former(settings: Any) -> Any:
    """Default settings, as they were before any default changed."""
    if not is_dataclass(settings) or isinstance(settings, type):
        return settings
    return replace(settings, **_former_values(settings, _values(settings)))


def _former_values(settings: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    changed = {each.name: each.metadata for each in (fields(settings) if is_dataclass(settings) else ())}
    return {name: changed[name].get(_FORMERLY, _former(value)) for name, value in defaults.items()}


def _values(settings: Any) -> dict[str, Any]:
    if isinstance(settings, Mapping):
        return dict(settings)
    return {each.name: getattr(settings, each.name) for each in fields(settings)}


def _defaults(settings: Any) -> dict[str, Any]:
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in (fields(settings) if is_dataclass(settings) else ())
        if (each.default, each.default_factory) != (MISSING, MISSING)
    }


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=asdict))
