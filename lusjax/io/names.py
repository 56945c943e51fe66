"""Matching the file names that people type in a table to the files themselves."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from lusjax.io.tables import Row


class NameIndex:
    """Finds a file by the end of its path, with or without its extension, whatever the case or slashes.

    Args:
        names: The files' names. Map them to their absolute paths, to tell namesakes in other folders.
    """

    def __init__(self, names: Iterable[str] | Mapping[str, Path | None]) -> None:
        self._paths = names if isinstance(names, Mapping) else {}
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._endings: dict[str, set[str]] = defaultdict(set)
        for name in names:
            path = _normal(name)
            self._whole[path].add(name)
            for form in (path, path.removesuffix(PurePosixPath(path).suffix)):
                for ending in _endings(form):
                    self._endings[ending].add(name)

    def matches(self, text: str) -> list[str]:
        """The names that `text` could mean, in order."""
        path = _normal(text)
        if text in self._whole.get(path, ()):
            return [text]
        found = self._whole.get(path) or self._endings.get(path)
        if found:
            return sorted(found)
        # The text may also begin with folders above the one that was searched.
        for ending in _endings(path):
            if names := [name for name in self._whole.get(ending, ()) if self._lies_in(name, text, ending)]:
                return sorted(names)
        return []

    def _lies_in(self, name: str, text: str, ending: str) -> bool:
        """Whether the folders that `text` has before `ending` are those that the file is really in."""
        if not isinstance(actual := self._paths.get(name), Path):
            return True
        is_absolute = re.match(r"[/\\~]|[a-z]:", text, re.IGNORECASE)
        if is_absolute and os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a long name)
            return Path(text).resolve() == actual.resolve()
        typed, real = ([part for part in _normal(p).split("/") if part != ".."] for p in (text, str(actual)))
        # Of a path from another computer, only the nearest folder can be expected to have come along.
        compared = ending.count("/") + 2 if is_absolute else len(typed)
        return typed[-compared:-1] == real[-compared:-1]

    def find(self, row: Row, column: str) -> str:
        """The one name that a row's cell means."""
        text = row.text(column)
        found = self.matches(text)
        if not found:
            raise row.error(f"no clip is named {text!r}")
        if len(found) > 1:
            raise row.error(f"{text!r} could be {found[0]!r} or {found[1]!r}; give more of its path")
        return found[0]


def _normal(name: str) -> str:
    path = PurePosixPath(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/"))
    # A spreadsheet turns the name 00000012 into 12.
    return str(path.with_name(path.name.lstrip("0") or "0") if path.name.isdecimal() else path)


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
