"""Random fields that depend on a seed and a position alone.

A generator's stream would change with the size of the array asked for. Hashing the position does not, so two
domains of different sizes hold the same anatomy where they overlap.
"""

import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer
from scipy import sparse


class Noise(NamedTuple):
    """One of a seed's independent sources of randomness."""

    seed: int
    name: str = ""

    def child(self, name: str) -> "Noise":
        """An independent source."""
        return Noise(self.seed, f"{self.name}/{name}")

    def generator(self) -> np.random.Generator:
        """A stream, for draws whose number does not depend on the domain."""
        return np.random.default_rng([zlib.crc32(self.name.encode()), self.seed])

    def uniform(
        self, rows: Integer[np.ndarray, " depth"], columns: Integer[np.ndarray, " x"]
    ) -> Float[np.ndarray, "depth x"]:
        """An independent value in (0, 1) at each point of the integer lattice."""
        keys = _keys(self)
        down, across = _mix(rows.astype(np.uint32) + keys[0]), _mix(columns.astype(np.uint32) + keys[1])
        bits = _mix(down[:, None] + across[None, :])
        bits >>= 9
        values = bits.view(np.int32).astype(np.float32)
        values += 0.5
        values *= 2.0**-23
        return values

    def smooth(
        self, z: Float[np.ndarray, " depth"], x: Float[np.ndarray, " x"]
    ) -> Float[np.ndarray, "depth x"]:
        """A smooth field of mean 0 and variance 1, whose features are about 2 units across."""
        (down, rows), (across, columns) = _spline(z), _spline(x)
        knots = (self.uniform(rows, columns) - 0.5) * 12**0.5
        return down @ np.ascontiguousarray((across @ knots.T).T)

    def curve(self, x: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """`smooth` in one dimension."""
        return self.smooth(np.zeros(1), x)[0]


@lru_cache(64)
def _keys(noise: Noise) -> np.ndarray:
    return noise.generator().integers(2**32, size=2, dtype=np.uint32)


def _mix(bits: np.ndarray) -> np.ndarray:
    """MurmurHash3's 32-bit finaliser, in place."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits ^= bits >> shift
        bits *= np.uint32(factor)
    bits ^= bits >> 16
    return bits


def _spline(positions: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Cubic B-spline weights [position, knot], scaled to keep the variance, and the knots."""
    near = np.floor(positions).astype(int)[:, None] + np.arange(-1, 3)[None, :]
    distance = np.abs(positions[:, None] - near)
    weights = np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    entries = weights.astype(np.float32).ravel(), (near - near.min()).ravel(), np.arange(0, near.size + 1, 4)
    knots = np.arange(near.min(), near.max() + 1)
    return sparse.csr_array(entries, shape=(len(positions), len(knots))), knots
