"""A run's folder: its resolved settings, and its checkpoints by Orbax."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lusjax.errors import LusjaxError
from lusjax.io.atomic import write_text
from lusjax.io.weights import RUN_FILE
from lusjax.settings import differences

FORMAT_VERSION = 1
SETTINGS_FILE = "settings.json"


def check_run(folder: Path, settings: Any, identity: dict[str, Any]) -> None:
    """Refuse a folder that holds a run other than this one, or files that a run would replace.

    `identity` holds the `model`, and what else tells runs of equal settings apart.
    """
    path = folder / SETTINGS_FILE
    if not path.exists():
        for name in (RUN_FILE, "checkpoints"):
            if (folder / name).exists():
                raise LusjaxError(f"{folder}: holds {name} but no {SETTINGS_FILE}; choose another --out")
        return
    try:
        old = json.loads(path.read_text(encoding="utf-8"))
        model = old["model"]
    except (ValueError, KeyError, TypeError):
        raise LusjaxError(f"{path}: not the settings of a run; choose another --out") from None
    if model != identity["model"]:
        raise LusjaxError(
            f"{folder}: holds a run of {model}, not of {identity['model']}; choose another --out"
        )
    identity = {"format_version": FORMAT_VERSION, **identity}
    stored_identity = {name: old.pop(name) for name in identity if name in old}
    if changes := differences(old, settings) + differences(stored_identity, identity):
        raise LusjaxError(
            f"{folder}: holds another run: {changes[0]}; "
            "choose another --out, and --init to start from its weights"
        )


def record_run(folder: Path, settings: Any, identity: dict[str, Any]) -> None:
    """Save what `check_run` compares."""
    record = {"format_version": FORMAT_VERSION, **identity, **asdict(settings)}
    write_text(folder / SETTINGS_FILE, json.dumps(record, indent=2) + "\n")


class Checkpoints:
    """The last two checkpoints. They hold NumPy arrays, so they resume on any number of devices.

    Every host must make the same calls. One that was cut short while being written is ignored.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve() / "checkpoints"
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(self.folder, options=options)

    def save(self, step: int, tree: Any) -> None:
        self._manager.save(step, args=ocp.args.StandardSave(_named(tree)))

    def restore(self, tree: Any) -> tuple[int, Any]:
        """The last step saved and its tree, which must be shaped like `tree`; or (0, `tree`)."""
        step, wanted = self._manager.latest_step(), _named(tree)
        if step is None:
            return 0, tree
        try:
            found = self._manager.restore(step, args=ocp.args.StandardRestore(wanted))
            fits = all(found[name].shape == wanted[name].shape for name in wanted)
        except Exception:  # Orbax and TensorStore raise many kinds
            fits = False
        if not fits:
            raise LusjaxError(
                f"{self.folder / str(step)}: damaged, or of another model; "
                "remove it to resume from the one before"
            )
        return step, jax.tree.unflatten(jax.tree.structure(tree), [found[name] for name in wanted])

    def close(self) -> None:
        self._manager.close()


def _named(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
