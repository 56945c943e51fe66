"""Lines of frames as they come. The last second and a half is read again and again, as a file's view is."""

import math

from lusjax.blines.doubts import SHORTEST_CLIP_S
from lusjax.blines.live.tally import Tally
from lusjax.blines.live.window import LiveWindow
from lusjax.blines.lungnet.findings import Glance
from lusjax.blines.lungnet.network import why_not_lung
from lusjax.blines.pipeline import CoveredView, cover_view
from lusjax.blines.reader import Reader
from lusjax.blines.screen.cutting import SHORTEST_VIEW_S
from lusjax.blines.screen.filters import Picture
from lusjax.blines.screen.segments import Segment
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.tracking import Tracker
from lusjax.lines import FrameLines, Summary

WINDOW_S = SHORTEST_CLIP_S
STEP_S = 0.2  # between two readings of the window
LOOKAHEAD_S = 0.1  # by which a frame's lines wait, since a line must last to count
LEAST_WINDOW, LEAST_VIEW = 8, 4  # frames, so that motion shows at a low rate too


class LiveReader:
    """Reads frames of one size, at a steady rate. It holds one window of them."""

    def __init__(self, settings: DetectionSettings, reader: Reader, rate_hz: float) -> None:
        self._settings, self._reader, self._rate_hz = settings, reader, rate_hz
        self._step = max(1, int(STEP_S * rate_hz))
        self._lookahead = int(LOOKAHEAD_S * rate_hz)
        self._shortest_view = max(LEAST_VIEW, SHORTEST_VIEW_S * rate_hz)
        length = max(LEAST_WINDOW, math.ceil(WINDOW_S * rate_hz))
        self._window = LiveWindow(rate_hz, length, settings.grid, settings.sector)
        self._tracker = Tracker(settings.grid[1], rate_hz)
        self._tally = Tally(settings, rate_hz, length)
        self._answered = self._tallied = 0  # counts of frames

    @property
    def summary(self) -> Summary:
        """The figures of the worst moment so far, with the doubts of all of them."""
        return self._tally.summary

    def push(self, picture: Picture) -> list[FrameLines]:
        """Take the next frame, and give the lines of any frames that have waited long enough."""
        self._window.add(picture)
        stop = self._window.end - self._lookahead
        return self._answer(stop, is_last=False) if stop - self._answered >= self._step else []

    def flush(self) -> list[FrameLines]:
        """The lines of the frames that are still waiting."""
        return self._answer(self._window.end, is_last=True) if self._tallied < self._window.end else []

    def _answer(self, stop: int, is_last: bool) -> list[FrameLines]:
        segment, frozen = self._window.read()
        self._tally.no_scan = self._window.reason
        places = {index: place for place, index in enumerate(segment.frames.tolist() if segment else ())}
        new = [index for index in places if index >= self._tallied]
        glance, view = self._read(segment) if segment and new else (None, None)

        frames, strengths = {}, {}
        for index in range(self._tallied, stop):
            frames[index] = FrameLines(index, index / self._rate_hz, None)
            if view and index in places:
                runs, is_due = view.covers[places[index]].runs, index >= self._answered
                tracks = self._tracker.number(index, runs) if is_due else range(len(runs))
                frames[index] = view.draw(frames[index], places[index], tracks)
                strengths[index] = view.covers[places[index]].strength

        # A scan's first frames are read as pictures. They count once a view's worth has come.
        is_young = bool(new) and max(len(places), self._window.end - new[0]) < self._shortest_view
        if is_last or not is_young:
            self._tally.add_scan([frames[index] for index in new if index < stop], strengths, glance, view)
            self._tally.add_blank(len(frames.keys() - places.keys() - frozen))
            self._tallied = stop
        first, self._answered = self._answered, stop
        return [frames[index] for index in range(first, stop)]

    def _read(self, segment: Segment) -> tuple[Glance, CoveredView | None]:
        glance = Glance.of(segment, self._reader.lung_check, self._rate_hz)
        if why_not_lung(glance.probabilities, self._settings.lung_threshold):
            return glance, None
        aerated = float(glance.probabilities[0])
        return glance, cover_view(segment, aerated, self._rate_hz, self._settings, self._reader)
