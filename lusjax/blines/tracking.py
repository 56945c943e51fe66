"""Give each B-line one number through all the frames that show it."""

from collections.abc import Sequence

from lusjax.blines.cover import Run

LONGEST_GAP_S = 0.25
TOP_SPEED = 0.5  # sector widths a second


class Tracker:
    """Joins each run to the nearest recent one that it could have moved from, closest pairs first."""

    def __init__(self, beams: int, frame_rate_hz: float) -> None:
        self._gap = 1 + max(1, round(LONGEST_GAP_S * frame_rate_hz))
        self._step = beams * min(TOP_SPEED / frame_rate_hz, 0.06)
        self._recent: dict[int, tuple[int, Run]] = {}
        self._tracks = 0

    def number(self, frame: int, runs: Sequence[Run]) -> list[int]:
        """The track of each of a frame's `runs`. Frames must come in order."""
        self._recent = {track: last for track, last in self._recent.items() if frame - last[0] <= self._gap}
        pairs = [
            (abs(run.centre - old.centre) + frame - then, place, track)
            for place, run in enumerate(runs)
            for track, (then, old) in self._recent.items()
            if abs(run.centre - old.centre)
            <= self._step * (frame - then) ** 0.5 + max(run.width, old.width) / 2
        ]
        tracks: dict[int, int] = {}
        for _, place, track in sorted(pairs):
            if place not in tracks and track not in tracks.values():
                tracks[place] = track
        for place, run in enumerate(runs):
            if place not in tracks:
                tracks[place], self._tracks = self._tracks, self._tracks + 1
            self._recent[tracks[place]] = frame, run
        return [tracks[place] for place in range(len(runs))]
