"""The scatterers that give tissue its speckle. They have their own lattice, so all grids share them."""

import numpy as np
from jaxtyping import Float, Integer
from scipy import sparse

from lusjax.simulation.anatomy.filling import centred
from lusjax.simulation.noise import Noise, mixed

SITES_A_WAVELENGTH = 12  # On the default grid, each cell is one site.
_SCATTERER_SHARE = 0.25  # of the sites
_BLOCK_ROWS = 48  # keeps the temporaries in the processor's cache


def scatterers_of(
    noise: Noise, labels: np.ndarray, speckle: Float[np.ndarray, " label"], cell_sites: float
) -> Float[np.ndarray, "depth x"]:
    """Each cell's mean strength. A site's has a mean of 0, and its tissue's `speckle` as root mean square.

    Args:
        cell_sites: How many sites wide a cell is.
    """
    strengths = np.empty(labels.shape, np.float32)
    rows, columns = np.arange(len(labels)), centred(labels.shape[1] // 2)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        if np.isclose(cell_sites, 1):
            draw = _at_sites(noise, rows[block], columns)
        else:
            weights, sites = zip(
                *(_overlaps(cells, cell_sites) for cells in (rows[block], columns)), strict=True
            )
            draw = mixed(weights, _at_sites(noise, *sites))
        np.multiply(draw, speckle.take(labels[block]), out=strengths[block])
    return strengths


def _at_sites(noise: Noise, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    draw = noise.uniform(rows, columns) - 0.5
    draw *= np.abs(draw) < _SCATTERER_SHARE / 2
    draw *= (12 / _SCATTERER_SHARE**3) ** 0.5
    return draw


def _overlaps(cells: Integer[np.ndarray, " cell"], cell_sites: float) -> tuple[sparse.csr_array, np.ndarray]:
    """The share of each cell that each site covers, as [cell, site], and the sites."""
    starts = (cells[:, None] - 0.5) * cell_sites + 0.5
    near = np.floor(starts).astype(int) + np.arange(np.ceil(cell_sites) + 1, dtype=int)
    shares = (np.minimum(starts + cell_sites, near + 1) - np.maximum(starts, near)).clip(0) / cell_sites
    entries = (
        shares.astype(np.float32).ravel(),
        (near - near.min()).ravel(),
        np.arange(len(cells) + 1) * near.shape[1],
    )
    return sparse.csr_array(entries), np.arange(near.min(), near.max() + 1)
