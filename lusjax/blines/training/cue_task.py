"""Fitting the cues' parameters to a study's labels, and testing the fit on patients that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Array

from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.training.cue_examples import LabelledClip
from lusjax.blines.training.cue_loss import LabelledLung, cue_loss
from lusjax.io.weights import Weights
from lusjax.lines import MOST_LINES
from lusjax.metrics.diagnostic import auc, sensitivity, specificity
from lusjax.training import parallel
from lusjax.training.task import Task, TrainingSettings, Variables

MIN_AUC = 0.7  # below it the labels are not of B-lines as the cues see them, and a fit only learns to hedge
AUC_TOLERANCE = 0.005  # by which a fit may rank worse, if it is better calibrated

_loss = jax.jit(cue_loss)


@dataclass(frozen=True)
class Scores:
    """Of each clip: its loss, its strongest lasting cue and its count, and the counts that are allowed."""

    losses: np.ndarray
    strengths: np.ndarray
    counts: np.ndarray
    allowed: np.ndarray

    def figures(self) -> dict[str, float]:
        """Those that the labels define."""
        least, most = self.allowed.T
        known, positive = (least > 0) | (most == 0), least > 0
        figures = {"loss": float(self.losses.mean())}
        if len(set(positive[known])) == 2:
            strengths, positive = self.strengths[known], positive[known]
            figures["AUC"] = auc(strengths, positive)
            figures["sensitivity"] = sensitivity(strengths >= 1, positive)
            figures["specificity"] = specificity(strengths >= 1, positive)
        if (counted := (least > 1) | ((most > 0) & (most < MOST_LINES))).any():
            errors = np.abs(self.counts - np.clip(self.counts, least, most))
            figures["count's mean error"] = float(errors[counted | (most == 0)].mean())
        return figures


class Fit:
    """A study's clips, and the parameters to `start` from. `caution` pulls each to its shipped value."""

    def __init__(
        self, clips: Sequence[LabelledClip], start: CueParameters, settings: DetectionSettings, caution: float
    ) -> None:
        self.clips, self.start, self._settings = clips, start, settings
        self._examples = [clip.examples(start, settings) for clip in clips]
        origin, thresholds = CueParameters().variables()["params"], settings.thresholds

        def loss(variables: Variables, example: LabelledLung, *_: object) -> tuple[Array, Variables]:
            distance = sum((variables["params"][name] - origin[name]) ** 2 for name in origin)
            return cue_loss(
                CueParameters.from_variables(variables), thresholds, example
            ) + caution * distance, {}

        self._loss = loss

    def task(self, seed: int, chosen: Sequence[int] | None = None) -> Task:
        """Fitting to the `chosen` clips, or to all."""
        indices = range(len(self.clips)) if chosen is None else chosen

        def example(_: int, index: int) -> LabelledLung:
            turn, place = divmod(index, len(indices))
            windows = self._examples[
                indices[np.random.default_rng([seed, turn]).permutation(len(indices))[place]]
            ]
            return windows[turn % len(windows)]

        def validate(variables: Variables) -> dict[str, float]:
            parameters = CueParameters.from_variables(variables)
            return {"loss": float(np.mean([self._clip_loss(index, parameters) for index in indices]))}

        return Task(Weights("blines", {}, self.start.variables()), example, self._loss, validate)

    def cross_validate(self, folds: Sequence[set[str]], training: TrainingSettings) -> tuple[Scores, Scores]:
        """The clips' scores at the start, and after a fit to the patients of the other folds."""
        fitted = {}
        for fold in folds:
            others = [index for index, clip in enumerate(self.clips) if clip.patient not in fold]
            fitted.update(dict.fromkeys(fold, self._fit(self.task(training.seed, others), training)))
        return self._score([self.start] * len(self.clips)), self._score(
            [fitted[c.patient] for c in self.clips]
        )

    def is_better(self, before: Scores, after: Scores) -> bool:
        """Whether the loss fell by more than its standard error over patients, and the ranking held."""
        patients = np.unique([clip.patient for clip in self.clips], return_inverse=True)[1]
        gains = np.bincount(patients, before.losses - after.losses)
        old, new = (scores.figures().get("AUC", 1) for scores in (before, after))
        ranks_well = new >= max(MIN_AUC, old - AUC_TOLERANCE)
        return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)) and ranks_well)

    def _fit(self, task: Task, training: TrainingSettings) -> CueParameters:
        """As `train` would, but in memory."""
        variables, step = task.initial.variables, parallel.make_step(task.loss, training)
        state = parallel.replicate(parallel.State(variables, training.optimiser().init(variables["params"])))
        for number in range(training.steps):
            state, _ = jax.block_until_ready(step(state, parallel.load_batch(task, training, number)))
        return jax.tree.map(float, CueParameters.from_variables(parallel.unreplicate(state).variables))

    def _score(self, parameters: Sequence[CueParameters]) -> Scores:
        pairs = zip(self.clips, parameters, strict=True)
        readings = [
            (clip.strength(own, self._settings), clip.count(own, self._settings)) for clip, own in pairs
        ]
        losses = [self._clip_loss(index, own) for index, own in enumerate(parameters)]
        strengths, counts = np.array(readings).T
        return Scores(np.array(losses), strengths, counts, np.array([clip.counts for clip in self.clips]))

    def _clip_loss(self, index: int, parameters: CueParameters) -> float:
        parameters = jax.tree.map(np.float32, parameters)
        return float(
            np.mean([_loss(parameters, self._settings.thresholds, e) for e in self._examples[index]])
        )


def keeping_start(task: Task) -> Task:
    """`task`, but what it exports is its starting values."""
    return replace(task, finish=lambda weights: replace(weights, variables=task.initial.variables))
