"""Running a batch in a terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lusjax.io.progress import console, printable, progress_bar
from lusjax.study.inputs import Input
from lusjax.study.outcome import Outcome

_SKIPPED_SHOWN = 10


def show_progress(
    work: Iterable[Outcome],
    total: int,
    command: str,
    real_names: Mapping[Path, str],
    skipped_files: Sequence[Input],
) -> list[Outcome]:
    """Do the work under a progress bar, with a line on stderr for each failure and a tally at the end."""

    def say(name: str, message: str | None) -> None:
        console.print(f"{printable(name)}: {message}")

    for item in skipped_files[:_SKIPPED_SHOWN]:
        say(real_names[item.path], f"skipped: {item.skip_reason}")
    outcomes = []
    with progress_bar() as bar:
        for outcome in bar.track(work, total, description=command):
            outcomes.append(outcome)
            if outcome.status == "failed":
                say(real_names[outcome.input.path], outcome.reason)
    tally = Counter("assessed" if outcome.status == "ok" else outcome.status for outcome in outcomes)
    tally["skipped (see skipped.csv)"] = len(skipped_files)
    reused = sum(outcome.reused for outcome in outcomes)
    counts = ", ".join(f"{count} {status}" for status, count in tally.items() if count)
    console.print(counts + (f"; {reused} kept from an earlier run" if reused else ""))
    return outcomes
