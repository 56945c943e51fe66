"""The kinds of tissue, and their acoustic properties."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Annotated

import numpy as np

from lusjax.settings import between, checked


class Label(IntEnum):
    """What a cell holds. The first four are also the values of a wall label picture."""

    WATER = 0
    CONNECTIVE = 1
    MUSCLE = 2
    FAT = 3
    LUNG = 4
    AIR = 5
    FLUID = 6
    BONE = 7


@checked
class Tissue:
    """A medium that attenuates by `attenuation_db_cm_mhz` × (f / MHz) ** `exponent` dB/cm."""

    speed_m_s: Annotated[float, between(1000, 4000)]
    density_kg_m3: Annotated[float, between(500, 2500)]
    attenuation_db_cm_mhz: Annotated[float, between(0, 20)]
    exponent: Annotated[float, between(0.5, 2)]
    b_over_a: Annotated[float, between(0, 20)]  # the parameter of nonlinearity, B/A
    # speckle's strength: the root mean square of the scatterers' relative change of density
    speckle: Annotated[float, between(0, 0.06)] = 0.0

    def varied(self, spread: float, draw: Callable[[], float]) -> "Tissue":
        """Another subject's tissue. `draw` gives each property's place in its range, from 0 to 1."""

        def factor(low: float, high: float) -> float:
            return float(np.exp(spread * (np.log(low) + (np.log(high) - np.log(low)) * draw())))

        return replace(
            self,
            speed_m_s=self.speed_m_s * factor(0.985, 1.015),
            density_kg_m3=self.density_kg_m3 * factor(0.98, 1.02),
            attenuation_db_cm_mhz=self.attenuation_db_cm_mhz * factor(0.35, 1.3),
            exponent=min(self.exponent * factor(1, 1.1), 2),
            b_over_a=self.b_over_a * factor(0.8, 1.15),
            speckle=self.speckle * factor(0.5, 1.6),
        )


@dataclass(frozen=True)
class Tissues:
    """The properties of each tissue.

    Skin, septa, fascia and the pleura are connective tissue. Bone is a fluid: it carries no shear wave.

    To replace a tissue, give all of its properties. The first five have the acoustic values of the Pinton
    laboratory's public lung example. The last two are our choice, and so is all speckle, which is not fitted
    to measured backscatter. It comes from scatterers a twelfth of a wavelength wide, which fill a quarter of
    the tissue.
    """

    water: Tissue = Tissue(1480, 1000, 0.005, 2, 5)
    connective: Tissue = Tissue(1613, 1120, 1.57, 1, 8, speckle=0.02)
    muscle: Tissue = Tissue(1547, 1050, 1.09, 1, 9, speckle=0.012)
    fat: Tissue = Tissue(1478, 950, 0.48, 1.1, 9.6, speckle=0.008)
    lung: Tissue = Tissue(1540, 1000, 0.5, 1, 9, speckle=0.012)
    fluid: Tissue = Tissue(1530, 1015, 0.03, 1.3, 5.5)
    bone: Tissue = Tissue(2800, 1900, 10, 1, 0)

    def varied(self, spread: float, draw: Callable[[], float]) -> "Tissues":
        """Each soft tissue, varied on its own."""
        living = ("connective", "muscle", "fat", "lung")
        return replace(self, **{name: getattr(self, name).varied(spread, draw) for name in living})

    def table(self) -> tuple[Tissue, ...]:
        """One tissue for each `Label`. Air repeats lung: solvers hold its pressure at zero instead."""
        return self.water, self.connective, self.muscle, self.fat, self.lung, self.lung, self.fluid, self.bone
