"""Recover a chest wall's speed of sound through the full-wave solver: `python examples/wall_speed.py FOLDER`.

A plane wave crosses a wall with a wedge of fat and comes back from the lung. The wall's mean speed under each
part of the probe is then found by gradient descent on the channel data alone.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure

import lusjax
from lusjax.physics.medium import Grid, Row
from lusjax.simulation.acquisition import burst

GRID = Grid(cell_m=0.15e-3, step_s=48e-9, frequency_hz=1e6, layer_cells=8)
FACE, PLEURA, ROWS, COLUMNS, STEPS, KNOTS = 10, 60, 64, 128, 280, 9
FAT_M_S, MUSCLE_M_S, START_M_S = 1478.0, 1580.0, 1540.0
Z, X = np.indices((ROWS, COLUMNS))


def echoes(speed_m_s: jax.Array) -> jax.Array:
    """What the probe hears after its own pulse, as [step, x]."""
    pulse = burst(np.arange(STEPS) * GRID.step_s * GRID.frequency_hz - 0.5, 2)[:, None] * np.ones(COLUMNS)
    medium = lusjax.Medium(speed_m_s, np.full(Z.shape, 1000.0), air=Z >= PLEURA)
    return lusjax.propagate(medium, GRID, pulse, Row(FACE), (Row(FACE),))[STEPS // 2 :, 0]


def profile_m_s(knots: jax.Array) -> jax.Array:
    return START_M_S + jnp.interp(X[0], np.linspace(8, COLUMNS - 8, KNOTS), knots)


def main(folder: Path, steps: int = 60) -> tuple[float, float]:
    """Draw the result, and give the root mean square error of the speed before and after, in m/s."""
    fat_rows = (PLEURA - FACE) * (0.1 + 0.7 * np.exp(-(((X - 50) / 28) ** 2)))
    true_m_s = np.where(fat_rows > Z - FACE, FAT_M_S, MUSCLE_M_S)
    measured, adam = echoes(true_m_s), optax.adam(optax.cosine_decay_schedule(8.0, steps), b1=0.7)

    def misfit(knots: jax.Array) -> jax.Array:
        guess = echoes(jnp.broadcast_to(profile_m_s(knots), Z.shape))
        return ((guess - measured) ** 2).sum() / (measured**2).sum()

    @jax.jit
    def descend(knots: jax.Array, state: optax.OptState) -> tuple:
        updates, state = adam.update(jax.grad(misfit)(knots), state)
        return knots + updates, state

    knots = jnp.zeros(KNOTS)
    state = adam.init(knots)
    for _ in range(steps):
        knots, state = descend(knots, state)

    seen, mm = slice(12, -12), 1e3 * GRID.cell_m
    wall_m_s, found_m_s = true_m_s[FACE:PLEURA, seen], profile_m_s(knots)[seen]
    mean_m_s, x_mm = 1 / np.mean(1 / wall_m_s, axis=0), mm * np.arange(len(found_m_s))
    figure = Figure((7.5, 2.5), layout="constrained")
    wall, speed = figure.subplots(1, 2, subplot_kw={"xlabel": "x (mm)"})
    wall.imshow(wall_m_s, "cividis", extent=(0, x_mm[-1], mm * len(wall_m_s), 0), aspect="auto")
    wall.set(title="Fat (dark) over muscle", ylabel="depth (mm)")
    speed.plot(x_mm, mean_m_s, "k--", label="true")
    speed.plot(x_mm, np.full_like(x_mm, START_M_S), "0.7", label="start")
    speed.plot(x_mm, found_m_s, "C0", label="recovered")
    speed.set(title="The wall's mean speed", ylabel="m/s")
    speed.legend(frameon=False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "wall_speed.png", dpi=90)
    before, after = (float(np.sqrt(np.mean((guess - mean_m_s) ** 2))) for guess in (START_M_S, found_m_s))
    return before, after


if __name__ == "__main__":
    print("RMS error: {:.1f} m/s before, {:.1f} m/s after".format(*main(Path(sys.argv[1]))))
