"""The chest wall network: a B-mode to the wall's segmentation, and so to the pleura's depth."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy import ndimage

from lusjax.aeration.unet import Precision, UNet, check_widths
from lusjax.errors import SettingsError
from lusjax.normalisation import BatchMean
from lusjax.physics.bmode import BMode
from lusjax.scan import Truth

_RANGE_DB = 60.0
_ROWS_STEP = 32  # rows are added in blocks of this many, so that probes share compiled code
_SPEED_SPREAD = 0.06  # how far the wall's speed of sound may move the pleura's echo, as a share of its depth

WallImage = Float[np.ndarray, "row event"]


@dataclass(frozen=True)
class ChestWallSettings:
    """The network's size.

    Attributes:
        depth_wavelengths: How deep the picture reaches.
        rows: The picture's height over that depth, in pixels.
        columns_an_event: The picture is stretched sideways by this factor.
        down, up: The UNet's channels at each level, on the way down and on the way up.
        precision: The type of the convolutions. bfloat16 is for GPUs.
        least_depth_m: The picture gets more rows if it would otherwise end above this depth.
        findings: Also learn ribs, airless lung and fluid, which the training scans must then hold. The
            network then replaces the strict physical checks for the last two.
    """

    depth_wavelengths: float = 128.0
    rows: int = 256
    columns_an_event: float = 1.0
    down: tuple[int, ...] = (6, 8, 12, 16)
    up: tuple[int, ...] = (12, 8, 6)
    precision: Precision = "float32"
    least_depth_m: float = 0.0
    findings: bool = False

    def __post_init__(self) -> None:
        check_widths(self.down, self.up)
        SettingsError.unless(
            16 <= self.depth_wavelengths <= 1000, "depth_wavelengths must be from 16 to 1000"
        )
        SettingsError.unless(16 <= self.rows <= 4096, "rows must be from 16 to 4096")
        SettingsError.unless(0 <= self.least_depth_m <= 0.1, "least_depth_m must be from 0 to 0.1")
        SettingsError.unless(1 <= self.columns_an_event <= 8, "columns_an_event must be from 1 to 8")

    def row_m(self, wavelength_m: float) -> float:
        """The height of a row of the picture."""
        return self.depth_wavelengths * wavelength_m / self.rows

    def picture_rows(self, wavelength_m: float) -> int:
        missing = self.least_depth_m / self.row_m(wavelength_m) - self.rows
        return self.rows + _ROWS_STEP * max(ceil(missing / _ROWS_STEP), 0)


class Segmentation(NamedTuple):
    """The log probability that each pixel is wall, and the probability that each beam ends on a rib."""

    log_wall: Float[Array, "row event"]
    rib: Float[Array, " event"]


class ChestWallNet(nn.Module):
    """The UNet gives each pixel the odds that the wall ends there, if it has not ended above.

    So the wall is one unbroken layer from the probe down, and the A-lines under the pleura cannot pass for
    it. Fluid counts as wall, and so does airless lung, under which the wall never ends.
    """

    settings: ChestWallSettings

    @nn.compact
    def __call__(self, picture: WallImage, batch_mean: BatchMean | None = None) -> Segmentation:
        (rows, events), gap = picture.shape, self.settings.rows // 16
        grey = 1 + 20 / _RANGE_DB * jnp.log10(jnp.maximum(picture, 10 ** (-_RANGE_DB / 20)))
        # A fascia can be as bright as the pleura, but the pleura has nothing so bright far beneath it.
        beneath = jax.lax.cummax(jnp.pad(grey[gap:], ((0, min(gap, rows)), (0, 0))), reverse=True)
        relative = picture / (picture.max(axis=0, keepdims=True) + 1e-6)
        x = jnp.stack([grey, relative, jnp.tanh(4 * (grey - beneath))], axis=-1)
        if self.settings.findings:
            x = jnp.concatenate([x, _over_surroundings(grey, gap)], axis=-1)
        columns = round(events * self.settings.columns_an_event)
        x = jax.image.resize(x, (rows, columns, x.shape[-1]), "linear")
        x = UNet(self.settings.down, self.settings.up, self.settings.precision)(x, batch_mean)
        ends = nn.Dense(1, bias_init=nn.initializers.constant(-6.0))(x)[..., 0]
        log_wall = -jnp.cumsum(nn.softplus(jax.image.resize(ends, (rows, events), "linear")), axis=0)
        if not self.settings.findings:
            return Segmentation(log_wall, jnp.zeros(events))
        bone = nn.sigmoid(jax.image.resize(nn.Dense(1)(x)[..., 0], (rows, events), "linear"))
        ends_here = -jnp.diff(jnp.exp(log_wall), axis=0, prepend=1.0)
        return Segmentation(log_wall, (ends_here * bone).sum(axis=0))

    def initial_variables(self, key: Array) -> dict:
        return jax.jit(self.init)(key, jnp.ones((16, 16)))


def _over_surroundings(grey: Float[Array, "row event"], gap: int) -> Float[Array, "row event 2"]:
    """The brightness of each pixel, and of what lies under it, relative to the tissue above.

    They help to find ribs, since bone is dimmer than air and casts a shadow.
    """
    rows = np.arange(len(grey))
    further = rows - rows[:, None]
    above, under = (further >= -3 * gap) & (further <= 0), (further > gap // 4) & (further <= 2 * gap)
    tissue, shadow = (
        (span / np.maximum(span.sum(axis=1, keepdims=True), 1)).astype(np.float32) @ grey
        for span in (above, under)
    )
    return 2 * jnp.stack([grey - tissue, shadow - tissue], axis=-1)


def wall_picture(bmode: BMode, settings: ChestWallSettings) -> WallImage:
    """The echoes' amplitude in the network's rows, with a peak of 1. `bmode` must start at the face."""
    edges = np.arange(settings.picture_rows(bmode.wavelength_m) + 1) * settings.row_m(bmode.wavelength_m)
    step_m = bmode.z_m[1] - bmode.z_m[0]
    fine_edges = np.append(bmode.z_m, bmode.z_m[-1] + step_m) - step_m / 2
    overlaps = np.minimum(edges[1:, None], fine_edges[1:]) - np.maximum(edges[:-1, None], fine_edges[:-1])
    picture = np.maximum(overlaps / step_m, 0).astype(np.float32) @ np.exp(
        bmode.db * np.float32(np.log(10) / 20)
    )
    return picture / picture.max()


def find_pleura(
    log_wall: Float[np.ndarray, "row event"],
) -> tuple[Float[np.ndarray, " event"], Bool[np.ndarray, " event"]]:
    """The wall's thickness in rows, and whether the pleura is seen. Both are median-filtered across beams."""
    wall = np.exp(log_wall)
    rows = np.arange(len(wall))[:, None]
    # Only rows near the wall's end count by their probability, so that small errors elsewhere add no bias.
    crossing = (wall > (1 + wall[-1]) / 2).sum(axis=0)
    near = np.clip((wall - wall[-1]) / (1 - wall[-1] + 1e-6), 0, 1)
    thickness = np.where(np.abs(rows - crossing) <= 3, near, rows < crossing).sum(axis=0)
    seen = ndimage.median_filter(wall[-1] < 0.5, 9, mode="reflect")
    return ndimage.gaussian_filter1d(
        ndimage.median_filter(thickness, 7, mode="reflect"), 1.5, mode="nearest"
    ), seen


def beams_on(finding: str, truth: Truth, x_m: Float[np.ndarray, " event"]) -> Bool[np.ndarray, " event"]:
    """Which beams' axes pass through a finding."""
    top_m, bottom_m = truth.findings.get(finding, np.zeros((2, len(truth.x_m))))
    return np.interp(x_m, truth.x_m, bottom_m - top_m) > 0


def echo_depths_m(bmode: BMode, truth: Truth) -> Float[np.ndarray, " event"]:
    """The depth at which the true pleura's echo reaches half its peak in the B-mode.

    It differs from the true depth, because the B-mode assumes one speed of sound.
    """
    true_m = np.interp(bmode.x_m, truth.x_m, truth.pleura_z_m)
    step_m, reach_m = bmode.z_m[1] - bmode.z_m[0], _SPEED_SPREAD * true_m.mean() + 2 * bmode.wavelength_m
    shifts_m = np.arange(-reach_m, reach_m, step_m / 4)
    echoes = [
        np.interp(depth + shifts_m, bmode.z_m, line) for depth, line in zip(true_m, bmode.db.T, strict=True)
    ]
    between_ribs = 1.001 - beams_on("ribs", truth, bmode.x_m)
    profile = np.average(10 ** (np.array(echoes) / 20), axis=0, weights=between_ribs)
    peak = profile.argmax()
    below_half = np.nonzero(profile[:peak] < profile[peak] / 2)[0]
    return true_m + shifts_m[below_half.max(initial=0)]
