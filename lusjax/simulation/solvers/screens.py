"""The chest wall and the lung's surface, as the stack of thin screens that one-way waves cross."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Integer

from lusjax.physics.one_way import Screens
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.setup import WIDE_VECTORS, Setup, round_up
from lusjax.simulation.solvers.slab import plane_wave_reflection
from lusjax.simulation.solvers.spectra import Spectra

_EDGE_SHARE = 1 / 8  # of the field's width, on each side
_EDGE_NEPERS = 0.5  # a screen, at the very edge


class Wall:
    """The screens, on the device, and the mean medium between them."""

    def __init__(self, setup: Setup, spectra: Spectra, lattice: Lattice) -> None:
        anatomy, grid = setup.anatomy, setup.acquisition.grid
        pleura = setup.pleura_rows(lattice.columns)
        self.lung_screens = lattice.last_screen(pleura.mean(axis=1))
        count = round_up(self.lung_screens.max() + 1, 8)
        rows = np.arange(count * lattice.thickness + 1)[:, None]
        window = setup.window(rows, lattice.columns.ravel())
        labels = anatomy.labels[window]
        in_wall = rows < pleura.ravel()

        speed, loss, exponent = (
            anatomy.table(name) for name in ("speed_m_s", "attenuation_db_cm_mhz", "exponent")
        )
        wavenumbers = grid.relaxation.wavenumbers(speed, loss, exponent, spectra.complex_hz)
        mixture = np.bincount(labels[in_wall], minlength=len(anatomy.tissues)) / in_wall.sum()
        mean = (wavenumbers @ mixture)[:, None]
        self.speed_m_s = float(1 / (mixture @ (1 / speed)))
        self.kx = 2 * np.pi * np.fft.fftfreq(lattice.field_blocks, lattice.block * grid.cell_m)
        kz = -1j * np.sqrt(self.kx**2 - mean**2)
        self.cosines = (kz / mean).astype(np.complex64)
        thickness_m = lattice.thickness * grid.cell_m

        impedance = anatomy.property_map("density_kg_m3", window) * speed[labels]
        steps = np.diff(np.log(impedance), axis=0) / 2 * (rows[1:] < pleura.ravel() - lattice.clearance)
        radians_a_row = 2 * np.pi * spectra.real_hz / self.speed_m_s * grid.cell_m
        below = pleura.mean(axis=1) - lattice.clearance - self.lung_screens * lattice.thickness
        lung = plane_wave_reflection(setup, spectra, lattice)
        transmission, reflection = _screens(
            _shares(labels[:-1], lattice, len(mixture)),
            (wavenumbers - mean) * thickness_m,
            *_gather(steps, lattice, radians_a_row),
            lung * np.exp(-2j * mean * below * grid.cell_m),
            self.lung_screens,
        )

        outward = np.abs(np.linspace(-0.5, 0.5, lattice.field_blocks))
        edges = np.exp(-_EDGE_NEPERS * np.maximum(1 + (outward - 0.5) / _EDGE_SHARE, 0) ** 2)
        diffraction = np.exp(-1j * kz * thickness_m).astype(np.complex64)
        self.screens = Screens(
            jnp.asarray(diffraction), transmission, reflection, jnp.asarray(edges, "float32")
        )


def _shares(
    labels: Integer[np.ndarray, "row x"], lattice: Lattice, kinds: int
) -> Float[np.ndarray, "screen label block"]:
    """How much of the layer under each screen is of each tissue."""
    cells = labels.reshape(-1, lattice.thickness, labels.shape[1])
    counts = np.stack([(cells == label).sum(axis=1, dtype=np.uint8) for label in range(kinds)], axis=1)
    return (
        counts.reshape(-1, kinds, *lattice.columns.shape).mean(axis=3, dtype=np.float32) / lattice.thickness
    )


def _gather(
    steps: Float[np.ndarray, "row x"], lattice: Lattice, radians_a_row: Float[np.ndarray, " frequency"]
) -> tuple[Float[np.ndarray, "screen row block"], Complex[np.ndarray, "frequency row"]]:
    """The `steps` of impedance under each row, by nearest screen, and the phases of their round trips."""
    above = lattice.thickness // 2
    blocks = np.pad(steps.reshape(len(steps), *lattice.columns.shape).mean(axis=2), ((above, 0), (0, 0)))
    phases = np.exp(-2j * radians_a_row[:, None] * (np.arange(lattice.thickness) + 1 - above))
    return blocks[: len(steps)].reshape(-1, lattice.thickness, blocks.shape[1]), phases


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def _screens(
    shares: Float[Array, "screen label block"],
    radians: Complex[Array, "frequency label"],
    steps: Float[Array, "screen row block"],
    phases: Complex[Array, "frequency row"],
    lung: Complex[Array, "frequency block"],
    lung_screens: Integer[Array, " block"],
) -> tuple[Complex[Array, "screen frequency block"], Complex[Array, "screen frequency block"]]:
    """Transmission and reflection. A layer of one tissue adds `radians`. The wall scatters singly."""

    def mix(weights: Array, values: Array) -> Array:
        parts = (
            jnp.einsum("fn,snb->sfb", part, values, precision="highest")
            for part in (weights.real, weights.imag)
        )
        return jax.lax.complex(*parts)

    wall = mix(phases, steps)
    passed = jnp.sqrt(jnp.maximum(1 - wall.real**2 - wall.imag**2, 0)) * jnp.exp(mix(-1j * radians, shares))
    under = jnp.arange(len(shares))[:, None, None] - lung_screens[None, None]
    return jnp.where(under < 0, passed, 0).astype("complex64"), (wall + (under == 0) * lung[None]).astype(
        "complex64"
    )
