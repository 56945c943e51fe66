"""Train the chest wall network on simulated scans."""

from dataclasses import dataclass, field, replace
from typing import Literal

import optax

from lusjax.aeration.chestwall import ChestWallNet, ChestWallSettings
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.training.chestwall import chestwall_task
from lusjax.aeration.training.examples import held, wall_examples
from lusjax.errors import SettingsError
from lusjax.training.prepared import content_hash
from lusjax.training.task import Request, Run, TrainingSettings
from lusjax.workflows.train_scans import ScanSettings, generate


@dataclass(frozen=True)
class WallTraining(TrainingSettings):
    """`momentum` is RMSprop's. `weight_decay` is added to its gradients."""

    epochs: int = 4
    steps_per_epoch: int = 150
    learning_rate: float = 1e-2
    warmup_steps: int = 20
    clip_norm: float = 1.0
    method: Literal["adam", "rmsprop"] = "adam"
    momentum: float = 0.999
    weight_decay: float = 1e-8

    def optimiser(self) -> optax.GradientTransformation:
        if self.method == "adam":
            return super().optimiser()
        clip = optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity()
        rmsprop = optax.rmsprop(self.rate, decay=0.99, eps_in_sqrt=False, momentum=self.momentum)
        return optax.chain(clip, optax.add_decayed_weights(self.weight_decay), rmsprop)


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set.

    Attributes:
        events: The width of the crops that it is trained on.
        dice_weight: The weight of the Dice loss, beside the cross-entropy.
        no_lung_share: The share of the examples that show only wall, from which it learns to see no pleura.
    """

    network: ChestWallSettings = field(default_factory=ChestWallSettings)
    training: WallTraining = field(default_factory=WallTraining)
    scans: ScanSettings = field(default_factory=ScanSettings)
    events: int = LEAST_EVENTS
    dice_weight: float = 0.1
    no_lung_share: float = 0.06

    def __post_init__(self) -> None:
        SettingsError.unless(self.events >= LEAST_EVENTS, f"events must be at least {LEAST_EVENTS}")
        SettingsError.unless(self.dice_weight >= 0, "dice_weight must not be negative")
        SettingsError.unless(0 <= self.no_lung_share < 1, "no_lung_share must be from 0 to below 1")


PAPER = Recipe(
    network=ChestWallSettings(
        depth_wavelengths=152,
        rows=400,
        columns_an_event=3.125,
        down=(64, 128, 256, 512, 512),
        up=(256, 128, 64, 64),
    ),
    training=WallTraining(
        epochs=10,
        steps_per_epoch=2030,
        batch_size=5,
        method="rmsprop",
        learning_rate=1e-5,
        schedule="constant",
        warmup_steps=0,
        clip_norm=0.0,
    ),
    events=128,
    dice_weight=0.0,
)
"""The paper's network and recipe. configs/chestwall_paper.toml has the same, with the reasons."""


def plan_run(network: ChestWallNet, recipe: Recipe, request: Request) -> Run:
    """Training on a data set, or on a small one that is generated."""
    data = request.data or generate(request.out / "data", recipe.scans)
    training, validation = wall_examples(data, recipe.network, recipe.events, request.out, request.on_failure)
    task = chestwall_task(
        network,
        held(training),
        held(validation),
        events=recipe.events,
        dice_weight=recipe.dice_weight,
        no_lung_share=recipe.no_lung_share,
        seed=recipe.training.seed,
    )
    content = content_hash([training.hashes, validation.hashes])
    return Run(replace(task, data={**task.data, "content": content}), recipe, request.init)
