"""One-way waves through a stack of thin sheets: the split-step angular spectrum method.

A sweep carries a field of [frequency, x] from sheet to sheet. Each sheet scatters some of it back, and the
next sweep, in the other direction, picks that up. So each round trip adds one order of reverberation.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Integer

Field = Complex[Array, "frequency x"]
Fields = Complex[Array, "sheet frequency x"]
Index = Integer[ArrayLike, ""]


class Sheets(NamedTuple):
    """A medium as thin sheets. It may be wider than a field, which then starts at its column `first`.

    Attributes:
        diffraction: The propagator of each plane wave from one sheet to the next, in the mean medium.
        transmission: The phase screen: how the true medium differs from the mean, from each sheet to the
            next.
        reflection: For a wave from above.
        top: The reflection, for a wave from below, of what lies over the first sheet.
        edges: A taper that keeps waves from leaving one side of the field and entering the other.
        returning: A further factor on each sheet's reflection of a wave from below.
        replaceable: The part of the reflection that a `Handover` replaces. None is all of it.
    """

    diffraction: Complex[Array, "frequency kx"]
    transmission: Complex[Array, "sheet frequency column"]
    reflection: Complex[Array, "sheet frequency column"]
    top: Complex[Array, "frequency column"]
    edges: Float[Array, " x"]
    returning: Complex[Array, "sheet frequency"] | None = None
    replaceable: Complex[Array, "frequency column"] | None = None


class Handover(NamedTuple):
    """An echo from another solver, which replaces some of the sheets' own in the first round trip.

    Attributes:
        sheet: The sheet from which that echo, `returned`, starts upwards.
        share: How much of each sheet's own echo it replaces.
    """

    sheet: Index
    returned: Field
    share: Float[Array, "sheet x"]


def descend(sheets: Sheets, first: Index, spectrum: Field) -> Fields:
    """Carry an angular `spectrum` down from the top, and give the field that arrives at each sheet."""
    return _sweep_down(sheets, first, jnp.fft.ifft(spectrum), rising=None)


def reverberate(
    sheets: Sheets, first: Index, arriving: Fields, handover: Handover, round_trips: int
) -> Field:
    """Go on from `descend`, and give the angular spectrum of all that reaches the top in `round_trips`."""
    top = _window(sheets, sheets.top, first)

    def round_trip(up: Field, rising: Fields) -> tuple[Field, Fields]:
        return _sweep_up(sheets, first, _sweep_down(sheets, first, top * up, rising), handover=None)

    def another(last: tuple[Field, Fields], _: None) -> tuple[tuple[Field, Fields], Field]:
        up, rising = round_trip(*last)
        return (up, rising), up

    heard, rising = last = _sweep_up(sheets, first, arriving, handover)
    if round_trips > 2:
        last, ups = lax.scan(jax.checkpoint(another), (heard, rising), length=round_trips - 2)
        heard += ups.sum(axis=0)
    if round_trips > 1:  # outside the loop, since nothing needs what rises in the last trip
        heard += round_trip(*last)[0]
    return jnp.fft.fft(heard)


def _sweep_down(sheets: Sheets, first: Index, field: Field, rising: Fields | None) -> Fields:
    """The field that arrives at each sheet, from the top and from what the sheets scatter of `rising`."""

    def step(field: Field, sheet: tuple[Array, Array, Field | None, Array | None]) -> tuple[Field, Field]:
        transmission, reflection, from_below, returning = sheet
        leaving = field
        if from_below is not None:
            from_below = from_below if returning is None else from_below * returning[:, None]
            leaving -= _window(sheets, reflection, first).conj() * from_below
        return _diffract(sheets, _window(sheets, transmission, first) * sheets.edges[None] * leaving), field

    field = field.astype(jnp.result_type(field, sheets.transmission))
    return lax.scan(step, field, (sheets.transmission, sheets.reflection, rising, sheets.returning))[1]


def _sweep_up(
    sheets: Sheets, first: Index, arriving: Fields, handover: Handover | None
) -> tuple[Field, Fields]:
    """What comes up to the top, and what rises into each sheet, from the echoes of `arriving`."""

    def step(field: Field, sheet: tuple[Array, Array, Array, Field]) -> tuple[Field, Field]:
        number, transmission, reflection, from_above = sheet
        rising = _window(sheets, transmission, first) * sheets.edges[None] * _diffract(sheets, field)
        echo = _window(sheets, reflection, first) * from_above
        if handover is not None:
            replaced = (
                echo
                if sheets.replaceable is None
                else _window(sheets, sheets.replaceable, first) * from_above
            )
            echo -= handover.share[number][None] * replaced
            echo += jnp.where(number == handover.sheet, handover.returned, 0)
        return rising + echo, rising

    each = jnp.arange(len(arriving)), sheets.transmission, sheets.reflection, arriving
    return lax.scan(step, jnp.zeros_like(arriving[0]), each, reverse=True)


def _window(sheets: Sheets, values: Complex[Array, "frequency column"], first: Index) -> Field:
    return lax.dynamic_slice_in_dim(values, first, len(sheets.edges), axis=1, allow_negative_indices=False)


@jax.named_scope("one_way")
def _diffract(sheets: Sheets, field: Field) -> Field:
    return jnp.fft.ifft(sheets.diffraction * jnp.fft.fft(field))
