"""`lusjax aeration`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lusjax.cli._shard import Shard, parse_shard
from lusjax.cli._shared import Results, Weights, finish_batch

_RESULT = "aeration {percent_aeration:.0f}% (90% interval {interval_low:.0f} to {interval_high:.0f}%)"
_READ_AS = "; read as {read_as}"
_FRAMES = "; {percent_lowest:.0f} to {percent_highest:.0f}% over {frames_assessed} of {frames} frames"

Dimensions = Annotated[
    int | None,
    Option(
        min=2,
        max=3,
        metavar="2|3",
        help="2 for scans from a 2-D simulator. By default 3, unless the scan says that it is 2-D.",
    ),
]


def command(
    scans: Annotated[
        list[Path], Argument(metavar="SCAN...", help="Files of channel data, or folders of them.")
    ],
    out: Results,
    weights: Weights = None,
    dimensions: Dimensions = None,
    pseudonyms: Annotated[
        Path | None,
        Option(metavar="KEYFILE", help="Replace the names of files, and keep the key in this CSV file."),
    ] = None,
    report: Annotated[bool, Option(help="Draw report.html, and each scan's map over its B-mode.")] = True,
    shard: Shard = "0/1",
) -> None:
    """Map the air under the pleura from channel data. The shipped weights have met only simulations."""
    from lusjax.workflows.aeration import analyse_scans, load_estimator
    from lusjax.workflows.batch import Batch

    estimator = load_estimator(weights)
    outcomes = analyse_scans(
        scans,
        out,
        estimator,
        dimensions=dimensions,
        report=report,
        key=pseudonyms,
        shard=parse_shard(shard),
        run=Batch.run_as_command,
    )
    several = any(outcome.status == "ok" and outcome.figures["frames"] > 1 for outcome in outcomes)
    finish_batch(outcomes, (_RESULT + _FRAMES * several + _READ_AS).format_map, out, report)
