"""`lusjax evaluate`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lusjax.cli._shared import Config, Method, Weights, load_detector
from lusjax.cli.aeration import Dimensions
from lusjax.errors import SettingsError

command = typer.Typer(help="Measure the papers' metrics against labels.", no_args_is_help=True)

Input = Annotated[
    Path,
    Argument(
        metavar="INPUT", exists=True, help="A clip, a folder of clips, or the results of lusjax blines."
    ),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="A folder for evaluation.json, clips.csv and plots.")]
Distance = Annotated[
    str,
    Option(help="How far an origin may lie from its label: in px, in mm, or in % of the picture's width."),
]
Categories = Annotated[
    list[str] | None,
    Option(help="A class of the labels that means B-line, if its name does not say. Repeatable."),
]
Rater = Annotated[str | None, Option(help="Whose readings or lines to use, if the labels are by several.")]
PatientPattern = Annotated[
    str | None,
    Option(
        metavar="REGEX", help="Finds the patient in a clip's name. By default, as in patient_12 or pat12."
    ),
]


@command.command()
def lines(
    source: Input,
    labels: Annotated[
        Path,
        Option(
            exists=True,
            help="A table; COCO, YOLO, CVAT, Label Studio or Slicer labels; or reviewed results.",
        ),
    ],
    out: Out = None,
    tolerance: Distance = "3%",
    category: Categories = None,
    rater: Rater = None,
    patient_pattern: PatientPattern = None,
    pseudonyms: Annotated[
        Path | None,
        Option(metavar="KEYFILE", exists=True, help="The results' key, if the labels have the real names."),
    ] = None,
    predictions: Annotated[
        Path | None,
        Option(exists=True, help="Score another detector's boxes: a COCO file, or a folder of YOLO files."),
    ] = None,
    min_confidence: Annotated[float, Option(help="Less confident boxes do not count as lines.")] = 0.25,
    method: Method = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Score B-lines against labels of clips, counts, scores, boxes or points."""
    from lusjax.evaluation.labels import read_labels
    from lusjax.workflows.evaluate import Predictions, findings_of, score_lines

    SettingsError.unless(
        not (predictions and (method or weights or config)), "--predictions runs no detector of ours"
    )
    report = score_lines(
        partial(
            findings_of,
            source,
            None if predictions else partial(load_detector, method, weights, config),
            chosen=bool(method or weights or config),
        ),
        partial(read_labels, labels, category or (), rater),
        tolerance=tolerance,
        out=out,
        patient_pattern=patient_pattern,
        pseudonyms=pseudonyms,
        predictions=Predictions(predictions, labels, category or (), min_confidence) if predictions else None,
    )
    _finish(*report)


@command.command()
def phantoms(
    count: Annotated[
        int, Option(min=1, help="How many phantoms. They cycle through the probe shapes.")
    ] = 200,
    frames: Annotated[int, Option(min=1, max=1000, help="How many frames each has. All are scored.")] = 32,
    probe: Annotated[
        Literal["linear", "convex", "phased"] | None, Option(help="Only this shape of probe.")
    ] = None,
    first_seed: Annotated[
        int | None, Option(min=0, help="By default 1000000. Use seeds below that for tuning.")
    ] = None,
    out: Out = None,
    tolerance: Distance = "3%",
    method: Method = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Score B-lines on generated clips that nothing was trained or tuned on, beside a trivial baseline."""
    from lusjax.workflows.evaluate import score_phantoms

    detector = load_detector(method, weights, config)
    print(
        score_phantoms(
            detector, count, frames, probe=probe, first_seed=first_seed, tolerance=tolerance, out=out
        )
    )


@command.command()
def protocol(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the runs. A rerun skips what is done.")],
    patients: Annotated[int, Option(min=4, max=1000, help="How many phantoms, without --data.")] = 12,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="Your clips, in place of phantoms."),
    ] = None,
    labels: Annotated[Path | None, Option(exists=True, help="Their labels, as for `evaluate lines`.")] = None,
    category: Categories = None,
    rater: Rater = None,
    patient_pattern: PatientPattern = None,
    noise: Annotated[
        float, Option(min=0, max=255, help="White noise to add to the phantoms: its σ in grey levels.")
    ] = 0,
    folds: Annotated[int, Option(help="How many folds the patients are split into.")] = 3,
    repeats: Annotated[int, Option(help="How many times the cross-validation is repeated.")] = 2,
    depth: Annotated[
        list[int] | None, Option(help="A number of layers to train and test. Repeatable. Default: all.")
    ] = None,
    cauchy_weight: Annotated[
        list[float] | None, Option(help="The Cauchy term's weight, λ. Repeatable. Default: 0.01 and 0.")
    ] = None,
    recipe: Annotated[
        Path | None, Option(metavar="TOML", help="Settings of `lusjax train`, in place of the compact ones.")
    ] = None,
    config: Config = None,
    baselines: Annotated[bool, Option(help="Test CPS, ADMM, DUBLINE and our default too.")] = True,
) -> None:
    """Run the CPSNet paper's protocol: 3 folds by patient, twice, with its ablations over depth and λ."""
    from lusjax.blines.settings import DetectionSettings
    from lusjax.evaluation.labels import read_labels
    from lusjax.settings import load_settings
    from lusjax.workflows.evaluate.cohorts import LabelledClips
    from lusjax.workflows.evaluate.cross_validation import cross_validate
    from lusjax.workflows.evaluate.protocol import COMPACT, Protocol, paper_detection
    from lusjax.workflows.train_cpsnet import Recipe

    SettingsError.unless((data is None) == (labels is None), "--data and --labels go together")
    SettingsError.unless(not (data and noise), "--noise is for phantoms, not for --data")
    training = load_settings(Recipe(), recipe) if recipe else COMPACT
    depths = tuple(sorted(set(depth or range(1, training.network.layers + 1))))
    weights = tuple(dict.fromkeys(cauchy_weight or Protocol.cauchy_weights))
    detection = load_settings(DetectionSettings(), config) if config else paper_detection(training)
    plan = Protocol(training, detection, folds, repeats, depths, weights, baselines)
    study = None
    if data and labels:
        study = LabelledClips(data, read_labels(labels, category or (), rater), patient_pattern)
    text, failures = cross_validate(plan, out, study, patients, noise)
    print(text)
    raise typer.Exit(bool(failures))


@command.command()
def export(
    source: Input,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where to write. Slicer looks in the DICOM files' own folder.")
    ],
    rater: Annotated[
        str, Option(help="The name in which lines are drawn. Only that rater can edit them.")
    ] = "lusjax",
    worst_frame: Annotated[
        bool, Option("--worst-frame", help="Export only each clip's worst frame.")
    ] = False,
    method: Method = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Write the lines found as SlicerUltrasound annotations, for correction."""
    from lusjax.workflows.evaluate import export_lines, findings_of

    detector = partial(load_detector, method, weights, config)
    findings = findings_of(source, detector, chosen=bool(method or weights or config))
    _finish(*export_lines(findings, out, rater, worst_frame))


@command.command()
def aeration(
    source: Annotated[
        Path,
        Argument(metavar="INPUT", exists=True, help="A data set, whose test split is used, or scans."),
    ],
    labels: Annotated[
        Path | None,
        Option(metavar="CSV", help="A table of file and percent_aeration, for scans that hold no truth."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A folder for the figures and plots.")] = None,
    weights: Weights = None,
    receive_chains: Annotated[
        bool, Option(help="Also score each scan through filters and hardware that it does not declare.")
    ] = True,
    against: Annotated[
        str | None, Option(metavar="WEIGHTS", help="Other weights to score on the same scans.")
    ] = None,
    dimensions: Dimensions = None,
) -> None:
    """Score aeration percents, intervals, maps and the chest wall, beside trivial baselines."""
    from lusjax.evaluation.aeration import evaluate_aeration, format_evaluation, held_out

    evaluation = evaluate_aeration(
        [source] if labels else held_out(source),
        weights,
        labels=labels,
        out=out,
        receive_chains=receive_chains,
        against=against,
        dimensions=dimensions,
    )
    failures = {row["source"]: row["reason"] for row in evaluation.rows if row["status"] == "failed"}
    _finish(format_evaluation(evaluation), failures)


def _finish(text: str, causes: dict[str, str]) -> None:
    from lusjax.io.progress import console, printable

    print(text)
    for name, cause in causes.items():
        console.print(f"{printable(name)}: {cause}")
    if causes:
        raise typer.Exit(1)
