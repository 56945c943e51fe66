"""A clip's main sector."""

from lusjax.blines.screen.segments import read_screen
from lusjax.clip import ClipStream
from lusjax.sector import Sector


def find_sector(clip: ClipStream, pixel_aspect: float = 1.0) -> Sector | None:
    """None if the clip shows no scan."""
    return read_screen(clip, None).sector
