"""The pictures of a clip in a results folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lusjax.clip import ClipStream
from lusjax.io.results import Record, lines_from_record
from lusjax.report.blines import clip_view
from lusjax.report.overlay import overlay_mp4, overlay_png
from lusjax.report.page import VIEW
from lusjax.report.privacy import Visible, visible_clip
from lusjax.sector import Sector

PICTURE, VIDEO = "{}.png", "{}.mp4"
DRAWINGS = {PICTURE: overlay_png, VIEW: clip_view, VIDEO: overlay_mp4}


class Illustrator:
    """Draws a clip's pictures, which share the work of finding what may be shown."""

    def __init__(self, open_clip: Callable[[Path], ClipStream], given_sector: Sector | None) -> None:
        self._open, self._given_sector = open_clip, given_sector
        self.forget()

    def forget(self) -> None:
        """Let go of the last clip, whose frames may fill much memory."""
        self._path: Path | None = None
        self._shown: Visible | None = None

    def draw(self, pattern: str, path: Path, record: Record) -> bytes | None:
        if path != self._path:
            self.forget()
            self._lines = lines_from_record(record)
            self._shown = visible_clip(self._open(path), self._lines, self._given_sector)
            self._path = path
        if self._shown is None:
            return None
        stream, mask, frames = self._shown
        lines = self._lines
        if not lines.summary.assessable:  # it has no worst frame, and its middle one may be blanked
            lines = replace(lines, summary=replace(lines.summary, worst_frame=frames[len(frames) // 2]))
        return DRAWINGS[pattern](stream, lines, mask)
