"""From channel data to a B-mode: delay-and-sum, envelope, scan conversion and log compression."""

from dataclasses import dataclass

import jax
import numpy as np

from lusjax.compiled import jit
from lusjax.errors import LusjaxError, SettingsError
from lusjax.physics.bmode import BMode, ScanConverter, envelope, log_compress
from lusjax.physics.delays import samples_a_metre
from lusjax.physics.summing import DelayAndSum
from lusjax.scan import Scan
from lusjax.scan.pytree import is_traced, on_host


@dataclass(frozen=True)
class BeamformSettings:
    """How a scan becomes a picture.

    Attributes:
        f_number: The receive aperture is at most the depth over this. With 0, every channel always counts.
            By default it is 1.5 times the pitch in wavelengths, and at least 1.
        gain_db_cm_mhz: Time-gain compensation: the one-way attenuation to make up for, by at most 40 dB.
        dynamic_range_db: How far below the brightest pixel the grey scale reaches.
    """

    f_number: float | None = None
    dynamic_range_db: float = 60.0
    gain_db_cm_mhz: float = 0.0

    def __post_init__(self) -> None:
        SettingsError.unless(
            0 <= (self.f_number or 0) <= 10, f"f_number must be 0 to 10, not {self.f_number}"
        )
        decibels = self.dynamic_range_db
        SettingsError.unless(1 <= decibels <= 200, f"dynamic_range_db must be 1 to 200, not {decibels:g}")
        SettingsError.unless(
            0 <= self.gain_db_cm_mhz <= 5, f"gain_db_cm_mhz must be 0 to 5, not {self.gain_db_cm_mhz:g}"
        )


def beamform(scan: Scan, settings: BeamformSettings | None = None) -> BMode:
    """The B-mode of a scan of focused, plane or diverging waves, as RF or IQ.

    The plan comes from the scan's header alone, so its data may be traced by `jit`, `vmap` or `grad`.
    """
    settings = settings or BeamformSettings()
    summer, wavelength_m = DelayAndSum(scan, settings.f_number), scan.wavelength_m
    # Events on one line, such as focal zones or the halves of a receive aperture, are added.
    keys = np.stack([summer.origins_m[:, 0] / wavelength_m, 10 * summer.angles_rad], axis=1).round(2)
    _, first, line = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    convert = ScanConverter(
        summer.origins_m[first], summer.angles_rad[first], summer.ranges_m, wavelength_m / 3
    )
    gain_db = settings.gain_db_cm_mhz * 200 * summer.ranges_m * scan.probe.center_frequency_hz / 1e6
    gain = (10 ** (np.minimum(gain_db, 40) / 20)).astype(np.float32)
    cycles_a_sample = 1 / (wavelength_m * samples_a_metre(scan))

    rf = _add_lines(summer(scan.data), line.ravel(), len(first))
    amplitude = on_host(envelope(rf, cycles_a_sample / 3))
    LusjaxError.unless(
        is_traced(amplitude) or np.isfinite(amplitude).all(),
        "the channel data holds values that are not finite",
    )
    db = log_compress(convert(amplitude * gain[None]), settings.dynamic_range_db)
    return BMode(on_host(db), convert.x_m, convert.z_m, settings.dynamic_range_db, wavelength_m)


@jit("count")
def _add_lines(rf: jax.Array, lines: np.ndarray, count: int) -> jax.Array:
    return jax.ops.segment_sum(rf, lines, count)
