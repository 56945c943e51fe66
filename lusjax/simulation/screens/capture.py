"""What recording a screen does to it."""

import io

import numpy as np
from PIL import Image, ImageFilter

from lusjax.simulation.screens.film import Film


def grabbed(film: Film) -> None:
    """A frame grabber's raised black, and its noise."""
    _add_noise(film, film.frames * np.float32(0.94) + film.rng.uniform(0, 16), film.rng.uniform(1.5, 5))


def filmed(film: Film) -> None:
    """A camera's tilt, blur, glare and noise, on a stand or in a hand that shakes."""
    rng, (count, rows, columns) = film.rng, film.frames.shape
    tilt_deg, blur = rng.uniform(-2, 2), ImageFilter.GaussianBlur(rng.uniform(0.4, 0.9))
    shake = rng.choice([0, 0.5]) * rng.normal(size=(count, 2)).cumsum(axis=0)
    for index, (x, y) in enumerate(shake):
        for layer in (film.frames, film.name):
            picture = Image.fromarray(layer[index].astype(np.uint8))
            resample = Image.Resampling.NEAREST if layer is film.name else Image.Resampling.BILINEAR
            picture = picture.rotate(tilt_deg, resample, translate=(x, y))
            layer[index] = np.asarray(picture if layer is film.name else picture.filter(blur))
    glare = np.add.outer(*(np.interp(range(n), [0, n], rng.uniform(0, 14, 2)) for n in (rows, columns)))
    exposure = 0.88 + 0.005 * rng.normal(size=(count, 1, 1))
    _add_noise(
        film, (film.frames + glare.astype(np.float32)) * exposure.astype(np.float32), rng.uniform(1, 3)
    )


def _add_noise(film: Film, frames: np.ndarray, deviation: float) -> None:
    noise = deviation * film.rng.standard_normal(frames.shape, np.float32)
    film.frames = np.rint(frames + noise).clip(0, 255).astype(np.uint8)


def compressed(film: Film) -> None:
    """JPEG's blocks and ringing."""
    quality = int(film.rng.integers(70, 92))
    for frame in film.frames:
        file = io.BytesIO()
        Image.fromarray(frame).save(file, "JPEG", quality=quality)
        frame[:] = np.asarray(Image.open(file))
