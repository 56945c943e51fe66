"""A MkDocs hook that writes the reference from the code, wherever a page has `<!-- NAME -->`."""

import inspect
import json
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any, get_type_hints

import pydantic
import typer
from mkdocs.structure.pages import Page

import lusjax
from lusjax.cli import build_app
from lusjax.scan.probes import PROBES
from lusjax.workflows.train import MODELS

SETTINGS = {
    "blines": "lusjax:DetectionSettings",
    "beamform": "lusjax.physics.beamforming:BeamformSettings",
    "simulate": "lusjax:SimulationSettings",
    "dataset": "lusjax.simulation.recipe:DatasetSettings",
    **{f"train {name}": model.recipe for name, model in MODELS.items()},
}


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.name == "readers":  # It shows each module's rules, without its functions.
        return re.sub(r"(?m)^::: .+", r"\g<0>\n    options: {members: false}", markdown)
    for part in (commands, settings, probes, public_names):
        if (mark := f"<!-- {part.__name__} -->") in markdown:
            markdown = markdown.replace(mark, "\n\n".join(part()))
    return markdown


def public_names() -> Iterator[str]:
    """The functions, and then the classes."""
    return (f"::: lusjax.{name}" for name in sorted(lusjax.__all__, key=str.swapcase))


def probes() -> Iterator[str]:
    rows = ["|Name|Elements|Pitch, mm|MHz|Bandwidth|Sequence|Aperture|Events|", "|---" * 8 + "|"]
    for name, probe in PROBES.items():
        suited = lusjax.Acquisition().with_probe(name)
        rows.append(
            f"|{name}|{probe.elements}|{probe.pitch_m * 1e3:g}|{probe.center_frequency_hz / 1e6:g}"
            f"|{probe.bandwidth:g}|{suited.sequence}|{suited.channels}|{suited.events}|"
        )
    yield "\n".join(rows)


def commands(group: Any = None, prefix: str = "") -> Iterator[str]:
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
            continue
        yield f"## {prefix}{name}\n\n{command.help}"
        yield _table("Option", [_option_row(option) for option in command.params])


def _option_row(option: Any) -> tuple[str, str, str]:
    is_argument = option.param_type_name == "argument"
    names = [option.metavar or option.name.upper()] if is_argument else option.opts + option.secondary_opts
    default = "" if option.default is None or option.default is False else _toml(option.default)
    return ", ".join(f"`{name}`" for name in names), "required" if option.required else default, option.help


def settings() -> Iterator[str]:
    described: dict[type, tuple[str, Any]] = {}
    for command, kind in SETTINGS.items():
        yield from _describe(resolve_name(kind)(), command, "", described)


def _describe(default: Any, command: str, key: str, described: dict[type, tuple[str, Any]]) -> Iterator[str]:
    """A table of keys, and then the tables within it. A class is described once, and later linked to."""
    anchor = re.sub(r"[ .]", "-", f"{command} {key}".strip())
    described[type(default)] = anchor, default
    text, meanings = _documentation(type(default))
    hints = get_type_hints(type(default), include_extras=True)
    rows, inner = [], []
    for name in (field.name for field in fields(default)):
        value, meaning = getattr(default, name), meanings.get(name, "")
        if not is_dataclass(value):
            rows.append((f"`{name}`", _toml(value), f"{meaning} {_allowed(hints[name])}"))
            continue
        if type(value) not in described:
            inner += _describe(value, command, f"{key}.{name}".lstrip("."), described)
        target, first = described[type(value)]
        changes = "".join(f", {each}" for each in _changes(first, value))
        rows.append((f"`{name}`", f"[A table](#{target}){changes}", meaning))
    yield f"### `[{key}]` {{#{anchor}}}" if key else f"## {command} {{#{anchor}}}"
    yield f"{text}\n\nIn Python: `{type(default).__module__}.{type(default).__name__}`."
    yield _table("Key", rows)
    yield from inner


def _changes(first: Any, other: Any, prefix: str = "") -> Iterator[str]:
    for name in (field.name for field in fields(first)):
        was, now = getattr(first, name), getattr(other, name)
        if is_dataclass(was):
            yield from _changes(was, now, f"{prefix}{name}.")
        elif was != now:
            yield f"`{prefix}{name}` = {_toml(now)}"


def _documentation(kind: type) -> tuple[str, dict[str, str]]:
    """A class's own text, and each field's meaning: from "Attributes", or else from its comment."""
    text, meanings = "", {}
    for each in filter(is_dataclass, reversed(kind.__mro__)):
        source = inspect.getsource(each)
        for comment, name in re.findall(r"^    # (.+)\n    (\w+):", source, re.MULTILINE):
            meanings[name] = _sentence(comment)
        for name, comment in re.findall(r"^    (\w+):.+  # (.+)", source, re.MULTILINE):
            meanings[name] = _sentence(comment)
        text, _, attributes = (inspect.getdoc(each) or "").partition("Attributes:")
        for names, meaning in re.findall(r"^    (\w[\w, ]*): (.+(?:\n {8}.+)*)", attributes, re.MULTILINE):
            meanings |= dict.fromkeys(names.split(", "), meaning)
    return text, meanings


def _allowed(hint: Any) -> str:
    schema = pydantic.TypeAdapter(hint).json_schema()
    for choice in schema.get("anyOf", [schema]):
        if "enum" in choice:
            return f"One of {', '.join(map(_toml, choice['enum']))}."
        if "minimum" in choice:
            return f"From {choice['minimum']:g} to {choice['maximum']:g}."
    return ""


def _sentence(comment: str) -> str:
    return f"{comment[0].upper()}{comment[1:].removesuffix('.')}."


def _toml(value: Any) -> str:
    plain = pydantic.TypeAdapter(type(value)).dump_python(value, mode="json")
    return "not set" if value is None else f"`{json.dumps(plain)}`"


def _table(kind: str, rows: list[tuple[str, str, str]]) -> str:
    lines = [(kind, "Default", "Meaning"), ("---",) * 3, *rows]
    return "\n".join("|" + "|".join(" ".join((cell or "").split()) for cell in line) + "|" for line in lines)
