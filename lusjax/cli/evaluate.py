"""`lusjax evaluate`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from typer import Argument, Option

from lusjax.cli._shared import Config, Method, Weights, load_detector
from lusjax.errors import SettingsError

if TYPE_CHECKING:
    from lusjax.evaluation.findings import Findings
    from lusjax.study.output_folder import OutputFolder

command = typer.Typer(help="Measure the papers' metrics against labels.", no_args_is_help=True)

Item = TypeVar("Item")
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
    Option(help="A COCO or YOLO class that means B-line, if its name does not say. Repeatable."),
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
            help="A CSV, COCO or Slicer file; a folder of YOLO or Slicer files; or reviewed results.",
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
    min_confidence: Annotated[float, Option(help="Predicted boxes below this are no lines.")] = 0.25,
    method: Method = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Score B-lines against labels of clips, counts, scores, boxes or points."""
    from lusjax.evaluation.findings import clip_findings, result_findings
    from lusjax.evaluation.labels import read_labels
    from lusjax.evaluation.output import format_agreements, format_evaluations, write_evaluation
    from lusjax.evaluation.pairing import UNREADABLE, agreement_of, pair_labels, score_study
    from lusjax.evaluation.predictions import predicted_findings, read_predictions
    from lusjax.metrics.study import Tolerance, summarise
    from lusjax.study.clip_index import ClipIndex

    distance, folder = Tolerance.parse(tolerance), _folder(out)
    read = read_labels(labels, category or (), rater)
    if predictions:
        SettingsError.unless(not (method or weights or config), "--predictions runs no detector of ours")
        findings = result_findings(source) or clip_findings(source, None)
    else:
        findings = _findings(source, method, weights, config)
    index = ClipIndex(findings.lines, findings.check_of, pseudonyms)
    if predictions:
        boxes = read_predictions(predictions, labels, category or ())
        findings = predicted_findings(boxes, findings, index, min_confidence)
    study = pair_labels(read, index, patient_pattern, findings.patients)
    cases = list(_tracked(score_study(study, findings, distance), len(study.labels)))
    evaluation, (agreements, notes) = summarise(cases), agreement_of(study, cases)
    tables = [format_evaluations({"all": evaluation}, distance), *format_agreements(agreements)]
    print(*tables, *study.notes, *notes, sep="\n\n")
    if folder:
        record = {"made_by": findings.made_by, "tolerance": str(distance), "notes": study.notes + notes}
        figures = {"evaluations": {"all": evaluation}, "agreement": agreements}
        write_evaluation(folder, record | figures, cases, study.labels)
    reasons = {case.source: case.summary.reason or "" for case in cases}
    _exit_on_failures({name: reason for name, reason in reasons.items() if reason.startswith(UNREADABLE)})


@command.command()
def phantoms(
    count: Annotated[
        int, Option(min=1, help="How many phantoms. They cycle through the probe shapes.")
    ] = 200,
    frames: Annotated[int, Option(min=1, max=1000, help="How many frames each has. All are scored.")] = 32,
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
    from lusjax.evaluation.output import format_evaluations, write_evaluation
    from lusjax.evaluation.phantoms import evaluate_phantoms
    from lusjax.metrics.study import Tolerance
    from lusjax.simulation.phantom import FIRST_TEST_SEED

    distance, folder = Tolerance.parse(tolerance), _folder(out)
    detector = load_detector(method, weights, config)
    first = FIRST_TEST_SEED if first_seed is None else first_seed
    evaluations, cases = evaluate_phantoms(
        detector, _tracked(range(first, first + count), count), frames, distance
    )
    print(format_evaluations(evaluations, distance))
    if folder:
        record = {"made_by": [detector.provenance], "tolerance": str(distance), "first_seed": first}
        write_evaluation(folder, {**record, "frames": frames, "evaluations": evaluations}, cases)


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
    folds: int = 3,
    repeats: int = 2,
    depth: Annotated[
        list[int] | None, Option(help="A depth to test. Repeatable. By default, each one.")
    ] = None,
    cauchy_weight: Annotated[
        list[float] | None, Option(help="A λ to train with. Repeatable. By default, 0.01 and 0.")
    ] = None,
    recipe: Annotated[
        Path | None, Option(metavar="TOML", help="Settings of `lusjax train`, in place of the compact ones.")
    ] = None,
    config: Config = None,
    baselines: Annotated[bool, Option(help="Test CPS, ADMM and DUBLINE too.")] = True,
) -> None:
    """Run the CPSNet paper's protocol: 3 folds by patient, twice, with its ablations over depth and λ."""
    from lusjax.blines.settings import DetectionSettings
    from lusjax.evaluation.labels import read_labels
    from lusjax.evaluation.protocol import format_trials, labelled_cohort, phantom_cohort
    from lusjax.io.progress import console
    from lusjax.io.results import format_record
    from lusjax.settings import load_settings
    from lusjax.study.output_folder import OutputFolder
    from lusjax.workflows.protocol import COMPACT, Protocol, run_protocol
    from lusjax.workflows.train_clips import phantom_pairs, read_folder
    from lusjax.workflows.train_cpsnet import Recipe

    SettingsError.unless((data is None) == (labels is None), "--data and --labels go together")
    training = load_settings(Recipe(), recipe) if recipe else COMPACT
    depths = tuple(sorted(set(depth or range(1, training.network.layers + 1))))
    weights = tuple(dict.fromkeys(cauchy_weight or Protocol.cauchy_weights))
    plan = Protocol(
        training, load_settings(DetectionSettings(), config), folds, repeats, depths, weights, baselines
    )
    folder, failures = OutputFolder(out, "runs of the paper's protocol"), list[Exception]()
    if data and labels:
        read = read_labels(labels, category or (), rater)
        cohort = labelled_cohort(
            data, read, patient_pattern, read_folder(data, training.clips, failures.append)
        )
    else:
        cohort = phantom_cohort(patients, lambda seed: phantom_pairs(seed, training.clips, varied=True))
    for failure in failures:
        console.print(failure)
    trials = []
    for trial in run_protocol(plan, cohort, folder):
        console.print(f"{trial.fold}: tested {trial.arm}")
        trials.append(trial)
    folder.write("protocol.json", format_record({"protocol": plan, "trials": trials}))
    print(format_trials(trials), *cohort.notes, sep="\n\n")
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
    from lusjax.evaluation.export import export_slicer

    findings = _findings(source, method, weights, config)
    outcomes = dict(_tracked(export_slicer(findings, out, rater, worst_frame), len(findings.lines)))
    failures = {name: cause for name, cause in outcomes.items() if cause}
    print(f"Annotation files written to {out}: {len(outcomes) - len(failures)}")
    _exit_on_failures(failures)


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
) -> None:
    """Score aeration percents, intervals, maps and the chest wall, beside trivial baselines."""
    from lusjax.evaluation.aeration import evaluate_aeration, format_evaluation, held_out

    evaluation = evaluate_aeration(
        [source] if labels else held_out(source),
        weights,
        labels=labels,
        out=out,
        receive_chains=receive_chains,
    )
    print(format_evaluation(evaluation))
    _exit_on_failures({row["source"]: row["reason"] for row in evaluation.rows if row["status"] == "failed"})


def _findings(source: Path, method: str | None, weights: Path | None, config: Path | None) -> "Findings":
    from lusjax.evaluation.findings import clip_findings, result_findings

    if (results := result_findings(source)) is None:
        return clip_findings(source, load_detector(method, weights, config))
    SettingsError.unless(
        not (method or weights or config),
        f"{source} holds results; --method, --weights and --config need clips",
    )
    return results


def _folder(out: Path | None) -> "OutputFolder | None":
    from lusjax.evaluation.output import CASES, FIGURES
    from lusjax.report.agreement import PLOT
    from lusjax.study.output_folder import OutputFolder

    if out is None:
        return None
    folder = OutputFolder(out, "an evaluation")
    folder.require_free(FIGURES, CASES, PLOT)
    return folder


def _tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    from lusjax.io.progress import progress_bar

    with progress_bar() as bar:
        yield from bar.track(items, total, description="evaluate")


def _exit_on_failures(causes: dict[str, str]) -> None:
    from lusjax.io.progress import console, printable

    for name, cause in causes.items():
        console.print(f"{printable(name)}: {cause}")
    if causes:
        raise typer.Exit(1)
