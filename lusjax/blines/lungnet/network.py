"""LungNet: whether a beam grid shows aerated lung under a pleura, or something that has no B-line score."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float
from PIL import Image

from lusjax.compiled import jit
from lusjax.errors import SettingsError

CLASSES = ("aerated", "consolidation", "effusion", "other")
SHAPE = (80, 48)  # depths and beams; so coarse that speckle and compression have little part
FRAMES = 8  # of a segment, evenly spread
STRIDES = (2, 2, 1, 2, 1, 2)
# Aerated lung must be so many times as probable as tissue or fluid, since those would score as healthy.
LEAST_ODDS = 2.0
EFFUSION_ODDS = 2.0  # over consolidation, which often lies in fluid or beside shadows that are as black
LOOKS = {
    "consolidation": "consolidation, or another organ",
    "effusion": "an effusion, or another organ",
    "other": "another organ, or consolidation",
}


@dataclass(frozen=True)
class LungNetSettings:
    """The architecture.

    Attributes:
        channels: Of each of the six convolutions.
    """

    channels: tuple[int, int, int, int, int, int] = (16, 32, 32, 48, 48, 64)

    def __post_init__(self) -> None:
        SettingsError.unless(all(1 <= size <= 512 for size in self.channels), "channels must be 1 to 512")


class LungNet(nn.Module):
    """Six convolutions and a pooling, from grids of `SHAPE` to a logit for each of `CLASSES`."""

    settings: LungNetSettings = LungNetSettings()

    @nn.compact
    def __call__(self, grids: Float[Array, "batch depth beam"]) -> Float[Array, "batch class"]:
        features = _views(grids)
        for channels, stride in zip(self.settings.channels, STRIDES, strict=True):
            features = nn.relu(
                nn.Conv(channels, (3, 3), stride, kernel_init=nn.initializers.he_uniform())(features)
            )
        pooled = jnp.concatenate([features.mean(axis=(1, 2)), features.max(axis=(1, 2))], axis=-1)
        return nn.Dense(len(CLASSES), kernel_init=nn.initializers.zeros)(pooled)

    @nn.nowrap
    def initial_variables(self, seed: int = 0) -> dict[str, Any]:
        """Fresh weights."""
        key = jax.random.key(seed, impl="unsafe_rbg")  # the default generator takes seconds to compile
        return dict(jax.jit(lambda key: self.init(key, jnp.zeros((1, *SHAPE))))(key))


def _views(grids: Float[Array, "batch depth beam"]) -> Float[Array, "batch depth beam 3"]:
    """The grey level without gain, its detail along the beams, and the depth.

    Artefacts of air run smoothly down the beams, so that detail is what tissue has and a B-line lacks.
    """
    grey = (grids - grids.mean((1, 2), keepdims=True)) / (grids.std((1, 2), keepdims=True) + 1e-3)
    rows = np.arange(SHAPE[0])
    weights = np.exp(-0.5 * ((rows[:, None] - rows[None]) / 3) ** 2)
    detail = grey - jnp.einsum("rd,ndb->nrb", weights / weights.sum(axis=1, keepdims=True), grey)
    detail = jnp.arcsinh(2 * detail / (detail.std((1, 2), keepdims=True) + 1e-3))
    depth = jnp.broadcast_to(jnp.linspace(-1, 1, SHAPE[0])[None, :, None], grey.shape)
    return jnp.stack([grey, detail, depth], axis=-1)


@struct.dataclass
class LungCheck:
    """A LungNet with its weights."""

    network: LungNet = struct.field(pytree_node=False)
    variables: dict[str, Any]

    def __call__(self, grids: Float[np.ndarray, "frame depth beam"]) -> Float[np.ndarray, " class"]:
        """The probability of each of `CLASSES`: the mean over some frames and their mirror images."""
        chosen = grids[judged_frames(len(grids))]
        return np.asarray(_probabilities(self, np.stack([shrink(grid) for grid in chosen])))


def judged_frames(count: int) -> np.ndarray:
    """Those of so many frames that a `LungCheck` looks at."""
    return np.linspace(0, count - 1, FRAMES).round().astype(int)


@jit()
def _probabilities(check: LungCheck, grids: np.ndarray | Array) -> Array:
    logits = check.network.apply(check.variables, jnp.concatenate([grids, grids[..., ::-1]]))
    return jax.nn.softmax(jnp.asarray(logits)).mean(axis=0)


def shrink(grid: Float[np.ndarray, "depth beam"], box: tuple[float, ...] | None = None) -> np.ndarray:
    """A grid, or the `box` (left, top, right, bottom) of it, at `SHAPE`."""
    picture = Image.fromarray(grid.astype(np.float32))
    return np.asarray(picture.resize(SHAPE[::-1], Image.Resampling.BILINEAR, box))  # type: ignore[arg-type]


def why_not_lung(probabilities: Float[np.ndarray, " class"], threshold: float) -> str | None:
    """The reason to give no figures, or None. Aerated lung must reach `threshold`, unless that is 0."""
    aerated, consolidation, effusion, _ = probabilities
    if threshold == 0 or (aerated >= threshold and aerated >= LEAST_ODDS * (consolidation + effusion)):
        return None
    looks = LOOKS[likeliest_finding(probabilities)]
    return f"it shows no aerated lung under a pleural line, and looks like {looks}"


def likeliest_finding(probabilities: Float[np.ndarray, " class"]) -> str:
    """Of the findings but aerated lung. Tissue and fluid count together against "other"."""
    _, consolidation, effusion, other = probabilities
    if consolidation + effusion <= other:
        return "other"
    return "effusion" if effusion > EFFUSION_ODDS * consolidation else "consolidation"
