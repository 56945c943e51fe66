"""The scans that weights were trained on: their probes, their geometry and the look of their echoes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from lusjax.aeration.sequence import Sequence
from lusjax.aeration.window import EchoWindow
from lusjax.errors import NotAssessable

Range = tuple[float, float]
Kind = Literal["any", "2-D", "3-D", "3-D, unknown elevation"]
"""Each kind of scan has its own calibration. All are "any" if the network is not told the dimensions."""

_SLACK = 0.12  # of a trained range of depths, by which a scan may lie outside it
_PROBE_SLACKS = {"frequency_mhz": 0.05, "sound_speed_m_s": 0.02, "mean_apodisation": 0.1}
_OTHER_SLACK = 0.2
_HEIGHT_SLACK = 1.5  # a factor. It moves the diffuse echo by under 2 dB
_PULSE_TRAITS = "bandwidth", "pulse_cycles"
_LEAST_VARIANCE = 3e-4  # of a feature, in any direction
# The limit on unusual echoes is this share of this quantile of the training windows' distances. Only the
# noisiest and most distorted augmentations lie beyond it.
_USUAL_QUANTILE, _LIMIT_SHARE = 0.99, 0.95
_OVER_UNSEEN = 1.05  # the limit is also at least this many times the same quantile of validation scans


def kind_of(window: EchoWindow, told: bool) -> Kind:
    """The kind of a window's scan, to a network that is or is not `told` the dimensions."""
    if not told:
        return "any"
    if window.dimensions[0] == 2:
        return "2-D"
    return "3-D" if window.height[0] else "3-D, unknown elevation"


def heights_of(windows: Iterable[EchoWindow]) -> Range | None:
    """The range of the elements' known heights in 3-D, in wavelengths."""
    heights = [each.height[0] for each in windows if kind_of(each, told=True) == "3-D"]
    return _span(heights) if heights else None


class Seen(NamedTuple):
    """What one training scan adds to a `Domain`. The focus's error is its depth minus the pleura's."""

    sequence: Sequence
    pleura_depth_m: float
    focus_error_m: float


@dataclass(frozen=True)
class Domain:
    """The probes, sequences and depths that weights were trained on. Other scans are refused.

    Attributes:
        sequence: That of the first training scan. If `probes` is empty, no other is accepted.
        probes: For weights that met several, the range of each of the `Sequence.traits` that matter.
        height_wavelengths: The range of the elements' heights, for weights that take it as an input.
    """

    sequence: Sequence
    pleura_depth_m: Range
    focus_error_m: Range
    probes: dict[str, Range] = field(default_factory=dict)
    height_wavelengths: Range | None = None

    @classmethod
    def of(cls, scans: Iterable[Seen], *, any_probe: bool, any_pulse: bool) -> "Domain":
        """The domain that these scans span.

        `any_probe` is for a network that is told the probe, and `any_pulse` for one that equalises the pulse.
        """
        sequences, depths_m, focus_errors_m = zip(*scans, strict=True)
        traits = [each.traits for each in sequences]
        names = [name for name in traits[0] if any_probe and not (any_pulse and name in _PULSE_TRAITS)]
        probes = {name: _span([each[name] for each in traits]) for name in names}
        return cls(sequences[0], _span(depths_m), _span(focus_errors_m), probes)

    def check_sequence(self, other: Sequence) -> None:
        """Refuse a probe, or a use of it, that training did not cover."""
        if not self.probes:
            self.sequence.check(other)
        for name, (low, high) in self.probes.items():
            value, slack = other.traits[name], 1 + _PROBE_SLACKS.get(name, _OTHER_SLACK)
            NotAssessable.unless(
                low / slack <= value <= high * slack,
                f"another probe or sequence: its {name} is {value:.4g}, "
                f"and the weights know {low:.4g} to {high:.4g}",
            )

    def check_height(self, window: EchoWindow) -> None:
        """Refuse elements that are far higher or lower than any in training."""
        if self.height_wavelengths and kind_of(window, told=True) == "3-D":
            (low, high), height = self.height_wavelengths, window.height[0]
            NotAssessable.unless(
                low / _HEIGHT_SLACK <= height <= high * _HEIGHT_SLACK,
                f"another probe: its elements are {height:.3g} wavelengths high, "
                f"and the weights know {low:.3g} to {high:.3g}",
            )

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


class UsualEchoes(NamedTuple):
    """The distribution of the training windows' features. A window at a distance over 1 is unlike them."""

    mean: Float[np.ndarray, " feature"]
    whitening: Float[np.ndarray, "feature feature"]

    @classmethod
    def fit(cls, summaries: Float[np.ndarray, "window feature"]) -> "UsualEchoes":
        """Fit the mean and covariance to every other window, and the limit to the rest."""
        shaping, limiting = summaries[::2], summaries[1::2]
        variances, axes = np.linalg.eigh(np.cov(shaping.T))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)
        usual = cls(shaping.mean(axis=0), whitening.astype(np.float32))
        return usual.reaching(_LIMIT_SHARE * np.quantile(usual.distances(limiting), _USUAL_QUANTILE))

    def taking_in(self, scans: Iterable[Float[np.ndarray, "tile feature"]]) -> "UsualEchoes":
        """Widen the limit, so that nearly all of these scans pass too.

        Augmented copies of a few training scans lie closer together than new scans do.
        """
        distances = [np.median(self.distances(tiles)) for tiles in scans] or [0]
        return self.reaching(max(_OVER_UNSEEN * np.quantile(distances, _USUAL_QUANTILE, method="higher"), 1))

    def reaching(self, distance: float) -> "UsualEchoes":
        """With the limit at this distance."""
        return self._replace(whitening=self.whitening / np.float32(distance))

    def distances(self, summaries: Any) -> Float[np.ndarray, " window"]:
        """Mahalanobis distances, in multiples of the limit."""
        return np.linalg.norm((np.asarray(summaries) - self.mean) @ self.whitening, axis=-1)

    def check(self, summaries: Float[np.ndarray, "tile feature"]) -> None:
        """Refuse a scan of which most tiles are beyond the limit."""
        distance = np.median(self.distances(summaries))
        NotAssessable.unless(
            distance <= 1,
            f"the echoes are unlike any that the weights were trained on, by {distance:.1f} times the limit. "
            "Check the channels' order and the delays, or fine-tune on such scans",
        )


def _span(values: Iterable[float]) -> Range:
    return float(min(values)), float(max(values))
