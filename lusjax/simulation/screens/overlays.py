"""Text and graphics beside the scan and over it."""

from itertools import pairwise

import numpy as np
from PIL import ImageDraw
from scipy import ndimage

from lusjax.simulation.screens.film import ALWAYS, Film


def banner(film: Film) -> None:
    """The patient's details above the scan, perhaps on a bar and in its corner, with settings and a ruler."""
    rng, unit, columns = film.rng, film.unit, film.frames.shape[2]
    level, bottom = rng.uniform(170, 255), film.top - rng.choice([0, 2, unit // 2])
    if rng.random() < 0.5:
        bar, level = (rng.uniform(30, 90), level) if rng.random() < 0.7 else (level, 10)
        film.fill((0, 0, columns, bottom), bar)
    details = f"{film.patient}  {film.number}  {film.born}"
    film.write((rng.uniform(2, film.left), bottom - 1.4 * unit), details, level)
    if rng.random() < 0.5:
        film.write((2, film.top + 2), f"{film.patient}\n{film.born}", 230)
    film.write((2, film.top + film.height / 2), "MI\n0.7\nG 54", 210, private=False)
    for y in np.linspace(film.top, film.top + film.height, 12):
        film.fill((columns - 9, y, columns - 3, y + 2), 220)


def label(film: Film, when: slice = ALWAYS) -> None:
    """The name typed over the scan."""
    place = film.place(film.rng.uniform(0.1, 0.45), film.rng.uniform(0.45, 0.85))
    film.write(place, film.patient, film.rng.uniform(200, 255), when)


def late_label(film: Film) -> None:
    """The name over the scan, in the later frames only."""
    label(film, slice(round(len(film.frames) * film.rng.uniform(0.3, 0.9)), None))


def ecg(film: Film) -> None:
    """A trace that scrolls across the bottom of the scan."""
    rng = film.rng
    x = np.arange(film.left / 2, 1.5 * film.left + film.width, 0.5)
    _, base = film.place(0, rng.uniform(0.8, 0.97))
    period, height = film.width * rng.uniform(0.2, 0.4), film.height * rng.uniform(0.07, 0.14)
    level, width = rng.uniform(140, 255), int(rng.integers(1, 4))
    for index in range(len(film.frames)):
        beat = (x / period + 1.2 * index / film.rate_hz) % 1
        wave = np.exp(-(((beat - 0.3) / 0.02) ** 2)) + 0.25 * np.exp(-(((beat - 0.6) / 0.06) ** 2))
        _lines(film, [np.c_[x, base - height * wave]], level, width, slice(index, index + 1))


def centre_line(film: Film) -> None:
    """A solid or a dotted line down the scan."""
    across = film.rng.uniform(0.45, 0.55)
    ends = np.linspace(film.place(across, 0.02), film.place(across, 0.98), film.height // 4)
    parts = [ends] if film.rng.random() < 0.5 else list(map(np.array, pairwise(ends)))[::2]
    _lines(film, parts, film.rng.uniform(180, 255), int(film.rng.integers(1, 4)))


def callipers(film: Film) -> None:
    """Two crosses, and the dotted line between them."""
    start, end = (np.array(film.place(*film.rng.uniform(0.25, 0.7, 2))) for _ in range(2))
    arms = np.array([[[-1, 0], [1, 0]], [[0, -1], [0, 1]]]) * film.unit / 2
    dots = [np.array([point, point + 1]) for point in np.linspace(start, end, 12)]
    _lines(film, [*(start + arms), *(end + arms), *dots], 255, int(film.rng.integers(1, 3)))


def colour_box(film: Film) -> None:
    """A Doppler box with a pulsing spot of flow, as its brightness alone shows it."""
    rng = film.rng
    left, top = film.place(rng.uniform(0.25, 0.4), rng.uniform(0.1, 0.4))
    right, bottom = left + film.width * rng.uniform(0.2, 0.35), top + film.height * rng.uniform(0.25, 0.4)
    y, x = np.indices(film.frames.shape[1:])
    spot = np.hypot(x - (left + right) / 2, y - rng.uniform(top, bottom))
    spot += 12 * ndimage.gaussian_filter(rng.normal(size=spot.shape), 2)
    for index, frame in enumerate(film.frames):
        frame[spot < film.width * (0.02 + 0.01 * np.sin(7 * index / film.rate_hz))] = rng.uniform(70, 130)
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])
    _lines(film, [corners], rng.uniform(170, 255), int(rng.integers(1, 3)))


def _lines(film: Film, lines: list[np.ndarray], level: float, width: int, when: slice = ALWAYS) -> None:
    def pen(sheet: ImageDraw.ImageDraw) -> None:
        for line in lines:
            sheet.line(line.ravel().tolist(), 255, width)

    film.draw(pen, level, when)
