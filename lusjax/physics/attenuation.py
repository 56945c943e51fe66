"""Power-law attenuation, as a few relaxation mechanisms that a time step can afford.

Each mechanism is a low-pass copy of the strain, which is subtracted from the pressure. The strengths are
fitted to the response of the *discrete* filter, so the time step adds no error of its own.
"""

from dataclasses import dataclass
from functools import cache

import jax.numpy as jnp
import numpy as np
import scipy
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, ArrayLike, Complex, Float

NEPER_M_PER_DB_CM = float(100 * np.log(10) / 20)
_BAND = np.geomspace(0.55, 1.6, 24)  # where the fit holds, in centre frequencies
_EXPONENTS = np.linspace(0.5, 2, 31)


@dataclass(frozen=True)
class Relaxation:
    """`mechanisms` relaxation frequencies around `frequency_hz`, which every cell shares."""

    mechanisms: int
    frequency_hz: float
    step_s: float

    @property
    def rates(self) -> Float[np.ndarray, " mechanism"]:
        """Each mechanism's low-pass coefficient: the share by which it nears the strain in a step."""
        spread = np.geomspace(0.4, 3, self.mechanisms) if self.mechanisms != 1 else np.ones(1)
        return -np.expm1(-2 * np.pi * self.frequency_hz * spread * self.step_s)

    def responses(self, frequency_hz: np.ndarray) -> Complex[np.ndarray, "frequency mechanism"]:
        """Each mechanism's response to a strain of exp(2πi f t)."""
        delay = np.exp(-2j * np.pi * frequency_hz * self.step_s)[:, None]
        return self.rates / (1 - (1 - self.rates) * delay)

    def fit(
        self, speed_m_s: ArrayLike, db_cm_mhz: ArrayLike, exponent: ArrayLike
    ) -> tuple[Float[Array, "..."], list[Float[Array, "..."]]]:
        """The instantaneous modulus and each mechanism's, in units of density × speed².

        They attenuate by `db_cm_mhz` × (f / MHz) ** `exponent`, at `speed_m_s` at the centre frequency.
        No strength is negative, so the medium gives no energy at any frequency.
        """
        loss = self.nepers_m(db_cm_mhz, exponent) * speed_m_s / (np.pi * self.frequency_hz)  # 1 / Q
        place = (jnp.asarray(exponent) - float(_EXPONENTS[0])) / float(_EXPONENTS[1] - _EXPONENTS[0])
        strengths = [loss * map_coordinates(shape, [place], 1, "nearest") for shape in _unit_strengths(self)]
        instant = 1 + sum(float(a) * b for a, b in zip(self._stiffening, strengths, strict=True))
        return jnp.asarray(instant), strengths

    def nepers_m(self, db_cm_mhz: ArrayLike, exponent: ArrayLike) -> Float[Array, "..."]:
        """The attenuation at the centre frequency."""
        return jnp.exp(float(np.log(self.frequency_hz / 1e6)) * exponent) * db_cm_mhz * NEPER_M_PER_DB_CM

    def slownesses(
        self, speed_m_s: ArrayLike, db_cm_mhz: ArrayLike, exponent: ArrayLike
    ) -> Float[Array, "term ..."]:
        """The terms of a medium's wavenumber, in s/m. They add along a ray, so a layer has their mean."""
        _, strengths = self.fit(speed_m_s, db_cm_mhz, exponent)
        return jnp.stack([1 / jnp.asarray(speed_m_s), *(strength / speed_m_s for strength in strengths)])

    def wavenumber_terms(self, frequency_hz: np.ndarray) -> Complex[np.ndarray, "frequency term"]:
        """Multiplied by `slownesses`, these give the k of exp(2πi f t − ikz), to first order in the loss.

        The frequency may be complex.
        """
        terms = np.c_[np.ones(len(frequency_hz)), (self.responses(frequency_hz) - self._stiffening) / 2]
        return 2 * np.pi * frequency_hz[:, None] * terms

    @property
    def _stiffening(self) -> Float[np.ndarray, " mechanism"]:
        return self.responses(np.array([self.frequency_hz]))[0].real


@cache
def _unit_strengths(relaxation: Relaxation) -> Float[np.ndarray, "mechanism exponent"]:
    """The strengths that give a Q of 1 at the centre frequency, for each of the tabled exponents."""
    losses = -relaxation.responses(_BAND * relaxation.frequency_hz).imag
    fits = [
        scipy.optimize.nnls(losses / _BAND[:, None] ** (y - 1), np.ones(len(_BAND)))[0] for y in _EXPONENTS
    ]
    return np.array(fits, np.float32).T
