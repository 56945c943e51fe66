"""Training LungNet."""

from dataclasses import asdict

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from lusjax.blines.lungnet.examples import Pool, draw_example
from lusjax.blines.lungnet.network import CLASSES, LungNet
from lusjax.io.weights import Weights
from lusjax.training.task import Task, Variables

SMOOTHING = 0.05  # of the labels, since a joined picture may belie its class


def lungnet_task(
    network: LungNet, pool: Pool, *, validation_examples: int, seed: int, content: str | None = None
) -> Task:
    """Telling `CLASSES` apart. Validation is on other draws from `pool`, so it only watches the fit."""

    def losses(variables: Variables, pictures: Array, labels: Array) -> Array:
        logits = jnp.asarray(network.apply(variables, pictures))
        targets = optax.smooth_labels(jax.nn.one_hot(labels, len(CLASSES)), SMOOTHING)
        return optax.softmax_cross_entropy(logits, targets)

    def loss(variables: Variables, example: tuple[Array, Array], *_: object) -> tuple[Array, Variables]:
        picture, label = example
        return losses(variables, picture[None], label[None])[0], {}

    held = [draw_example(pool, np.random.default_rng([seed, 0, i])) for i in range(validation_examples)]
    pictures, labels = map(np.array, zip(*held, strict=True))
    validation_losses = jax.jit(losses)
    return Task(
        Weights("lungnet", asdict(network.settings), network.initial_variables(seed)),
        lambda _, index: draw_example(pool, np.random.default_rng([seed, 1, index])),
        loss,
        lambda variables: {"loss": float(validation_losses(variables, pictures, labels).mean())},
        {"real_clips": {name: len(pool.real[name]) for name in CLASSES}, "content": content},
    )
