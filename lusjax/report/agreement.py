"""Agreement as tables of text, which the terminal and the page share, and as Bland–Altman plots."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lusjax.metrics.agreement import Agreement, Paired

PLOT = "bland_altman.png"
_HEADINGS = {
    "icc": "ICC",
    "mean_error": "mean error",
    "mean_absolute_error": "mean absolute error",
    "kappa_quadratic": "kappa, quadratic",
    "kappa_linear": "kappa, linear",
    "same_score": "same score",
}
_SCORE_NAMES = ("0", "1", "2", "3", "n/a")
_PLOTS_ACROSS = 2
_LARGEST_DOT = 260  # square points


class Table(NamedTuple):
    """A title, and rows of cells. The first row and the first column are headings."""

    title: str
    rows: list[list[str]]


def figure_tables(agreements: Sequence[Agreement]) -> list[Table]:
    """A table for counts and one for scores, with a row for each pair of raters that gave any."""
    titles = {
        "counts": "Agreement on B-line counts. An error is the first's count minus the second's",
        "scores": "Agreement on LUS scores",
    }
    tables = []
    for kind, title in titles.items():
        rows = [_row(pair, paired) for pair in agreements if (paired := getattr(pair, kind))]
        if rows:
            tables.append(Table(title, [list(rows[0]), *(list(row.values()) for row in rows)]))
    return tables


def confusion_tables(agreements: Sequence[Agreement]) -> list[Table]:
    """For each pair of raters, how many clips got each pair of scores."""
    return [
        Table(
            f"Scores by {pair.first} (rows) and {pair.second} (columns); n/a is not assessable",
            [["", *_SCORE_NAMES]]
            + [[name, *map(str, row)] for name, row in zip(_SCORE_NAMES, pair.confusion, strict=True)],
        )
        for pair in agreements
        if pair.scores or pair.assessed_by_one
    ]


def bland_altman_png(agreements: Sequence[Agreement]) -> bytes | None:
    """A plot for each pair of raters that counted the same clips, or None if none did."""
    counted = [(pair, pair.counts) for pair in agreements if pair.counts]
    if not counted:
        return None
    from matplotlib.figure import Figure  # slow to import, and most studies have no readers

    across = min(len(counted), _PLOTS_ACROSS)
    down = -(-len(counted) // across)
    figure = Figure((3.6 * across, 2.9 * down), dpi=150, layout="constrained")
    reach = 1 + max(abs(first - second) for _, counts in counted for first, second, _ in counts.pairs)
    for place, (pair, counts) in enumerate(counted, 1):
        axes = figure.add_subplot(down, across, place)
        first, second, clips = np.array(counts.pairs).T
        area = clips * min(40, _LARGEST_DOT / clips.max())
        axes.scatter((first + second) / 2, first - second, area, "#0072b2", alpha=0.7, linewidths=0)
        bias, low, high = (
            counts.figures[name].value for name in ("mean_error", "lower_limit", "upper_limit")
        )
        axes.axhline(bias or 0, color="black", linewidth=1, label=f"mean {bias:+.1f}")
        if low is not None and high is not None:
            axes.axhline(low, color="#d55e00", linestyle="--", label=f"95% limits {low:+.1f} to {high:+.1f}")
            axes.axhline(high, color="#d55e00", linestyle="--")
        top = 1.35 * max(reach, abs(low or 0), abs(high or 0))
        axes.set(xlabel="Mean of the two counts", ylabel="Difference in B-lines", ylim=(-top, top))
        axes.set_xlim(-0.5, max(first.max(), second.max()) + 0.5)
        axes.locator_params(integer=True)
        axes.set_title(f"{pair.first[:24]} − {pair.second[:24]}", fontsize="medium", parse_math=False)
        axes.legend(
            loc="upper center",
            ncols=2,
            fontsize="small",
            frameon=False,
            borderaxespad=0,
            handlelength=1,
            columnspacing=0.8,
        )
    figure.supxlabel("A dot's area shows how many clips lie there", fontsize="small")
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def _row(pair: Agreement, paired: Paired) -> dict[str, str]:
    figures = {_HEADINGS[name]: str(one) for name, one in paired.figures.items() if name in _HEADINGS}
    sizes = {"clips": str(paired.clips), "patients": str(paired.patients)}
    return {"": f"{pair.first} against {pair.second}", **sizes, **figures}
