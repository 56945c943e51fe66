"""Random changes to the chest wall network's pictures. They run on the host, and depths are in rows."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage, signal

from lusjax.aeration.chestwall import WallImage

Depths = Float[np.ndarray, " event"]

NO_PLEURA = 1e5  # a depth under any picture
_RECORD_ROWS = 50, 80  # how far a short record goes on under the pleura
_A_LINE_DB = 6, 30  # under the line that it repeats
_MOST_RINGING = 0.65  # the share of an echo that a narrow receive filter carries on to the next row


def augment_picture(
    picture: WallImage, pleura: Depths, rng: np.random.Generator, *, rows: int, no_lung_share: float
) -> tuple[WallImage, Depths]:
    """`rows` rows of a B-mode, and its pleura, with a random depth, record length, pulse, gain and noise.

    In `no_lung_share` of the draws the wall goes on for ever, and the pleura is `NO_PLEURA`.
    """
    line = min(pleura.min(), picture.mean(axis=1).argmax())  # the brightest, where there is a rib or no air
    echo = picture.max(axis=0).mean()
    if rng.random() < no_lung_share:
        picture, pleura = _wall_alone(picture, line, rng), np.full_like(pleura, NO_PLEURA)
        echo = picture.max() * 10 ** rng.uniform(-0.5, 2.5)
    else:
        picture = (
            _longer_record(picture, line, rng) if rng.random() < 0.5 else _cut_record(picture, line, rng)
        )
    if rng.random() < 0.5:
        kept = _MOST_RINGING * rng.random()
        picture, pleura = signal.lfilter([1 - kept], [1, -kept], picture, axis=0), pleura + kept / 2

    shift = rng.integers(-int(0.15 * line), int(0.1 * line) + 1) - max(int(line - 0.8 * rows), 0)
    picture, pleura = picture[np.clip(np.arange(rows) - shift, 0, len(picture) - 1)], pleura + shift
    noise = ndimage.gaussian_filter1d(rng.standard_normal((2, *picture.shape), np.float32), 0.5, axis=1)
    noise *= echo * 10 ** (-rng.uniform(22, 75) / 20)
    depth_gain_db = rng.uniform(-15, 20) * np.linspace(0, 1, rows)[:, None]
    picture = np.hypot(picture + noise[0], noise[1]) * 10 ** (depth_gain_db / 20)
    picture[: rng.integers(int(min(0.4 * (line + shift), 0.11 * rows)) + 1)] = 0
    picture *= 10 ** (-rng.uniform(0, 12) * rng.random() / 20) / picture.max()
    return picture.astype(np.float32), pleura


def _wall_alone(picture: WallImage, line: float, rng: np.random.Generator) -> WallImage:
    top = round(line * rng.uniform(0.1, 0.6))
    wall = picture[top : max(round(line) - 6, top + 2)]
    return np.concatenate([picture[:top], np.pad(wall, ((0, len(picture)), (0, 0)), "symmetric")])


def _longer_record(picture: WallImage, line: float, rng: np.random.Generator) -> WallImage:
    """Extend a record. A data set's records end soon after the pleura, which would give its depth away."""
    levels = picture.mean(axis=1)
    end = max(np.flatnonzero(levels > 2 * levels[-1]).max(initial=0) - 10, int(line) + _RECORD_ROWS[0])
    missing = len(picture) - end
    if missing <= 0:
        return picture
    tail = np.pad(picture[end - 24 : end], ((0, missing), (0, 0)), "symmetric")[24:]
    tail *= 10 ** (-rng.uniform(0, 0.2) * np.arange(missing)[:, None] / 20)
    a_lines = picture[np.arange(end, len(picture)) - int(line)] * 10 ** (-rng.uniform(*_A_LINE_DB) / 20)
    return np.concatenate([picture[:end], np.hypot(tail, a_lines)])


def _cut_record(picture: WallImage, line: float, rng: np.random.Generator) -> WallImage:
    return picture * (np.arange(len(picture)) < line + rng.uniform(*_RECORD_ROWS))[:, None]
