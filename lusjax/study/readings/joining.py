"""Joining new readings to a study's. Of a rater's readings of a clip, the latest stands."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from lusjax.study.readings import FIGURES, SIGNS, Reading, rater_key
from lusjax.study.readings.tables import time_text

Place = tuple[str, str]  # a clip's id, and a `rater_key`
_COLUMN_OF = {"has_b_lines": "b_line_count", "lines": "drawn_lines"}


@dataclass(frozen=True)
class Given:
    """A reading as a table gives it.

    Attributes:
        columns: Those that the table has. It says nothing of the others.
        saved: Its table's `saved_time`.
    """

    place: Place
    reading: Reading
    columns: Set[str]
    saved: str


class JoinedTable(NamedTuple):
    """A table that was given: a hash of its path, one of its bytes, and its `saved_time`."""

    path: str
    content: str
    saved: str


def saved_time(path: Path, joined: list[JoinedTable]) -> str:
    """When a table was saved, as a reading's time. The table is added to those `joined`.

    A copy has a new file time, so a table that was given before keeps its old one, unless the file at this
    path has been edited back to it.
    """
    place, content = (
        hashlib.sha256(data).hexdigest()[:16] for data in (os.fsencode(path.resolve()), path.read_bytes())
    )
    last_here = next((table for table in reversed(joined) if table.path == place), None)
    same = next((table for table in reversed(joined) if table.content == content), None)
    if same and (last_here is None or last_here.content == content):
        saved = same.saved
    else:
        saved = time_text(datetime.fromtimestamp(path.stat().st_mtime, UTC))
        while any(table.saved == saved for table in joined):  # Files of one zip may all have one time.
            saved = _just_after(saved)
    if (table := JoinedTable(place, content, saved)) != last_here:
        joined.append(table)
    return saved


def _just_after(time: str) -> str:
    return time_text(datetime.fromisoformat(time) + timedelta(milliseconds=1))


class Histories:
    """Each rater's readings of each clip, oldest first. The last may be empty: it was taken back."""

    def __init__(
        self, readings: Mapping[str, Sequence[Reading]], replaced: Mapping[str, Sequence[Reading]]
    ) -> None:
        self._of: dict[Place, list[Reading]] = defaultdict(list)
        for clip, some in (*replaced.items(), *readings.items()):
            for reading in some:
                self._of[clip, rater_key(reading.rater)].append(reading)

    @property
    def standing(self) -> dict[Place, Reading]:
        """The readings that stand."""
        return {place: some[-1] for place, some in self._of.items() if not some[-1].is_empty}

    def withdraw(self, rater: str) -> None:
        """Remove all that a rater ever said."""
        for place in [place for place in self._of if place[1] == rater_key(rater)]:
            del self._of[place]

    def add(self, given: Given) -> bool:
        """Take a reading in. False if it differs from a later one, which stays."""
        history = self._of[given.place]
        latest = history[-1] if history else Reading()
        reading = replace(_completed(given, latest), time=_time(given, history))
        is_same = reading.says_the_same(latest)
        if reading.time < latest.time:
            return is_same
        # A reading with a stated time is always kept, so that an edited copy of its row can be recognised.
        if history and is_same and not given.reading.time:
            history.pop()
        if reading not in history[-1:]:
            history.append(reading)
        return True

    def by_clip(self) -> tuple[dict[str, list[Reading]], dict[str, list[Reading]]]:
        """The readings that stand, and the rest."""
        readings, replaced = (defaultdict[str, list[Reading]](list) for _ in range(2))
        for (clip, _), history in sorted(self._of.items()):
            for reading in history:
                stands = reading is history[-1] and not reading.is_empty
                (readings if stands else replaced)[clip].append(reading)
        return dict(readings), dict(replaced)


def _time(given: Given, history: Sequence[Reading]) -> str:
    """The row's own time, or its file's if it has none or was edited since it was exported."""
    stated = given.reading.time
    known = next((reading for reading in history if reading.time == stated), None)
    if stated and known and not replace(_completed(given, known), note=known.note).says_the_same(known):
        return max(given.saved, _just_after(stated))
    return stated or given.saved


def _completed(given: Given, earlier: Reading) -> Reading:
    """A reading, with what the rater gave earlier for the columns that its table lacks."""

    def with_earlier(*fields: str) -> Reading:
        lacking = (name for name in fields if _COLUMN_OF.get(name, name) not in given.columns)
        return replace(reading, **{name: getattr(earlier, name) for name in lacking})

    reading = given.reading
    reading = with_earlier("note", "lines", *SIGNS)
    if not {*FIGURES, "assessable"} & given.columns:
        reading = with_earlier("assessable")
    if reading.assessable:
        reading = with_earlier(*FIGURES, "has_b_lines")
    if all(getattr(reading, name) == getattr(earlier, name) for name in (*FIGURES, "assessable")):
        reading = with_earlier("accepted", "blind")
    return reading
