"""Whether LUNA reads the lung or the solver: the same strips by the full solver, and on a finer grid.

    python -m benchmarks luna_solvers FOLDER [WEIGHTS]

The strips are kept in FOLDER, and only those that it lacks are simulated. They take a CPU core an hour.
"""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import lusjax
from lusjax.aeration.estimator import Estimator
from lusjax.evaluation.output import format_rows
from lusjax.settings import load_settings, merge_settings
from lusjax.simulation.recipe import DatasetSettings

RECIPE = Path(__file__).parents[2] / "configs/datasets/full-solver.toml"
USUAL = {"solver": "hybrid"}
FINE = USUAL | {"acquisition": {"numerics": {"points_per_wavelength": 30}}}  # 2.5 times the default
STRIPS = 40
OTHERS = {"full": ({}, STRIPS), "fine": (FINE, STRIPS // 2)}


def read(estimator: Estimator, folder: Path, changes: dict, count: int) -> np.ndarray:
    """The true percent and LUNA's, of each strip. A refusal is NaN."""
    settings = merge_settings(load_settings(DatasetSettings(), RECIPE), changes)
    percents = np.full((2, count), np.nan)
    for index, scan in enumerate(lusjax.make_dataset(folder, count, settings).scans("test")):
        with suppress(lusjax.NotAssessable):
            percents[:, index] = scan.truth.percent_aeration, estimator(scan).percent_aeration
    return percents


def main(folder: Path, weights: str | None = None) -> None:
    estimator = lusjax.load_estimator(weights)
    true, usual = read(estimator, folder / "hybrid", USUAL, STRIPS)
    table = [["", "pairs read", "mean move", "its bias", "error", "the usual strips' error"]]
    for name, (changes, count) in OTHERS.items():
        own_true, found = read(estimator, folder / name, changes, count)
        both = np.isfinite(found + usual[:count])
        moves, errors, usual_errors = (
            each[both] for each in (found - usual[:count], found - own_true, (usual - true)[:count])
        )
        figures = abs(moves).mean(), moves.mean(), abs(errors).mean(), abs(usual_errors).mean()
        table.append([name, f"{both.sum()} of {count}", *(f"{each:.1f}" for each in figures)])
    print(format_rows(table))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
