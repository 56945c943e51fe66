"""The labelled real clips, and the variants of the detector, that the B-line benchmarks share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lusjax.blines.settings import DetectionSettings
from lusjax.evaluation.labels import read_labels
from lusjax.io.clips import find_clips
from lusjax.lines import Summary
from lusjax.metrics.diagnostic import auc, sensitivity, specificity

VARIANTS = {
    "CPSNet, depth 1": DetectionSettings(layers=1),
    "CPSNet, depth 2 (default)": DetectionSettings(),
    "CPSNet, depth 5": DetectionSettings(layers=5),
    "CPSNet, depth 10": DetectionSettings(layers=10),
    "CPSNet, grid 112×64": DetectionSettings(grid=(112, 64)),
    "CPSNet, grid 240×144": DetectionSettings(grid=(240, 144)),
    "Plain Radon": DetectionSettings("radon"),
    "CPS": DetectionSettings("cps"),
    "ADMM": DetectionSettings("admm"),
}


class Case(NamedTuple):
    path: Path
    patient: int
    positive: bool
    held_out: bool  # every third patient, whose labels had no part in the detector's design


def data_folder() -> Path:
    if "LUSJAX_DATA" not in os.environ:
        raise SystemExit("set LUSJAX_DATA to the folder that holds covid-blues/ and pocus/")
    return Path(os.environ["LUSJAX_DATA"])


def covid_blues() -> list[Case]:
    folder = data_folder() / "covid-blues"
    labels = {label.name: bool(label.has_b_lines) for label in read_labels(folder / "severity.csv")}
    patients = {path: int(path.stem.split("_")[1]) for path in sorted(find_clips(folder))}
    held_out = sorted(set(patients.values()))[2::3]
    return [Case(path, patient, labels[path.stem], patient in held_out) for path, patient in patients.items()]


def figures(summaries: Iterable[Summary], cases: Iterable[Case]) -> tuple[float, float, float]:
    """AUC, sensitivity and specificity. A clip that is not assessable has the lowest evidence."""
    evidence, counts = np.array([(s.b_line_evidence or 0, s.b_line_count or 0) for s in summaries]).T
    positive = np.array([case.positive for case in cases])
    return auc(evidence, positive), sensitivity(counts > 0, positive), specificity(counts > 0, positive)
