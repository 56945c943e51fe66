"""Panes, strips and backgrounds."""

import numpy as np
from scipy import ndimage

from lusjax.simulation.screens.film import Film


def upside_down(film: Film) -> None:
    """The probe at the bottom."""
    film.scan[:] = film.scan[:, ::-1]


def dual_live(film: Film) -> None:
    """The same scan twice, one pane some frames ahead."""
    _add_pane(film, film.scan[np.minimum(np.arange(len(film.frames)) + 2, len(film.frames) - 1)])


def dual_frozen(film: Film) -> None:
    """A frozen pane beside the live one."""
    _add_pane(film, film.scan[:1].copy())


def _add_pane(film: Film, pane: np.ndarray) -> None:
    live, start, step = film.scan.copy(), film.left, film.width + 2 * int(film.rng.integers(0, 8))
    film.grow(0, step)
    for left, frames in zip(film.rng.permutation([start, start + step]), (pane, live), strict=True):
        film.left = int(left)
        film.scan[:] = frames


def m_mode(film: Film) -> None:
    """An M-mode strip under the scan."""
    _add_strip(film, _m_mode_record(film, round(film.height * film.rng.uniform(0.5, 0.9))))


def m_mode_only(film: Film) -> None:
    """An M-mode strip in place of the scan."""
    film.scan[:] = _swept(film, _m_mode_record(film, film.height))


def spectral(film: Film) -> None:
    """A spectral Doppler strip under the scan."""
    rows, columns = round(film.height * film.rng.uniform(0.35, 0.6)), 3 * film.width
    beat = np.arange(columns) / (film.width * film.rng.uniform(0.15, 0.3)) % 1
    envelope = 0.25 + 0.7 * np.exp(-(((beat - 0.2) / 0.1) ** 2))
    grain = ndimage.gaussian_filter(film.rng.rayleigh(90, (rows, columns)), (1.5, 0.6))
    _add_strip(film, grain.clip(0, 255) * (np.linspace(1, 0, rows)[:, None] < envelope))


def _m_mode_record(film: Film, rows: int) -> np.ndarray:
    """The middle beam through time, three screens wide."""
    beam = film.scan[:, :, film.width // 2].T
    record = np.tile(np.c_[beam, beam[:, ::-1]], 3)
    return ndimage.zoom(record, np.divide((rows, 3 * film.width), record.shape), order=1)


def _swept(film: Film, record: np.ndarray) -> np.ndarray:
    """A strip that scrolls, or that a gap sweeps across."""
    columns, scrolls = np.arange(film.width), film.rng.random() < 0.5
    speed = film.width / film.seconds(2, 5)
    frames = []
    for now in np.rint(speed * np.arange(len(film.frames))).astype(int):
        age = film.width - 1 - columns if scrolls else (now - columns) % film.width
        frames.append(record.take(now - age, axis=1, mode="wrap") * (scrolls | (age < film.width - 5)))
    return np.stack(frames).astype(np.uint8)


def _add_strip(film: Film, record: np.ndarray) -> None:
    top = film.top + film.height + int(film.rng.integers(4, 20))
    film.grow(len(record), 0)
    film.frames[:, top : top + len(record), film.left : film.left + film.width] = _swept(film, record)


def grey(film: Film) -> None:
    """A flat grey background."""
    _set_background(film, np.full(film.frames.shape[1:], film.rng.uniform(15, 110)))


def shaded(film: Film) -> None:
    """A background that brightens to one side, or to the middle."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in film.frames.shape[1:]), indexing="ij")
    across, down, bowl = film.rng.uniform(-1, 1, 3)
    shade = across * x + down * y - max(0, bowl) * (x**2 + y**2)
    shade = (shade - shade.min()) / np.ptp(shade)
    _set_background(film, film.rng.uniform(5, 40) + film.rng.uniform(20, 70) * shade)


def _set_background(film: Film, levels: np.ndarray) -> None:
    """Around the echoes' outline, or around the scan's whole box."""
    echoes = film.frames.max(axis=0) > 2
    for axis in (0, 1):  # shadows within the scan stay black
        ahead, behind = (np.logical_or.accumulate(e, axis) for e in (echoes, np.flip(echoes, axis)))
        echoes = ahead & np.flip(behind, axis)
    outside = ~echoes
    if film.rng.random() < 0.5:
        outside[film.top : film.top + film.height, film.left : film.left + film.width] = False
    film.frames[:, outside] = np.rint(levels[outside])
