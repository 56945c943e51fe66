"""Aeration from one scan, or from many with their maps, pictures and report."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path

import flax.linen as nn
import numpy as np

from lusjax.aeration.estimator import Aeration, Estimator, WallFinder
from lusjax.aeration.weights import estimator_of, wall_finder_of
from lusjax.errors import NotAssessable, SettingsError
from lusjax.io.results import FORMAT_VERSION, Record, plain
from lusjax.io.scans import as_scan, read_scans
from lusjax.io.tables import format_table
from lusjax.io.weights import load_weights
from lusjax.physics.beamforming import beamform
from lusjax.report.aeration import Pictures, draw_scan, render_report, scan_view
from lusjax.report.page import REPORT, VIEW
from lusjax.scan import Scan
from lusjax.study.outcome import Outcome
from lusjax.study.sources import why_not_a_scan
from lusjax.workflows.batch import Batch, Job, OnceForEach

Source = str | PathLike[str]
_MAP, _PICTURE, _FRAMES = "{}.npz", "{}.png", "{}.frames.csv"
_COLUMNS = ("percent_aeration", "interval_low", "interval_high", "pleura_depth_mm", "width_mm")
_FRAME_COLUMNS = ("frames", "frames_assessed", "percent_lowest", "percent_highest")


def estimate_aeration(
    scan: Scan | Source, weights: Source | None = None, *, dimensions: int | None = None
) -> Aeration:
    """Map the air under the pleura.

    For many scans, call one `load_estimator(weights)` on each.

    Args:
        scan: A `Scan`, or a file of channel data, whose first frame is read. `estimate_frames` reads all.
        weights: A run folder or a file, in place of the shipped weights.
        dimensions: 2 for a scan from a 2-D simulator. By default 3, unless the scan says that it is one.

    Returns:
        The map of air under the pleura, its mean in percent, and a 90% interval.

    Raises:
        NotAssessable: With the reason, if the weights cannot judge this scan.

    >>> 20 < lusjax.estimate_aeration("scan.h5").percent_aeration < 60
    True
    """
    return load_estimator(weights)(_read_as(as_scan(scan), dimensions))


def estimate_frames(
    path: Source, estimator: Estimator, dimensions: int | None = None
) -> Iterator[Aeration | NotAssessable]:
    """The estimate of each frame of a file, oldest first, or the refusal that holds its reason."""
    return (_estimate_frame(scan, estimator, dimensions) for scan in read_scans(Path(path), finite=False))


def _estimate_frame(scan: Scan, estimator: Estimator, dimensions: int | None) -> Aeration | NotAssessable:
    """The estimator refuses a frame that is not finite, so the file's other frames are still read."""
    try:
        return estimator(_read_as(scan, dimensions))
    except NotAssessable as refusal:
        return refusal.with_traceback(None)  # which would keep the frame in memory


def load_estimator(source: Source | None = None, *, network: nn.Module | None = None) -> Estimator:
    """Load LUNA and its chest wall network once, for any number of scans.

    Args:
        source: A run folder or a file. None gives the shipped weights.
        network: The network that the weights were trained with, if it was not LUNA's.

    Returns:
        An `Estimator`, to call on each scan.

    >>> low, high = lusjax.load_estimator()(lusjax.read_scan("scan.h5")).interval_90
    """
    return estimator_of(load_weights(source, "luna"), network)


def load_wall_finder(source: Source | None = None) -> WallFinder:
    """The chest wall network of a run folder or a file. None gives the shipped one."""
    return wall_finder_of(load_weights(source, "chestwall"))


def analyse_scans(
    inputs: Sequence[Path | str],
    out: Path | str,
    estimator: Estimator,
    *,
    dimensions: int | None = None,
    report: bool = True,
    key: Path | str | None = None,
    shard: tuple[int, int] = (0, 1),
    run: Callable[[Batch], Iterable[Outcome]] = Batch.run,
) -> list[Outcome]:
    """Estimate the aeration of every scan in some files and folders, and write the results to `out`.

    Args:
        dimensions: 2 or 3, in place of what each scan says.
        report: Whether to draw `report.html`, and a picture of each scan.
        key: A CSV file of pseudonyms, outside `out`. They replace the files' names.
        shard: (I, N) analyses every Nth file. Shards into one folder make one summary and report.
        run: Works through the batch; `Batch.run_with_progress` does so under a progress bar.
    """

    @OnceForEach
    def estimate(path: Path) -> tuple[list[Aeration | NotAssessable], Scan | None]:
        """Each frame's estimate, and the first assessable frame, which is the one drawn."""
        estimates, drawn = [], None
        for scan in read_scans(path, finite=False):
            estimates.append(_estimate_frame(scan, estimator, dimensions))
            if drawn is None and isinstance(estimates[-1], Aeration):
                drawn = scan
        return estimates, drawn

    @OnceForEach
    def pictures(path: Path) -> Pictures:
        found, scan = estimate(path)
        assert scan is not None
        estimates = [each if isinstance(each, Aeration) else None for each in found]
        return draw_scan(beamform(scan), estimates, next(n for n, each in enumerate(estimates) if each))

    def analyse(path: Path) -> tuple[Record, dict[str, bytes]]:
        """The first frame that is assessable stands for the file."""
        estimates, _ = estimate(path)
        records = list(map(_record, estimates))
        frame = next((index for index, record in enumerate(records) if record["assessable"]), 0)
        frames = [{"frame": index, **_frame_figures(record)} for index, record in enumerate(records)]
        files = {_MAP: _map_file(shown)} if isinstance(shown := estimates[frame], Aeration) else {}
        if len(frames) > 1:
            files[_FRAMES] = format_table(["frame", *_COLUMNS, "reason"], frames).encode()
        return {**records[frame], "frame": frame, "frames": frames}, files

    drawings: dict[str, Callable[[Path, Record], bytes | None]] = {
        _PICTURE: lambda path, record: pictures(path).png if record["assessable"] else None,
        VIEW: lambda path, record: scan_view(pictures(path), record) if record["assessable"] else None,
    }
    job = Job(
        command="aeration",
        why_skipped=why_not_a_scan,
        analyse=analyse,
        figures=_figures,
        columns=(*_COLUMNS, *_FRAME_COLUMNS, "read_as"),
        provenance={
            "weights_hash": estimator.weights_hash,
            "settings": estimator.network.settings,
            "dimensions_asked": dimensions,
        },
        files=[_MAP, _FRAMES, *drawings],
        drawings=drawings if report else {},
    )
    batch = Batch(job, inputs, out, {REPORT: report}, key, shard)
    outcomes = list(run(batch))
    with batch.folder.locked():
        rows, skipped = batch.write_summary(outcomes)
        if batch.wants(REPORT):
            batch.folder.write(REPORT, render_report(rows, skipped))
    return outcomes


def _read_as(scan: Scan, dimensions: int | None) -> Scan:
    SettingsError.unless(dimensions in (None, 2, 3), f"dimensions must be 2 or 3, not {dimensions!r}")
    return replace(scan, dimensions=dimensions) if dimensions else scan


def _record(aeration: Aeration | NotAssessable) -> Record:
    if isinstance(aeration, NotAssessable):
        return {"assessable": False, "reason": str(aeration), "percent_aeration": None, "interval_90": None}
    return plain(
        {
            "assessable": True,
            "reason": None,
            "percent_aeration": round(aeration.percent_aeration, 2),
            "interval_90": np.round(aeration.interval_90, 2),
            "interval_is_conformal": aeration.interval_is_conformal,
            "dimensions": aeration.dimensions,
            "elevation_known": aeration.elevation_known,
            "x_m": aeration.x_m,
            "aeration_curve": aeration.curve.astype(float).round(2),
            "pleura_depth_m": aeration.pleura_depth_m.round(6),
        }
    )


def _figures(record: Record) -> Record:
    figures = _frame_figures(record)
    frames = record.get("frames", [figures])
    percents = [frame["percent_aeration"] for frame in frames if not frame["reason"]]
    over_frames = len(frames), len(percents), min(percents, default=None), max(percents, default=None)
    return {**figures, **dict(zip(_FRAME_COLUMNS, over_frames, strict=True)), "read_as": _in_words(record)}


def _in_words(record: Record) -> str | None:
    """What the scan was read as, for the summary."""
    if not record["assessable"]:
        return None
    if record.get("dimensions") == 3:
        return "3-D lung" if record["elevation_known"] else "3-D lung under a usual elevation"
    return "a 2-D simulation" if record.get("dimensions") else "the weights' training scans"


def _frame_figures(record: Record) -> Record:
    if not record["assessable"]:
        return {**dict.fromkeys(_COLUMNS), "reason": record["reason"]}
    x_m, depth_mm = record["x_m"], 1e3 * float(np.median(record["pleura_depth_m"]))
    width_mm = 1e3 * len(x_m) * (x_m[1] - x_m[0])
    values = (record["percent_aeration"], *record["interval_90"], round(depth_mm, 2), round(width_mm, 2))
    return {**dict(zip(_COLUMNS, values, strict=True)), "reason": None}


def _map_file(aeration: Aeration) -> bytes:
    file = io.BytesIO()
    fields = {name: value for name, value in asdict(aeration).items() if value is not None}
    np.savez(file, format_version=FORMAT_VERSION, **fields)
    return file.getvalue()
