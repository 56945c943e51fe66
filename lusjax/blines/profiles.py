"""Small operations on one-dimensional profiles, applied along the last axis."""

import math

import numpy as np
from scipy import ndimage


def blur(values: np.ndarray, sigma: float, axis: int = -1) -> np.ndarray:
    """Gaussian blur along one axis."""
    return ndimage.gaussian_filter1d(values, sigma, axis, mode="nearest", truncate=3)


def ridge(values: np.ndarray, narrow: float, wide: float) -> np.ndarray:
    """How far each sample stands above its surroundings: a difference of two blurs."""
    return blur(values, narrow) - blur(values, wide)


def window_mean(values: np.ndarray, start: float, stop: float) -> np.ndarray:
    """For each sample, the mean of those from `start` to `stop` places after it."""
    size = round(stop - start) + 1
    at = np.arange(values.shape[-1]) + round(start) + size // 2
    return ndimage.uniform_filter1d(values, size, mode="nearest").take(at, axis=-1, mode="clip")


def sample(values: np.ndarray, positions: np.ndarray, axis: int = -1) -> np.ndarray:
    """Linear interpolation at `positions`, which broadcast against `values` off `axis`. Ends are held."""
    positions = np.clip(positions, 0, values.shape[axis] - 1).astype(np.float32)
    before = np.minimum(positions.astype(np.intp), values.shape[axis] - 2)
    # One index into the flat values is several times quicker than `take_along_axis`.
    places = np.indices(values.shape, sparse=True)
    strides = [math.prod(values.shape[each + 1 :]) for each in range(values.ndim)]
    index = sum(places[each] * strides[each] for each in range(values.ndim) if each != axis % values.ndim)
    flat, index = values.ravel(), index + before * strides[axis]
    low, high = flat.take(index), flat[strides[axis] :].take(index)
    return low + (positions - before.astype(np.float32)) * (high - low)


def peak_position(values: np.ndarray, index: np.ndarray | None = None) -> np.ndarray:
    """The place of the greatest value, or of the peak at `index`, refined between samples by a parabola."""
    index = values.argmax(axis=-1) if index is None else index
    around = np.clip(index[..., None] + np.arange(-1, 2), 0, values.shape[-1] - 1)
    left, middle, right = np.moveaxis(np.take_along_axis(values, around, -1), -1, 0)
    return index + np.clip((right - left) / (2 * np.maximum(2 * middle - left - right, 1e-9)), -0.5, 0.5)


def ramp(values: np.ndarray | float, zero: float, one: float) -> np.ndarray:
    """0 at `zero`, 1 at `one`, linear between them and level beyond."""
    return np.clip((np.asarray(values) - zero) / (one - zero), 0, 1)
