"""A run's folder: which run it holds, and that run's best weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import Timeout

from lusjax.errors import LusjaxError
from lusjax.io.atomic import write_text
from lusjax.io.locks import file_lock
from lusjax.io.progress import console
from lusjax.io.weights import RUN_FILE, Weights, load_weights, save_weights
from lusjax.settings import Settings, as_begun, differences
from lusjax.training.checkpoints import CHECKPOINTS, saved_steps

FORMAT_VERSION = 2
SETTINGS_FILE = "settings.json"
_SPARE_WEIGHTS = f"{CHECKPOINTS}/best.npz"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. They wait for this one to end, or to be killed."""
    lock = file_lock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        console.print(
            f"{folder}: waiting for another run there to end (it holds {Path(lock.lock_file).name})"
        )
        lock.acquire()
    except OSError as error:
        raise LusjaxError(f"{folder}: cannot be a run's folder: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def resumed(folder: Path, settings: Settings) -> Settings:
    """`settings`, with the defaults that the run in `folder` began with, if there is one."""
    with suppress(OSError, ValueError, AttributeError):  # `check_run` names what is wrong with the file.
        return as_begun(settings, json.loads((folder / SETTINGS_FILE).read_bytes()))
    return settings


def check_run(folder: Path, settings: Any, identity: dict[str, Any]) -> None:
    """Refuse a folder that holds a run other than this one, or files that a run would replace.

    `identity` holds the `model`, and what else tells runs of equal settings apart. A run that never saved
    anything leaves its folder free.
    """
    path = folder / SETTINGS_FILE
    if not path.exists():
        for name in (RUN_FILE, CHECKPOINTS):
            if (folder / name).exists():
                raise LusjaxError(f"{folder}: holds {name} but no {SETTINGS_FILE}; choose another --out")
        return
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        model, version = stored["model"], stored.pop("format_version")
    except (ValueError, KeyError, TypeError):
        raise LusjaxError(f"{path}: not the settings of a run; choose another --out") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise LusjaxError(f"{path}: has format version {version}; this lusjax reads up to {FORMAT_VERSION}")
    if not saved_steps(folder) and not (folder / RUN_FILE).exists():
        return
    if model != identity["model"]:
        raise LusjaxError(
            f"{folder}: holds a run of {model}, not of {identity['model']}; choose another --out"
        )
    stored_identity = {name: stored.pop(name) for name in identity if name in stored}
    if version == 1:  # It recorded less about the data, and nothing about a user's own code.
        stored = _without(stored, "cache_gb")
        stored_identity, identity = _in_both(stored_identity, identity), _in_both(identity, stored_identity)
    if changes := differences(stored, settings) + differences(stored_identity, identity):
        raise LusjaxError(
            f"{folder}: holds another run: {'; '.join(changes[:3])}; "
            "choose another --out, and --init to start from its weights"
        )


def record_run(folder: Path, settings: Any, identity: dict[str, Any]) -> None:
    """Save what `check_run` compares."""
    record = {"format_version": FORMAT_VERSION, **identity, **asdict(settings)}
    write_text(folder / SETTINGS_FILE, json.dumps(record, indent=2) + "\n")


def export_weights(folder: Path, weights: Weights) -> None:
    """Save the best weights so far, and a spare copy, since their epoch's checkpoint is not kept."""
    for name in (_SPARE_WEIGHTS, RUN_FILE):
        save_weights(folder / name, weights)


def recover_weights(folder: Path, model: str) -> bool:
    """Make the best weights' file again if it is missing or damaged. False if there is no copy of them."""
    for name in (RUN_FILE, _SPARE_WEIGHTS):
        try:
            weights = load_weights(folder / name, model)
        except LusjaxError:
            if (folder / name).exists():
                (folder / name).read_bytes()  # Raise a disk error, which may be temporary, and keep the file.
            continue
        if name != RUN_FILE:
            save_weights(folder / RUN_FILE, weights)
        return True
    return False


def _in_both(first: Any, second: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first
    return {name: _in_both(value, second[name]) for name, value in first.items() if name in second}


def _without(values: Any, gone: str) -> Any:
    if not isinstance(values, dict):
        return values
    return {name: _without(value, gone) for name, value in values.items() if name != gone}
