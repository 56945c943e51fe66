"""A generated chest wall: skin, lobules of fat between septa, a fascia, muscle in bundles, and the pleura."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
from jaxtyping import Float, Integer, UInt8

from lusjax.settings import Share, between, checked
from lusjax.simulation.anatomy.tissues import Label
from lusjax.simulation.noise import Noise


@checked
class WallSettings:
    """The wall, and the shape of the lung's surface under it."""

    # the depth of the lung's surface, under the probe's centre
    pleura_depth_m: Annotated[float, between(0.002, 0.06)] = 0.015
    tilt_deg: Annotated[float, between(-30, 30)] = 0.0  # positive: deeper on the right
    curvature_per_m: Annotated[float, between(-50, 50)] = 0.0  # positive: deeper at both sides, as a lung is
    undulation_m: Annotated[float, between(0, 2e-3)] = 0.0  # root mean square of waves about 2 cm long
    pleura_thickness_m: Annotated[float, between(0, 2e-3)] = 0.15e-3
    skin_m: Annotated[float, between(0, 5e-3)] = 1.5e-3  # the skin's thickness
    fat_share: Share = 0.35  # fat's share of the thickness under the skin
    uniform: bool = False  # plain muscle with no speckle, in place of the layers
    # root mean square of bumps about 1 mm wide, as on an inflamed pleura
    pleura_roughness_m: Annotated[float, between(0, 0.3e-3)] = 0.0


def pleura_profile(settings: WallSettings, noise: Noise, x_m: Float[np.ndarray, " x"]) -> np.ndarray:
    """The depth of the lung's surface. Where it would near the probe, it levels off at half its depth."""
    waves = noise.child("undulation").curve(np.append(x_m, 0) / 4e-3)
    offset_m = (
        np.tan(np.radians(settings.tilt_deg)) * x_m
        + settings.curvature_per_m * x_m**2 / 2
        + settings.undulation_m * (waves[:-1] - waves[-1])
    )
    if settings.pleura_roughness_m:
        bumps = noise.child("roughness").curve(np.append(x_m, 0) / 0.5e-3)
        offset_m = offset_m + settings.pleura_roughness_m * (bumps[:-1] - bumps[-1])
    room_m = settings.pleura_depth_m / 2
    return settings.pleura_depth_m + np.where(offset_m < 0, room_m * np.tanh(offset_m / room_m), offset_m)


def wall_labels(
    settings: WallSettings,
    noise: Noise,
    cell_m: float,
    rows: int,
    columns: Integer[np.ndarray, " x"],
    pleura_row: Integer[np.ndarray, " x"],
) -> UInt8[np.ndarray, "depth x"]:
    """The wall's first `rows` rows. What lies under the pleura is left for the lung to overwrite."""
    labels = np.full((rows, len(columns)), Label.MUSCLE, np.uint8)
    if settings.uniform:
        return labels
    x_m, pleura_m = columns * cell_m, pleura_row * cell_m
    row = np.arange(rows, dtype=np.int32)[:, None]
    lobule_m, bundle_m, slope, fascia_m = noise.generator().uniform(
        [0.8e-3, 0.5e-3, -0.2, 0.15e-3], [1.6e-3, 1e-3, 0.2, 0.5e-3]
    )

    def above(depth_m: np.ndarray) -> np.ndarray:
        return row < np.rint(depth_m / cell_m).astype(np.int32)[None, :]

    skin_m = settings.skin_m * (1 + 0.08 * noise.child("skin").curve(x_m / 1.5e-3))
    fat_share = settings.fat_share * (1 + 0.1 * noise.child("fat").curve(x_m / 4e-3))
    fat_m = skin_m + fat_share * np.maximum(pleura_m - skin_m, 0)

    # Muscle bundles slope, and follow the pleura.
    shift = np.rint((0.5 * pleura_m + slope * x_m) / cell_m).astype(np.int32)
    z_m = np.arange(-shift.max(), rows - shift.min()) * cell_m
    sheaths = np.abs(noise.child("bundles").smooth(z_m / bundle_m, x_m / (6 * bundle_m))) < 0.07
    for run, first in runs(shift.max() - shift):
        labels[:, run][sheaths[first : first + rows, run]] = Label.CONNECTIVE
    labels[above(fat_m + fascia_m)] = Label.CONNECTIVE

    fat = above(fat_m)[: max(round(fat_m.max() / cell_m), 1)]
    septa = noise.child("lobules").smooth(np.arange(len(fat)) * cell_m / lobule_m, x_m / (2 * lobule_m))
    labels[: len(fat)][fat & (np.abs(septa) > 0.08)] = Label.FAT
    labels[above(skin_m) | ~above(pleura_m - settings.pleura_thickness_m)] = Label.CONNECTIVE
    return labels


def runs(values: Integer[np.ndarray, " x"]) -> Iterator[tuple[slice, int]]:
    """Each run of equal values, and that value. Columns that slide alike are copied together."""
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]):
        yield slice(start, stop), int(values[start])
