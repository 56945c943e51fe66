"""Reproduce the LUNA paper: simulate, train, fine-tune on measured scans if there are any, and report."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from lusjax.aeration.chestwall import ChestWallNet
from lusjax.aeration.luna import Luna
from lusjax.errors import LusjaxError
from lusjax.evaluation.aeration import Evaluation, evaluate_aeration
from lusjax.io.datasets import SPLITS, dataset_folders, dataset_paths
from lusjax.io.percents import read_percents
from lusjax.io.progress import console, slow_progress
from lusjax.io.tables import format_table
from lusjax.io.weights import load_weights
from lusjax.report.page import REPORT
from lusjax.study.output_folder import OutputFolder
from lusjax.study.sources import find_scans
from lusjax.training.hosts import gather, is_first_host
from lusjax.training.loop import train
from lusjax.training.task import OnFailure, Request
from lusjax.workflows import train_chestwall
from lusjax.workflows.dataset import make_dataset
from lusjax.workflows.reproduce import luna_pictures, luna_tables
from lusjax.workflows.reproduce.exhibits import Reproduction
from lusjax.workflows.reproduce.luna_scales import FEATURES, OPERATOR, Scale
from lusjax.workflows.train_luna import Recipe, make_task, plan_fine_tuning

FINE_TUNING_SHARE = 18 / 121  # of the measured scans, as in the paper's Table 1
LEAST_FINE_TUNING = 6  # of which a quarter are held out, and some may be refused


class Measured(NamedTuple):
    """Scans in a `folder` with a measured percent: those to fine-tune on, and those to test on."""

    folder: Path
    fine_tuning: dict[str, float]
    test: dict[str, float]

    @classmethod
    def read(cls, folder: Path, labels: Path) -> "Measured":
        """The scans to fine-tune on are spread evenly over the range of aeration."""
        percents = read_percents(labels, find_scans([folder]))
        LusjaxError.unless(
            len(percents) >= 2 * LEAST_FINE_TUNING,
            f"{labels.name}: gives {len(percents)} scans a percent; the least is {2 * LEAST_FINE_TUNING}",
        )
        names = sorted(percents, key=lambda name: (percents[name], name))
        count = max(LEAST_FINE_TUNING, round(FINE_TUNING_SHARE * len(names)))
        chosen = {names[round(place)] for place in np.linspace(0, len(names) - 1, count)}
        return cls(
            folder, *({n: percents[n] for n in names if (n in chosen) == side} for side in (True, False))
        )


def sources(data: Path | None, labels: Path | None) -> tuple[Path | None, Measured | None]:
    """The simulated data set and the measured scans that `--data` and `--labels` name.

    The measured scans are in `data` unless that is a data set, and otherwise beside the `labels`.
    """
    simulated = data if data and dataset_folders(data) else None
    LusjaxError.unless(
        simulated or labels or not data, f"{data}: holds no data set; for measured scans, give --labels too"
    )
    if simulated:
        for split in SPLITS:
            LusjaxError.unless(dataset_paths(simulated, split), f"{simulated}: holds no {split} scan")
    if labels is None:
        return simulated, None
    return simulated, Measured.read(data if data and not simulated else labels.parent, labels)


def reproduce(
    scale: Scale,
    out: Path,
    data: Path | None,
    measured: Measured | None,
    on_failure: OnFailure,
    *,
    is_rehearsal: bool,
) -> None:
    """Train, test and report in `out`, on the data set `data` or else on one that is simulated there."""
    folder = OutputFolder(out, "a reproduction of LUNA")
    folder.require_free(REPORT)
    is_given, data = data is not None, data or _simulate(scale, out)
    wall = scale.paper.chestwall_weights or _train_wall(scale.paper, data, out / "runs/chestwall", on_failure)
    runs = _Runs(out, data, wall)
    weights = {OPERATOR: runs.train(scale.paper, "paper"), FEATURES: runs.train(scale.ours, "ours")}
    arms = scale.arms(len(dataset_paths(data, "training")))
    outcomes = [luna_tables.Outcome(arm, runs.validation_error(arm.recipe, arm.stem)) for arm in arms]
    tuned = measured and _fine_tune(scale.paper, weights[OPERATOR], measured, folder, on_failure)
    if not is_first_host():
        return

    tests = dataset_paths(data, "test")
    scores = {name: _evaluate(tests, path, on_failure) for name, path in weights.items()}
    if measured and tuned:
        labels = _write_percents(folder, "measured/test.csv", measured.test)
        scores[luna_tables.EX_VIVO] = _evaluate([measured.folder], tuned, on_failure, labels)
    splits = luna_tables.describe_splits(data)
    if measured:
        splits |= luna_tables.describe_measured(measured.fine_tuning, measured.test)
    seconds = {name: luna_tables.runtime(path, tests) for name, path in weights.items()}
    shown = luna_pictures.examples(weights[OPERATOR], tests, scores[OPERATOR])
    if measured and tuned:
        shown += luna_pictures.examples(tuned, [measured.folder], scores[luna_tables.EX_VIVO])[::3]
    described = f"{sum(len(dataset_paths(data, split)) for split in SPLITS):,} simulated scans"
    described += " of the data set that was given" if is_given else ", in 2-D with staircase air surfaces"
    Reproduction(
        title="LUNA",
        data=described,
        is_rehearsal=is_rehearsal,
        settings=scale,
        claims=luna_tables.claims(scores, outcomes),
        departures=luna_tables.departures(scale, described, is_given=is_given),
        tables=luna_tables.tables(splits, scores, seconds, outcomes),
        pictures=luna_pictures.pictures(shown, scores, outcomes),
    ).write(folder)


def _simulate(scale: Scale, out: Path) -> Path:
    """Each host simulates its own share of the scans."""
    shard = jax.process_index(), jax.process_count()
    for name, (settings, scans) in scale.datasets.items():
        with slow_progress("simulating events") as update:
            make_dataset(out / name, scans, settings, shard, lambda n, total: update(advance=n, total=total))
    gather(None)
    return out / "data"


def _train_wall(recipe: Recipe, data: Path, folder: Path, on_failure: OnFailure) -> str:
    request = Request(folder, data, on_failure=on_failure)
    run = train_chestwall.plan_run(ChestWallNet(recipe.chestwall.network), recipe.chestwall, request)
    return str(train(run.task, run.recipe, folder))


class _Runs(NamedTuple):
    """Runs in `out` on one data set, behind one chest wall network. They share their prepared examples."""

    out: Path
    data: Path
    wall: str

    def train(self, recipe: Recipe, name: str, *, calibrate: bool = True) -> Path:
        console.print(f"Training {name}")
        task = make_task(replace(recipe, chestwall_weights=self.wall), self.data, run=self.out / "runs")
        task = task if calibrate else replace(task, finish=lambda weights: weights)
        return train(task, recipe, self.out / "runs" / name)

    def validation_error(self, recipe: Recipe, name: str) -> float:
        """In points, after a run of one epoch. Nothing is then chosen or fitted on the validation scans."""
        weights = load_weights(self.train(recipe, f"trial/{name}", calibrate=False), "luna")
        return weights.metadata["validation"]["error_points"]


def _fine_tune(
    recipe: Recipe, parent: Path, measured: Measured, folder: OutputFolder, on_failure: OnFailure
) -> Path:
    labels = _write_percents(folder, "measured/fine-tuning.csv", measured.fine_tuning)
    out = folder.root / "runs/fine-tuned"
    request = Request(out, measured.folder, load_weights(parent, "luna"), labels, on_failure)
    run = plan_fine_tuning(Luna(recipe.network), recipe, request)
    return train(run.task, run.recipe, out, init=run.init)


def _write_percents(folder: OutputFolder, name: str, percents: dict[str, float]) -> Path:
    rows = [{"file": file, "percent_aeration": percent} for file, percent in percents.items()]
    folder.write(name, format_table(["file", "percent_aeration"], rows))
    return folder.root / name


def _evaluate(
    inputs: list[Path], weights: Path, on_failure: OnFailure, labels: Path | None = None
) -> Evaluation:
    out = weights.parent / "evaluation"
    evaluation = evaluate_aeration(inputs, weights, labels=labels, out=out, receive_chains=False)
    for row in evaluation.rows:
        if row["status"] == "failed":
            on_failure(LusjaxError(f"{row['source']}: {row['reason']}"))
    return evaluation
