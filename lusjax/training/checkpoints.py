"""A run's checkpoints, by Orbax."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lusjax.errors import LusjaxError
from lusjax.io.atomic import atomic_path

CHECKPOINTS = "checkpoints"
_KEPT = 2


def saved_steps(run: Path) -> list[int]:
    """The steps that have a whole checkpoint, in order."""
    folder = run / CHECKPOINTS
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isdecimal())


def save_checkpoint(run: Path, step: int, tree: Any) -> None:
    """Save `tree`, and keep only one earlier checkpoint. As NumPy arrays, they resume on any devices."""
    folder = run / CHECKPOINTS
    aside = folder / "partial"
    shutil.rmtree(aside, ignore_errors=True)
    with _scratch() as scratch, _manager(scratch) as manager:
        manager.save(step, args=ocp.args.StandardSave(_named(tree)))
        shutil.copytree(scratch / str(step), aside, copy_function=_copy_to_disk)
    aside.rename(folder / str(step))
    for old in saved_steps(run)[:-_KEPT]:
        shutil.rmtree((folder / str(old)).rename(aside))


def restore_checkpoint(run: Path, tree: Any) -> tuple[int, Any]:
    """The last step saved and its tree, which must be shaped like `tree`; or (0, `tree`)."""
    if not (steps := saved_steps(run)):
        return 0, tree
    step, wanted = steps[-1], _named(tree)
    folder = run / CHECKPOINTS / str(step)
    with _scratch() as scratch:
        try:
            shutil.copytree(folder, scratch / str(step), copy_function=shutil.copyfile)
            with _manager(scratch) as manager:
                found = manager.restore(step, args=ocp.args.StandardRestore(wanted))
            fits = all(found[name].shape == wanted[name].shape for name in wanted)
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            if isinstance(error, OSError | MemoryError) and not isinstance(error, FileNotFoundError):
                raise LusjaxError(f"{folder}: cannot be read at present; keep it, and try again") from error
            fits = False
    if not fits:
        raise LusjaxError(
            f"{folder}: damaged, or of another model; move it away to resume from the one before"
        )
    return step, jax.tree.unflatten(jax.tree.structure(tree), [found[name] for name in wanted])


@contextmanager
def _scratch() -> Iterator[Path]:
    """Orbax reads brackets and other legal characters of a path as patterns, so it works on a copy."""
    with tempfile.TemporaryDirectory(prefix="lusjax-") as folder:
        yield Path(folder)


def _manager(folder: Path) -> closing[ocp.CheckpointManager]:
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(host, {host}, f"host-{host}")
    options = ocp.CheckpointManagerOptions(
        enable_async_checkpointing=False, create=False, multiprocessing_options=alone
    )
    return closing(ocp.CheckpointManager(folder, options=options))


def _copy_to_disk(source: str, target: str) -> None:
    with atomic_path(Path(target)) as partial:
        shutil.copyfile(source, partial)


def _named(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
