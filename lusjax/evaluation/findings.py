"""What is evaluated or exported: clips that go through a detector, or the results of `lusjax blines`."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError
from lusjax.io.folders import walk_files
from lusjax.io.results import read_lines, read_result
from lusjax.io.tables import read_table
from lusjax.lines import ClipLines, FrameLines, Summary
from lusjax.study.clip_index import clip_check, file_check
from lusjax.study.inputs import Input, find_inputs
from lusjax.study.listing import Listing
from lusjax.study.overview import known_patients, results_folder
from lusjax.study.sources import open_source, why_not_a_source

_RESULT_START = rb'\s*{\s*"format_version":\s*\d+,\s*"source"'
_SUMMARY_START = rb"\W*source\W+status"


class LineFinder(Protocol):
    """What an evaluation needs of a `lusjax.Detector`."""

    @property
    def provenance(self) -> dict[str, Any]: ...

    def __call__(self, clip: Clip | ClipStream) -> ClipLines: ...


@dataclass(frozen=True)
class Findings:
    """Each clip's lines, which are found or read only when asked for.

    Attributes:
        lines: By the clip's name. For a clip that cannot be read, the call raises `LusjaxError`.
        made_by: The weights and settings behind the lines; several if a folder of results mixes them.
        check_of: Gives a clip's `clip_check`.
        patients: Each clip's patient, where a folder of results knows it from its exams.
    """

    lines: Mapping[str, Callable[[], ClipLines]]
    made_by: list[dict[str, Any]]
    check_of: Callable[[str], str] | None = None
    patients: Mapping[str, str] = field(default_factory=dict)


def find_sources(path: Path) -> list[Input]:
    """The clips at `path`, under the names that `lusjax blines` gives them."""
    clips = [item for item in find_inputs([path], why_not_a_source) if not item.skip_reason]
    if not clips:
        raise LusjaxError(f"{path}: holds neither clips nor results of lusjax blines")
    return clips


def clip_findings(path: Path, detector: LineFinder | None) -> Findings:
    """The findings of `detector` in a clip, or in the clips below a folder. None finds only their sizes."""

    def detect(clip: Path) -> ClipLines:
        return (detector or _without_lines)(open_source(clip))

    paths = {item.source: item.path for item in find_sources(path)}
    return Findings(
        {source: partial(detect, clip) for source, clip in paths.items()},
        [detector.provenance] if detector else [],
        lambda source: file_check(paths[source]),
    )


def result_findings(path: Path) -> Findings | None:
    """The findings in a result of `lusjax blines`, or in a folder of them. None if `path` is neither.

    A folder of clips in which some folder below holds results is a folder of clips.
    """
    below = list(walk_files(path))
    files = [file for file in below if file.suffix == ".json" and _starts(file, _RESULT_START)]
    summaries = [file for file in below if file.name == "summary.csv" and _starts(file, _SUMMARY_START)]
    own = path / "summary.csv"
    if not files or (summaries and own not in summaries):
        return None
    rows = read_table(own, {"source": [], "status": [], "reason": []}, {"result": []}) if summaries else []
    if listed := {path / row.text("result") for row in rows if row.text("result")}:
        files = [file for file in files if file in listed]  # The others are replaced, or of other settings.
    if twice := [name for name, uses in Counter(row.text("source") for row in rows).items() if uses > 1]:
        raise LusjaxError(f"{own}: two clips are named {twice[0]!r}; analyse their folders in one command")
    lines: dict[str, Callable[[], ClipLines]] = {}
    made_by = []
    for file in files:
        record = read_result(file)
        if record["source"] in lines:
            raise LusjaxError(f"{path}: two results are of a clip named {record['source']!r}; keep one")
        lines[record["source"]] = partial(_read, file)
        if (maker := {key: record.get(key) for key in ("weights_hash", "settings")}) not in made_by:
            made_by.append(maker)
    failed = {
        row.text("source"): partial(_fail, row.text("reason"))
        for row in rows
        if row.text("status") == "failed"
    }
    if not (folder := results_folder(path)):
        return Findings(lines | failed, made_by)
    listing = Listing.load(folder)
    checks = {entry.source: clip_check(entry.fingerprint) for entry in listing.entries}
    return Findings(lines | failed, made_by, lambda source: checks.get(source, ""), known_patients(listing))


def _without_lines(clip: ClipStream) -> ClipLines:
    frames = tuple(FrameLines(index, None, None) for index in range(sum(len(part.frames) for part in clip)))
    return ClipLines(frames, Summary(True), None, clip.shape, clip.pixel_spacing_m)


def _starts(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(pattern, file.read(100)) is not None


def _read(path: Path) -> ClipLines:
    return read_lines(path)[1]


def _fail(reason: str) -> ClipLines:
    raise LusjaxError(reason)
