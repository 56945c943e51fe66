"""Finding the clip that a reading or a label means, and the patient that a clip's name gives."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from lusjax.errors import SettingsError
from lusjax.io.names import NameIndex
from lusjax.io.tables import Row
from lusjax.study.inputs import Input
from lusjax.study.pseudonyms import read_key

PATIENT_PATTERN = r"(?<![a-z])(?:patient|pat|subject)[ _-]?0*(\d+)"


def clip_check(fingerprint: str) -> str:
    """Enough of a clip's hash to know it by. The letter keeps a spreadsheet from taking it for a number."""
    return f"c{fingerprint[:12]}" if fingerprint else ""


def file_check(path: Path) -> str:
    """The `clip_check` of a file, or nothing if it cannot be read."""
    return clip_check(Input(path, path.name, path).fingerprint)


class ClipIndex:
    """Finds a clip by its name, by its name on the other side of a key to pseudonyms, or by its check.

    Args:
        sources: The clips' names. Map them to their absolute paths, to tell namesakes in other folders.
        check_of: Gives a clip's `clip_check`, or nothing. It is called only if a table holds checks.
        key: The CSV file that `--pseudonyms` keeps.
    """

    def __init__(
        self, sources: Iterable[str], check_of: Callable[[str], str] | None = None, key: Path | None = None
    ) -> None:
        self.sources, self._check_of = list(sources), check_of
        rows = read_key(key) if key else {}
        self.real_names = {source: rows[source]["name"] for source in self.sources if source in rows}
        SettingsError.unless(self.real_names or not key, f"{key} is not the key to any of these results")
        self._called, paths = defaultdict(list), dict(sources) if isinstance(sources, Mapping) else {}
        for source in self.sources:
            name, path = (rows[source]["name"], rows[source]["path"]) if source in rows else (source, "")
            for known_as in {source, name, path} - {""}:
                self._called[known_as].append(source)
            if path:
                paths[name] = Path(path)
        self._names = NameIndex({name: paths.get(name) for name in self._called})

    @classmethod
    def of_files(cls, paths: Mapping[str, Path]) -> "ClipIndex":
        """The index of some clips' files, by their names."""
        return cls(list(paths), lambda source: file_check(paths[source]))

    def matches(self, name: str, check: str = "") -> list[str]:
        """The clips that a row could mean. A check finds a renamed clip, and rules out a namesake."""
        named = sorted({source for found in self._names.matches(name) for source in self._called[found]})
        if not check or not self._check_of:
            return named
        same, unchecked = self._by_check.get(check.lower(), []), self._by_check.get("", [])
        return [s for s in named if s in same] or same or [s for s in named if s in unchecked]

    def find(self, row: Row) -> str:
        """The one clip that a row's `file` means, with its `clip_check` if it has one."""
        if cause := self.why_not_one(row.text("file"), row.text("clip_check")):
            raise row.error(cause)
        return self.matches(row.text("file"), row.text("clip_check"))[0]

    def why_not_one(self, name: str, check: str = "") -> str | None:
        """Why a row names no clip, or several; None if it names one."""
        found = self.matches(name, check)
        if len(found) > 1:
            return f"{name!r} could be {found[0]!r} or {found[1]!r}; give more of its path"
        if not found and self.matches(name):
            return f"{name!r} is not the clip that was read: its clip_check is of another file or study"
        return None if found else f"no clip is named {name!r}"

    @cached_property
    def _by_check(self) -> dict[str, list[str]]:
        assert self._check_of is not None
        sources = defaultdict(list)
        for source in self.sources:
            sources[self._check_of(source)].append(source)
        return sources


def patient_in_name(name: str, pattern: str | None = None) -> str:
    """What a regular expression finds in a clip's name, or its first group if it has one; or nothing."""
    try:
        compiled = re.compile(pattern or PATIENT_PATTERN, re.I)
    except re.error as error:
        raise SettingsError(f"the patient pattern is not a regular expression: {error}") from None
    match = compiled.search(name)
    return (match[min(compiled.groups, 1)] or "").casefold() if match else ""
