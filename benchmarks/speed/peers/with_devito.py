"""The full-wave solver's discrete equations in Devito, with OpenMP."""

from collections.abc import Callable

import devito
import numpy as np

from lusjax.physics.medium import Grid, Medium, Row
from lusjax.physics.scheme import kept_share
from lusjax.physics.stencil import series


def solver(
    medium: Medium, grid: Grid, signal: np.ndarray, source: Row, threads: int
) -> Callable[[], np.ndarray]:
    """The scheme of `lusjax.physics.wave` at order 4, updated in place, as Devito compiles it."""
    devito.configuration["log-level"] = "WARNING"
    shape, steps = medium.air.shape, len(signal)
    space = devito.Grid(
        shape=shape, dimensions=tuple(map(devito.SpaceDimension, "zyx" if len(shape) == 3 else "zx"))
    )
    axes = space.dimensions
    # Blocks of whole rows make Devito about 15% faster here than its default schedule.
    sizes = (64, shape[-1]) if len(shape) == 2 else (16, 16, shape[-1])
    blocks = {
        f"{axis}{loop}_blk0_size": size for loop in (0, 1) for axis, size in zip(axes, sizes, strict=True)
    }
    time = space.time_dim

    def given(name: str, values: np.ndarray, along: tuple = axes) -> devito.Function:
        function = devito.Function(name=name, grid=space, dimensions=along, shape=values.shape, space_order=4)
        function.data[:] = values
        return function

    def field(name: str) -> devito.TimeFunction:
        return devito.TimeFunction(name=name, grid=space, space_order=4, save=devito.Buffer(1))

    def sharpen(u: object, axis: object) -> object:
        in_time = grid.courant**2 / 24
        return u + sum(
            (in_time + series(4)[0] * (d is axis))
            * (u.subs(d, d + d.spacing) + u.subs(d, d - d.spacing) - 2 * u)
            for d in axes
        )

    tissue, density = given("tissue", ~medium.air), medium.density_kg_m3
    pressure, velocities, strains = field("p"), [field(f"v{d}") for d in axes], [field(f"s{d}") for d in axes]
    pushes, traces = (
        devito.TimeFunction(
            name=name, grid=space, dimensions=(time, *axes[1:]), shape=signal.shape, save=steps
        )
        for name in ("push", "trace")
    )
    moves, squeezes = [], []
    for index, axis in enumerate(axes):
        v, s, cells = velocities[index], strains[index], shape[index]
        buoyancy = 2 * (grid.step_s / grid.cell_m) ** 2 / (density + np.roll(density, 1, index))
        face, cell = (
            given(f"kept{index}{half}", kept_share(np.arange(cells) + half / 2, cells, grid), (axis,))
            for half in (0, 1)
        )
        sharp = tissue * sharpen(pressure, axis)
        force = sharp - sharp.subs(axis, axis - axis.spacing)
        moves.append(devito.Eq(v.forward, face * (face * v - given(f"b{index}", buoyancy) * force)))
        spread = tissue * (v.forward.subs(axis, axis + axis.spacing) - v.forward)
        squeezes.append(devito.Eq(s.forward, cell * (cell * s - sharpen(spread, axis))))
        if index == 0:
            pushes.data[:] = 2 * buoyancy[source.row] * signal
    row = velocities[0].forward.subs(axes[0], source.row)
    moves += [devito.Eq(row, row + pushes), devito.Eq(traces, row * grid.cell_m / grid.step_s)]

    bulk = ~medium.air * density * medium.speed_m_s**2
    strain = sum(each.forward for each in strains)
    if medium.attenuation_db_cm_mhz is None:
        stress = given("modulus", bulk) * strain
    else:
        instant, strengths = grid.relaxation.fit(
            medium.speed_m_s, medium.attenuation_db_cm_mhz, medium.exponent
        )
        stiffening = given("stiffening", bulk * (1 + medium.b_over_a / 2))
        stress = strain * (given("modulus", bulk * np.asarray(instant)) + stiffening * strain)
        for index, (rate, strength) in enumerate(zip(grid.relaxation.rates, strengths, strict=True)):
            relaxed = field(f"relaxed{index}")
            squeezes.append(devito.Eq(relaxed.forward, relaxed + float(rate) * (strain - relaxed)))
            stress -= given(f"relaxing{index}", bulk * np.asarray(strength)) * relaxed.forward
    equations = [*moves, *squeezes, devito.Eq(pressure.forward, stress)]
    operator = devito.Operator(equations, language="openmp", opt=("advanced", {"blockinner": True}))

    _ = operator.cfunction  # compiles now, and not in two threads at once

    def run() -> np.ndarray:
        for equation in equations:
            equation.lhs.function.data[:] = 0
        operator.apply(
            time_M=steps - 1,
            nthreads=threads,
            **{name: size for name, size in blocks.items() if name in operator._known_arguments},
        )
        return np.array(traces.data)

    return run
