"""The LUNA paper's Table 1, its results, runtime and claims, beside ours; and the trial of its operator."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from lusjax.devices import default_device
from lusjax.errors import LusjaxError
from lusjax.evaluation.aeration import Evaluation
from lusjax.evaluation.aeration.scores import calibration_error
from lusjax.io.datasets import SPLITS, dataset_paths
from lusjax.io.scans import read_scan
from lusjax.workflows.aeration import load_estimator
from lusjax.workflows.reproduce.exhibits import (
    UNTESTED,
    Claim,
    Column,
    Departure,
    Row,
    Table,
    Value,
    compared,
    differing,
    judged,
)
from lusjax.workflows.reproduce.luna_scales import (
    FEATURES,
    NO_MASKS,
    NO_OPERATOR,
    NO_SEGMENTATION,
    OPERATOR,
    SCALES,
    Arm,
    Scale,
    step_macs,
)

EX_VIVO = "The paper's LUNA, fine-tuned, on measured scans"
PAPER_ERROR, PAPER_EX_VIVO_ERROR, PAPER_PSNR_DB, PAPER_DICE, PAPER_SECONDS = 5.2, 9.4, 20.1, 0.958, 0.11
CONSISTENT_RATIO = 2  # of the worst group's error over the best's
CALIBRATED = 0.05  # the mean gap between the probability of air and its frequency
TIMED_SCANS = 6

Figures = dict[str, Value]

_SPLITS = {  # Table 1: scans, the wall's depth in mm, and aeration
    "Training": (Value(10_150), Value(20.1, 5.8), Value(59.8, 28.3)),
    "Validation": (Value(1_450), Value(20.2, 5.7), Value(53.8, 24.1)),
    "Test": (Value(2_900), Value(20.3, 5.7), Value(60.1, 25.0)),
    "Measured: fine-tuning": (Value(18), Value(21.5, 5.6), Value(33.4)),
    "Measured: test": (Value(103), Value(21.1, 5.6), Value(43.2)),
}
_RESULTS = {
    OPERATOR: {
        "scans": Value(2_900),
        "error": Value(PAPER_ERROR, 4.6),
        "error_max": Value(12.5),
        "psnr_db": Value(PAPER_PSNR_DB, 3.51),
        "ssim": Value(0.605, 0.128),
        "dice": Value(PAPER_DICE),
    },
    EX_VIVO: {"scans": Value(103), "error": Value(PAPER_EX_VIVO_ERROR, 5.4), "error_max": Value(20.3)},
}
_ERROR = Column("error", "Error (points)", ".1f")
_SCANS = Column("scans", "Scans", ",.0f")


class Outcome(NamedTuple):
    """An arm of the trial, and its mean error on the validation scans, in points."""

    arm: Arm
    error: float


def describe_splits(data: Path) -> dict[str, Figures]:
    """The rows of Table 1 for a simulated data set."""
    rows = {}
    for split in SPLITS:
        depths_mm, percents = [], []
        for path in dataset_paths(data, split):
            with suppress(LusjaxError):  # Training or testing has named it.
                if truth := read_scan(path).truth:
                    depths_mm.append(1e3 * truth.pleura_depth_m)
                    percents.append(truth.percent_aeration)
        rows[split.capitalize()] = _described(percents) | {"depth_mm": Value.of(depths_mm)}
    return rows


def describe_measured(fine_tuning: Mapping[str, float], test: Mapping[str, float]) -> dict[str, Figures]:
    """Those for scans with a measured percent."""
    return {
        "Measured: fine-tuning": _described(list(fine_tuning.values())),
        "Measured: test": _described(list(test.values())),
    }


def _described(percents: Sequence[float]) -> Figures:
    return {"scans": Value(len(percents)), "aeration": Value.of(percents)}


def runtime(weights: Path, paths: Sequence[Path]) -> Figures:
    """The median time from a scan's RF to its map, once the code is compiled."""
    estimator, seconds, events = load_estimator(weights), [], None
    for path in paths[:TIMED_SCANS]:
        with suppress(LusjaxError):
            estimator(scan := read_scan(path))
            start = time.perf_counter()
            np.asarray(estimator(scan).map)
            seconds.append(time.perf_counter() - start)
            events = len(scan.data)
    return {"seconds": Value(median(seconds) if seconds else None), "events": Value(events)}


def by_arm(outcomes: Sequence[Outcome]) -> dict[tuple[str, float], list[Outcome]]:
    """The outcomes of each network at each share of the data, in order of seed."""
    keys = dict.fromkeys((arm.name, arm.share) for arm, _ in outcomes)
    return {key: [one for one in outcomes if (one.arm.name, one.arm.share) == key] for key in keys}


def tables(
    splits: Mapping[str, Figures],
    scores: Mapping[str, Evaluation],
    runtimes: Mapping[str, Figures],
    outcomes: Sequence[Outcome],
) -> list[Table]:
    """Table 1, the results of section 2, the runtime, the ablations and the trial."""
    described = [_SCANS, Column("depth_mm", "Wall (mm)", ".1f"), Column("aeration", "Aeration (%)", ".1f")]
    keys = [column.key for column in described]
    paper_runtime = {"seconds": Value(PAPER_SECONDS), "events": Value(128)}
    arms, largest = by_arm(outcomes), max(arm.share for arm, _ in outcomes)
    trial = [_ERROR, _SCANS, Column("steps", "Steps", ",.0f"), Column("tmac", "Forward TMAC", ".3g")]
    trial_note = "On the validation scans, before calibration: mean ± standard deviation over the seeds."
    return [
        Table(
            "table1",
            "Table 1: the data",
            described,
            [
                Row(name, splits.get(name, {}), dict(zip(keys, paper, strict=True)))
                for name, paper in _SPLITS.items()
            ],
            "The paper draws aeration evenly from 10 to 90%, as we do, but reports means near 60%.",
        ),
        _results(scores),
        Table(
            "runtime",
            "Runtime",
            [Column("seconds", "Seconds a scan", ".3g"), Column("events", "Events a scan", ".0f")],
            [Row(name, own, paper_runtime if name == OPERATOR else {}) for name, own in runtimes.items()],
            f"From RF to the map. Paper: RTX 4090. Here: {default_device().device_kind}.",
        ),
        Table(
            "ablations",
            "Ablations",
            trial,
            [Row(name, _trial_figures(own)) for (name, share), own in arms.items() if share == largest],
            f"{trial_note} The paper's own figures are in a supplement that we do not have.",
        ),
        Table(
            "trial",
            "Our trial: the operator, at equal data and arithmetic",
            trial,
            [
                Row(f"{name}, {share:.0%} of the scans", _trial_figures(own))
                for (name, share), own in arms.items()
                if name in (OPERATOR, NO_OPERATOR, FEATURES)
            ],
            f"{trial_note} A cheaper network takes more steps, up to a limit.",
        ),
    ]


def _trial_figures(outcomes: Sequence[Outcome]) -> Figures:
    recipe = outcomes[0].arm.recipe
    return {
        "error": Value.of([outcome.error for outcome in outcomes]),
        "scans": Value(recipe.scans.most_training),
        "steps": Value(recipe.training.steps),
        "tmac": Value(step_macs(recipe) * recipe.training.steps / 1e12),
    }


def _results(scores: Mapping[str, Evaluation]) -> Table:
    def figures(evaluation: Evaluation, **sources: str) -> Figures:
        found = {key: Value.of(_of(evaluation, source)) for key, source in sources.items()}
        errors, assessed = _of(evaluation, sources.get("error", "")), len(_of(evaluation, "error"))
        counts = {"scans": Value(assessed), "refused": Value(len(evaluation.rows) - assessed)}
        return found | counts | {"error_max": Value(max(errors, default=None))}

    network = {
        "error": "error",
        "psnr_db": "blurred_luna_psnr_db",
        "ssim": "blurred_luna_ssim",
        "dice": "wall_dice",
    }
    rows = [
        Row(name, figures(scores[name], **network), _RESULTS.get(name, {})) for name in (OPERATOR, FEATURES)
    ]
    flat = figures(scores[OPERATOR], psnr_db="blurred_flat_psnr_db", ssim="blurred_flat_ssim")
    rows += [
        Row("Baseline: regression on the envelope", figures(scores[OPERATOR], error="regression_error")),
        Row("Baseline: the training mean", figures(scores[OPERATOR], error="constant_error")),
        Row("Baseline: a flat map at the true mean", flat),
        Row(EX_VIVO, figures(scores[EX_VIVO], error="error") if EX_VIVO in scores else {}, _RESULTS[EX_VIVO]),
    ]
    if EX_VIVO in scores:
        rows.append(Row("Baseline on those: regression", figures(scores[EX_VIVO], error="regression_error")))
    columns = [
        _SCANS,
        Column("refused", "Refused", ",.0f"),
        _ERROR,
        Column("error_max", "Largest", ".1f"),
        Column("psnr_db", "PSNR (dB)", ".1f"),
        Column("ssim", "SSIM"),
        Column("dice", "Wall's Dice"),
    ]
    note = (
        "Mean ± standard deviation over the test scans that were assessed. True maps are blurred by 0.1 mm."
    )
    return Table("results", "Results (section 2)", columns, rows, note)


def _of(evaluation: Evaluation, key: str) -> list[float]:
    return [row[key] for row in evaluation.rows if row["status"] == "ok" and key in row]


def claims(scores: Mapping[str, Evaluation], outcomes: Sequence[Outcome]) -> list[Claim]:
    """The paper's claims, judged by the test scans, and by the trial's seeds."""
    arms, largest = by_arm(outcomes), max(arm.share for arm, _ in outcomes)

    def errors(name: str, share: float) -> list[float]:
        return [outcome.error for outcome in arms[name, share]]

    def beats(claim: str, other: str, share: float) -> Claim:
        return compared(claim, errors(other, share), errors(OPERATOR, share), "Points gained", ".1f")

    found = _claims_of_tests(scores[OPERATOR])
    for other, claim in ((NO_OPERATOR, "The operator helps"), (FEATURES, "It beats lusjax's features")):
        shares = [share for name, share in arms if name == other]
        found += [beats(f"{claim}, on {share:.0%} of the scans", other, share) for share in shares]
    found += [
        beats("The segmentation helps", NO_SEGMENTATION, largest),
        beats("Masking helps", NO_MASKS, largest),
    ]
    real = f"Fine-tuned, its error on real lungs is {PAPER_EX_VIVO_ERROR} points"
    if EX_VIVO in scores and (measured := _of(scores[EX_VIVO], "error")):
        error = float(np.mean(measured))
        return [*found, judged(real, error <= PAPER_EX_VIVO_ERROR, f"{error:.1f} on the scans that you gave")]
    return [*found, Claim(real, UNTESTED, "The paper's scans are private, and none of yours was assessed")]


def _claims_of_tests(evaluation: Evaluation) -> list[Claim]:
    accurate = f"Its error in silico is {PAPER_ERROR} points"
    if not _of(evaluation, "error"):
        return [Claim(accurate, UNTESTED, "It refused every test scan")]
    whole, gap = evaluation.groups["all"], calibration_error(evaluation.reliability)

    def beats(claim: str, higher: str, lower: str, what: str) -> Claim:
        return compared(claim, _of(evaluation, higher), _of(evaluation, lower), what, ".1f")

    def consistent(group: str, claim: str) -> Claim:
        errors = [
            one["error"]
            for name, one in evaluation.groups.items()
            if name.startswith(group) and "error" in one
        ]
        if len(errors) < 2:
            return Claim(claim, UNTESTED, "The scans are all of one group")
        evidence = f"{min(errors):.1f} to {max(errors):.1f} points, over {len(errors)} groups"
        return judged(claim, max(errors) <= CONSISTENT_RATIO * min(errors), evidence)

    psnr_db, dice = whole["blurred_luna_psnr_db"], whole["wall_dice"]
    return [
        judged(accurate, whole["error"] <= PAPER_ERROR, f"{whole['error']:.1f} points"),
        beats(
            "The RF tells more than a regression on the envelope",
            "regression_error",
            "error",
            "Points gained",
        ),
        judged(f"Its maps reach {PAPER_PSNR_DB} dB", psnr_db >= PAPER_PSNR_DB, f"{psnr_db:.1f} dB"),
        beats(
            "Its maps beat a flat one at the true mean",
            "blurred_luna_psnr_db",
            "blurred_flat_psnr_db",
            "dB gained",
        ),
        consistent("aeration", "The error hardly depends on the aeration"),
        consistent("wall", "The error hardly depends on the wall's depth"),
        judged(f"The wall's Dice score is {PAPER_DICE}", dice >= PAPER_DICE, f"{dice:.3f}"),
        judged(
            "Its probabilities are calibrated", gap <= CALIBRATED, f"They are off by {gap:.3f} on average"
        ),
    ]


def departures(scale: Scale, data: str, *, is_given: bool) -> list[Departure]:
    """How a run at `scale` differs from the paper. A data set that `is_given` has its own settings."""
    paper, here = (_sizes(each, with_data=not is_given) for each in (SCALES["paper"], scale))
    return [
        Departure("Data", "14,500 simulated scans, which are private", data),
        Departure(
            "Anatomy", "Sections of swine lung under the Visible Human's wall", "Generated foams and walls"
        ),
        Departure("Solver", "Fullwave-2, which is nonlinear", "By default our hybrid one, which is linear"),
        *differing(paper, here),
        Departure(
            "From time to depth",
            "Not stated, nor how the segmentation joins",
            "The operator's lowest modes feed the UNet, and each sample is told whether it lies in the wall",
        ),
        Departure(
            "Noise in training",
            "Not stated",
            "{:g} to {:g} dB under the pleura's echo".format(*scale.paper.augmentation.snr_db),
        ),
        Departure("Platt scaling", "A sigmoid without parameters", "Its scale and offset are fitted"),
        Departure("PSNR and SSIM", "The target is not stated", "The true map, blurred by 0.1 mm"),
        Departure(
            "Measured scans",
            "121 of swine lungs, which are private",
            "Only those of --labels. They are split by scan, so one lung may be on both sides",
        ),
    ]


def _sizes(scale: Scale, *, with_data: bool) -> dict[str, str]:
    network, training, acquisition = scale.paper.network, scale.paper.training, scale.dataset.acquisition
    depths_mm = [1e3 * depth_m for depth_m in scale.dataset.population.pleura_depth_m]
    events = " or ".join(str(each.acquisition.events) for each, _ in scale.datasets.values())
    data = {
        "A scan": f"{events} events of {acquisition.aperture} receivers",
        "Pleura": "At {:g} to {:g} mm".format(*depths_mm),
        "Grid": f"{acquisition.numerics.points_per_wavelength:g} points a wavelength",
    }
    return (data if with_data else {}) | {
        "Input": f"{network.record_samples} samples × {network.receivers or 64} receivers × {network.events}",
        "Operator": f"{network.layers} layers of {network.channels} channels and {network.modes} modes",
        "UNet": f"Down {list(network.down)}, up {list(network.up)}",
        "Wall network": "Trained already" if scale.paper.chestwall_weights else "Trained first, on 400×400",
        "Training": f"{training.steps:,} steps of {training.batch_size}",
        "Adam": f"Rate {training.learning_rate:g}, {training.schedule}; β {training.adam_betas}; "
        f"weight decay {training.weight_decay:g}",
    }
