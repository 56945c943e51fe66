"""What lies under a phantom's wall in place of aerated lung. Sound enters it, so it shows its own anatomy."""

import numpy as np

from lusjax.simulation.phantom.brushes import BEAM, DEPTH, DEPTHS, BeamImage, bell, step, texture
from lusjax.simulation.phantom.settings import PhantomSettings

FLUID_DB = -35.0


def paint_airless(settings: PhantomSettings, below: BeamImage, rng: np.random.Generator) -> BeamImage:
    """The echo level of `settings.finding`, where `below` is each cell's depth under the pleura."""
    painters = {"consolidation": _consolidation, "effusion": _effusion, "organ": _organ, "muscle": _muscle}
    level = painters[settings.finding](below, settings.airless_depth, rng)
    return (level - rng.uniform(0, 0.6) * settings.fade_db * np.maximum(below, 0)).astype(np.float32)


def _parenchyma(rng: np.random.Generator) -> BeamImage:
    return (
        rng.uniform(-9, 3)
        + rng.uniform(1.5, 4) * texture(rng, 12, 10)
        + rng.uniform(0, 2) * texture(rng, 2, 2)
    )


def _beyond(below: BeamImage, reach: float, roughness: float, rng: np.random.Generator) -> BeamImage:
    """Each cell's depth past a tilted and curved border that lies about `reach` under the pleura."""
    across = 2 * BEAM - 1
    shape = 1 + rng.uniform(-0.6, 0.6) * across + rng.uniform(-0.5, 0.2) * across**2
    return below - np.maximum(reach * shape + roughness * texture(rng, 0, 7)[0], 0.06)


def _lung_beyond(level: BeamImage, beyond: BeamImage, rng: np.random.Generator) -> BeamImage:
    """`level` down to a bright border, behind which air or the diaphragm leaves only streaks."""
    streaks = rng.uniform(-10, 6) + 5 * texture(rng, 0, 6)[0] - 20 * beyond
    level = level + step(beyond / 0.02) * (streaks - level)
    border = rng.uniform(6, 18) + 5 * texture(rng, 0, 5)[0]
    return level + bell(beyond / rng.uniform(0.008, 0.025)) * np.maximum(border - level, 0)


def _consolidation(below: BeamImage, reach: float, rng: np.random.Generator) -> BeamImage:
    """Tissue like liver, with bright air bronchograms, a shredded far border, and perhaps a rim of fluid."""
    specks = texture(rng, rng.uniform(1.5, 3), rng.uniform(2, 5)) + 0.4 * texture(rng, 25, 25)
    level = _parenchyma(rng) + rng.uniform(7, 20) * step(specks - rng.uniform(0.9, 2))
    level = _lung_beyond(level, _beyond(below, reach, rng.uniform(0.01, 0.07), rng), rng)
    rim = step(-_beyond(below, rng.uniform(0.03, 0.12), 0.01, rng) / 0.02) * rng.choice([0, 0.4, 0.8])
    return level + rim * (FLUID_DB - level)


def _effusion(below: BeamImage, reach: float, rng: np.random.Generator) -> BeamImage:
    """Black fluid down to the lung or the diaphragm, in which a tongue of collapsed lung may float."""
    tongue = _oval(rng, (0.08, 0.25)) * (rng.random() < 0.6)
    level = FLUID_DB + tongue * (_parenchyma(rng) + 5 - FLUID_DB)
    return _lung_beyond(level, _beyond(below, reach, rng.uniform(0, 0.03), rng), rng)


def _organ(below: BeamImage, reach: float, rng: np.random.Generator) -> BeamImage:
    """Parenchyma with vessels, cysts or chambers, some with bright walls, and curved capsules."""
    level = _parenchyma(rng)
    for _ in range(rng.integers(1, 7)):
        inside = _oval(rng, (0.015, rng.choice([0.06, 0.3])))
        level += inside * (rng.uniform(FLUID_DB, 5) - level) + rng.uniform(0, 70) * inside * (1 - inside)
    for _ in range(rng.integers(0, 3)):
        level += rng.uniform(6, 20) * bell(_beyond(below, rng.uniform(0.1, 0.7), 0.01, rng) / 0.012)
    return level


def _muscle(below: BeamImage, reach: float, rng: np.random.Generator) -> BeamImage:
    """Two muscles with slanting fascicles, and the aponeurosis between them."""
    beyond = below - reach / 2 - rng.uniform(-0.2, 0.2) * (BEAM - 0.5)
    slant = np.where(beyond < 0, *rng.uniform(-0.5, 0.5, 2))
    rows = ((DEPTH + slant * BEAM) * DEPTHS).astype(int) % DEPTHS
    fascicles = np.take_along_axis(texture(rng, rng.uniform(0.8, 2), rng.uniform(5, 20)), rows, axis=0)
    return _parenchyma(rng) + rng.uniform(2.5, 6) * fascicles + rng.uniform(8, 18) * bell(beyond / 0.012)


def _oval(rng: np.random.Generator, radii: tuple[float, float]) -> BeamImage:
    """1 inside a leaning oval and 0 outside, with a narrow rim between."""
    down, across = DEPTH - rng.uniform(0.3, 0.85), BEAM - rng.uniform(0.15, 0.85)
    height, width = rng.uniform(*radii, 2)
    radius = np.hypot(down / height, (across + rng.uniform(-0.7, 0.7) * down) / (1.3 * width))
    return step((1 - radius) * min(height, width) / 0.02 + 0.5)
