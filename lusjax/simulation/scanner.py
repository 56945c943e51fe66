"""From an anatomy to a `Scan`, with either solver."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Integer

from lusjax.errors import LusjaxError, SettingsError
from lusjax.scan import Scan
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import Anatomy, AnatomySettings, make_anatomy, pleura_depths
from lusjax.simulation.pictured import Picture
from lusjax.simulation.solvers.full import FullSolver
from lusjax.simulation.solvers.hybrid import HybridSolver
from lusjax.simulation.solvers.setup import Setup

SOLVERS: dict[str, type[FullSolver] | type[HybridSolver]] = {"hybrid": HybridSolver, "full": FullSolver}
_MOST_CELLS = 200_000_000

Events = Integer[np.ndarray, " event"]
Records = Float[np.ndarray, "event sample channel"]


def anatomy_for(
    settings: AnatomySettings,
    seed: int,
    acquisition: Acquisition,
    solver: str = "hybrid",
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
) -> Anatomy:
    """As much of an anatomy as `solver` will read."""
    SettingsError.unless(seed >= 0, f"the seed is {seed}; it must not be negative")
    width_m = acquisition.scanned_width_m + acquisition.field_width_m + 4 * acquisition.wavelength_m
    deepest_m = pleura_depths(settings, seed, np.linspace(-width_m, width_m, 1001) / 2, wall_picture).max()
    depth_m = _solver(solver).depth_m(acquisition, deepest_m)
    cells = width_m * depth_m / acquisition.cell_m**2
    SettingsError.unless(
        cells <= _MOST_CELLS,
        f"an anatomy of {1e3 * width_m:.0f} × {1e3 * depth_m:.0f} mm needs {cells:.1e} cells of "
        f"{1e6 * acquisition.cell_m:.1f} µm; the limit is {_MOST_CELLS:.0e}",
    )
    return make_anatomy(
        settings,
        seed,
        acquisition.cell_m,
        width_m,
        depth_m,
        scanned_width_m=acquisition.scanned_width_m,
        wavelength_m=acquisition.wavelength_m,
        lung_picture=lung_picture,
        wall_picture=wall_picture,
    )


def acquire(anatomy: Anatomy, acquisition: Acquisition, solver: str = "hybrid") -> Scan:
    """Simulate every event on JAX's default device. The RF is in pascals, and free of noise."""
    setup = Setup(anatomy, acquisition)
    batches = run_events(setup, solver, range(acquisition.events))
    return assemble(setup, np.concatenate([records for _, records in batches]))


def run_events(setup: Setup, solver: str, events: Sequence[int]) -> Iterator[tuple[Events, Records]]:
    """Yield `events` and their records, batch by batch and in order."""
    if not len(events):
        return
    device = jnp.zeros(()).device
    solve = _solver(solver)(setup)
    size = min(solve.batch, setup.acquisition.events)

    def run(batch: Events) -> tuple[Events, Records]:
        with jax.default_device(device):
            records = solve(np.resize(batch, size))[: len(batch)]
        if not np.isfinite(records).all():
            raise LusjaxError(f"the field of event {batch[0]} is not finite: lower pressure_pa or courant")
        return batch, records

    first, *rest = np.split(np.array(events), range(size, len(events), size))
    yield run(first)  # alone, so that threads do not each compile the same code
    with ThreadPoolExecutor(solve.threads) as pool:
        yield from pool.map(run, rest)


def assemble(setup: Setup, records: Records, provenance: str = "") -> Scan:
    """The scan of every event's record, with its truth."""
    acquisition, truth = setup.acquisition, setup.anatomy.truth()
    rate_hz, start_s = acquisition.sampling_frequency_hz, np.zeros(len(records))
    return Scan(
        records, acquisition.probe, setup.transmits, rate_hz, start_s, truth=truth, provenance=provenance
    )


def _solver(name: str) -> type[FullSolver] | type[HybridSolver]:
    SettingsError.unless(name in SOLVERS, f"the solver is {name!r}; it must be {' or '.join(SOLVERS)}")
    return SOLVERS[name]
