"""The coarse grid on which the hybrid solver's one-way waves travel."""

import numpy as np
from scipy import fft

from lusjax.simulation.solvers.setup import Setup

_BLOCK_WAVELENGTHS, _THICKNESS_WAVELENGTHS, _CLEARANCE_WAVELENGTHS = 2 / 3, 2, 5 / 6


class Lattice:
    """Screens lie `thickness` rows apart from the face down, and have one value for each `block` of columns.

    Attributes:
        columns: The columns of each block, across every event's field.
        firsts: The block at which each event's field of `field_blocks` starts.
        clearance: The least number of rows between the lung and the last screen over it.
    """

    def __init__(self, setup: Setup) -> None:
        self.block, self.thickness, self.clearance = (
            round(size * setup.acquisition.numerics.points_per_wavelength)
            for size in (_BLOCK_WAVELENGTHS, _THICKNESS_WAVELENGTHS, _CLEARANCE_WAVELENGTHS)
        )
        cells = setup.cells(setup.acquisition.field_width_m, 2 * self.block)
        self.field_blocks: int = fft.next_fast_len(cells // self.block)
        self.firsts = np.rint((setup.axes - setup.axes[0]) / self.block).astype(int)
        columns = np.arange((self.firsts[-1] + self.field_blocks) * self.block).reshape(-1, self.block)
        self.columns = columns + setup.axes[0] - self.field_blocks * self.block // 2

    def last_screen(self, pleura_row: np.ndarray) -> np.ndarray:
        """The deepest screen that is clear of the lung."""
        return np.maximum((pleura_row - self.clearance) // self.thickness, 0).astype(int)
