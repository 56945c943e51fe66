"""Progress bars, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar() -> Progress:
    """A bar with a count and an estimate of the time left."""
    description = TextColumn("{task.description}", markup=False)
    return Progress(description, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=console)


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
