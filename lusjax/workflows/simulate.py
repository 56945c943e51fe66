"""One simulated scan, from settings to a file, in a way that survives an interruption."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lusjax import __version__
from lusjax.errors import SettingsError
from lusjax.io.atomic import atomic_path
from lusjax.io.rf.common import check_size
from lusjax.io.scans import write_scan
from lusjax.scan import Scan
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import AnatomySettings
from lusjax.simulation.anatomy.lung import Patch
from lusjax.simulation.pictured import Picture
from lusjax.simulation.scanner import anatomy_for, assemble, run_events
from lusjax.simulation.solvers.setup import Setup

Settings = TypeVar("Settings", bound=Any)


@dataclass(frozen=True)
class SimulationSettings:
    """Everything that decides a scan, but for pictures of anatomy. `solver` is "hybrid" or "full"."""

    solver: str = "hybrid"
    seed: int = 0
    anatomy: AnatomySettings = field(default_factory=AnatomySettings)
    acquisition: Acquisition = field(default_factory=Acquisition)


def simulate(
    settings: SimulationSettings | None = None,
    *,
    out: Path | str | None = None,
    solver: str | None = None,
    seed: int | None = None,
    aeration_percent: float | None = None,
    pleura_depth_m: float | None = None,
    events: int | None = None,
    record_s: float | None = None,
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Scan:
    """Simulate a scan. The keywords that are given override `settings`.

    Args:
        out: Where to save the scan. Finished events are kept beside it, so that the same call resumes.
        progress: Called with the number of events that are done, and of all events.

    Returns:
        The channel data, with the truth that it was made from.

    >>> simulate(aeration_percent=40, pleura_depth_m=0.005, events=2, record_s=15e-6).data.shape
    (2, 312, 64)
    """
    SettingsError.unless(
        pleura_depth_m is None or wall_picture is None, "a wall picture sets the pleura's depth: give one"
    )
    settings = _override(settings or SimulationSettings(), solver=solver, seed=seed)
    wall = _override(settings.anatomy.wall, pleura_depth_m=pleura_depth_m)
    settings = replace(
        settings,
        anatomy=_override(settings.anatomy, aeration_percent=aeration_percent, wall=wall),
        acquisition=_override(settings.acquisition, events=events, record_s=record_s),
    )
    SettingsError.unless(
        out is None or not Path(out).is_dir(), f"{out} is a folder; name a file, such as scan.h5"
    )
    acquisition = settings.acquisition
    _require_in_view(settings.anatomy.patches, acquisition)
    anatomy = anatomy_for(
        settings.anatomy, settings.seed, acquisition, settings.solver, lung_picture, wall_picture
    )
    setup = Setup(anatomy, acquisition)
    shape = acquisition.events, setup.samples, acquisition.aperture
    check_size(*shape)
    pictures = {"lung_picture": _describe(lung_picture), "wall_picture": _describe(wall_picture)}
    provenance = json.dumps({"lusjax": __version__, **asdict(settings), **pictures}, default=np.generic.item)

    records, missing = np.zeros(shape, np.float32), list(range(acquisition.events))
    kept = None if out is None else _KeptEvents(Path(out), provenance)
    if kept:
        missing = kept.restore(records)
    done = len(records) - len(missing)
    progress(done, len(records))
    for batch, found in run_events(setup, settings.solver, missing):
        records[batch] = found
        if kept:
            kept.save(batch, found)
        done += len(batch)
        progress(done, len(records))
    scan = assemble(setup, records, provenance)
    if kept:
        write_scan(scan, kept.out)
        shutil.rmtree(kept.folder)
    return scan


class _KeptEvents:
    """A hidden folder beside `out`. Its files are named by the settings, so no other scan's are ever used."""

    def __init__(self, out: Path, provenance: str) -> None:
        self.out, self.folder = out, out.with_name(f".{out.name}.events")
        self.key = hashlib.sha256(provenance.encode()).hexdigest()[:16]
        self.folder.mkdir(parents=True, exist_ok=True)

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


def _require_in_view(patches: tuple[Patch, ...], acquisition: Acquisition) -> None:
    half_m = acquisition.scanned_width_m / 2
    for patch in patches:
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
    return {"shape": picture.pixels.shape, "pixel_m": picture.pixel_m, "sha256": digest}
