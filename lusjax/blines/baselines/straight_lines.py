"""The paper's identification: straight lines, in each frame alone, as peaks of its whole Radon transform."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from scipy import ndimage, signal

from lusjax.blines.profiles import ramp, ridge
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.transform import LineTransform
from lusjax.lines import MOST_LINES, BLine, FrameLines, Polyline
from lusjax.sector import Sector

ANGLE_STEP_DEG = 0.5
PLEURA_CLARITY = 5.0  # a peak's least height over the spread of the transform around it
LINE_CLARITY = 0.6 * PLEURA_CLARITY  # the same for A-lines and B-lines
A_LINE_TOLERANCE = 0.15  # of the pleura's depth, around each of its multiples
MIN_DEEP_SHARE = 0.4  # of a B-line's strength lies in the lung's lower two thirds; a Z-line has less
EDGE_MARGIN = 0.06  # of the width; the crop's edge against the padding is no line


class _Crop(NamedTuple):
    """A frame's sector, `height` by `width` after scaling, in the corner of an `image` of zeros."""

    image: Float[np.ndarray, "row column"]
    height: int
    width: int
    scale: float
    corner: tuple[int, int]

    def to_picture(self, *points: tuple[float, float]) -> Polyline:
        inside = np.clip(points, 0, [[self.width - 1, self.height - 1]])
        return tuple(map(tuple, (inside / self.scale + [self.corner]).tolist()))


def read_straight_lines(
    picture: UInt8[np.ndarray, "row column"],
    sector: Sector,
    settings: DetectionSettings,
    transform: LineTransform,
) -> FrameLines:
    """Crop a frame to its sector, pad it with zeros to `settings.grid`, and search three windows."""
    crop = _crop(picture, sector, settings.grid)
    (rows, columns), height = settings.grid, crop.height
    tilts = _window(settings.horizontal_deg)
    level = ridge(transform(crop.image, -90 - tilts, rows).T, height / 200, height / 50)
    spread = _spread(level[:, :height])
    depth = np.arange(rows) / height
    plausible = ramp(depth, 0.05, 0.25) * (depth < 0.75)
    tilt, offset = np.unravel_index((level * plausible).argmax(), level.shape)
    if level[tilt, offset] < PLEURA_CLARITY * spread:
        return FrameLines(0, None, None)

    def across(tilt: int, offset: int) -> Polyline:
        ends = (0, crop.width - 1)
        return crop.to_picture(*((x, _line_at(x, tilts[tilt], offset, columns, rows)) for x in ends))

    a_lines = []
    for multiple in range(2 * offset, height, max(offset, 1)):
        near = level * (np.abs(np.arange(rows) - multiple) <= A_LINE_TOLERANCE * offset)
        if near.max() > LINE_CLARITY * spread:
            a_lines.append(across(*np.unravel_index(near.argmax(), near.shape)))
    b_lines = _b_lines(crop, (tilts[tilt], offset), _window(settings.vertical_deg), transform)
    percent = min(100.0, 100 * sum(line.width_px for line in b_lines) * float(crop.scale) / crop.width)
    return FrameLines(
        0, None, across(tilt, offset), tuple(a_lines), tuple(b_lines), min(len(b_lines), MOST_LINES), percent
    )


def _crop(picture: UInt8[np.ndarray, "row column"], sector: Sector, shape: tuple[int, int]) -> _Crop:
    mask = sector.mask((picture.shape[0], picture.shape[1]))
    (box,) = ndimage.find_objects(mask.astype(np.uint8))
    scan = (picture * mask)[box].astype(np.float32) / 255
    scale = min(1, *np.divide(shape, scan.shape))
    if scale < 1:
        scan = ndimage.zoom(ndimage.uniform_filter(scan, round(1 / scale)), scale, order=1)
    height, width = scan.shape
    image = np.pad(scan, ((0, shape[0] - height), (0, shape[1] - width)))
    return _Crop(image, height, width, scale, corner=(box[1].start, box[0].start))


def _b_lines(
    crop: _Crop, pleura: tuple[float, int], leans: Float[np.ndarray, " angle"], transform: LineTransform
) -> list[BLine]:
    """The upright lines from the `pleura` (tilt in degrees, offset) to the bottom."""
    (rows, columns), width = crop.image.shape, crop.width
    top = _line_at(np.arange(columns), *pleura, columns, rows)
    depth = (np.arange(rows)[:, None] - top) / np.maximum(crop.height - top, 1)
    parts = transform(np.stack([crop.image * (depth > 0.03), crop.image * (depth > 1 / 3)]), leans, columns)
    whole, deep = ridge(parts.swapaxes(1, 2), width / 100, width / 20)
    profile, least = whole.max(axis=0), LINE_CLARITY * _spread(whole[:, :width])
    found: list[BLine] = []
    for peak in signal.find_peaks(profile, height=least, distance=max(1, width / 25))[0]:
        lean = whole[:, peak].argmax()
        if abs(peak / width - 0.5) >= 0.5 - EDGE_MARGIN or deep[lean, peak] < MIN_DEEP_SHARE * profile[peak]:
            continue
        xs = _line_at(np.array([top[peak], crop.height - 1]), leans[lean], peak, rows, columns)
        origin, end = crop.to_picture((xs[0], _line_at(xs[0], *pleura, columns, rows)), (xs[1], crop.height))
        breadth = signal.peak_widths(profile, [peak])[0][0] / crop.scale
        strength = (profile[peak] / least) ** 2
        found.append(BLine(origin, end, float(breadth), float(strength / (1 + strength)), len(found)))
    return found


def _line_at(along: Any, angle_deg: float, offset: int, length: int, breadth: int) -> Any:
    """Where a line lies across an image `length` by `breadth`, at places `along` it."""
    angle, middle = np.radians(angle_deg), (breadth - 1) / 2
    return middle + (offset - middle) / np.cos(angle) + (along - (length - 1) / 2) * np.tan(angle)


def _spread(values: np.ndarray) -> float:
    return 1.5 * np.median(np.abs(values)) + 1e-4


def _window(half_width_deg: float) -> Float[np.ndarray, " angle"]:
    steps = round(half_width_deg / ANGLE_STEP_DEG)
    return ANGLE_STEP_DEG * np.arange(-steps, steps + 1)
