"""One-way waves through a stack of thin screens: the split-step angular spectrum method.

A sweep carries a field of [frequency, x] from screen to screen. Each screen scatters some of it back, and the
next sweep, in the other direction, picks that up. So each round trip adds one order of reverberation.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Integer

Field = Complex[Array, "frequency x"]
Index = Integer[ArrayLike, ""]


class Screens(NamedTuple):
    """A medium that may be wider than a field, which then sees the columns from some `first` on.

    Attributes:
        diffraction: What the mean medium does to each plane wave, from one screen to the next.
        transmission: What the true medium does besides, from each screen to the next.
        reflection: For a wave from above.
        edges: A taper that keeps waves from leaving one side of the field and entering the other.
    """

    diffraction: Complex[Array, "frequency kx"]
    transmission: Complex[Array, "screen frequency column"]
    reflection: Complex[Array, "screen frequency column"]
    edges: Float[Array, " x"]


class Scattered(NamedTuple):
    """What each screen has scattered and no sweep has yet picked up, by the way that it will travel.

    A sweep reads one and writes the other, which lets XLA update them in place.
    """

    upward: Complex[Array, "screen frequency x"]
    downward: Complex[Array, "screen frequency x"]


class Path(NamedTuple):
    """Where one beam's field lies among the screens.

    Attributes:
        first_column: The column of the screens at which the field starts.
        stop: The screen at which `descend` hands the field over, and `reverberate` takes it back.
        bottom: The screen under the last one that scatters.
    """

    first_column: Index
    stop: Index
    bottom: Index


def descend(screens: Screens, path: Path, spectrum: Field, memory: Scattered) -> tuple[Field, Scattered]:
    """Carry an angular `spectrum` from the top to the path's stop, and leave its echoes in `memory`."""
    field, upward = _sweep_down(screens, path, jnp.fft.ifft(spectrum), memory, span=(0, path.stop))
    return field, memory._replace(upward=upward)


def reverberate(
    screens: Screens,
    path: Path,
    memory: Scattered,
    *,
    onward: Field,
    returned: Field,
    top_reflection: float,
    round_trips: Index,
) -> tuple[Field, Scattered]:
    """Go on from `descend`, and give the angular spectrum of all that comes up to the top in `round_trips`.

    At the path's stop, the field `onward` goes on down, and `returned` sets off upwards.
    """

    def round_trip(_: Array, carry: tuple[Field, Scattered, Field]) -> tuple[Field, Scattered, Field]:
        up, memory, heard = carry
        down = top_reflection * up
        _, upward = _sweep_down(screens, path, down, memory, span=(0, path.bottom), picking_up=True)
        up, downward = _sweep_up(screens, path, memory._replace(upward=upward))
        return up, Scattered(upward, downward), heard + up

    _, upward = _sweep_down(screens, path, onward, memory, span=(path.stop, path.bottom))
    upward = upward.at[path.stop].add(returned)
    up, downward = _sweep_up(screens, path, memory._replace(upward=upward))
    _, memory, heard = lax.fori_loop(1, round_trips, round_trip, (up, Scattered(upward, downward), up))
    return jnp.fft.fft(heard), memory


def _sweep_down(
    screens: Screens,
    path: Path,
    field: Field,
    memory: Scattered,
    *,
    span: tuple[Index, Index],
    picking_up: bool = False,
) -> tuple[Field, Array]:
    def step(screen: Array, carry: tuple[Field, Array]) -> tuple[Field, Array]:
        field, upward = carry
        transmission, reflection = _window(screens, screen, path.first_column)
        upward = lax.dynamic_update_index_in_dim(upward, reflection * field, screen, 0)
        field = field + memory.downward[screen] if picking_up else field
        return _diffract(screens, transmission * field), upward

    return lax.fori_loop(*span, step, (field, memory.upward))


def _sweep_up(screens: Screens, path: Path, memory: Scattered) -> tuple[Field, Array]:
    def step(climbed: Array, carry: tuple[Field, Array]) -> tuple[Field, Array]:
        field, downward = carry
        screen = path.bottom - 1 - climbed
        transmission, reflection = _window(screens, screen, path.first_column)
        field = transmission * _diffract(screens, field)
        downward = lax.dynamic_update_index_in_dim(downward, -reflection.conj() * field, screen, 0)
        return field + memory.upward[screen], downward

    return lax.fori_loop(0, path.bottom, step, (jnp.zeros_like(screens.diffraction), memory.downward))


def _window(screens: Screens, screen: Array, first: Index) -> tuple[Field, Field]:
    transmission, reflection = (
        lax.dynamic_slice(values, (screen, 0, first), (1, *screens.diffraction.shape))[0]
        for values in (screens.transmission, screens.reflection)
    )
    return transmission * screens.edges[None], reflection


@jax.named_scope("one_way")
def _diffract(screens: Screens, field: Field) -> Field:
    return jnp.fft.ifft(screens.diffraction * jnp.fft.fft(field))
