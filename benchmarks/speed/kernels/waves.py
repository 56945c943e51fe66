"""Both solvers, and delay-and-sum."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from scipy.signal import butter, sosfilt

from benchmarks.speed.kernels.case import Case, Peer
from lusjax.devices import on_cpu, usable_cores
from lusjax.physics.medium import Grid, Medium, Row, on_cells
from lusjax.physics.summing import DelayAndSum
from lusjax.physics.wave import propagate
from lusjax.scan import Probe, Scan, Transmits
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition, burst
from lusjax.simulation.anatomy import AnatomySettings
from lusjax.simulation.anatomy.wall import WallSettings
from lusjax.simulation.plan import ScanPlan
from lusjax.simulation.scanner import acquire, anatomy_for
from lusjax.simulation.solvers.full import drive_row
from lusjax.training.arithmetic import xla_macs

GRID = Acquisition().grid
_SLAB_CELL_MACS = (4 + 4 * 3 + 2 + 2) / 2  # differences, advances, buoyancies and the pressure
_SIZES = {  # the shape, steps, source and grid. In 2-D it is the paper's
    2: ((1829, 1016), 640, Row(900, "velocity"), GRID),
    3: ((256, 96, 192), 96, Row(128, "velocity"), replace(GRID, step_s=0.8 * GRID.step_s)),
}


def _cell_costs(medium: Medium) -> tuple[float, int]:
    """Half of the operations in a cell's update at order 4, and its bytes of fields and coefficients."""
    relaxations = 0 if medium.attenuation_db_cm_mhz is None else len(GRID.relaxation.rates)
    nonlinear = medium.b_over_a is not None
    axes = medium.air.ndim
    derivatives, advances, pressure = (
        2 * axes * (4 + 3 * axes),
        7 * axes,
        axes + 5 * relaxations + 2 * nonlinear,
    )
    fields, coefficients = 1 + 2 * axes + relaxations, 2 + 3 * axes + relaxations + nonlinear
    return (derivatives + advances + pressure) / 2, 4 * (2 * fields + coefficients)


def _xla_cell_macs(medium: Medium, grid: Grid = GRID) -> float:
    """From the difference that more steps make, which leaves out the set-up."""
    few, many = (
        xla_macs(lambda m, s: propagate(m, grid, s, Row(20), (Row(20),), "plain"), medium, signal)
        for signal in (np.zeros((steps, *medium.air.shape[1:]), np.float32) for steps in (2, 12))
    )
    return (many - few) / 10 / medium.air.size


def _at_once(runs: list[Callable[[], np.ndarray]]) -> np.ndarray:
    with ThreadPoolExecutor(len(runs)) as pool:
        return next(pool.map(lambda run: np.asarray(run()), runs))


def full_solver(lossless: bool, dimensions: int = 2, one_event: bool = False) -> Case:
    """Every cell is updated in every step, as Devito does it. In 2-D, each core usually has an event."""
    rng, (shape, steps, source, grid) = np.random.default_rng(0), _SIZES[dimensions]
    speed, density, loss, b_over_a = (
        (mean * rng.uniform(0.98, 1.02, shape)).astype(np.float32) for mean in (1540, 1000, 1, 9)
    )
    medium = Medium(speed, density, rng.random(shape) < 1e-3)
    medium = medium if lossless else medium._replace(attenuation_db_cm_mhz=loss, b_over_a=b_over_a)
    aperture = reduce(np.multiply.outer, (np.pad(np.hanning(n // 4), 3 * n // 8) for n in shape[1:]))
    signal = np.multiply.outer(1e6 * burst(np.arange(steps) / 24, 2), aperture).astype(np.float32)
    updates, (macs, size) = speed.size * steps, _cell_costs(medium)

    cores = usable_cores()
    events = 1 if one_event or dimensions == 3 else cores
    if events == 1:
        ours = lambda: propagate(medium, grid, signal, source, (source,), "banded")[:, 0]  # noqa: E731
    else:
        ours = partial(drive_row, on_cells(medium), signal, None, grid=grid, row=source, schedule="banded")

    def devito(events: int) -> Peer:
        from benchmarks.speed.peers.with_devito import solver

        runs = [solver(medium, grid, signal, source, cores // events) for _ in range(events)]
        return Peer(partial(_at_once, runs), events * updates / 1e6, repeats=2)

    peers = {"Devito": partial(devito, 1), "Devito, an event a core": partial(devito, cores)}
    return Case(
        partial(_at_once, [ours] * events),
        events * updates / 1e6,
        "million cell updates",
        lambda: events * updates * macs,
        lambda: events * updates * _xla_cell_macs(medium, grid),
        events * updates * size,
        peers if events > 1 else {"Devito": peers["Devito"]},
        repeats=2,
    )


def hybrid_solver() -> Case:
    """A 128-event scan at the data-set settings. The counts are of its slabs alone."""
    lung, acquisition = (
        AnatomySettings(wall=WallSettings(pleura_depth_m=0.02)),
        Acquisition(after_pleura_s=LUNA_WINDOW_S),
    )
    anatomy = anatomy_for(lung, 0, acquisition)

    def slabs(by_xla: bool) -> float:
        plan = ScanPlan(anatomy, acquisition)
        grid, (rows, columns) = plan.solver.slabs.grid, plan.solver.slabs.shape
        slab = jax.tree.map(lambda values: values[:rows, :columns], plan.medium._replace(b_over_a=None))
        each = _xla_cell_macs(slab, grid) if by_xla else _SLAB_CELL_MACS
        return acquisition.events * plan.solver.steps * rows * columns * each

    def full() -> Peer:
        paper = Acquisition(events=usable_cores())  # so that both solvers use every core
        run = partial(acquire, anatomy_for(lung, 0, paper, "full"), paper, "full")
        return Peer(run, paper.events, comparable=False, repeats=0)

    return Case(
        lambda: acquire(anatomy, acquisition).data,
        acquisition.events,
        "event",
        partial(slabs, False),
        partial(slabs, True),
        peers={"our full solver, on the paper's grid and record": full},
        repeats=1,
    )


def delay_and_sum(own_layout: bool) -> Case:
    """With `own_layout`, each library starts from data that is already in the order that suits it."""
    noise = np.random.default_rng(0).standard_normal((128, 1822, 64), np.float32)
    band = butter(2, (3.4e6, 7e6), "bandpass", fs=20.8e6, output="sos").astype(np.float32)
    data = np.ascontiguousarray(sosfilt(band, noise, axis=1))
    scan = Scan(data, Probe(), Transmits.walking(Probe(), 0.02), 20.8e6, np.zeros(128))
    summer = DelayAndSum(scan)

    def timed(arrange: object, add: object) -> partial:
        if not own_layout:
            return partial(lambda: add(arrange(data)))
        ready = arrange(data)
        return partial(add, list(ready) if isinstance(ready, Iterator) else ready)

    def peer(name: str, *options: type) -> Peer:
        from benchmarks.speed.peers import with_das_libraries

        return Peer(timed(*getattr(with_das_libraries, name)(scan, summer.ranges_m, *options)), repeats=5)

    return Case(
        timed(summer.kernel.arrange, summer.kernel.sum) if on_cpu() else timed(jnp.asarray, summer),
        1,
        "scan",
        lambda: 6 * 128 * 64 * len(summer.ranges_m),
        lambda: xla_macs(summer, jnp.asarray(data)),
        data.nbytes,
        {
            "PyMUST": partial(peer, "with_pymust", np.float64),
            "PyMUST, cast to float32": partial(peer, "with_pymust", np.float32),
            "ultraspy": partial(peer, "with_ultraspy"),
        },
        repeats=9,
    )
