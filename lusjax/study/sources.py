"""What a study reads: clips, and RF scans, which are beamformed where B-lines are looked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError
from lusjax.io.clips import open_clip, why_not_a_clip
from lusjax.io.clips.frames import check_size
from lusjax.io.scans import is_scan_file, read_scan, read_scans
from lusjax.physics.beamforming import BeamformSettings, beamform
from lusjax.scan import Scan
from lusjax.sector import Sector
from lusjax.study.inputs import find_inputs

# Without gain for depth, every B-line would fade like a Z-line.
AS_A_SCANNER_SHOWS = BeamformSettings(dynamic_range_db=70, gain_db_cm_mhz=0.6)


def why_not_a_source(path: Path) -> str | None:
    """Why a file in a folder is skipped, or None for a clip or a scan."""
    reason = why_not_a_clip(path)
    return None if reason and not path.name.startswith(".") and is_scan_file(path) else reason


def open_source(path: Path) -> ClipStream:
    """A clip file's frames, or the B-mode of each frame of a scan file."""
    if not is_scan_file(path):
        return open_clip(path)
    return scan_stream(read_scan(path), lambda: islice(read_scans(path), 1, None))


def scan_stream(scan: Scan, later_frames: Callable[[], Iterable[Scan]] = tuple) -> ClipStream:
    """The B-mode of a scan and of any frames after it, as a scanner would show them."""
    first = beamform(scan, AS_A_SCANNER_SHOWS).to_clip()
    _, rows, columns = first.frames.shape

    def chunks() -> Iterator[Clip]:
        yield first
        for frames, later in enumerate(later_frames(), 2):
            check_size(frames, rows, columns)
            clip = beamform(later, AS_A_SCANNER_SHOWS).to_clip()
            LusjaxError.unless(clip.frames.shape == first.frames.shape, "the scan's frames differ in size")
            yield clip

    upright = scan.probe.radius_m is None and not scan.transmits.angles_deg.any()
    sector = Sector.rectangle(-0.5, -0.5, columns - 0.5, rows - 0.5) if upright else None
    return ClipStream(chunks, (rows, columns), first.pixel_spacing_m, sector=sector)


def find_scans(paths: Sequence[Path]) -> dict[str, Path]:
    """The scans in some files and folders, under the names that a batch gives them."""
    return {item.source: item.path for item in find_inputs(paths, why_not_a_scan) if not item.skip_reason}


def why_not_a_scan(path: Path) -> str | None:
    if path.name.startswith("."):
        return "a hidden file"
    return None if is_scan_file(path) else "not channel data"
