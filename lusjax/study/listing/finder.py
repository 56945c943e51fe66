"""Finding the clip that a row of readings refers to."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path

from lusjax.io.tables import Row
from lusjax.study.clip_index import ClipIndex, clip_check
from lusjax.study.listing import Listing
from lusjax.study.listing.entries import Entry
from lusjax.study.protocols import name_key


class ClipFinder:
    """The clips of a study, among which several may have had one path, as downloads of one name do.

    Args:
        key: The key to the results' pseudonyms, if the rows have the real names.
    """

    def __init__(self, listing: Listing, key: Path | None) -> None:
        self._entries = {entry.row["source"]: entry for entry in listing.shown if entry.id}
        self._index = ClipIndex(list(self._entries), self._check, key)
        self._patients = {plan.id: name_key(plan.patient) for plan in listing.exams}
        self._of_path = defaultdict(list)
        for entry in self._entries.values():
            self._of_path[entry.folder, entry.name].append(entry)

    def find(self, row: Row, named: Set[str]) -> Entry:
        """The row's clip. A path's first clip has the plain name, which a reader may use for a later one.

        Args:
            named: The `file` of every row of its table.
        """
        entry = self._entries[self._index.find(row)]
        clips = self._of_path[entry.folder, entry.name]
        rivals = [other for other in clips if other is not entry and entry.source in other.source]
        if not rivals or row.text("clip_check") or any(other.source in named for other in rivals):
            return entry
        patient = name_key(row.text("patient"))
        own = [clip for clip in clips if patient and clip.exam and self._patients[clip.exam] == patient]
        if len(own) != 1:
            raise row.error(
                f"{row.text('file')!r} could be {entry.source!r} or {rivals[0].source!r}, which had its path "
                "later; add a patient column, or list both as summary.csv names them"
            )
        return own[0]

    def _check(self, source: str) -> str:
        return clip_check(self._entries[source].fingerprint)
