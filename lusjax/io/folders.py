"""Paths as users give them, and the files below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from lusjax.errors import LusjaxError


def as_path(path: str | os.PathLike[str]) -> Path:
    """A caller's path, with `~` expanded. Anything else gets an error that says what it is."""
    LusjaxError.unless(isinstance(path, str | os.PathLike), f"a path is needed, not {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on a file named ~x)


def walk_files(folder: Path) -> Iterator[Path]:
    """Yield the files below `folder` in order of name, and the folders there that are not entered.

    Those are the hidden ones and the ones that cannot be listed. Links are followed, but never in a loop.
    """
    seen = set()
    pending = [folder]
    while pending:
        path = pending.pop()
        hidden = path != folder and path.name.startswith(".")
        if hidden or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where permission is lacking)
            yield path
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            try:
                pending += sorted(path.iterdir(), reverse=True)
            except OSError:
                yield path
