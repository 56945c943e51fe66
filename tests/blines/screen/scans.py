"""Small clean clips to put on screens."""

from functools import cache

from lusjax.clip import Clip
from lusjax.simulation.phantom import PhantomSettings, make_phantom


@cache
def scan(number: int) -> Clip:
    """A linear, a convex or a phased probe's clip."""
    probe = ("linear", "convex", "phased")[number]
    return make_phantom(number, PhantomSettings(probe=probe, shape=(200, 224), frames=16)).clip
