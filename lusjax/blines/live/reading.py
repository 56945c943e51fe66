"""Lines of frames as they come. The last second and a half is read again and again, as a file's view is."""

from lusjax.blines.doubts import SHORTEST_CLIP_S, Look
from lusjax.blines.live.tally import Tally
from lusjax.blines.live.window import LiveWindow
from lusjax.blines.lungnet.findings import Glance, judge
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


class LiveReader:
    """Reads frames of one size, at a steady rate. It holds one window of them."""

    def __init__(self, settings: DetectionSettings, reader: Reader, rate_hz: float) -> None:
        self._settings, self._reader, self._rate_hz = settings, reader, rate_hz
        self._step = max(1, int(STEP_S * rate_hz))
        self._lookahead = int(LOOKAHEAD_S * rate_hz)
        self._window = LiveWindow(rate_hz, WINDOW_S, settings.grid, settings.sector)
        self._tracker = Tracker(settings.grid[1], rate_hz)
        self._tally = Tally(settings, rate_hz, self._window.length)
        self._answered = self._looked = 0  # counts of frames

    @property
    def summary(self) -> Summary:
        """The figures of the worst moment so far, with the doubts of all of them."""
        return self._tally.summary

    def push(self, picture: Picture) -> list[FrameLines]:
        """Take the next frame, and give the lines of any frames that have waited long enough."""
        self._window.add(picture)
        waiting = self._window.end - self._answered - self._lookahead
        return self._answer(self._window.end - self._lookahead) if waiting >= self._step else []

    def flush(self) -> list[FrameLines]:
        """The lines of the frames that are still waiting."""
        return self._answer(self._window.end) if self._answered < self._window.end else []

    def _answer(self, stop: int) -> list[FrameLines]:
        frames = [FrameLines(index, index / self._rate_hz, None) for index in range(self._answered, stop)]
        self._answered, strengths = stop, [0.0] * len(frames)
        segment, end = self._window.segment(), self._window.end
        self._tally.no_scan = self._window.reason
        glance = Glance.of(segment, self._reader.lung_check, self._rate_hz) if segment else None
        view = self._cover(segment, glance) if segment and glance else None
        if segment and view:
            places = {index: place for place, index in enumerate(segment.frames.tolist())}
            for number, frame in enumerate(frames):
                if (place := places.get(frame.index)) is not None:
                    tracks = self._tracker.number(frame.index, view.covers[place].runs)
                    frames[number] = view.draw(frame, place, tracks)
                    strengths[number] = view.covers[place].strength
        if end >= SHORTEST_VIEW_S * self._rate_hz:
            self._tally.add_frames(frames, strengths, glance)
        if end - self._looked >= self._window.length:
            unseen = Look((end - self._looked) / self._rate_hz)
            self._tally.add_window(glance, Look.of(view.plan) if view else unseen)
            self._looked = end
        return frames

    def _cover(self, segment: Segment, glance: Glance) -> CoveredView | None:
        if judge([glance], self._settings.lung_threshold).reason:
            return None
        aerated = float(glance.probabilities[0])
        return cover_view(segment, aerated, self._rate_hz, self._settings, self._reader)
