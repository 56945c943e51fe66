"""The coarse grid on which the hybrid solver's one-way waves travel."""

import numpy as np
from scipy import fft

from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.setup import Setup

_THICKNESS_WAVELENGTHS, _CLEARANCE_WAVELENGTHS = 2, 5 / 6
_FINEST_BLOCK, _COARSEST_BLOCK = 1 / 3, 2 / 3  # in wavelengths
_RIB_BLOCK, _RIB_THICKNESS = 1 / 2, 1 / 2  # bone bends a wave too sharply for the usual lattice
_TOP_OF_BAND = 1.35  # in centre frequencies
_ELEMENT_SPREAD_RAD = np.radians(20)  # how far from its normal a convex array's element must be heard


class Lattice:
    """Sheets lie `thickness` rows apart from the face down, and have one value for each `block` of columns.

    Attributes:
        columns: The columns of each block, across every event's field. `span` is all of them.
        firsts: The block at which each event's field of `field_blocks` starts.
        clearance: The least number of rows between the lung and the last sheet over it.
        above: How many of the rows whose reflections a sheet gives lie above it.
        kx: The lateral wavenumbers of a field.
    """

    def __init__(self, setup: Setup) -> None:
        sizes = *spacings(setup.beams, ribbed=setup.rib_row is not None), _CLEARANCE_WAVELENGTHS
        points = setup.acquisition.numerics.points_per_wavelength
        self.block, self.thickness, self.clearance = (round(size * points) for size in sizes)
        # The path from a sheet to a reflection is taken at the mean speed, so it must not cross bone.
        self.above = self.thickness // 2 if setup.rib_row is None else 0
        middles_m, width_m = setup.fields_m
        middles = setup.columns(middles_m)
        self.field_blocks: int = fft.next_fast_len(setup.cells(width_m, 2 * self.block) // self.block)
        self.firsts = np.rint((middles - middles.min()) / self.block).astype(int)
        left = middles.min() - self.field_blocks * self.block // 2
        self.span = range(left, left + (self.firsts.max() + self.field_blocks) * self.block)
        self.columns = np.reshape(self.span, (-1, self.block))
        self.kx = 2 * np.pi * np.fft.fftfreq(self.field_blocks, self.block * setup.grid.cell_m)

    def last_sheet(self, pleura_row: np.ndarray) -> np.ndarray:
        """The deepest sheet that is clear of the lung."""
        return np.maximum((pleura_row - self.clearance) // self.thickness, 0).astype(int)


def spacings(beams: Beams, *, ribbed: bool) -> tuple[float, float]:
    """A block's width and a layer's thickness, in wavelengths."""
    block = _block_wavelengths(beams)
    return (min(block, _RIB_BLOCK), _RIB_THICKNESS) if ribbed else (block, _THICKNESS_WAVELENGTHS)


def _block_wavelengths(beams: Beams) -> float:
    """A block is narrow enough to carry the steepest rays at the top of the band."""
    if beams.upright:
        return _COARSEST_BLOCK
    steepest_rad, probe = np.abs(beams.edges_rad).max(), beams.acquisition.probe
    if probe.radius_m is not None:
        tilt_rad = np.arcsin(np.abs(beams.elements_m[..., 0]).max() / probe.radius_m)
        steepest_rad = min(max(steepest_rad, tilt_rad + _ELEMENT_SPREAD_RAD), np.pi / 2)
    needed = 1 / (2 * _TOP_OF_BAND * max(np.sin(steepest_rad), 0.1))
    return float(np.clip(needed, _FINEST_BLOCK, _COARSEST_BLOCK))
