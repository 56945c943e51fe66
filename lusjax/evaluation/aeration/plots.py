"""The plots of an evaluation of aeration."""

import io
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from lusjax.evaluation.aeration.scores import Row, groups


def errors_png(rows: Sequence[Row]) -> bytes:
    """After the paper's Fig. 4: estimate against truth, then each figure by aeration and by wall depth."""
    panels = {"error": "Error (points)", "blurred_luna_psnr_db": "PSNR (dB)", "blurred_luna_ssim": "SSIM"}
    panels = {key: label for key, label in panels.items() if all(key in row for row in rows)}
    figure = Figure((13, max(4, 2.4 * len(panels))), layout="constrained")
    axes = figure.subplot_mosaic([["scatter", f"{key} aeration", f"{key} wall"] for key in panels])
    true, found = ([row[key] for row in rows] for key in ("true_percent", "percent_aeration"))
    axes["scatter"].plot([0, 100], [0, 100], color="grey")
    axes["scatter"].plot(true, found, "o", color="#0072b2", markersize=4)
    axes["scatter"].set(xlabel="True aeration (%)", ylabel="Estimate (%)", aspect="equal")
    for kind, label in (("aeration", "True aeration"), ("wall", "Wall depth")):
        chosen = {
            name.removeprefix(kind): group for name, group in groups(rows).items() if name.startswith(kind)
        }
        for key, quantity in panels.items():
            panel = axes[f"{key} {kind}"]
            panel.boxplot(
                [[row[key] for row in group] for group in chosen.values()], tick_labels=list(chosen)
            )
            panel.set(xlabel=label, ylabel=quantity)
    return _png(figure)


def reliability_png(bins: Float[np.ndarray, "3 bin"]) -> bytes:
    """How often a pixel is air, against the probability that the calibrated map gives it."""
    pixels, predicted, observed = bins[:, bins[0] > 0]
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", label="Perfect")
    axes.plot(predicted / pixels, observed / pixels, "o-", color="#0072b2", label="LUNA")
    axes.bar(predicted / pixels, pixels / pixels.sum(), 0.03, color="#e69f00", label="Share of the pixels")
    axes.set(xlabel="Probability of air", ylabel="Share that is air", aspect="equal")
    axes.legend()
    return _png(figure)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
