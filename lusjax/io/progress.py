"""Progress bars, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@cache
def announce_devices() -> None:
    """Say once which devices JAX computes on, so that a GPU that goes unused is noticed."""
    if jax := sys.modules.get("jax"):
        devices = jax.local_devices()
        kind = "the CPU" if devices[0].platform == "cpu" else f"{len(devices)} × {devices[0].device_kind}"
        hosts = f", as host {jax.process_index()} of {jax.process_count()}" if jax.process_count() > 1 else ""
        console.print(f"Computing on {kind}{hosts}")


class _Bar(Progress):
    def start(self) -> None:
        announce_devices()
        super().start()


def progress_bar() -> Progress:
    """A bar with a count and an estimate of the time left."""
    description = TextColumn("{task.description}", markup=False)
    return _Bar(description, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=console)


@contextmanager
def slow_progress(description: str) -> Iterator[Callable[..., None]]:
    """Yield a bar's `update`, for steps that may take minutes.

    The bar appears at the first update, so a refusal before it is the one line printed.
    """
    bar = progress_bar()
    bar.speed_estimate_period = 3600  # rich gives no estimate unless two steps fall within this many seconds
    task = bar.add_task(description)

    def update(**counts: Any) -> None:
        bar.update(task, **counts)
        bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def printable(name: str) -> str:
    """A file name that stays on one line and cannot steer the terminal."""
    return name if name.isprintable() else repr(name)
