"""The chest wall and the lung, as the stack of thin sheets that one-way waves cross."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float, Integer

from lusjax.compiled import WIDE_VECTORS
from lusjax.physics.attenuation import Relaxation
from lusjax.physics.medium import Maps, kept_by_air
from lusjax.physics.one_way import Sheets
from lusjax.simulation.anatomy.tissues import Label
from lusjax.simulation.solvers.beams import EDGE_SHARE
from lusjax.simulation.solvers.compiling import tuned
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.setup import Setup, round_up
from lusjax.simulation.solvers.slab import MIRROR_WAVELENGTHS, size_m
from lusjax.simulation.solvers.spectra import Spectra

_EDGE_NEPERS, _OBLIQUE_EDGE_NEPERS = 0.5, 3.0  # the loss a sheet, at the field's very edge
_LEAST_NEPERS_M = 1e-3  # a layer's exponent is weighted by the attenuation, which may be zero
_LEAST_PASSED = 1e-3  # of the power, which keeps its root's gradient finite


class _Means(NamedTuple):
    """The medium as the sheets see it.

    Attributes:
        tissue, air: The reflection of each row, by its nearest sheet.
        unshaded: The share of a wave that the air in those rows lets past.
        slownesses: Their mean in the layer under each sheet.
    """

    tissue: Float[Array, "sheet row block"]
    air: Float[Array, "sheet row block"]
    unshaded: Float[Array, "sheet block"]
    slownesses: Float[Array, "sheet term block"]


class _Tables(NamedTuple):
    """What the plan fixes for each frequency.

    Attributes:
        radians: What a layer's `slownesses` add to a wave's phase, and `mean_radians` the mean medium's.
        phases: Of the round trip from a sheet to each row that is nearest to it.
        lung: The lung's reflection of a plane wave, at the last sheet over it.
        from_above: As in `Gains`.
    """

    radians: Complex[np.ndarray, "*frequency term"]
    mean_radians: Complex[np.ndarray, "*frequency 1"]
    phases: Complex[np.ndarray, "*frequency row"]
    lung: Complex[Any, "*frequency block"]
    from_above: Complex[np.ndarray, "*frequency sheet"] | None = None


class Gains(NamedTuple):
    """The factors by which the elevation beam scales each sheet's echo, and the face's."""

    from_above: Complex[np.ndarray, "frequency sheet"]
    from_below: Complex[np.ndarray, "frequency sheet"]
    of_face: Complex[np.ndarray, " frequency"]


class Wall:
    """Where the sheets lie, and the mean medium between them. They go on down wherever the lung is airless.

    Attributes:
        count: How many sheets there are.
        speed_m_s: The mean medium's speed of sound.
        cosines: The cosine of each plane wave's tilt in the mean medium, which is `kz` over `wavenumbers`.
        lung_sheets: The last sheet over the lung, in each block.
        to_mirror: The round trip from that sheet to the lattice's clearance over the lung.
    """

    def __init__(self, setup: Setup, spectra: Spectra, lattice: Lattice, *, any_lung: bool) -> None:
        self.setup, self.spectra, self.lattice = setup, spectra, lattice
        tile, grid = setup.anatomy.tile, setup.acquisition.grid
        pleura = setup.pleura_rows(lattice.columns)
        lung_sheets = lattice.last_sheet(pleura.mean(axis=1))
        clear = setup.clear_rows[setup.inside(lattice.columns)]
        beyond_slab = clear > setup.cells(size_m(setup.acquisition)[1])
        deepest = max(lung_sheets.max(), ((pleura + clear) * beyond_slab).max() // lattice.thickness)
        if any_lung and setup.anatomy.settings.lets_sound_through:
            deepest = max(deepest, len(setup.anatomy.labels) // lattice.thickness)
        if tile:  # which leaves the tissue over it to the sheets
            deepest = max(deepest, (pleura.max() + lattice.above) // lattice.thickness)
        self.count = round_up(deepest + 1, 4 if deepest < 40 else 8)

        terms, slownesses = grid.relaxation.wavenumber_terms(spectra.complex_hz), _mean_slownesses(setup)
        mean, self.speed_m_s = (terms @ slownesses)[:, None], float(1 / slownesses[0])
        kz = -1j * np.sqrt(lattice.kx**2 - mean**2)
        thickness_m = lattice.thickness * grid.cell_m
        self.wavenumbers, self.kz = mean, kz
        self.cosines = (kz / mean).astype(np.complex64)
        self._diffraction = np.exp(-1j * kz * thickness_m).astype(np.complex64)
        outward = np.abs(np.linspace(-0.5, 0.5, lattice.field_blocks))
        nepers = _EDGE_NEPERS if setup.beams.upright else _OBLIQUE_EDGE_NEPERS
        self._edges = np.exp(-nepers * np.maximum(1 + (outward - 0.5) / EDGE_SHARE, 0) ** 2).astype(
            np.float32
        )

        below = pleura.mean(axis=1) - lattice.clearance - lung_sheets * lattice.thickness
        radians_a_row = 2 * np.pi * spectra.real_hz[:, None] / self.speed_m_s * grid.cell_m
        from_sheet = np.arange(lattice.thickness) + 1 - lattice.above
        mirror_rows = setup.cells(MIRROR_WAVELENGTHS * setup.acquisition.wavelength_m)
        air_hidden = tissue_hidden = [-lattice.clearance, mirror_rows]
        if tile:
            tissue_hidden, air_hidden = [0, 1], [-lattice.clearance, tile.shape[0] - tile.gap]
        self._hidden = pleura.ravel() + np.array([tissue_hidden, air_hidden])[..., None]
        self.lung_sheets = lung_sheets
        self.to_mirror = np.exp(-2j * mean * below * grid.cell_m).astype(np.complex64)
        tables = _Tables(
            radians=terms * thickness_m,
            mean_radians=mean * thickness_m,
            phases=np.exp(-2j * radians_a_row * from_sheet),
            lung=self.to_mirror,
        )
        self._tables = jax.tree.map(lambda values: values.astype(np.complex64), tables)

    def sheets(
        self, medium: Maps, top: Complex[np.ndarray, "frequency block"], mirror: Array, gains: Gains | None
    ) -> Sheets:
        """A medium's sheets for each band of frequencies, with the face's reflection and the lung's."""
        medium = medium._replace(release=None)
        rows, in_bands = range(self.count * self.lattice.thickness + 1), self.spectra.in_bands
        means = _means(
            self.setup.window(medium, rows, self.lattice.span),
            self._hidden,
            relaxation=self.setup.acquisition.grid.relaxation,
            size=(self.lattice.thickness, self.lattice.block, self.lattice.above),
        )
        tables = self._tables._replace(lung=mirror, from_above=gains.from_above if gains else None)
        transmission, reflection = _sheets(means, self.lung_sheets, jax.tree.map(in_bands, tables))
        diffraction, edges = (
            in_bands(self._diffraction),
            cast(Any, np.tile(self._edges, (len(transmission), 1))),
        )
        sheets = Sheets(diffraction, transmission, reflection, in_bands(top), edges)
        if gains:
            sheets = sheets._replace(
                top=in_bands(top * gains.of_face[:, None]),
                returning=in_bands(gains.from_below / gains.from_above.conj()).swapaxes(1, 2),
                replaceable=in_bands(mirror),
            )
        return jax.tree.map(jnp.asarray, sheets)


def _mean_slownesses(setup: Setup) -> Float[np.ndarray, " term"]:
    """The mean slownesses of the soft tissue over the lung."""
    anatomy, some = setup.anatomy, slice(None, None, 7)
    labels = anatomy.labels[:, some]
    in_wall = (np.arange(len(labels))[:, None] < anatomy.pleura_row[some]) & (labels != Label.BONE)
    mixture = np.bincount(labels[in_wall], minlength=len(anatomy.tissues)) / in_wall.sum()
    tissues = (anatomy.table(name) for name in ("speed_m_s", "attenuation_db_cm_mhz", "exponent"))
    return np.asarray(setup.acquisition.grid.relaxation.slownesses(*tissues), float) @ mixture


@tuned(WIDE_VECTORS, "relaxation", "size")
def _means(
    medium: Maps, hidden: Integer[Array, "2 2 x"], *, relaxation: Relaxation, size: tuple[int, int, int]
) -> _Means:
    """Tissue scatters singly, and air reflects all that it stops.

    Args:
        hidden: The first and end rows in which the lung's own response replaces the sheets' reflections:
            those of tissue, and those of air.
        size: The lattice's `thickness`, `block` and `above`.
    """
    (rows, width), (thickness, block, above) = jnp.shape(medium.speed_m_s), size

    def by_block(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], -1, block).mean(axis=-1)

    def by_nearest_sheet(values: Array) -> Float[Array, "sheet row x"]:
        return jnp.pad(values, ((above, 0), (0, 0)))[: rows - 1].reshape(-1, thickness, width)

    impedance = jnp.asarray(medium.density_kg_m3) * medium.speed_m_s
    steps = by_nearest_sheet((impedance[1:] - impedance[:-1]) / (impedance[1:] + impedance[:-1]))
    stopped = by_nearest_sheet(1 - kept_by_air(jnp.asarray(medium.air)[1:], courant=1))
    unshaded, reached = _shadows(stopped)
    depths = jnp.arange(1, rows)[:, None]
    of_tissue, of_air = (
        reached * by_nearest_sheet((depths < top[None]) | (depths >= end[None])) for top, end in hidden
    )
    tissue, air, unshaded = (by_block(values) for values in (of_tissue * steps, -of_air * stopped, unshaded))

    def by_layer(values: Array) -> Float[Array, "sheet block"]:
        return by_block(values[:-1].reshape(-1, thickness, width).mean(axis=1))

    assert medium.attenuation_db_cm_mhz is not None
    nepers_m = relaxation.nepers_m(medium.attenuation_db_cm_mhz, medium.exponent)
    exponent = by_layer((nepers_m + _LEAST_NEPERS_M) * medium.exponent) / by_layer(nepers_m + _LEAST_NEPERS_M)
    db_cm_mhz = by_layer(nepers_m) / relaxation.nepers_m(1.0, exponent)
    slownesses = relaxation.slownesses(1 / by_layer(1 / jnp.asarray(medium.speed_m_s)), db_cm_mhz, exponent)
    return _Means(tissue, air, unshaded, slownesses.swapaxes(0, 1))


@tuned(WIDE_VECTORS)
def _sheets(means: _Means, lung_sheets: Integer[np.ndarray, " block"], bands: _Tables) -> tuple[Array, Array]:
    """Transmission and reflection, as [band, sheet, frequency, block]."""
    at_lung = jnp.arange(len(means.air))[:, None, None] == lung_sheets[None, None]

    def band(tables: _Tables) -> tuple[Array, Array]:
        tissue, air = _mix(tables.phases, means.tissue), _mix(tables.phases, means.air)
        radians = _mix(tables.radians, means.slownesses) - tables.mean_radians[None]
        passed = jnp.sqrt(jnp.maximum(1 - tissue.real**2 - tissue.imag**2, _LEAST_PASSED))
        transmission = passed * means.unshaded[:, None] * jnp.exp(-1j * radians)
        gain = 1 if tables.from_above is None else tables.from_above.T[..., None]
        return transmission, gain * (tissue + air) + at_lung * tables.lung[None]

    return lax.map(band, bands)


def _shadows(stopped: Float[Array, "sheet row x"]) -> tuple[Float[Array, "sheet x"], Array]:
    """The share of a wave that gets past all of a sheet's rows, and the share that reaches each."""
    rows = stopped.swapaxes(0, 1)
    past, reached = lax.scan(lambda left, row: (left * (1 - row), left), jnp.ones_like(rows[0]), rows)
    return past, reached.swapaxes(0, 1)


def _mix(
    weights: Complex[np.ndarray, "frequency n"], values: Float[Array, "sheet n block"]
) -> Complex[Array, "sheet frequency block"]:
    parts = (weights.real, weights.imag)
    return lax.complex(*(jnp.einsum("fn,snb->sfb", part, values, precision="highest") for part in parts))
