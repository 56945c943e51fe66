"""Resample a sector to a grid of depths and beams, where B-lines are vertical for every probe, and back."""

import math

import numpy as np
from jaxtyping import Bool, Float, Real
from scipy import ndimage, sparse

from lusjax.sector import Coordinates, Sector


class BeamGrid:
    """`shape` (depths, beams) cells over a sector, each the mean of the pixels that it covers.

    The resampling is a sparse matrix outside JAX, so that everything after it has one shape, whatever the
    size of the pictures, and compiles once.

    Attributes:
        valid: Which cells lie in the picture; a cropped sector has cells that do not, and nor do those on
            `blocked` pixels.
    """

    def __init__(
        self,
        sector: Sector,
        picture_shape: tuple[int, int],
        shape: tuple[int, int],
        blocked: Bool[np.ndarray, "row column"] | None = None,
    ) -> None:
        self.sector, self.picture_shape, self.shape = sector, picture_shape, shape
        length, width = self.cell_size(np.array(shape[0] / 2))
        fine = [min(16, max(1, math.ceil(size))) for size in (length, float(width))]
        rows, beams = ((np.arange(n * k) + 0.5) / k - 0.5 for n, k in zip(shape, fine, strict=True))
        x, y = self.to_pixels(*np.meshgrid(beams, rows))
        cells = np.add.outer(np.arange(len(rows)) // fine[0] * shape[1], np.arange(len(beams)) // fine[1])
        inside = self.shows(np.stack([x, y], axis=-1))
        pixels = np.ravel_multi_index(tuple(np.rint([y, x]).astype(int)), picture_shape, mode="clip")
        if blocked is not None:
            inside &= ~blocked.ravel()[pixels]
        counts = np.bincount(cells[inside], minlength=math.prod(shape))
        self.valid = (counts >= 0.5 * math.prod(fine)).reshape(shape)
        cells, pixels = cells[inside], pixels[inside]
        weights = (self.valid.ravel()[cells] / (255 * counts[cells])).astype(np.float32)
        self._pixels, columns = np.unique(pixels, return_inverse=True)  # a large picture has many unread
        places = (cells.astype(np.int32), columns.astype(np.int32))
        self._matrix = sparse.csr_array((weights, places), (counts.size, len(self._pixels)))

    def resample(self, frames: Real[np.ndarray, "frame row column"]) -> Float[np.ndarray, "frame depth beam"]:
        """Pictures of grey levels 0–255 to grids of 0–1, with 0 outside the picture."""
        grids = [self._matrix @ frame.take(self._pixels).astype(np.float32) for frame in frames]
        return np.reshape(grids, (len(frames), *self.shape))

    def extended(self, grids: Float[np.ndarray, "frame depth beam"]) -> Float[np.ndarray, "frame depth beam"]:
        """`grids` with cells outside the picture set to the nearest inside, so that a crop makes no line."""
        if self.valid.all():
            return grids
        nearest = ndimage.distance_transform_edt(
            ~self.valid, (1, 4), return_distances=False, return_indices=True
        )
        return grids.reshape(len(grids), -1).take(np.ravel_multi_index(nearest, self.shape), axis=1)

    def shows(self, points: Float[np.ndarray, "... 2"]) -> Bool[np.ndarray, "..."]:
        """Whether points (x, y) lie in the picture."""
        return self.sector.shown(points[..., 0], points[..., 1], self.picture_shape)

    def render(self, grids: Float[np.ndarray, "frame depth beam"]) -> Float[np.ndarray, "frame row column"]:
        """Grids back to pictures of 0–255, with 0 outside the sector: the inverse of `resample`."""
        y, x = np.indices(self.picture_shape, dtype=np.float32)
        beam, depth = self.sector.to_beams(x, y)
        where = [depth * self.shape[0] - 0.5, beam * self.shape[1] - 0.5]
        pictures = np.stack([ndimage.map_coordinates(grid, where, order=1, mode="nearest") for grid in grids])
        return 255 * pictures * self.sector.mask(self.picture_shape)

    def to_pixels(self, beam: Coordinates, row: Coordinates) -> tuple[Coordinates, Coordinates]:
        """(x, y) in the picture of places on the grid, whose cell centres are whole numbers."""
        return self.sector.to_pixels((beam + 0.5) / self.shape[1], (row + 0.5) / self.shape[0])

    def cell_size(self, row: Coordinates) -> tuple[float, Coordinates]:
        """The cells' length, and their width at `row`, both in pixel widths."""
        middle = np.zeros_like(row, float) + self.shape[1] / 2
        (x0, y0), (x1, y1), (x2, y2) = (
            self.to_pixels(middle + across, row + down) for across, down in ((0, 0), (0, 1), (1, 0))
        )
        aspect = self.sector.pixel_aspect
        return float(np.mean(np.hypot(x1 - x0, (y1 - y0) * aspect))), np.hypot(x2 - x0, (y2 - y0) * aspect)

    @property
    def straight_curvature(self) -> Float[np.ndarray, " depth"]:
        """In each row, the second derivative (rows per beam²) of a straight line that crosses the beams."""
        if (polar := self.sector.polar) is None:
            return np.zeros(self.shape[0])
        _, (near, far), (left, right) = polar
        radii_in_rows = np.arange(self.shape[0]) + self.shape[0] * near / (far - near)
        return radii_in_rows * (np.radians(right - left) / self.shape[1]) ** 2
