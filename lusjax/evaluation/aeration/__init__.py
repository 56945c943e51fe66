"""LUNA against the truth of simulated scans, or against measured percents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from lusjax.aeration.estimator import Aeration, Estimator
from lusjax.aeration.training.baseline import Baselines
from lusjax.aeration.weights import by_kind, estimator_of
from lusjax.errors import LusjaxError, NotAssessable
from lusjax.evaluation.aeration.chains import CHAINS
from lusjax.evaluation.aeration.patches import found_shares
from lusjax.evaluation.aeration.plots import errors_png, reliability_png
from lusjax.evaluation.aeration.scores import (
    MAPS,
    METRICS,
    TARGETS,
    Row,
    calibration_error,
    describe,
    groups,
    percent_read,
    score_map,
    summarise,
)
from lusjax.evaluation.output import FIGURES, format_rows
from lusjax.io.datasets import dataset_folders, dataset_paths
from lusjax.io.percents import read_percents
from lusjax.io.progress import progress_bar
from lusjax.io.results import format_record, plain
from lusjax.io.scans import read_scan
from lusjax.io.tables import format_table
from lusjax.io.weights import Weights, load_weights
from lusjax.scan import Scan
from lusjax.settings import parse_settings
from lusjax.study.output_folder import OutputFolder
from lusjax.study.sources import find_scans
from lusjax.workers import map_in_processes

_SCANS, _ERRORS, _RELIABILITY = "scans.csv", "errors.png", "reliability.png"
_LEAST_SHARED_OUT = 24  # scans. Fewer are scored sooner than other processes could start
_TABLE = (
    ("scans", "scans", "d"),
    ("refused", "refused", "d"),
    ("error", "error", ".1f"),
    ("bias", "bias", "+.1f"),
    ("shift", "shift", "+.1f"),
    ("covered", "covered", ".0%"),
    ("interval_width", "interval", ".1f"),
    ("other_error", "other", ".1f"),
    ("constant_error", "constant", ".1f"),
    ("regression_error", "regression", ".1f"),
    ("curve_error", "curve", ".1f"),
    ("blurred_luna_psnr_db", "PSNR", ".1f"),
    ("blurred_flat_psnr_db", "flat", ".1f"),
    ("blurred_luna_ssim", "SSIM", ".2f"),
    ("wall_dice", "Dice", ".3f"),
    ("pleura_error_mm", "pleura mm", ".3f"),
)


@dataclass(frozen=True)
class Evaluation:
    """`rows` has every scan. The figures are of those whose status is "ok"."""

    rows: list[Row]
    groups: dict[str, dict[str, float]]
    reliability: Float[np.ndarray, "3 bin"]


def evaluate_aeration(
    inputs: Sequence[Path | str],
    weights: str | Path | None = None,
    *,
    labels: Path | str | None = None,
    out: Path | str | None = None,
    network: nn.Module | None = None,
    receive_chains: bool = True,
    against: str | Path | None = None,
    dimensions: int | None = None,
) -> Evaluation:
    """Score the scans in some files and folders.

    Args:
        labels: A CSV file of measured percents. Only its scans are scored. Without it, each needs its truth.
        out: A folder for the figures, a table of the scans and plots.
        network: The network that the weights were trained with, if it was not LUNA's.
        receive_chains: Also score each assessed scan through each of `chains.CHAINS`, as a group of its own.
        against: Other weights, whose error on the same scans is given beside that of `weights`.
        dimensions: 2 or 3, in place of what each scan says.
    """
    folder = OutputFolder(Path(out), "an evaluation of aeration") if out else None
    if folder:
        folder.require_free(FIGURES, _SCANS, _ERRORS, _RELIABILITY)
    bundle, paths = load_weights(weights, "luna"), find_scans([Path(each) for each in inputs])
    LusjaxError.unless(paths, f"no scan in {', '.join(map(str, inputs))}")
    other = None if against is None else load_weights(against, "luna")
    scorer = _Scorer(bundle, network, other, list(CHAINS) if receive_chains else [], dimensions)
    percents = read_percents(Path(labels), paths) if labels else dict.fromkeys(paths)
    jobs = [(paths[name], percent) for name, percent in percents.items()]
    with progress_bar() as bar:
        scoring = map_in_processes(scorer, jobs, least=_LEAST_SHARED_OUT)
        scored = list(bar.track(scoring, len(jobs), description="evaluate"))
    rows: list[Row] = [{"source": name, **each.row} for name, each in zip(percents, scored, strict=True)]
    chained = {name: [each.chained[name] for each in scored if each.chained] for name in scorer.chains}
    bins = sum((each.reliability for each in scored), np.zeros((3, 10)))
    assessed = [row for row in rows if row["status"] == "ok"]
    grouped = groups([row for row in rows if row["status"] != "failed"])
    grouped |= {f"chain {name}": members for name, members in chained.items() if members}
    evaluation = Evaluation(rows, {name: summarise(members) for name, members in grouped.items()}, bins)
    if folder:
        _write(folder, evaluation, assessed, bundle.hash)
    return evaluation


def held_out(source: Path) -> list[Path]:
    """The test split of the data sets in `source`. Any other file or folder is taken whole."""
    if not dataset_folders(source):
        return [source]
    paths = dataset_paths(source, "test")
    LusjaxError.unless(paths, f"{source}: holds no test scans; name a split's own folder to evaluate that")
    return paths


def format_evaluation(evaluation: Evaluation, brief: bool = False) -> str:
    """Tables for the terminal. A brief one has no groups and no table of the maps."""
    statuses = [row["status"] for row in evaluation.rows]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in ("not assessable", "failed"))
    parts = [f"Scans: {len(statuses)} ({counts}). Errors are in points of aeration; PSNR is in dB."]
    if "ok" not in statuses:
        return parts[0]
    shown = {"all": evaluation.groups["all"]} if brief else evaluation.groups
    columns = [column for column in _TABLE if any(column[0] in figures for figures in shown.values())]
    table = [["", *(heading for _, heading, _ in columns)]]
    for name, figures in shown.items():
        table.append(
            [name, *(format(figures[key], style) if key in figures else "" for key, _, style in columns)]
        )
    parts.append(format_rows(table))
    if evaluation.reliability.any() and not brief:
        table = [["scans", "target", "map", "PSNR", "SSIM", "NMSE"]]
        for group in filter(evaluation.groups.get, ("all", "patchy")):
            for target, kind in ((target, kind) for target in TARGETS for kind in MAPS):
                values = (evaluation.groups[group].get(f"{target}_{kind}_{name}", np.nan) for name in METRICS)
                table.append([group, target, kind, *map(format, values, (".2f", ".3f", ".3f"))])
        parts += [
            format_rows(table),
            f"Calibration error of the map: {calibration_error(evaluation.reliability):.3f}",
            _format_curve(evaluation.groups["all"]),
        ]
    return "\n\n".join(parts)


def _format_curve(figures: dict[str, float]) -> str:
    text = (
        f"The lateral curve's error: {figures['curve_error']:.1f}, "
        f"and a flat one's at the true mean: {figures['flat_curve_error']:.1f}"
    )
    if shares := ", ".join(f"{share:.0%} at {mm} mm" for mm, share in found_shares(figures).items()):
        text += f"\nPatches found: {shares}. False ones: {figures['false_patches']:.2f} a scan"
    return text


class _Scored(NamedTuple):
    row: Row
    reliability: Any
    chained: dict[str, Row]


@dataclass(frozen=True)
class _Scorer:
    """Scores one file. It goes to other processes as weights, and each builds its own estimators."""

    bundle: Weights
    network: nn.Module | None
    other: Weights | None
    chains: list[str]
    dimensions: int | None

    @cached_property
    def estimator(self) -> Estimator:
        return estimator_of(self.bundle, self.network)

    @cached_property
    def other_estimator(self) -> Estimator | None:
        return estimator_of(self.other) if self.other else None

    def __call__(self, job: tuple[Path, float | None]) -> _Scored:
        (path, percent), estimator, other = job, self.estimator, self.other_estimator
        try:
            scan = read_scan(path)
            scan = replace(scan, dimensions=self.dimensions or scan.dimensions)
            row, counts = _score(scan, percent, estimator, by_kind(self.bundle, "baselines"))
        except LusjaxError as error:
            return _Scored({"status": "failed", "reason": str(error).removeprefix(f"{path}: ")}, 0, {})
        if row["status"] != "ok":
            return _Scored(row, counts, {})
        if other:
            theirs = _score_again(scan, row, other)
            row = {**row, "other_refused": float(theirs["status"] != "ok")}
            row |= {f"other_{name}": theirs[name] for name in ("error", "bias", "covered") if name in theirs}
        chained = {name: _score_again(CHAINS[name](scan), row, estimator) for name in self.chains}
        return _Scored(row, counts, chained)


def _score(scan: Scan, percent: float | None, estimator: Estimator, fitted: dict) -> tuple[Row, Any]:
    truth = scan.truth if percent is None else None
    percent = truth.percent_aeration if truth else percent
    if percent is None:
        raise LusjaxError("it holds no truth; give its measured percent with --labels")
    traits = {**describe(scan), "true_percent": float(percent)}
    try:
        prepared = estimator.prepare(scan)
        found = estimator.judge(prepared)
    except NotAssessable as refusal:
        return {"status": "not assessable", "reason": str(refusal), **traits}, 0
    percent = percent_read(found, truth) if truth else percent
    figures, counts = score_map(found, truth) if truth else ({}, 0)
    # Fine-tuning may have taught the weights a kind of scan that their baselines never met.
    baselines = parse_settings(Baselines, fitted.get(estimator.kind(prepared.window), fitted[max(fitted)]))
    row = {
        **_errors(found, percent),
        "constant_error": float(abs(baselines.constant - percent)),
        "regression_error": float(abs(baselines.regression(prepared.window) - percent)),
        "pleura_depth_mm": float(1e3 * np.median(found.pleura_depth_m)),
    }
    return {**row, **traits, "true_percent": float(percent), **figures}, counts


def _score_again(scan: Scan, clean: Row, estimator: Estimator) -> Row:
    try:
        found = estimator(scan)
    except NotAssessable:
        return {"status": "not assessable"}
    shift = found.percent_aeration - clean["percent_aeration"]
    return {**_errors(found, clean["true_percent"]), "shift": shift}


def _errors(found: Aeration, percent: float) -> Row:
    low, high = found.interval_90
    return {
        "status": "ok",
        "true_percent": float(percent),
        "percent_aeration": found.percent_aeration,
        "error": float(abs(found.percent_aeration - percent)),
        "bias": float(found.percent_aeration - percent),
        "covered": float(low <= percent <= high),
        "interval_low": low,
        "interval_high": high,
        "interval_width": high - low,
    }


def _write(folder: OutputFolder, evaluation: Evaluation, assessed: Sequence[Row], weights_hash: str) -> None:
    columns = {"source": None, "status": None, "reason": None} | {
        name: None for row in evaluation.rows for name in row
    }
    folder.write(_SCANS, format_table(list(columns), plain(evaluation.rows)))
    record = {"weights_hash": weights_hash, "scans": len(evaluation.rows), "groups": evaluation.groups}
    folder.remove(_ERRORS)
    folder.remove(_RELIABILITY)
    if assessed:
        folder.write(_ERRORS, errors_png(assessed))
    if evaluation.reliability.any():
        record["calibration_error"] = calibration_error(evaluation.reliability)
        folder.write(_RELIABILITY, reliability_png(evaluation.reliability))
    folder.write(FIGURES, format_record(record))
