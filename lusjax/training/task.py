"""What a model gives the training loop, and the loop's settings."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import optax
from jaxtyping import Array

from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.progress import console
from lusjax.io.weights import Weights
from lusjax.normalisation import BatchMean

MOST_BATCH_SIZE = 8192

Variables = dict[str, Any]
Loss = Callable[[Variables, Any, Array, BatchMean], tuple[Array, Variables]]
OnFailure = Callable[[LusjaxError], None]


@dataclass(frozen=True)
class Task:
    """All that the training loop needs of a model.

    Attributes:
        initial: The model's name, its architecture and fresh variables.
        example: Given (step, index), gives one example as a pytree of NumPy arrays. `index` counts the
            examples since the run began. It must be a pure function, so that a run resumes exactly, each host
            loads only its share, and threads can load ahead. Each new shape costs one compilation.
        loss: Given (variables, one example, its key, batch_mean), gives that example's loss and the updated
            collections other than "params". Pass `batch_mean` to each `lusjax.normalisation.BatchNorm`.
        validate: Given the variables, gives figures by name. The weights with the lowest "loss" are exported.
            Every host calls it; `hosts.map_over_hosts` shares the work out.
        data: JSON values that identify the data, so that a run is not resumed on other data.
        finish: Completes the weights before each export, for instance with a calibration.
    """

    initial: Weights
    example: Callable[[int, int], Any]
    loss: Loss
    validate: Callable[[Variables], Mapping[str, float]]
    data: Any = None
    finish: Callable[[Weights], Weights] = lambda weights: weights


class Request(NamedTuple):
    """The options of `lusjax train`. `on_failure` is told of each file that is left out."""

    out: Path
    data: Path | None = None
    init: Weights | None = None
    labels: Path | None = None
    on_failure: OnFailure = console.print
    profile: bool = False


class Run(NamedTuple):
    """A model's answer to a `Request`: the loop's arguments, and what to do with the best weights' file."""

    task: Task
    recipe: Any
    init: Weights | None = None
    evaluate: Callable[[Path], None] = lambda weights: None


@dataclass(frozen=True)
class TrainingSettings:
    """The length of a run and its optimiser, Adam. For other defaults, a model subclasses this.

    Attributes:
        steps_per_epoch: Steps between one validation and checkpoint and the next.
        batch_size: Examples in a step, over all devices and hosts. At most 8,192.
        accumulation: How many parts a batch is cut into, to save memory. Each has its own batch statistics.
        examples_per_device: The most that a device takes at once; 0 for no limit. The batch is cut into more
            parts where there are few devices, and into fewer where there are many.
        schedule: "cosine" falls to zero; "halving" halves the rate every `halving_epochs`.
        clip_norm: The gradient is clipped to this norm; 0 for no limit.
        epochs: Each ends with a validation and a checkpoint.
        warmup_steps: The learning rate rises over this many steps.
        learning_rate: The rate after the warm-up, before `schedule` lowers it.
        adam_betas: The decay rates of Adam's two moments.
        seed: Seeds the first weights and the random examples.
    """

    epochs: int = 8
    steps_per_epoch: int = 100
    batch_size: int = 8
    accumulation: int = 1
    learning_rate: float = 3e-3
    schedule: Literal["cosine", "halving", "constant"] = "cosine"
    halving_epochs: int = 5
    warmup_steps: int = 50
    adam_betas: tuple[float, float] = (0.9, 0.999)
    clip_norm: float = 0.0
    seed: int = 0
    examples_per_device: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "steps_per_epoch", "batch_size", "accumulation", "halving_epochs"):
            SettingsError.unless(getattr(self, name) >= 1, f"{name} must be at least 1")
        for name in ("warmup_steps", "clip_norm", "seed", "examples_per_device"):
            SettingsError.unless(getattr(self, name) >= 0, f"{name} must not be negative")
        SettingsError.unless(
            self.batch_size <= MOST_BATCH_SIZE, f"batch_size must be at most {MOST_BATCH_SIZE:,}"
        )
        SettingsError.unless(self.learning_rate > 0, "learning_rate must be positive")
        SettingsError.unless(
            all(0 <= beta < 1 for beta in self.adam_betas), "adam_betas must be from 0 to below 1"
        )
        SettingsError.unless(self.accumulation <= self.batch_size, "accumulation must not exceed batch_size")

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def parts(self, devices: int) -> int:
        """How many parts a batch is cut into."""
        at_once = self.examples_per_device * devices or self.batch_size
        return max(self.accumulation, math.ceil(self.batch_size / at_once))

    def rate(self, step: Any) -> Any:
        """The learning rate at `step`, counted from 0."""
        decay = {
            "cosine": optax.cosine_decay_schedule(1.0, self.steps),
            "halving": optax.exponential_decay(
                1.0, self.halving_epochs * self.steps_per_epoch, 0.5, staircase=True
            ),
            "constant": optax.constant_schedule(1.0),
        }[self.schedule]
        warmup = optax.linear_schedule(1 / (self.warmup_steps + 1), 1.0, max(1, self.warmup_steps))
        return self.learning_rate * warmup(step) * decay(step)

    def optimiser(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity()
        return optax.chain(clip, optax.adam(self.rate, *self.adam_betas))
