"""What a study reads: clips, and RF scans, which are beamformed where B-lines are looked for."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError
from lusjax.io.clips import open_clip, why_not_a_clip
from lusjax.io.clips.frames import check_size
from lusjax.io.scans import is_scan_file, read_scan, read_scans
from lusjax.physics.beamforming import BeamformSettings, beamform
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
    scan = read_scan(path)
    first = beamform(scan, AS_A_SCANNER_SHOWS).to_clip()
    _, rows, columns = first.frames.shape

    def chunks() -> Iterator[Clip]:
        yield first
        for frames, later in enumerate(islice(read_scans(path), 1, None), 2):
            check_size(frames, rows, columns)
            clip = beamform(later, AS_A_SCANNER_SHOWS).to_clip()
            if clip.frames.shape != first.frames.shape:
                raise LusjaxError(f"{path.name}: its frames differ in size")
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
