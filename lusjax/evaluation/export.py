"""Findings as SlicerUltrasound annotations, for a person to correct."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from lusjax.errors import LusjaxError, SettingsError
from lusjax.evaluation.findings import Findings
from lusjax.evaluation.labels.slicer import slicer_annotations
from lusjax.io.results import plain
from lusjax.study.output_folder import OutputFolder, WriteError


def export_slicer(
    findings: Findings, out: Path, rater: str, worst_only: bool = False
) -> Iterator[tuple[str, str | None]]:
    """Write `<clip>.<rater>.json` for each clip, and yield its name with the cause of any failure.

    A file that somebody has edited since is never replaced. A clip that is not assessable gets a file without
    frames, since an empty frame would say that it shows no B-line.
    """
    rater = rater.strip().lower()
    SettingsError.unless(
        re.fullmatch(r"[\w -]+", rater),
        f"a rater's name holds letters, digits, spaces and - only, not {rater!r}",
    )
    folder = OutputFolder(out, "SlicerUltrasound annotations")
    names = {source: PurePosixPath(source).with_suffix(f".{rater}.json") for source in findings.lines}
    uses = Counter(names.values())
    for source, name in names.items():
        try:
            if name.is_absolute() or ".." in name.parts:
                raise LusjaxError("its name leads out of the output folder")
            if uses[name] > 1:
                raise LusjaxError(f"another clip's annotations would also be named {name}")
            lines = findings.lines[source]()
            frames = [frame for frame in lines.frames if lines.summary.assessable and frame.pleura]
            frames = [frame for frame in frames if not worst_only or frame.index == lines.summary.worst_frame]
            folder.write(str(name), json.dumps(plain(slicer_annotations(lines, frames, rater))))
        except WriteError:
            raise
        except LusjaxError as error:
            yield source, str(error).removeprefix(f"{PurePosixPath(source).name}: ")
        else:
            yield source, None
