"""Exams: each zone's worst figures, and totals over the zones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lusjax.study.protocols import PROTOCOLS

NOT_ASSESSABLE, FAILED = "not assessable", "failed"


@dataclass(frozen=True)
class Zone:
    """A clip's figures, or a zone's worst figures among its clips.

    Attributes:
        source: The clip with the worst score, or one that could not be assessed.
        missing: Why a figure is None.
    """

    source: str | None = None
    b_line_count: int | None = None
    lus_score: int | None = None
    percent_pleura: float | None = None
    missing: str | None = None


@dataclass(frozen=True)
class Exam:
    """Every zone of an exam's protocol, missing or not."""

    zones: Mapping[str, Zone]

    @classmethod
    def of(cls, size: int, clips: Mapping[str, Sequence[Zone]]) -> "Exam":
        """Score an exam from the figures of each zone's clips."""
        return cls({zone: _worst(clips.get(zone, ())) for zone in PROTOCOLS[size].zones})

    @property
    def missing(self) -> list[str]:
        """The zones that lack a figure."""
        return [name for name, zone in self.zones.items() if zone.missing]

    def zones_with(self, figure: str) -> dict[str, int]:
        """The `b_line_count` or `lus_score` of each zone that has one."""
        values = {name: getattr(zone, figure) for name, zone in self.zones.items()}
        return {name: value for name, value in values.items() if value is not None}

    def partial_sum(self, figure: str) -> int | None:
        """The sum over the zones that have the figure, if any has."""
        values = self.zones_with(figure).values()
        return sum(values) if values else None

    def total(self, figure: str) -> int | None:
        """The protocol's total, or None if a zone lacks the figure: a missing zone is not a normal one."""
        return self.partial_sum(figure) if len(self.zones_with(figure)) == len(self.zones) else None


def _worst(clips: Sequence[Zone]) -> Zone:
    """A clip that cannot be assessed is passed over. One whose figure is still unknown may be the worst."""
    counted = [clip for clip in clips if clip.missing not in (NOT_ASSESSABLE, FAILED)]
    if not counted:
        return clips[0] if clips else Zone(missing="no clip")

    def most(figure: str) -> Any:
        values = [getattr(clip, figure) for clip in counted]
        return None if None in values else max(values)

    worst = max(counted, key=lambda clip: (clip.lus_score or 0, clip.b_line_count or 0))
    missing = next((clip.missing for clip in counted if clip.missing), None)
    return Zone(worst.source, most("b_line_count"), most("lus_score"), most("percent_pleura"), missing)
