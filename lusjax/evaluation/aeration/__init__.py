"""LUNA against the truth of simulated scans, or against measured percents."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from lusjax.aeration.estimator import Aeration, Estimator
from lusjax.aeration.training.baseline import Baselines
from lusjax.aeration.weights import estimator_of
from lusjax.errors import LusjaxError, NotAssessable
from lusjax.evaluation.aeration.chains import CHAINS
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
from lusjax.io.weights import load_weights
from lusjax.scan import Scan
from lusjax.settings import parse_settings
from lusjax.study.output_folder import OutputFolder
from lusjax.study.sources import find_scans

_SCANS, _ERRORS, _RELIABILITY = "scans.csv", "errors.png", "reliability.png"
_TABLE = (
    ("scans", "scans", "d"),
    ("refused", "refused", "d"),
    ("error", "error", ".1f"),
    ("bias", "bias", "+.1f"),
    ("shift", "shift", "+.1f"),
    ("covered", "covered", ".0%"),
    ("interval_width", "interval", ".1f"),
    ("constant_error", "constant", ".1f"),
    ("regression_error", "regression", ".1f"),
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
) -> Evaluation:
    """Score the scans in some files and folders.

    Args:
        labels: A CSV file of measured percents. Only its scans are scored. Without it, each needs its truth.
        out: A folder for the figures, a table of the scans and plots.
        network: The network that the weights were trained with, if it was not LUNA's.
        receive_chains: Also score each assessed scan through each of `chains.CHAINS`, as a group of its own.
    """
    folder = OutputFolder(Path(out), "an evaluation of aeration") if out else None
    if folder:
        folder.require_free(FIGURES, _SCANS, _ERRORS, _RELIABILITY)
    bundle, paths = load_weights(weights, "luna"), find_scans([Path(each) for each in inputs])
    LusjaxError.unless(paths, f"no scan in {', '.join(map(str, inputs))}")
    estimator = estimator_of(bundle, network)
    baselines = parse_settings(Baselines, bundle.metadata["baselines"])
    percents = read_percents(Path(labels), paths) if labels else dict.fromkeys(paths)
    rows: list[Row] = []
    chained: dict[str, list[Row]] = {name: [] for name in CHAINS if receive_chains}
    bins = np.zeros((3, 10))
    with progress_bar() as bar:
        for name, percent in bar.track(percents.items(), description="evaluate"):
            try:
                scan = read_scan(paths[name])
                row, counts = _score(scan, percent, estimator, baselines)
            except LusjaxError as error:
                row, counts = {"status": "failed", "reason": str(error).removeprefix(f"{paths[name]}: ")}, 0
            rows.append({"source": name, **row})
            bins += counts
            if row["status"] == "ok":
                for chain, members in chained.items():
                    members.append(_score_through(CHAINS[chain](scan), row, estimator))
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
        ]
    return "\n\n".join(parts)


def _score(scan: Scan, percent: float | None, estimator: Estimator, baselines: Baselines) -> tuple[Row, Any]:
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
    row = {
        **_errors(found, percent),
        "constant_error": float(abs(baselines.constant - percent)),
        "regression_error": float(abs(baselines.regression(prepared.window) - percent)),
        "pleura_depth_mm": float(1e3 * np.median(found.pleura_depth_m)),
    }
    return {**row, **traits, "true_percent": float(percent), **figures}, counts


def _score_through(chained: Scan, clean: Row, estimator: Estimator) -> Row:
    try:
        found = estimator(chained)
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
