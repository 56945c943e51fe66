"""The whole pipeline: scan, B-mode, chest wall, pleura-aligned window, LUNA, calibrated map."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from lusjax.aeration.beams import beside_ribs, bridged, clear_of_ribs, on_one_bright_line, wide_runs
from lusjax.aeration.calibration import Calibration
from lusjax.aeration.checks import check_air, check_length, check_pleura, check_recording
from lusjax.aeration.chestwall import ChestWallNet, ChestWallSettings, WallImage, find_pleura, wall_picture
from lusjax.aeration.domain import Domain, Kind, UsualEchoes, kind_of
from lusjax.aeration.luna import ZOOM, Luna, LunaSettings, Prediction, read_tiles
from lusjax.aeration.sequence import Sequence, Standardiser
from lusjax.aeration.window import (
    SAMPLES_A_WAVELENGTH,
    WINDOW_WAVELENGTHS,
    EchoWindow,
    cut_window,
    whole_record,
)
from lusjax.compiled import jit
from lusjax.errors import LusjaxError, NotAssessable
from lusjax.physics.beamforming import BeamformSettings, beamform
from lusjax.physics.bmode import BMode
from lusjax.scan import MAP_WAVELENGTHS, Scan
from lusjax.scan.pytree import is_traced, on_host, pytree

_FRAGMENT = 0.5  # A line on a smaller share of the beams may be a bright spot on airless lung.
_BLANK = 1e-3  # of the brightest echo. A beam with no more is blank, and not in a rib's shadow
_LIKELY_ASTRAY = -0.5  # as a logit


@pytree("percent_aeration", "interval_90", "map")
@dataclass(frozen=True, eq=False)
class Aeration:
    """LUNA's estimate for the part of a scan in which the pleura is seen.

    It is a pytree whose leaves are the percent, its interval and the map.

    Attributes:
        interval_90: It holds the true percent for nine in ten scans that are like the validation scans.
        map: The probability of air in the band under the flattened pleura.
        pleura_depth_m: The pleura's depth, corrected for the usual speed of sound in a chest wall.
        echo_depth_m: Where the pleura shows in the B-mode.
        dimensions: 2 if the scan was read as a 2-D simulation, and 3 if as real lung. None for weights that
            read all scans alike, as those of 0.2.0 and before do.
        elevation_known: Whether a 3-D scan was read with its probe's height and lens. Otherwise usual ones
            were assumed, and the interval is wider.
        interval_is_conformal: False if the weights had too few validation scans of this kind to size it.
    """

    percent_aeration: float
    interval_90: tuple[float, float]
    map: Float[np.ndarray, "below x"]
    x_m: Float[np.ndarray, " x"]
    below_pleura_m: Float[np.ndarray, " below"]
    pleura_depth_m: Float[np.ndarray, " x"]
    echo_depth_m: Float[np.ndarray, " x"]
    dimensions: int | None = None
    elevation_known: bool = False
    interval_is_conformal: bool = False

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


class Line(NamedTuple):
    """For each beam: the depth of the pleura's echo, whether it is seen, and the probability of a rib."""

    echo_m: Float[np.ndarray, " event"]
    seen: Bool[np.ndarray, " event"]
    rib: Float[np.ndarray, " event"]


@dataclass(frozen=True, eq=False)
class WallFinder:
    """A trained chest wall network. `depth_line`, a slope and offset, takes echo depths to true ones."""

    network: ChestWallNet
    variables: dict
    depth_line: tuple[float, float] = (1.0, 0.0)

    def __call__(self, picture: WallImage, wavelength_m: float) -> Line:
        log_wall, rib = jax.device_get(_segment(self.network, self.variables, picture))
        rows, seen = find_pleura(log_wall)
        return Line(rows * self.network.settings.row_m(wavelength_m), seen, rib)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Call it on a scan for an `Aeration`. It never reads the truth that a simulated scan stores."""

    wall: WallFinder
    network: Luna
    variables: dict
    calibrations: Mapping[Kind, Calibration]
    domain: Domain
    weights_hash: str = ""
    usual: Mapping[Kind, UsualEchoes] = field(default_factory=dict)
    knows_ribs: bool = False  # otherwise a physical rule looks for bone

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
        self.judge(prepared)
        return lambda other: self._aeration(prepared, self.read(prepared.cut(other)))

    def prepare(self, scan: Scan) -> Prepared:
        """Everything before LUNA, with its refusals."""
        LusjaxError.unless(
            isinstance(scan, Scan), "an Estimator takes a Scan: give it lusjax.read_scan(path)"
        )
        settings, wavelength_m = self.network.settings, scan.wavelength_m
        LusjaxError.unless(
            not is_traced(scan.data), "the pleura cannot be found in traced data: use Estimator.plan first"
        )
        scan = replace(scan, data=np.asarray(scan.data))
        standardise = standardiser(scan, self.wall.network.settings, settings.record_samples)
        standard = standardise(scan)
        self.domain.check_sequence(Sequence.of(standard))
        bmode = _bmode(standard)
        line = self._line(bmode)
        whole, events = self._on_lung(scan, standard, bmode, line)
        echo_m, beams_m = line.echo_m[events], standard.transmits.origins_m[events, 0]
        check_length(scan, echo_m, settings.lead_periods)
        self.domain.check_geometry(float(np.median(echo_m)), standard.transmits.focus_m[0])

        def cut(standard: Scan) -> EchoWindow:
            return window_of(standard, line.echo_m, settings).take(events)

        is_cut = settings.segmentation and not settings.record_samples
        window = whole.take(events).pooled(settings.receivers) if is_cut else cut(standard)
        self.domain.check_height(window)
        return Prepared(window, beams_m, echo_m, wavelength_m, lambda other: cut(standardise(other)))

    def kind(self, window: EchoWindow) -> Kind:
        """The kind of the window's scan, which chooses the calibration."""
        return kind_of(window, self.network.settings.elevation)

    def read(self, window: EchoWindow) -> Prediction:
        """The network's answer, before its calibration."""
        return jax.tree.map(on_host, read_tiles(self.network, self.variables, window))

    def judge(self, prepared: Prepared) -> Aeration:
        """LUNA and its calibration. Raises `NotAssessable` for echoes that are not like a lung's."""
        kind = self.kind(prepared.window)
        NotAssessable.unless(
            kind in self.calibrations,
            f"the scan is {kind}, and the weights know only {' and '.join(self.calibrations)} scans. "
            "If that is not what it is, set --dimensions; otherwise fine-tune on such scans",
        )
        prediction = self.read(prepared.window)
        NotAssessable.unless(
            prediction.astray < _LIKELY_ASTRAY,
            "the bright line echoes as a rib does, or as a bronchus in airless lung",
        )
        if kind in self.usual:
            self.usual[kind].check(np.asarray(prediction.summary))
        return self._aeration(prepared, prediction)

    def _line(self, bmode: BMode) -> Line:
        picture = wall_picture(bmode, self.wall.network.settings)
        echo_m, seen, rib = self.wall(picture, bmode.wavelength_m)
        rib = rib * (picture.max(axis=0) > _BLANK)
        seen = seen & on_one_bright_line(bmode, echo_m)
        if self.wall.network.settings.findings and not seen.all():
            echo_m, seen = bridged(echo_m, seen, bmode.x_m)
            seen &= on_one_bright_line(bmode, echo_m)
        return Line(echo_m, seen, rib)

    def _on_lung(self, scan: Scan, standard: Scan, bmode: BMode, line: Line) -> tuple[EchoWindow, slice]:
        """The window along the whole line, and its widest run of beams that meet aerated lung."""
        (echo_m, seen, rib), lead_periods = line, self.network.settings.lead_periods
        learnt = self.wall.network.settings.findings
        by_rib = beside_ribs(rib, bmode.x_m)
        no_pleura = "no pleura is seen" + ": any lung is airless, or hidden by a rib or by noise" * learnt
        NotAssessable.unless(
            runs := wide_runs(seen & ~by_rib),
            "no pleura is seen between the ribs on enough beams" if by_rib.any() else no_pleura,
        )
        whole = cut_window(standard, echo_m, lead_periods)
        try:
            events = clear_of_ribs(seen & ~by_rib, whole, bmode, echo_m, lead_periods, not self.knows_ribs)
        except NotAssessable:  # noise and fasciae can pass for a rib, and have reasons of their own
            check_pleura(bmode, runs[0], whole, echo_m, lead_periods)
            raise
        profile = check_pleura(bmode, events, whole, echo_m, lead_periods)
        check_recording(scan, whole.take(events), echo_m[events])
        check_air(profile, whole.take(events), lead_periods, strict=not learnt or seen.mean() < _FRAGMENT)
        return whole, events

    def _aeration(self, prepared: Prepared, prediction: Prediction) -> Aeration:
        (window, beams_m, echo_m, wavelength_m, _), logits = prepared, prediction.logits
        kind = self.kind(window)
        calibration = self.calibrations[kind]
        air, percent = on_host(calibration.air(logits)), 100 * calibration.share(logits)
        low, high = calibration.interval(percent, len(beams_m), prediction.spread)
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
            dimensions=None if kind == "any" else int(window.dimensions[0]),
            elevation_known=kind == "3-D",
            interval_is_conformal=calibration.conformal,
        )


def standardiser(scan: Scan, settings: ChestWallSettings, record_samples: int = 0) -> Standardiser:
    """A `Standardiser` that keeps the whole record, and a window under the deepest pleura in the picture."""
    depth_wavelengths = settings.picture_rows(scan.wavelength_m) * settings.row_m(1.0)
    return Standardiser(
        scan, max(depth_wavelengths, record_samples / SAMPLES_A_WAVELENGTH) + WINDOW_WAVELENGTHS
    )


def standard_bmode(scan: Scan, settings: ChestWallSettings, record_samples: int = 0) -> tuple[Scan, BMode]:
    """The standardised scan and its B-mode."""
    standard = standardiser(scan, settings, record_samples)(scan)
    return standard, _bmode(standard)


def _bmode(standard: Scan) -> BMode:
    return beamform(standard, BeamformSettings(dynamic_range_db=100))


def _number(value: Any) -> Any:
    return value if is_traced(value) else float(value)


def window_of(standard: Scan, echo_m: Float[np.ndarray, " event"], settings: LunaSettings) -> EchoWindow:
    """The window that a network with these settings reads."""
    followed_m = echo_m if settings.segmentation else standard.transmits.focus_m
    window = cut_window(standard, followed_m, settings.lead_periods)
    if settings.record_samples:
        window = window._replace(record=whole_record(standard, settings.record_samples))
    return window.pooled(settings.receivers)


@jit("network")
def _segment(network: ChestWallNet, variables: dict, picture: WallImage) -> Any:
    return network.apply(variables, picture)
