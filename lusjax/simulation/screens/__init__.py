"""Awkward screens around a clean clip, with invented names, to test what is read and what is shown."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from lusjax.clip import Clip
from lusjax.errors import SettingsError
from lusjax.simulation.screens import capture, layouts, overlays, timing
from lusjax.simulation.screens.film import Film

# In the order in which they are applied. A random screen has at most one kind of each group, at that chance.
_GROUPS = (
    (0.15, (timing.depth_change, timing.zoom)),
    (0.04, (layouts.upside_down,)),
    (0.25, (layouts.dual_live, layouts.dual_frozen, layouts.m_mode, layouts.spectral, layouts.m_mode_only)),
    (0.25, (timing.frozen_head, timing.frozen_within, timing.frozen_tail)),
    (0.35, (layouts.grey, layouts.shaded)),
    (0.7, (overlays.banner,)),
    (0.25, (overlays.label, overlays.late_label)),
    (0.2, (overlays.ecg,)),
    (0.3, (overlays.centre_line, overlays.callipers, overlays.colour_box)),
    (0.35, (timing.form_before, timing.form_within, timing.form_after, timing.menu)),
    (0.35, (capture.grabbed, capture.filmed)),
    (0.3, (capture.compressed,)),
)
_STEPS = {step.__name__: step for _, steps in _GROUPS for step in steps}
KINDS = tuple(_STEPS)


@dataclass(frozen=True)
class GeneratedScreen:
    """A clip of a whole screen. `name` marks the pixels of the patient's name, number and date of birth."""

    clip: Clip
    kinds: tuple[str, ...]
    name: Bool[np.ndarray, "frame row column"]


def make_screen(scan: Clip, seed: int, kinds: Collection[str] | None = None) -> GeneratedScreen:
    """Put a clean clip on a screen.

    Args:
        scan: A phantom or a real clip, on black.
        seed: Draws the name, places, fonts and levels, and the kinds if none are given.
        kinds: Some of `KINDS`.

    Returns:
        The screen's clip, which has no pixel scale, and where the name is in it.

    >>> from lusjax.simulation.phantom import make_phantom, random_settings
    >>> scan = make_phantom(7, random_settings(7, frames=4, shape=(96, 128))).clip
    >>> bool(make_screen(scan, 0, ["banner", "grabbed"]).name.any())
    True
    """
    rng = np.random.default_rng([seed, 2])
    drawn = [steps[rng.integers(len(steps))].__name__ for chance, steps in _GROUPS if rng.random() < chance]
    kinds = drawn if kinds is None else kinds
    SettingsError.unless(set(kinds) <= set(KINDS), f"a screen's kinds are {', '.join(KINDS)}")
    film = Film(scan, rng)
    applied = tuple(kind for kind in KINDS if kind in kinds)
    for kind in applied:
        _STEPS[kind](film)
    clip = Clip(film.frames, times_s=np.arange(len(film.frames)) / film.rate_hz)
    return GeneratedScreen(clip, applied, film.name)
