"""The B-mode of a scan, or of a file that holds one."""

from os import PathLike

from lusjax.errors import check_kind
from lusjax.io.scans import as_scan
from lusjax.physics import beamforming
from lusjax.physics.beamforming import BeamformSettings
from lusjax.physics.bmode import BMode
from lusjax.scan import Scan


def beamform(scan: Scan | str | PathLike[str], settings: BeamformSettings | None = None) -> BMode:
    """The B-mode of a scan of focused, plane or diverging waves, as RF or IQ.

    Args:
        scan: A `Scan`, whose data may be traced by `jit`, `vmap` or `grad`, or a file of channel data.
        settings: The receive aperture, the dynamic range and the gain for depth.

    Returns:
        Decibels under the brightest pixel, on a grid in metres.

    >>> float(lusjax.beamform("scan.h5").db.max())
    0.0
    """
    check_kind(BeamformSettings, settings=settings)
    return beamforming.beamform(as_scan(scan), settings)
