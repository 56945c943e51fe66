"""Running the CPSNet paper's protocol: train on some folds of the patients, and test on the other."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

from lusjax.blines.baselines.dubline import Dubline
from lusjax.blines.baselines.straight_lines import read_straight_lines
from lusjax.blines.cpsnet import CPSNet
from lusjax.blines.training.cpsnet_task import cpsnet_task
from lusjax.errors import LusjaxError, SettingsError
from lusjax.evaluation.folds import Trial, format_trials, split_patients
from lusjax.io.progress import console
from lusjax.io.results import format_record
from lusjax.lines import ClipLines
from lusjax.metrics.study import Case, summarise
from lusjax.study.output_folder import OutputFolder
from lusjax.training.hosts import is_first_host
from lusjax.training.loop import train
from lusjax.training.prepared import content_hash
from lusjax.workflows.detection import Detector
from lusjax.workflows.evaluate.cohorts import Cohort, LabelledClips, labelled_cohort, phantom_cohort
from lusjax.workflows.evaluate.protocol import Arm, Protocol
from lusjax.workflows.evaluate.stills import Stills, brightest_column, take_stills
from lusjax.workflows.train_cpsnet import DublineRecipe, Recipe

PURPOSE = "runs of the paper's protocol, with a network for each depth"


def cross_validate(
    protocol: Protocol, out: Path, study: LabelledClips | None, patients: int, noise: float = 0.0
) -> tuple[str, list[Exception]]:
    """The protocol's table, and the clips that could not be read. Without a `study`, it uses phantoms."""
    folder, failures = OutputFolder(out, PURPOSE), list[Exception]()
    if study:
        cohort = labelled_cohort(study, protocol.recipe.clips, failures.append)
    else:
        cohort = phantom_cohort(patients, protocol.recipe.clips, noise)
    for failure in failures:
        console.print(failure)
    return "\n\n".join([format_trials(run_protocol(protocol, cohort, folder)), *cohort.notes]), failures


def fold_clips(protocol: Protocol, cohort: Cohort) -> dict[str, list[str]]:
    """The clips that each fold tests, by its name."""
    return {
        f"repeat{repeat + 1}-fold{index + 1}": [name for name, who in cohort.patients.items() if who in group]
        for repeat in range(protocol.repeats)
        for index, group in enumerate(split_patients(cohort.patients.values(), protocol.folds, repeat))
    }


def run_protocol(protocol: Protocol, cohort: Cohort, folder: OutputFolder) -> list[Trial]:
    """Every arm's figures on every fold. What `folder` already holds is not redone.

    All hosts train, and the first alone tests and returns the figures.
    """
    folds = fold_clips(protocol, cohort)
    if protocol.detection.identification == "paper":
        _check_any_is_read(protocol, cohort)
    recipes = {arm.stem: arm.recipe for arm in protocol.arms if arm.recipe}
    for stem, recipe in recipes.items():  # by arm, since its folds share their compiled code
        for fold, tested in folds.items():
            others = [name for name in cohort.patients if name not in tested and name in cohort.pairs]
            _train(recipe, cohort, others, folder.root / fold / stem)
    if not is_first_host():
        return []
    trials = [trial for fold in folds for trial in _test(protocol, cohort, fold, folds[fold], folder)]
    folder.write("protocol.json", format_record({"protocol": protocol, "trials": trials}))
    return trials


def _check_any_is_read(protocol: Protocol, cohort: Cohort) -> None:
    """Refuse a study of convex probes before any training, and not after it."""
    reason = None
    for name in cohort.patients:
        with suppress(LusjaxError):  # An unreadable clip is named elsewhere.
            if (stills := stills_of(protocol, cohort, name)()).crops:
                return
            reason = f"{name}: {stills.blank.summary.reason}"
    raise LusjaxError(f"the paper's detector can read none of the clips; {reason or 'none can be opened'}")


class Contestant:
    """One method of the protocol, with the weights that it learnt in a fold's `folder`. It times itself."""

    def __init__(self, arm: Arm, folder: Path) -> None:
        weights = folder / arm.stem if arm.recipe else None
        self.detector = Detector(arm.detection, weights) if arm.detection else None
        self.seconds_per_frame: list[float] = []

    def lines(self, cohort: Cohort, name: str, stills: Callable[[], Stills]) -> ClipLines:
        """The lines in the clip `name`: in its `stills`, unless the detector tracks lines through clips."""
        detector = self.detector
        if detector is None:
            return stills().read(brightest_column)
        if detector.settings.identification == "paper":
            read = partial(
                read_straight_lines, settings=detector.settings, transform=detector.reader.transform
            )
            taken, start = stills(), time.perf_counter()
            lines, frames = taken.read(read), len(taken.crops)
        else:
            start = time.perf_counter()
            lines = detector(cohort.clip(name))
            frames = len(lines.frames)
        if frames:
            self.seconds_per_frame.append((time.perf_counter() - start) / frames)
        return lines


def stills_of(protocol: Protocol, cohort: Cohort, name: str) -> Callable[[], Stills]:
    """Gives a clip's stills, which are taken when first asked for."""
    return cache(lambda: take_stills(cohort.clip(name), cohort.frames[name], protocol.detection))


def _test(
    protocol: Protocol, cohort: Cohort, fold: str, names: Sequence[str], folder: OutputFolder
) -> list[Trial]:
    """Test each arm on the clips `names`. Its figures are kept in a file, and reused."""
    inputs = hashlib.sha256(repr((names, cohort.identity, protocol.detection)).encode()).hexdigest()
    files = {arm.name: f"{fold}/{arm.stem}.json" for arm in protocol.arms}
    records: dict[str, dict[str, Any]] = {}
    untested = {}
    for arm in protocol.arms:
        contestant, file = Contestant(arm, folder.root / fold), files[arm.name]
        made_by = contestant.detector.provenance if contestant.detector else {}
        record = json.loads(format_record({**made_by, "inputs_sha256": inputs}))
        earlier = json.loads((folder.root / file).read_bytes()) if folder.owns(file) else {}
        if record.items() <= earlier.items():
            record = earlier
        else:
            untested[arm.name] = contestant
        records[arm.name] = record

    cases = defaultdict(list)
    for name in names:
        stills = stills_of(protocol, cohort, name)
        for arm_name, contestant in untested.items():
            cases[arm_name].append(cohort.score(name, partial(contestant.lines, cohort, name, stills)))
    for arm_name, contestant in untested.items():
        records[arm_name] |= _results(cases[arm_name], contestant.seconds_per_frame)
        folder.write(files[arm_name], text := format_record(records[arm_name]))
        records[arm_name] = json.loads(text)
    console.print(f"{fold}: tested")
    return [
        Trial(arm, fold, record["figures"], record["not_assessable"], record["seconds_per_frame"])
        for arm, record in records.items()
    ]


def _results(cases: Sequence[Case], seconds_per_frame: Sequence[float]) -> dict[str, Any]:
    evaluation = summarise(cases, resamples=0)
    return {
        "clips": [case.source for case in cases],
        "not_assessable": evaluation.not_assessable,
        "reasons": {case.source: case.summary.reason for case in cases if case.summary.reason},
        "counts": evaluation.counts,
        "figures": {
            kind: {name: one.value for name, one in some.items()} for kind, some in evaluation.figures.items()
        },
        # The first clip includes compiling.
        "seconds_per_frame": median(seconds_per_frame[1:]) if seconds_per_frame[1:] else None,
    }


def _train(recipe: Recipe, cohort: Cohort, names: Sequence[str], folder: Path) -> None:
    """Train on some clips, without their labels. A sixth of their patients choose the epoch."""
    patients = sorted({cohort.patients[name] for name in names})
    SettingsError.unless(
        len(patients) >= 2, "a fold has fewer than two patients with usable clips to train on"
    )
    held = set(patients[::6])
    training, validation = (
        [cohort.pairs[name] for name in names if (cohort.patients[name] in held) == side]
        for side in (False, True)
    )
    task = cpsnet_task(
        (Dubline if isinstance(recipe, DublineRecipe) else CPSNet)(recipe.network),
        recipe.loss,
        training,
        validation,
        recipe.pairs,
        validation_examples=recipe.validation_examples,
        seed=recipe.training.seed,
        content=content_hash([hashlib.sha256(clip.tobytes()).hexdigest() for clip in training + validation]),
    )
    train(task, recipe, folder)
