"""The latest frames of a live screen, as beam grids."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from jaxtyping import Int
from PIL import Image

from lusjax.blines.screen.filters import Picture
from lusjax.blines.screen.segments import Resampler, Segment, read_screen
from lusjax.blines.screen.thresholds import Cuts
from lusjax.clip import Clip, ClipStream
from lusjax.sector import Sector

SCREEN_FRAMES = 12  # of a window, in which the scan and its graphics are looked for
FIRST_LOOK_S = 0.15  # after which the scan is looked for, while none is known
HANDOVER_S = 0.6  # after which a new look at the screen takes over. Being fixed, it keeps results repeatable
CELL = 4  # depths and beams that are averaged, as in a thumbnail, before two frames are compared


class LiveWindow:
    """The screen is read again for each window, in another thread, since its depth or graphics may change.

    Attributes:
        length: The most frames that it holds.
        end: How many frames have come.
        reason: Why no scan was found, if none was.
    """

    def __init__(self, rate_hz: float, length: int, shape: tuple[int, int], sector: Sector | None) -> None:
        self._rate_hz, self._shape, self._sector = rate_hz, shape, sector
        self.length, self.end = length, 0
        self.reason: str | None = None
        self._pictures: deque[Picture] = deque(maxlen=self.length)
        self._grids: deque[np.ndarray] = deque(maxlen=self.length)
        self._resample: Resampler | None = None
        self._thread, self._looked_at = ThreadPoolExecutor(1), 0
        self._look: Future[Resampler | str] | None = None

    def add(self, picture: Picture) -> None:
        """Take the next frame, and drop the oldest."""
        self._pictures.append(picture)
        self.end += 1
        if self._resample:
            self._grids.append(self._resample(picture))
        pause = self.length if self._resample else FIRST_LOOK_S * self._rate_hz
        if self._look is None and self.end - self._looked_at >= pause:
            self._start_looking()

    def read(self) -> tuple[Segment | None, set[int]]:
        """The frames that show a live scan, if any do, and the indices of those in which it is frozen."""
        if self._look is None and self._looked_at == 0:
            self._start_looking()
        if self._look and (not self._resample or self.end - self._looked_at >= HANDOVER_S * self._rate_hz):
            found, self._look = self._look.result(), None
            self._resample, self.reason = (None, found) if isinstance(found, str) else (found, None)
            self._grids = deque(map(self._resample, self._pictures) if self._resample else (), self.length)
        indices, grids = np.arange(self.end - len(self._grids), self.end), list(self._grids)
        shown = self._resample.segment(indices, grids) if self._resample else None
        if shown is None:
            return None, set()
        is_frozen = _held_for(grids)[shown.frames - indices[0]] > Cuts.REPEAT_S * self._rate_hz
        live = shown.part(np.flatnonzero(~is_frozen)) if not is_frozen.all() else None
        return live, set(shown.frames[is_frozen].tolist())

    def _start_looking(self) -> None:
        places = np.unique(np.linspace(0, len(self._pictures) - 1, SCREEN_FRAMES).round().astype(int))
        clip = Clip(np.stack([self._pictures[place] for place in places]), times_s=places / self._rate_hz)
        self._look = self._thread.submit(_latest_scan, clip, self._shape, self._sector)
        self._looked_at = self.end


def _held_for(grids: list[np.ndarray]) -> Int[np.ndarray, " frame"]:
    """For each grid, how many frames ago the scan last changed."""
    held, changed = np.zeros(len(grids), int), None
    for place, grid in enumerate(grids):
        levels = 255 * np.asarray(Image.fromarray(grid.astype(np.float32)).reduce(CELL))
        if changed is not None and np.sqrt(np.mean((levels - changed) ** 2)) <= Cuts.NO_CHANGE:
            held[place] = held[place - 1] + 1
        else:
            changed = levels
    return held


def _latest_scan(clip: Clip, shape: tuple[int, int], sector: Sector | None) -> Resampler | str:
    """Or the reason that there is none."""
    screen = read_screen(ClipStream.of(clip), None, sector)
    if screen.reason:
        return screen.reason
    return Resampler(max(screen.views, key=lambda view: view.frames[-1]), screen.clip.shape, shape)
