"""What changes in the course of a clip: depth, freezing, forms and menus."""

import numpy as np
from scipy import ndimage

from lusjax.simulation.screens.film import Film


def depth_change(film: Film) -> None:
    """Midway, the scan is drawn smaller, as at a greater depth."""
    _rescale(film, film.rng.uniform(0.72, 0.85))


def zoom(film: Film) -> None:
    """Midway, the scan is drawn larger, and cut to its box."""
    _rescale(film, film.rng.uniform(1.15, 1.3))


def _rescale(film: Film, factor: float) -> None:
    """Play the clip again at another scale, so that both halves show the same lung."""
    count = len(film.frames)
    film.frames, film.name = np.tile(film.frames, (2, 1, 1)), np.tile(film.name, (2, 1, 1))
    offset = (0, film.width / 2 * (1 - 1 / factor))
    for frame in film.scan[count:]:
        frame[:] = ndimage.affine_transform(frame, np.eye(2) / factor, offset, order=1)


def frozen_head(film: Film) -> None:
    """The first frame is held."""
    film.repeat(0, film.seconds(0.6, 2))


def frozen_within(film: Film) -> None:
    """A middle frame is held."""
    film.repeat(len(film.frames) // 2, film.seconds(0.6, 2))


def frozen_tail(film: Film) -> None:
    """The last frame is held."""
    film.repeat(len(film.frames) - 1, film.seconds(0.6, 2))


def form_before(film: Film) -> None:
    """A page of the patient's details, which may fade into the scan."""
    when = film.repeat(0, _form_frames(film))
    _form(film, when)
    if film.rng.random() < 0.3:
        fade = film.repeat(when.stop, 4)
        for index, share in enumerate((0.8, 0.6, 0.4, 0.2), fade.start):
            film.frames[index] = share * film.frames[0] + (1 - share) * film.frames[index]
        film.name[fade] |= film.name[0]


def form_within(film: Film) -> None:
    """A page of details in the middle of the scan."""
    _form(film, film.repeat(len(film.frames) // 2, _form_frames(film)))


def form_after(film: Film) -> None:
    """A page of details at the end."""
    when = film.repeat(len(film.frames) - 1, _form_frames(film))
    _form(film, slice(when.start + 1, None))


def menu(film: Film) -> None:
    """At the end, a box with the name opens over the scan, which runs on behind it."""
    count = len(film.frames)
    order = np.r_[:count, count - 1 : count // 2 : -1]
    film.frames, film.name = film.frames[order], film.name[order]
    left, top = film.place(*film.rng.uniform(0.1, 0.4, 2))
    paper, ink = _paper_and_ink(film)
    film.fill((left, top, left + 12 * film.unit, top + 6 * film.unit), paper, slice(count, None))
    film.write((left + 6, top + 6), f"Save for\n{film.patient}\n{film.born}", ink, slice(count, None))


def _form_frames(film: Film) -> int:
    return 1 if film.rng.random() < 0.3 else film.seconds(0.1, 2)


def _paper_and_ink(film: Film) -> tuple[int, int]:
    paper = int(film.rng.choice([0, 30, 60, 90, 200, 240]))
    return paper, 235 if paper < 128 else 20


def _form(film: Film, when: slice) -> None:
    (_, rows, columns), (paper, ink) = film.frames.shape, _paper_and_ink(film)
    film.fill((0, 0, columns, rows), paper, when)
    film.fill((0, 0, columns, 2 * film.unit), 120, when)
    fields = {"Name": film.patient, "Number": film.number, "Born": film.born, "Ward": "", "Notes": ""}
    for y, (field, value) in zip(np.linspace(0.2, 0.8, 5) * rows, fields.items(), strict=True):
        film.fill((0.35 * columns, y - 3, 0.9 * columns, y + 1.5 * film.unit), abs(paper - 25), when)
        film.write((0.08 * columns, y), field, ink, when, private=False)
        film.write((0.37 * columns, y), value, ink, when)
