"""The inputs of a batch: the files that were named or found, each under a name of its own."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lusjax.io.folders import walk_files
from lusjax.study.output_folder import without_outputs


@dataclass(frozen=True)
class Input:
    """A file of a batch.

    Attributes:
        source: Its name in the results: the file's name, or its path below the folder that was given.
        skip_reason: Why it is skipped, for a file of another kind that lay in a folder.
        searched: The folder that was given, or None if the file itself was.
    """

    path: Path
    source: str
    skip_reason: str | None = None
    searched: Path | None = None


def find_inputs(paths: Sequence[Path], why_skipped: Callable[[Path], str | None]) -> list[Input]:
    """List the files that were named, and those below the folders that were named, each once."""
    found: dict[Path, tuple[Path | None, Path, str]] = {}
    for given in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (links keep their names)
        if not given.is_dir():
            found.setdefault(given, (None, given, given.name))
            continue
        for path in without_outputs(walk_files(given)):
            below = path.relative_to(given).as_posix()
            found.setdefault(path, (given, path, given.name if path == given else below))
    # Folders that hold equal names are told apart by their own names.
    uses = Counter(name for _, _, name in found.values())
    clashing = {folder for folder, _, name in found.values() if folder and uses[name] > 1}
    names = [
        f"{folder.name}/{name}" if folder and folder in clashing else name
        for folder, _, name in found.values()
    ]
    return [
        Input(path, source, why_skipped(path) if folder else None, folder)
        for (folder, path, _), source in zip(found.values(), _unique(names), strict=True)
    ]


def _unique(names: Iterable[str]) -> list[str]:
    """Number the repeats, as `name (2)`. Bytes that are not text become U+FFFD."""
    sources: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for raw in names:
        name = source = os.fsencode(raw).decode(errors="replace").strip() or "unnamed"
        while source in sources:
            uses[name] += 1
            source = f"{name} ({uses[name] + 1})"
        sources[source] = None
    return list(sources)
