"""A tiny task with batch statistics, and a script that runs it on several devices or hosts."""

import itertools
import os
import pickle
import signal
import sys
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from lusjax.io.weights import Weights, load_weights
from lusjax.normalisation import BatchNorm
from lusjax.training import parallel
from lusjax.training.hosts import joined
from lusjax.training.loop import train
from lusjax.training.task import Run, Task, TrainingSettings

STEPS = [(4, 1), (5, 1), (26, 1), (26, 3)]  # batch size, accumulation


@dataclass(frozen=True)
class ToySettings:
    pass


@dataclass(frozen=True)
class Recipe:
    training: TrainingSettings = field(
        default_factory=lambda: TrainingSettings(
            epochs=3, steps_per_epoch=4, batch_size=5, learning_rate=0.05, warmup_steps=0
        )
    )
    network: ToySettings = field(default_factory=ToySettings)


class Toy(nn.Module):
    @nn.compact
    def __call__(self, x, batch_mean=None):
        hidden = nn.Dense(4, use_bias=False, name="first")(x)
        return jnp.tanh(BatchNorm(name="norm")(hidden, batch_mean)).sum(-1)


def variables():
    kernel = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    zeros, ones = np.zeros(4, np.float32), np.ones(4, np.float32)
    return {
        "params": {"first": {"kernel": kernel}, "norm": {"scale": ones, "bias": zeros}},
        "batch_stats": {"norm": {"mean": zeros, "variance": ones}},
    }


def example(step, index):
    x = np.random.default_rng(index).normal(index % 3, 1, (6, 3)).astype(np.float32)
    return {"x": x, "y": x[:, 0] - x[:, 1]}


def loss(variables, example, key, batch_mean):
    x = example["x"] + 0.1 * jax.random.uniform(key)
    found, statistics = Toy().apply(variables, x, batch_mean, mutable="batch_stats")
    return jnp.mean((found - example["y"]) ** 2), statistics


def validate(variables):
    held_out = example(0, 1000)
    return {"loss": np.mean((Toy().apply(variables, held_out["x"]) - held_out["y"]) ** 2)}


TASK = Task(Weights("toy", {}, variables()), example, loss, validate)


def build(settings):
    return Toy()


def plan_run(network, recipe, request):
    return Run(TASK, recipe, request.init)


def load(path):
    return load_weights(path, "toy").variables


def one_step(batch_size, accumulation):
    """The loss, the gradients (Adam's first moment, with β₁ = 0) and the batch statistics."""
    settings = TrainingSettings(batch_size=batch_size, accumulation=accumulation, adam_betas=(0.0, 0.9))
    state = parallel.State(variables(), settings.optimiser().init(variables()["params"]))
    step = parallel.make_step(loss, settings)
    state, figures = parallel.unreplicate(
        step(parallel.replicate(state), parallel.load_batch(TASK, settings, 0))
    )
    return figures["loss"], state.optimiser[1][0].mu, state.variables["batch_stats"]


EPOCHS = itertools.count(1)


def killed_after_the_second_epoch(variables):
    if next(EPOCHS) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return validate(variables)


if __name__ == "__main__":
    folder, *place = sys.argv[1:]
    with joined(place[0], 2, int(place[1])) if place else nullcontext():
        steps = pickle.dumps((jax.device_count(), [one_step(*sizes) for sizes in STEPS]))
        Path(folder, f"steps-{jax.process_index()}.pickle").write_bytes(steps)
        train(
            TASK if place else replace(TASK, validate=killed_after_the_second_epoch),
            Recipe(),
            Path(folder, "run"),
        )
