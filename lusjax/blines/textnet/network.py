"""TextNet: where a picture holds writing. It reads no letters."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Real
from PIL import Image
from scipy import ndimage

from lusjax.blines.screen.filters import closed
from lusjax.compiled import jit
from lusjax.errors import SettingsError

CELL = 8  # pixels a side, for each logit
LAYERS = (((5, 5), 2), ((3, 3), 2), ((3, 3), 1), ((3, 3), 2), ((3, 3), 1), ((3, 3), 1))  # kernel and stride
FONT_PIXELS = (7, 24)  # the sizes that it learns; larger letters are found in the picture halved
SMALLEST_SIDE = 120  # pixels; a picture is not halved to less
TURNS_DEG = (-68, -45, -22, 22, 45, 68, 90)  # it knows letters that lean by half such a step
PADDING = 128  # pictures are padded to a multiple of this, so that few shapes are compiled
SURROUND = 15  # pixels a side, against whose mean a stroke stands out
FAINT_STROKE = 8  # grey levels; stronger detail is compressed
# For so many cells in a row, the mean probability that makes them a word.
WORDS = ((3, 0.99), (6, 0.93))
TURNED_WORDS = ((4, 0.99999),)  # a wall's layers, stood on end, look like letters
GAP_CELLS = 5  # a line is followed over a shorter gap
LIKELY, POSSIBLE = 0.9, 0.2  # the probability of a cell that belongs to a word above it, and beside it
MARGIN = (5, 17)  # rows and columns of a box that is hidden around each pixel, for accents and last letters

Rules = tuple[tuple[int, float], ...]
Picture = Real[np.ndarray, "row column"]


@dataclass(frozen=True)
class TextNetSettings:
    """The architecture.

    Attributes:
        channels: Of each of the six convolutions.
    """

    channels: tuple[int, int, int, int, int, int] = (16, 32, 32, 48, 48, 32)

    def __post_init__(self) -> None:
        SettingsError.unless(all(1 <= size <= 512 for size in self.channels), "channels must be 1 to 512")


class TextNet(nn.Module):
    """Six convolutions, from a picture's `features` to the logit that each cell lies on writing."""

    settings: TextNetSettings = TextNetSettings()

    @nn.compact
    def __call__(self, values: Float[Array, "batch row column 2"]) -> Float[Array, "batch down across"]:
        for channels, (kernel, stride) in zip(self.settings.channels, LAYERS, strict=True):
            convolution = nn.Conv(channels, kernel, stride, kernel_init=nn.initializers.he_uniform())
            values = nn.relu(convolution(values))
        # From zeros, every weight would learn to say no, and the bias would cap the probability.
        return nn.Dense(1, bias_init=nn.initializers.constant(-2.0))(values)[..., 0]

    @nn.nowrap
    def initial_variables(self, seed: int = 0) -> dict[str, Any]:
        """Fresh weights."""
        key = jax.random.key(seed, impl="unsafe_rbg")  # the default generator takes seconds to compile
        return dict(jax.jit(lambda key: self.init(key, jnp.zeros((1, CELL, CELL, 2))))(key))


def features(picture: Picture) -> Float[np.ndarray, "row column 2"]:
    """The detail and the grey level of a picture of 0–255."""
    detail = picture - ndimage.uniform_filter(picture, SURROUND)
    return np.stack([np.arcsinh(detail / FAINT_STROKE), picture / 128], axis=-1, dtype=np.float32)


@struct.dataclass
class TextFinder:
    """A TextNet with its weights."""

    network: TextNet = struct.field(pytree_node=False)
    variables: dict[str, Any]

    def __call__(self, picture: Picture, rules: Rules = WORDS) -> Bool[np.ndarray, "row column"]:
        """The pixels on or beside level writing of any size."""
        rows, columns = picture.shape
        found, level, factor = np.zeros((rows, columns), bool), Image.fromarray(picture.astype(np.float32)), 1
        while factor == 1 or max(level.size) >= SMALLEST_SIDE:
            if (words := self._words(np.asarray(level), rules)).any():
                found |= words.repeat(factor, axis=0).repeat(factor, axis=1)[:rows, :columns]
            level, factor = level.reduce(2), 2 * factor
        return found

    def turned(self, picture: Picture) -> Bool[np.ndarray, "row column"]:
        """The same for writing that slants or runs down."""
        found = np.zeros(picture.shape, bool)
        for angle_deg in TURNS_DEG:
            turned = Image.fromarray(picture).rotate(angle_deg, Image.Resampling.BILINEAR, expand=True)
            words = self(np.asarray(turned), TURNED_WORDS)
            words = np.asarray(Image.fromarray(words).rotate(-angle_deg, expand=True))
            top, left = np.subtract(words.shape, picture.shape) // 2
            found |= words[top : top + len(picture), left : left + picture.shape[1]]
        return found

    def probabilities(self, picture: Picture) -> Float[np.ndarray, "down across"]:
        """For each cell, that it lies on letters of `FONT_PIXELS`."""
        padded = np.pad(features(picture), [(0, -side % PADDING) for side in picture.shape] + [(0, 0)])
        rows, columns = (-(-side // CELL) for side in picture.shape)
        return np.asarray(_probabilities(self, padded))[:rows, :columns]

    def _words(self, picture: Picture, rules: Rules) -> Bool[np.ndarray, "row column"]:
        cells = word_cells(self.probabilities(picture), rules)
        pixels = cells.repeat(CELL, axis=0).repeat(CELL, axis=1)
        return ndimage.maximum_filter(pixels, MARGIN) if cells.any() else pixels


def word_cells(
    chances: Float[np.ndarray, "down across"], rules: Rules = WORDS
) -> Bool[np.ndarray, "down across"]:
    """The cells of sure words, and of the lines that they are in."""
    sure = [ndimage.uniform_filter1d(chances, length, mode="constant") >= least for length, least in rules]
    cells = np.any(sure, axis=0)
    if not cells.any():
        return cells
    # A word is followed further across than down, lest it run on into a B-line.
    cells = ndimage.binary_propagation(cells, np.ones((3, 3)), chances >= LIKELY)
    in_line = cells.any(axis=1, keepdims=True) & (chances >= POSSIBLE)  # bright echoes may break a line
    cells = ndimage.binary_propagation(cells, np.ones((1, 3)), closed(in_line, (1, GAP_CELLS)))
    return ndimage.binary_dilation(cells, mask=chances >= POSSIBLE)


@jit()
def _probabilities(finder: TextFinder, values: np.ndarray | Array) -> Array:
    return jax.nn.sigmoid(jnp.asarray(finder.network.apply(finder.variables, values[None]))[0])
