"""Train the paper's pipeline: the chest wall network, then LUNA, then an evaluation."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import flax.linen as nn
import optax

from lusjax.aeration.augmentation import Augmentation
from lusjax.aeration.calibration import LEAST_SCANS
from lusjax.aeration.chestwall import ChestWallNet
from lusjax.aeration.domain import Domain, heights_of
from lusjax.aeration.luna import Luna, LunaSettings
from lusjax.aeration.training.baseline import fit_baselines
from lusjax.aeration.training.examples import held, luna_examples, suits
from lusjax.aeration.training.losses import map_loss
from lusjax.aeration.training.luna import MapLoss, luna_task
from lusjax.aeration.training.percents import percents_task
from lusjax.aeration.training.usual import usual_echoes
from lusjax.aeration.weights import bundled, by_kind, unbundled
from lusjax.errors import NotAssessable, SettingsError
from lusjax.evaluation.aeration import evaluate_aeration, format_evaluation
from lusjax.io.datasets import Split, dataset_paths
from lusjax.io.progress import console
from lusjax.io.weights import RUN_FILE, Weights, load_weights, save_weights
from lusjax.settings import changed_default, merge_settings, parse_settings, stored_settings
from lusjax.study.sources import find_scans
from lusjax.training.hosts import is_first_host
from lusjax.training.loop import train
from lusjax.training.prepared import content_hash
from lusjax.training.run_folder import SETTINGS_FILE
from lusjax.training.task import OnFailure, Request, Run, Task, TrainingSettings
from lusjax.workflows import train_chestwall
from lusjax.workflows.train_scans import ScanSettings, generate

_EVALUATIONS: dict[Split, str] = {"validation": "validation", "test": "evaluation"}
_LEAST_RIBS = 50  # training windows on a rib or a bronchus, for the network to learn to refuse them


@dataclass(frozen=True)
class LunaTraining(TrainingSettings):
    """Adam, with the weight decay of AdamW."""

    epochs: int = 4
    steps_per_epoch: int = 300
    batch_size: int = 16
    learning_rate: float = changed_default(4e-3, formerly=6e-3)
    clip_norm: float = 1.0
    weight_decay: float = 1.0

    def optimiser(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity()
        return optax.chain(clip, optax.adamw(self.rate, *self.adam_betas, weight_decay=self.weight_decay))


@dataclass(frozen=True)
class FineTuning(LunaTraining):
    """The second stage, which `--labels` starts."""

    epochs: int = 10
    steps_per_epoch: int = 15
    batch_size: int = 4
    learning_rate: float = 5e-4
    warmup_steps: int = 5
    weight_decay: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set.

    Attributes:
        chestwall_weights: A trained chest wall network. Without it or `--init`, one is trained first.
        try_shipped_chestwall: Before training one, try the shipped one, which knows ribs and airless lung. It
            is used if it finds the pleura in the data, and `chestwall` has its defaults.
        percent_weight: The weight of the ℓ1 loss on the percent, beside the map's cross-entropy.
    """

    network: LunaSettings = field(default_factory=LunaSettings)
    training: LunaTraining = field(default_factory=LunaTraining)
    fine_tuning: FineTuning = field(default_factory=FineTuning)
    augmentation: Augmentation = field(default_factory=Augmentation)
    scans: ScanSettings = field(default_factory=ScanSettings)
    chestwall: train_chestwall.Recipe = field(default_factory=train_chestwall.Recipe)
    chestwall_weights: str | None = None
    percent_weight: float = changed_default(1.0, formerly=0.5)
    try_shipped_chestwall: bool = changed_default(True, formerly=False)

    def __post_init__(self) -> None:
        SettingsError.unless(self.percent_weight >= 0, "percent_weight must not be negative")


_PAPERS_ADAM = {
    "learning_rate": 1e-3,
    "adam_betas": (0.0, 0.995),
    "schedule": "constant",
    "warmup_steps": 0,
    "clip_norm": 0.0,
    "weight_decay": 0.0,
}
PAPER = merge_settings(
    Recipe(chestwall=train_chestwall.PAPER, percent_weight=0.5),
    {
        "network": {
            "record_samples": 1822,
            "events": 128,
            "receivers": 0,
            "elevation": False,
            "channels": 32,
            "modes": 87,
            "rows": 64,
            "down": (64, 64, 128, 256, 256),
            "up": (256, 128, 64, 32),
            "narrowing": True,
        },
        "augmentation": {"share": 1.0, "masked_time": 0.11, "masked_traces": 0.244, "snr_db": (60, 90)},
        "training": {
            "epochs": 90,
            "steps_per_epoch": 390,
            "batch_size": 26,
            "examples_per_device": 4,
            **_PAPERS_ADAM,
        },
        "fine_tuning": {
            "epochs": 10,
            "steps_per_epoch": 1,
            "batch_size": 18,
            "accumulation": 9,
            **_PAPERS_ADAM,
        },
    },
)
"""The paper's networks and recipes. configs/luna_paper.toml has the same, with the reasons."""


def make_task(
    recipe: Recipe,
    data: Path | str,
    *,
    network: nn.Module | None = None,
    loss: MapLoss | None = None,
    run: Path | str | None = None,
) -> Task:
    """LUNA's training for `lusjax.train`, behind `recipe.chestwall_weights` or the shipped wall network.

    Args:
        data: A data set, or a folder of several.
        network: In place of LUNA's. It is called with an `EchoWindow` and the `batch_mean` that
            `lusjax.normalisation.BatchNorm` takes, and gives the logits of air as [below, x], of any size.
        loss: In place of the paper's. It takes a map's logits and its true shares of air.
        run: The run's folder, in which the prepared examples are kept. Several hosts need it.

    Returns:
        A task whose exported weights are a whole, calibrated pipeline, for `lusjax.load_estimator`.
    """
    wall = load_weights(recipe.chestwall_weights, "chestwall")
    return _task(
        Luna(recipe.network, network), recipe, Path(data), wall, loss=loss, run=Path(run) if run else None
    )


def plan_run(network: Luna, recipe: Recipe, request: Request) -> Run:
    """Training on a data set. The chest wall network is trained first, unless one is given."""
    data = request.data or generate(request.out / "data", recipe.scans)
    init, wall = unbundled(request.init) if request.init else (None, None)
    if recipe.chestwall_weights or wall is None:
        first_stage = request._replace(out=request.out / "chestwall", data=data, init=None)
        wall = load_weights(recipe.chestwall_weights or _first_stage(recipe, first_stage), "chestwall")
    task = _task(network, recipe, data, wall, init=init, run=request.out, on_failure=request.on_failure)
    return Run(task, recipe, init, partial(_evaluate, data))


def _task(
    network: Luna,
    recipe: Recipe,
    data: Path,
    wall: Weights,
    *,
    run: Path | None,
    init: Weights | None = None,
    loss: MapLoss | None = None,
    on_failure: OnFailure = console.print,
) -> Task:
    settings = replace(recipe.network, doubt=network.doubts)
    *splits, domain = luna_examples(data, wall, settings, run, on_failure, recipe.scans.most_training)
    training, validation = map(held, splits)
    if recipe.network.elevation:
        domain = replace(domain, height_wavelengths=heights_of(each.window for each in training))
    task = luna_task(
        network,
        training,
        validation,
        recipe.augmentation,
        map_loss=loss or partial(map_loss, weight=recipe.percent_weight),
        seed=recipe.training.seed,
    )
    baselines = fit_baselines(training, recipe.network.elevation)
    usual = cache(partial(usual_echoes, network, task, validation, recipe.augmentation))
    knows_ribs = sum(each.astray for each in training) >= _LEAST_RIBS
    facts: dict[str, Any] = {
        "domain": asdict(domain),
        "baselines_by_kind": {kind: asdict(each) for kind, each in baselines.items()},
        "examples": task.data,
    }
    if network.doubts and not knows_ribs:
        facts["met_no_ribs"] = True

    def finish(weights: Weights) -> Weights:
        # Too few scans calibrate nothing, but weights that are still the parent's have the parent's.
        unchanged = weights.metadata["step"] == 0 and len(validation) < LEAST_SCANS
        if init and unchanged and baselines.keys() <= by_kind(init, "calibration").keys():
            with suppress(NotAssessable):
                parse_settings(Domain, init.metadata["domain"]).check_sequence(domain.sequence)
                return bundled(init, wall, usual(), step=0)
        return bundled(task.finish(weights), wall, usual(), **facts)

    content = content_hash([split.hashes for split in splits])
    return replace(task, data={**task.data, "chestwall": wall.hash, "content": content}, finish=finish)


def plan_fine_tuning(network: Luna, recipe: Recipe, request: Request) -> Run:
    """Fine-tuning of `--init`, or of the shipped weights, on scans that have only a measured percent."""
    assert request.labels is not None
    bundle = request.init or load_weights(None, "luna")
    parent = unbundled(bundle)[0]
    settings = stored_settings(LunaSettings(), parent.architecture)
    SettingsError.unless(
        network.settings in (LunaSettings(), settings),
        "fine-tuning cannot change [network]. To resume an earlier release's run, give its weights as --init",
    )
    recipe = replace(recipe, network=settings, training=recipe.fine_tuning)
    paths = find_scans([request.data or request.labels.parent])
    task = percents_task(
        bundle,
        paths,
        request.labels,
        recipe.augmentation,
        recipe.training.seed,
        request.on_failure,
        request.out,
    )
    return Run(task, recipe, parent)


def _first_stage(recipe: Recipe, request: Request) -> Path | None:
    """The chest wall network's weights. None stands for the shipped ones, of which the run keeps a copy."""
    assert request.data is not None
    if recipe.try_shipped_chestwall and recipe.chestwall == train_chestwall.Recipe():
        kept = request.out / RUN_FILE
        if kept.exists() and not (request.out / SETTINGS_FILE).exists():  # A later release may ship others.
            return kept
        if suits(shipped := load_weights(None, "chestwall"), request.data):
            if is_first_host():
                save_weights(kept, shipped)
            return None
    run = train_chestwall.plan_run(ChestWallNet(recipe.chestwall.network), recipe.chestwall, request)
    return train(run.task, run.recipe, request.out, profile=request.profile)


def _evaluate(data: Path, weights: Path) -> None:
    for split, name in _EVALUATIONS.items():
        if scans := dataset_paths(data, split):
            evaluation = evaluate_aeration(scans, weights, out=weights.parent / name, receive_chains=False)
            console.print(f"\nOn the {split} scans; figures and plots are in {weights.parent / name}")
            console.print(format_evaluation(evaluation, brief=True))
