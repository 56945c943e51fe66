"""The whole pipeline: scan, B-mode, chest wall, pleura-aligned window, LUNA, calibrated map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from lusjax.aeration.beams import clear_of_ribs, on_one_bright_line, wide_runs
from lusjax.aeration.calibration import Calibration
from lusjax.aeration.checks import check_air, check_length, check_pleura, check_recording
from lusjax.aeration.chestwall import ChestWallNet, ChestWallSettings, WallImage, find_pleura, wall_picture
from lusjax.aeration.luna import ZOOM, Luna, LunaSettings, air_logits
from lusjax.aeration.sequence import Sequence, Standardiser
from lusjax.aeration.window import WINDOW_WAVELENGTHS, EchoWindow, cut_window
from lusjax.errors import LusjaxError, NotAssessable
from lusjax.physics.beamforming import BeamformSettings, beamform
from lusjax.physics.bmode import BMode
from lusjax.scan import MAP_WAVELENGTHS, Scan
from lusjax.scan.pytree import is_traced, on_host, pytree

_SLACK = 0.12  # of a trained range, by which a scan may lie outside it


@pytree("percent_aeration", "interval_90", "map")
@dataclass(frozen=True, eq=False)
class Aeration:
    """LUNA's estimate for the part of a scan in which the pleura is seen.

    It is a pytree whose leaves are the percent, its interval and the map.

    Attributes:
        interval_90: Holds the true percent for nine in ten scans like the weights' validation scans.
        map: The probability of air in the band under the flattened pleura.
        pleura_depth_m: The true depth, as far as the wall's usual speed of sound tells it.
        echo_depth_m: Where the pleura shows in the B-mode.
    """

    percent_aeration: float
    interval_90: tuple[float, float]
    map: Float[np.ndarray, "below x"]
    x_m: Float[np.ndarray, " x"]
    below_pleura_m: Float[np.ndarray, " below"]
    pleura_depth_m: Float[np.ndarray, " x"]
    echo_depth_m: Float[np.ndarray, " x"]

    @property
    def curve(self) -> Float[np.ndarray, " x"]:
        """The percent aeration at each lateral place."""
        return 100 * self.map.mean(axis=-2)


class Prepared(NamedTuple):
    """The widest run of beams on which the pleura is seen. `cut` gives the same window of other data."""

    window: EchoWindow
    beams_m: Float[np.ndarray, " event"]
    echo_m: Float[np.ndarray, " event"]
    wavelength_m: float
    cut: Callable[[Scan], EchoWindow]


@dataclass(frozen=True)
class Domain:
    """The scans that weights were trained on."""

    sequence: Sequence
    pleura_depth_m: tuple[float, float]
    focus_error_m: tuple[float, float]

    def check_geometry(self, pleura_m: float, focus_m: float) -> None:
        """Refuse a pleura, or a focus, well outside what training covered."""
        for what, value, (low, high) in (
            ("the pleura's depth", pleura_m, self.pleura_depth_m),
            ("the focus's depth less the pleura's", focus_m - pleura_m, self.focus_error_m),
        ):
            slack = max(_SLACK * (high - low), 1e-3)
            NotAssessable.unless(
                low - slack <= value <= high + slack,
                f"{what} is {1e3 * value:.1f} mm; the weights know {1e3 * low:.1f} to {1e3 * high:.1f} mm",
            )


@dataclass(frozen=True, eq=False)
class WallFinder:
    """A trained chest wall network. `depth_line`, a slope and offset, takes echo depths to true ones."""

    network: ChestWallNet
    variables: dict
    depth_line: tuple[float, float] = (1.0, 0.0)

    def __call__(
        self, picture: WallImage, wavelength_m: float
    ) -> tuple[Float[np.ndarray, " event"], Bool[np.ndarray, " event"]]:
        """The depth of the pleura's echo on each beam, and whether it is seen there."""
        rows, seen = find_pleura(np.asarray(_log_wall(self.network, self.variables, picture)))
        return rows * self.network.settings.row_m(wavelength_m), seen


@dataclass(frozen=True, eq=False)
class Estimator:
    """Call it on a scan. It reads the channel data and the sequence, and never the stored truth."""

    wall: WallFinder
    network: Luna
    variables: dict
    calibration: Calibration
    domain: Domain
    weights_hash: str = ""

    def __call__(self, scan: Scan) -> Aeration:
        """Raises `NotAssessable` for a scan that the weights cannot judge."""
        return self.judge(self.prepare(scan))

    def plan(self, scan: Scan) -> Callable[[Scan], Aeration]:
        """Find the pleura, and give the rest of the estimate as a function for `jit`, `vmap` and `grad`.

        Args:
            scan: With concrete data. It fixes the pleura's place and the beams that are read.

        Returns:
            A function of any scan with the same header and shape. It checks nothing of the data.

        Raises:
            NotAssessable: With the reason, if the weights cannot judge `scan`.

        >>> scan = lusjax.read_scan("scan.h5")
        >>> read = lusjax.load_estimator().plan(scan)
        >>> jax.grad(lambda scan: read(scan).percent_aeration)(scan).data.shape == scan.data.shape
        True
        """
        prepared = self.prepare(scan)
        return lambda other: self.judge(prepared._replace(window=prepared.cut(other)))

    def prepare(self, scan: Scan) -> Prepared:
        """Everything before LUNA, with every refusal."""
        LusjaxError.unless(
            isinstance(scan, Scan), "an Estimator takes a Scan: give it lusjax.read_scan(path)"
        )
        settings, wavelength_m = self.network.settings, scan.wavelength_m
        LusjaxError.unless(
            not is_traced(scan.data), "the pleura cannot be found in traced data: use Estimator.plan first"
        )
        scan = replace(scan, data=np.asarray(scan.data))
        standardise = standardiser(scan, self.wall.network.settings)
        standard, bmode = _with_bmode(standardise(scan), self.domain.sequence)
        echo_m, seen = self.wall(wall_picture(bmode, self.wall.network.settings), wavelength_m)
        seen = seen & on_one_bright_line(bmode, echo_m)
        NotAssessable.unless(runs := wide_runs(seen), "no pleura is seen")
        whole, lead_periods = cut_window(standard, echo_m, settings.lead_periods), settings.lead_periods
        try:
            events = clear_of_ribs(seen, whole, bmode, echo_m, lead_periods)
        except NotAssessable:  # noise and fasciae can pass for a rib, and have reasons of their own
            check_pleura(bmode, runs[0], whole, echo_m, lead_periods)
            raise
        profile = check_pleura(bmode, events, whole, echo_m, lead_periods)
        check_recording(scan, whole.take(events), echo_m[events])
        check_air(profile, whole.take(events), lead_periods)
        check_length(scan, echo_m[events], lead_periods)
        cut = partial(_cut, echo_m=echo_m, events=events, settings=settings)
        window, echo_m = whole.take(events) if settings.segmentation else cut(standard), echo_m[events]
        self.domain.check_geometry(float(np.median(echo_m)), standard.transmits.focus_m[0])
        beams_m = standard.transmits.origins_m[events, 0]
        return Prepared(window, beams_m, echo_m, wavelength_m, lambda other: cut(standardise(other)))

    def judge(self, prepared: Prepared) -> Aeration:
        """LUNA and its calibration."""
        window, beams_m, echo_m, wavelength_m, _ = prepared
        logits = on_host(air_logits(self.network, self.variables, window))
        air, percent = on_host(self.calibration.air(logits)), 100 * self.calibration.share(logits)
        low, high = self.calibration.interval(percent, len(beams_m))
        x_m = beams_m[0] + ((np.arange(air.shape[1]) + 0.5) / ZOOM - 0.5) * np.diff(beams_m).mean()
        echo_m = np.interp(x_m, beams_m, echo_m)
        return Aeration(
            percent_aeration=_number(percent),
            interval_90=(_number(low), _number(high)),
            map=air,
            x_m=x_m,
            below_pleura_m=(np.arange(len(air)) + 0.5) / len(air) * MAP_WAVELENGTHS * wavelength_m,
            pleura_depth_m=np.polyval(self.wall.depth_line, echo_m),
            echo_depth_m=echo_m,
        )


def standardiser(scan: Scan, settings: ChestWallSettings) -> Standardiser:
    """Deep enough for a window under the deepest pleura that the chest wall network can find."""
    return Standardiser(scan, settings.depth_wavelengths + WINDOW_WAVELENGTHS)


def standard_bmode(
    scan: Scan, settings: ChestWallSettings, sequence: Sequence | None = None
) -> tuple[Scan, BMode]:
    """The standardised scan, which must be of `sequence` if one is given, and its B-mode."""
    return _with_bmode(standardiser(scan, settings)(scan), sequence)


def _with_bmode(standard: Scan, sequence: Sequence | None) -> tuple[Scan, BMode]:
    if sequence:
        sequence.check(Sequence.of(standard))
    return standard, beamform(standard, BeamformSettings(dynamic_range_db=100))


def _cut(standard: Scan, echo_m: np.ndarray, events: slice, settings: LunaSettings) -> EchoWindow:
    return window_of(standard, echo_m, settings).take(events)


def _number(value: Any) -> Any:
    return value if is_traced(value) else float(value)


def window_of(standard: Scan, echo_m: Float[np.ndarray, " event"], settings: LunaSettings) -> EchoWindow:
    """The window that a network with these settings reads."""
    return cut_window(
        standard, echo_m if settings.segmentation else standard.transmits.focus_m, settings.lead_periods
    )


@partial(jax.jit, static_argnums=0)
def _log_wall(network: ChestWallNet, variables: dict, picture: WallImage) -> jax.Array:
    return jnp.asarray(network.apply(variables, picture))
