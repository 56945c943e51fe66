"""Making as much anatomy as a scan needs, and simulating a `Scan` of it."""

from typing import Any

import numpy as np

from lusjax.devices import device_bytes, usable_bytes
from lusjax.errors import SettingsError
from lusjax.scan import Scan
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import OPAQUE_PERCENT, Anatomy, AnatomySettings, make_anatomy, pleura_depths
from lusjax.simulation.anatomy.pockets import DEEPEST_BREAK_M
from lusjax.simulation.anatomy.tile import Place
from lusjax.simulation.pictured import Picture
from lusjax.simulation.plan import ScanPlan, solver_named
from lusjax.simulation.solvers import slab
from lusjax.simulation.solvers.beams import Beams

_MOST_CELLS = 200_000_000
_BYTES_A_CELL = 110  # the anatomy, its finer air, its maps, and what is made of them on the way to a solver
_WIDEST_PITCH_WAVELENGTHS = 4


def anatomy_for(
    settings: AnatomySettings,
    seed: int,
    acquisition: Acquisition,
    solver: str = "hybrid",
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
    *,
    dimensions: int = 2,
    place: Place | None = None,
) -> Anatomy:
    """As much of an anatomy as `solver` will read. A scan that is too large is refused before any is made."""
    SettingsError.unless(seed >= 0, f"the seed is {seed}; it must not be negative")

    def deepest_m(width_m: float) -> float:
        return float(
            pleura_depths(settings, seed, np.linspace(-width_m, width_m, 1001) / 2, wall_picture).max()
        )

    beams, airless_m = Beams(acquisition, deepest_m(0)), _airless_m(settings)
    lung_m = deepest_m(beams.domain_width_m(beams.pleura_depth_m))
    depth_m = solver_named(solver, dimensions).depth_m(acquisition, lung_m, airless_m)
    lit_m = min(lung_m + airless_m, depth_m)
    _require_room(
        beams, solver_named(solver, dimensions), beams.domain_width_m(lit_m), depth_m, settings.ribs.present
    )
    return make_anatomy(
        settings,
        seed,
        acquisition.cell_m,
        beams.domain_width_m(lit_m),
        depth_m,
        scanned_width_m=beams.scanned_width_m,
        wavelength_m=acquisition.wavelength_m,
        lung_picture=lung_picture,
        wall_picture=wall_picture,
        air_surfaces=acquisition.numerics.air_surfaces,
        tile_depth_m=slab.size_m(acquisition)[1] if dimensions == 3 else None,
        place=place,
    )


def acquire(anatomy: Anatomy, acquisition: Acquisition, solver: str = "hybrid") -> Scan:
    """Simulate every event on JAX's default device. The RF is in pascals, and free of noise."""
    plan = ScanPlan(anatomy, acquisition, solver)
    return plan.scan(np.concatenate([records for _, records in plan.batches()]))


def _airless_m(settings: AnatomySettings) -> float:
    """How far under the pleura sound may go before it meets air."""
    if settings.lets_sound_through:
        return np.inf
    depths_m = [each.depth_m for each in settings.patches if each.aeration_percent < OPAQUE_PERCENT]
    return max([*depths_m, DEEPEST_BREAK_M if settings.broken_pleura_share else 0])


def _require_room(beams: Beams, solver: type[Any], width_m: float, depth_m: float, ribbed: bool) -> None:
    acquisition = beams.acquisition
    cells = width_m * depth_m / acquisition.cell_m**2
    samples = (
        acquisition.events * acquisition.channels * acquisition.record_s * acquisition.sampling_frequency_hz
    )
    needed = _BYTES_A_CELL * cells + sum(solver.bytes_needed(beams, depth_m, ribbed)) + 8 * samples
    size = (
        f"this scan needs about {needed / 1e9:,.1f} GB of memory, for {1e3 * width_m:.0f} × "
        f"{1e3 * depth_m:.0f} mm in {cells:.1e} cells of {1e6 * acquisition.cell_m:.1f} µm"
    )
    SettingsError.unless(cells <= _MOST_CELLS, f"{size}; the limit is {_MOST_CELLS:.0e} cells")
    limit = min(usable_bytes(), device_bytes())
    SettingsError.unless(
        needed <= limit,
        f"{size}, and the limit here is {limit / 1e9:,.1f} GB; "
        "check the probe's units, or ask for fewer events or a shorter record",
    )
    pitch = acquisition.probe.pitch_m / acquisition.wavelength_m
    SettingsError.unless(
        pitch <= _WIDEST_PITCH_WAVELENGTHS,
        f"pitch_m is {acquisition.probe.pitch_m:g}, or {pitch:.1f} wavelengths, and elements over "
        f"{_WIDEST_PITCH_WAVELENGTHS} apart form no beam: check the probe's units ({size})",
    )
