"""The probe's face for one-way waves: what its elements send and hear, and what it reflects.

The sheets start at the face's apex. A convex face lies above that, behind a wedge of gel.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float, Integer

from lusjax.compiled import WIDE_VECTORS
from lusjax.scan import Probe
from lusjax.simulation.acquisition import ramp
from lusjax.simulation.solvers.compiling import tuned
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.setup import GEL_M_S, Setup
from lusjax.simulation.solvers.spectra import Spectra

_MIRROR_DEG = 15  # the face's reflection fades out between this tilt and twice it


class Elements(NamedTuple):
    """The plane waves that an element at x = 0 sends down through the apex's depth.

    Attributes:
        patterns: One for all elements and frequencies of a flat array, and one for each of a convex array.
    """

    kx: Float[Array, " kx"]
    patterns: Float[Array, " kx"] | Complex[Array, "element frequency kx"]

    def send(
        self, signals: Complex[Array, "frequency channel"], numbers: Integer[Array, " channel"], x_m: Array
    ) -> Complex[Array, "frequency kx"]:
        """The angular spectrum of the elements `numbers`, which lie at `x_m` from the field's first block."""
        shifts = self._shifts(x_m)
        if self.patterns.ndim == 1:
            return _product(signals, shifts * self.patterns[None])
        return (signals.T[..., None] * self.patterns[numbers] * shifts[:, None]).sum(axis=0)

    def hear(
        self, spectrum: Complex[Array, "frequency kx"], numbers: Integer[Array, " channel"], x_m: Array
    ) -> Complex[Array, "frequency channel"]:
        """By reciprocity, an element hears a wave as it sends the one that runs the other way."""
        opposite = jnp.roll(spectrum[:, ::-1], 1, axis=1) / len(self.kx)
        shifts = self._shifts(x_m)
        if self.patterns.ndim == 1:
            return _product(opposite, (shifts * self.patterns[None]).T)
        return (opposite[None] * self.patterns[numbers] * shifts[:, None]).sum(axis=2).T

    def _shifts(self, x_m: Float[Array, " channel"]) -> Complex[Array, "channel kx"]:
        return lax.optimization_barrier(jnp.exp(-1j * self.kx[None] * x_m[:, None]))


def elements(probe: Probe, spectra: Spectra, lattice: Lattice) -> Elements:
    """The probe's elements, which push on the face along its normal."""
    kx = jnp.asarray(lattice.kx, "float32")
    if probe.radius_m is None:
        return Elements(kx, jnp.asarray(np.sinc(lattice.kx * probe.pitch_m / (2 * np.pi)), "float32"))
    gel = 2 * np.pi * spectra.complex_hz[:, None] / GEL_M_S
    kz = -1j * np.sqrt(lattice.kx**2 - gel**2)
    tilts_rad, heights_m = jnp.array([probe.x_m / probe.radius_m, -probe.positions_m[:, 1]], "float32")
    return Elements(kx, _convex_patterns(kx, kz.astype(np.complex64), tilts_rad, heights_m, probe.pitch_m))


def reflection(setup: Setup, spectra: Spectra, lattice: Lattice) -> Complex[np.ndarray, "frequency block"]:
    """What the face sends back down. A convex one is a mirror at the apex's depth, with the gel's delay."""
    radius_m = setup.acquisition.probe.radius_m or np.inf
    x_m = lattice.columns.mean(axis=1) * setup.grid.cell_m
    tilts_rad = np.arcsin(np.clip(x_m / radius_m, -1, 1))
    heights_m = x_m * np.tan(tilts_rad / 2)
    share = setup.acquisition.face_reflection * ramp(2 - np.abs(np.degrees(tilts_rad)) / _MIRROR_DEG)
    return (share * np.exp(-4j * np.pi * spectra.complex_hz[:, None] * heights_m / GEL_M_S)).astype(
        np.complex64
    )


def _product(left: Array, right: Array) -> Array:
    """Of complex matrices, by real products, which a CPU runs several times faster."""
    real, imaginary = (
        jnp.matmul(part, jnp.c_[right.real, right.imag], precision="highest")
        for part in (left.real, left.imag)
    )
    half = right.shape[1]
    return lax.complex(real[:, :half] - imaginary[:, half:], real[:, half:] + imaginary[:, :half])


@tuned(WIDE_VECTORS)
def _convex_patterns(kx: Array, kz: Array, tilts_rad: Array, heights_m: Array, pitch_m: float) -> Array:
    kx, kz = kx[None, None], kz[None]
    sine, cosine = jnp.sin(tilts_rad)[:, None, None], jnp.cos(tilts_rad)[:, None, None]
    # A wave of positive kx runs towards negative x.
    facing = cosine - sine * kx / kz
    along_face = kx * cosine + kz.real * sine
    return (
        facing * jnp.sinc(along_face * pitch_m / (2 * np.pi)) * jnp.exp(-1j * kz * heights_m[:, None, None])
    )
