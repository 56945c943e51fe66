"""One simulated scan: as a function to differentiate, or to a file in a way that survives an interruption."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from lusjax import __version__
from lusjax.errors import LusjaxError, SettingsError, check_kind
from lusjax.io.atomic import atomic_path
from lusjax.io.folders import as_path
from lusjax.io.overwrite import require_replaceable
from lusjax.io.rf.common import check_size
from lusjax.io.scans import write_scan
from lusjax.scan import Probe, Scan
from lusjax.settings import between, checked
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition
from lusjax.simulation.anatomy import AnatomySettings, pleura_depths
from lusjax.simulation.film import film
from lusjax.simulation.pictured import Picture
from lusjax.simulation.plan import ScanPlan
from lusjax.simulation.scanner import anatomy_for
from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.setup import Setup

Settings = TypeVar("Settings", bound=Any)


@checked
class SimulationSettings:
    """Everything that decides a scan, but for pictures of anatomy. `solver` is "hybrid" or "full"."""

    solver: str = "hybrid"
    seed: int = 0  # which random anatomy
    anatomy: AnatomySettings = field(default_factory=AnatomySettings)
    acquisition: Acquisition = field(default_factory=Acquisition)
    dimensions: Annotated[int, between(2, 3)] = 2  # 2 as in the paper, or 3 for a 3-D lung


def plan_scan(
    settings: SimulationSettings | None = None,
    *,
    solver: str | None = None,
    dimensions: int | None = None,
    seed: int | None = None,
    aeration_percent: float | None = None,
    pleura_depth_m: float | None = None,
    effusion_m: float | None = None,
    ribs: bool | None = None,
    probe: Probe | str | None = None,
    plane_waves: int | None = None,
    events: int | None = None,
    record_s: float | None = None,
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
) -> ScanPlan:
    """Make the anatomy and fix every shape, so that a scan becomes a pure function of tissue and drive.

    Args:
        settings: The keywords that are given override them.
        dimensions: 2, as in the paper, or 3 for a 3-D lung under the probe's elevation beam.
        aeration_percent: From 0, a consolidation, to 100, a pneumothorax.
        effusion_m: Fluid under the wall, so that the lung starts this much deeper than `pleura_depth_m`.
        probe: A probe or its name. It brings a sequence, an aperture, events and a sampling rate that suit
            it, unless the settings have changed those.
        plane_waves: Send this many plane waves, in place of focused beams.

    Returns:
        The plan. `plan.run(plan.medium, plan.drive)` is what `simulate` returns.

    >>> plan = plan_scan(aeration_percent=40, pleura_depth_m=0.005, events=2, record_s=15e-6)
    >>> plan.shape, plan.drive.delays_s.shape
    ((2, 312, 64), (2, 256))
    """
    check_kind(SimulationSettings, settings=settings)
    check_kind(Integral, seed=seed, events=events, plane_waves=plane_waves)
    check_kind(Real, aeration_percent=aeration_percent, pleura_depth_m=pleura_depth_m)
    check_kind(Real, effusion_m=effusion_m, record_s=record_s)
    check_kind(Picture, lung_picture=lung_picture, wall_picture=wall_picture)
    SettingsError.unless(
        pleura_depth_m is None or wall_picture is None, "a wall picture sets the pleura's depth: give one"
    )
    SettingsError.unless(
        plane_waves is None or events is None, "the plane waves are the events: give one number"
    )
    settings = _override(settings or SimulationSettings(), solver=solver, seed=seed, dimensions=dimensions)
    anatomy, acquisition = settings.anatomy, settings.acquisition
    anatomy = _override(
        anatomy,
        aeration_percent=aeration_percent,
        effusion_m=effusion_m,
        wall=_override(anatomy.wall, pleura_depth_m=pleura_depth_m),
        ribs=_override(anatomy.ribs, present=ribs),
    )
    acquisition = acquisition if probe is None else acquisition.with_probe(probe)
    if plane_waves is not None:
        SettingsError.unless(plane_waves >= 1, f"plane_waves is {plane_waves}; it must be 1 or more")
        acquisition = replace(acquisition, sequence="plane", events=plane_waves)
    acquisition = _override(acquisition, events=events, record_s=record_s)
    return _plan(replace(settings, anatomy=anatomy, acquisition=acquisition), lung_picture, wall_picture)


def simulate(
    settings: SimulationSettings | None = None,
    *,
    out: Path | str | None = None,
    movie: Path | str | None = None,
    force: bool = False,
    solver: str | None = None,
    dimensions: int | None = None,
    seed: int | None = None,
    aeration_percent: float | None = None,
    pleura_depth_m: float | None = None,
    effusion_m: float | None = None,
    ribs: bool | None = None,
    probe: Probe | str | None = None,
    plane_waves: int | None = None,
    events: int | None = None,
    record_s: float | None = None,
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Scan:
    """Simulate a scan. The keywords that are given override `settings`, as in `plan_scan`.

    Args:
        out: Where to save the scan, as .h5. Finished events are kept beside it, so the same call resumes.
        movie: Where to save the middle event's pressure field over the anatomy, as .mp4.
        force: Replace files that lusjax did not write.
        progress: Called with the number of events that are done, and of all events.

    Returns:
        The channel data, with the truth that it was made from.

    >>> simulate(aeration_percent=40, pleura_depth_m=0.005, events=2, record_s=15e-6).data.shape
    (2, 312, 64)
    """
    scan_path = _output(out, "out", (".h5", ".hdf5"), force)
    movie_path = _output(movie, "movie", (".mp4",), force)
    plan = plan_scan(
        settings,
        solver=solver,
        dimensions=dimensions,
        seed=seed,
        aeration_percent=aeration_percent,
        pleura_depth_m=pleura_depth_m,
        effusion_m=effusion_m,
        ribs=ribs,
        probe=probe,
        plane_waves=plane_waves,
        events=events,
        record_s=record_s,
        lung_picture=lung_picture,
        wall_picture=wall_picture,
    )
    check_size(*plan.shape)
    filmed = None if movie_path is None else _filmed(plan, lung_picture, wall_picture)

    records, missing = np.zeros(plan.shape, np.float32), list(range(plan.shape[0]))
    kept = None if scan_path is None else _KeptEvents(scan_path, plan.provenance)
    if kept:
        missing = kept.restore(records)
    done = len(records) - len(missing)
    progress(done, len(records))
    for batch, found in plan.batches(missing):
        records[batch] = found
        if kept:
            kept.save(batch, found)
        done += len(batch)
        progress(done, len(records))
    scan = plan.scan(records)
    if kept:
        write_scan(scan, kept.out)
    if movie_path and filmed:
        from lusjax.report.movie import write_movie

        write_movie(film(filmed, len(records) // 2), movie_path)
    if kept:
        shutil.rmtree(kept.folder)
    return scan


def _plan(
    settings: SimulationSettings, lung_picture: Picture | None, wall_picture: Picture | None
) -> ScanPlan:
    acquisition, solver = settings.acquisition, settings.solver
    _require_in_view(settings, wall_picture)
    anatomy = anatomy_for(
        settings.anatomy,
        settings.seed,
        acquisition,
        solver,
        lung_picture,
        wall_picture,
        dimensions=settings.dimensions,
    )
    pictures = {"lung_picture": _describe(lung_picture), "wall_picture": _describe(wall_picture)}
    provenance = json.dumps({"lusjax": __version__, **asdict(settings), **pictures}, default=np.generic.item)
    return ScanPlan(anatomy, acquisition, solver, provenance)


def _filmed(plan: ScanPlan, lung_picture: Picture | None, wall_picture: Picture | None) -> Setup:
    """The same scan for the full solver, until the pleural echo has come back and rung for a while."""
    SettingsError.unless(plan.setup.dimensions == 2, "--movie draws 2-D scans only")
    stated, anatomy = json.loads(plan.provenance), plan.anatomy.settings
    acquisition = replace(plan.acquisition, after_pleura_s=plan.acquisition.after_pleura_s or LUNA_WINDOW_S)
    return Setup(
        anatomy_for(anatomy, stated["seed"], acquisition, "full", lung_picture, wall_picture), acquisition
    )


def _output(path: Path | str | None, name: str, suffixes: tuple[str, ...], force: bool) -> Path | None:
    if path is None:
        return None
    path = as_path(path)
    SettingsError.unless(not path.is_dir(), f"{path} is a folder; name a file, such as scan{suffixes[0]}")
    SettingsError.unless(
        path.suffix.lower() in suffixes, f"--{name} must end in {' or '.join(suffixes)}: {path}"
    )
    require_replaceable(path, force)
    return path


class _KeptEvents:
    """A hidden folder beside `out`. Its files are named by the settings, so no other scan's are ever used."""

    def __init__(self, out: Path, provenance: str) -> None:
        self.out, self.folder = out, out.with_name(f".{out.name}.events")
        self.key = hashlib.sha256(provenance.encode()).hexdigest()[:16]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LusjaxError(f"{out}: cannot be written: {error.strerror}") from None

    def restore(self, records: np.ndarray) -> list[int]:
        """Fill in the events that an earlier run finished, and list the others."""
        missing = []
        for event in range(len(records)):
            try:
                records[event] = np.load(self._path(event))
            except (OSError, ValueError, EOFError):
                missing.append(event)
        return missing

    def save(self, events: np.ndarray, records: np.ndarray) -> None:
        for event, record in zip(events, records, strict=True):
            with atomic_path(self._path(event)) as partial:
                np.save(partial, record)

    def _path(self, event: int) -> Path:
        return self.folder / f"{self.key}-{event}.npy"


def _require_in_view(settings: SimulationSettings, wall_picture: Picture | None) -> None:
    SettingsError.unless(settings.seed >= 0, f"the seed is {settings.seed}; it must not be negative")
    (depth_m,) = pleura_depths(settings.anatomy, settings.seed, np.zeros(1), wall_picture)
    half_m = Beams(settings.acquisition, depth_m).scanned_width_m / 2
    for patch in settings.anatomy.patches:
        SettingsError.unless(
            abs(patch.x_m) - patch.width_m / 2 < half_m,
            f"the patch at {1e3 * patch.x_m:g} mm lies outside the scan, which spans ±{1e3 * half_m:.1f} mm; "
            "move the patch, or scan more events",
        )


def _override(settings: Settings, **values: object) -> Settings:
    return replace(settings, **{name: value for name, value in values.items() if value is not None})


def _describe(picture: Picture | None) -> dict[str, object] | None:
    if picture is None:
        return None
    digest = hashlib.sha256(picture.pixels.tobytes()).hexdigest()
    return {
        "shape": picture.pixels.shape,
        "pixel_m": picture.pixel_m,
        "start_m": picture.start_m,
        "sha256": digest,
    }
