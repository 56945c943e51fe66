"""Aeration from one scan, or from many with their maps, pictures and report."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np

from lusjax.aeration.estimator import Aeration, Estimator, WallFinder
from lusjax.aeration.weights import estimator_of, wall_finder_of
from lusjax.errors import NotAssessable
from lusjax.io.results import FORMAT_VERSION, Record, plain
from lusjax.io.scans import read_scan
from lusjax.io.weights import load_weights
from lusjax.physics.beamforming import beamform
from lusjax.report.aeration import Pictures, draw_scan, render_report, scan_view
from lusjax.report.page import REPORT, VIEW
from lusjax.scan import Scan
from lusjax.study.outcome import Outcome
from lusjax.study.sources import why_not_a_scan
from lusjax.workflows.batch import Batch, Job

Source = str | PathLike[str]
_MAP, _PICTURE = "{}.npz", "{}.png"
_COLUMNS = ("percent_aeration", "interval_low", "interval_high", "pleura_depth_mm", "width_mm")


def estimate_aeration(scan: Scan | Source, weights: Source | None = None) -> Aeration:
    """Map the air under the pleura.

    For many scans, call one `load_estimator(weights)` on each.

    Args:
        scan: A `Scan`, or a file of channel data.
        weights: A run folder or a file, in place of the shipped weights.

    Returns:
        The map of air under the pleura, its mean in percent, and a 90% interval.

    Raises:
        NotAssessable: With the reason, if the weights cannot judge this scan.

    >>> 20 < lusjax.estimate_aeration("scan.h5").percent_aeration < 60
    True
    """
    return load_estimator(weights)(scan if isinstance(scan, Scan) else read_scan(Path(scan)))


def load_estimator(source: Source | None = None) -> Estimator:
    """Load LUNA and its chest wall network once, for any number of scans.

    Args:
        source: A run folder or a file. None gives the shipped weights.

    Returns:
        An `Estimator`, to call on each scan.

    >>> low, high = lusjax.load_estimator()(lusjax.read_scan("scan.h5")).interval_90
    """
    return estimator_of(load_weights(source, "luna"))


def load_wall_finder(source: Source | None = None) -> WallFinder:
    """The chest wall network of a run folder or a file. None gives the shipped one."""
    return wall_finder_of(load_weights(source, "chestwall"))


def analyse_scans(
    inputs: Sequence[Path],
    out: Path,
    estimator: Estimator,
    *,
    report: bool = True,
    key: Path | None = None,
    run: Callable[[Batch], Iterable[Outcome]] = Batch.run,
) -> list[Outcome]:
    """Estimate the aeration of every scan in some files and folders, and write the results to `out`.

    Args:
        report: Whether to draw `report.html`, and a picture of each scan.
        key: A CSV file of pseudonyms, outside `out`. They replace the files' names.
        run: Works through the batch; `Batch.run_with_progress` does so under a progress bar.
    """

    @lru_cache(1)
    def estimate(path: Path) -> tuple[Scan, Aeration]:
        scan = read_scan(path)
        return scan, estimator(scan)

    @lru_cache(1)
    def pictures(path: Path) -> Pictures:
        scan, aeration = estimate(path)
        return draw_scan(beamform(scan), aeration)

    def analyse(path: Path) -> tuple[Record, dict[str, bytes]]:
        try:
            aeration = estimate(path)[1]
        except NotAssessable as refusal:
            figures = {"percent_aeration": None, "interval_90": None}
            return {"assessable": False, "reason": str(refusal), **figures}, {}
        return _record(aeration, estimator.calibration.conformal), {_MAP: _map_file(aeration)}

    drawings: dict[str, Callable[[Path, Record], bytes | None]] = {
        _PICTURE: lambda path, record: pictures(path).png if record["assessable"] else None,
        VIEW: lambda path, record: scan_view(pictures(path), record) if record["assessable"] else None,
    }
    job = Job(
        command="aeration",
        why_skipped=why_not_a_scan,
        analyse=analyse,
        figures=_figures,
        columns=_COLUMNS,
        provenance={"weights_hash": estimator.weights_hash, "settings": estimator.network.settings},
        files=[_MAP, *drawings],
        drawings=drawings if report else {},
    )
    batch = Batch(job, inputs, out, {REPORT: report}, key)
    outcomes = list(run(batch))
    rows, skipped = batch.write_summary(outcomes)
    if report:
        batch.folder.write(REPORT, render_report(rows, skipped))
    return outcomes


def _record(aeration: Aeration, conformal: bool) -> Record:
    return plain(
        {
            "assessable": True,
            "reason": None,
            "percent_aeration": round(aeration.percent_aeration, 2),
            "interval_90": np.round(aeration.interval_90, 2),
            "interval_is_conformal": conformal,
            "x_m": aeration.x_m,
            "aeration_curve": aeration.curve.astype(float).round(2),
            "pleura_depth_m": aeration.pleura_depth_m.round(6),
        }
    )


def _figures(record: Record) -> dict[str, float | str | None]:
    if not record["assessable"]:
        return {"reason": record["reason"]}
    x_m, depth_mm = record["x_m"], 1e3 * float(np.median(record["pleura_depth_m"]))
    width_mm = 1e3 * len(x_m) * (x_m[1] - x_m[0])
    values = (record["percent_aeration"], *record["interval_90"], round(depth_mm, 2), round(width_mm, 2))
    return dict(zip(_COLUMNS, values, strict=True))


def _map_file(aeration: Aeration) -> bytes:
    file = io.BytesIO()
    np.savez(file, format_version=FORMAT_VERSION, **asdict(aeration))
    return file.getvalue()
