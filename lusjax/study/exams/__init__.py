"""Exams: each zone's worst figures, and totals over the zones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from lusjax.lines import MOST_LINES
from lusjax.study.protocols import PROTOCOLS
from lusjax.study.readings import MAX_SCORE, SIGNS

NOT_ASSESSABLE, FAILED, UNRESOLVED, PARTLY_READ = "not assessable", "failed", "unresolved", "partly read"
POSITIVE_LINES = 3  # the B-lines that make a zone positive (Volpicelli et al., 2012)
_POSITIVE_ZONES = 2  # on each side, that make an exam positive
_MOST = {"b_line_count": MOST_LINES, "lus_score": MAX_SCORE}


@dataclass(frozen=True)
class Zone:
    """A clip's figures, or a zone's worst figures among its clips.

    Attributes:
        source: The clip that is unresolved or has the worst score, or one that could not be assessed.
        missing: Why it has no score, or why its score does not stand. A reader may score it without a count.
        finding: The tissue or fluid that a clip shows, if any.
        doubts: Why the figures may be wrong.
        signs: What the readers say of each of `SIGNS`, where they do.
        clips: A zone's clips, the worst first.
    """

    source: str | None = None
    b_line_count: int | None = None
    lus_score: int | None = None
    percent_pleura: float | None = None
    missing: str | None = None
    finding: str | None = None
    doubts: tuple[str, ...] = ()
    signs: Mapping[str, bool] = field(default_factory=dict)
    clips: tuple["Zone", ...] = field(default=(), compare=False)

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of its clips, the worst first."""
        return tuple(clip.source for clip in self.clips if clip.source)

    @property
    def positive(self) -> bool | None:
        """Whether it has three B-lines, or is white or airless. None where that is not known."""
        if (self.b_line_count or 0) >= POSITIVE_LINES or (self.lus_score or 0) > 1:
            return True
        if self.missing in (None, PARTLY_READ) and self.b_line_count is not None:
            return False
        return None if self.lus_score is None else self.lus_score > 0

    def bounds(self, figure: str) -> tuple[int, int]:
        """The least and the most that its `b_line_count` or `lus_score` can be."""
        if (value := getattr(self, figure)) is not None:
            return value, value
        least = max((getattr(clip, figure) or 0 for clip in self.clips), default=0)
        return least, max(least, _MOST[figure])


@dataclass(frozen=True)
class Exam:
    """Every zone of an exam's protocol, missing or not. A figure is a field of `Zone`, or `positive`."""

    zones: Mapping[str, Zone]

    @classmethod
    def of(cls, size: int, clips: Mapping[str, Sequence[Zone]]) -> "Exam":
        """Score an exam from the figures of each zone's clips."""
        return cls({zone: _worst(clips.get(zone, ())) for zone in PROTOCOLS[size].zones})

    @property
    def missing(self) -> list[str]:
        """The zones that lack a score or are disputed, among them the unresolved."""
        return [name for name, zone in self.zones.items() if zone.missing]

    @property
    def unresolved(self) -> list[str]:
        """The zones with a clip of tissue or fluid that no reader has settled."""
        return [name for name, zone in self.zones.items() if zone.missing == UNRESOLVED]

    @property
    def doubted(self) -> list[str]:
        """The zones whose figures are in doubt."""
        return [name for name, zone in self.zones.items() if zone.doubts]

    @property
    def positive_zones(self) -> int | None:
        """How many zones are positive, or None if that is not known of one."""
        return self.total("positive")

    @property
    def is_positive(self) -> bool | None:
        """Whether each side has two positive zones, or None if that hangs on zones that are not known."""
        sides = [[zone.positive for name, zone in self.zones.items() if name[0] == side] for side in "RL"]
        if all(side.count(True) >= _POSITIVE_ZONES for side in sides):
            return True
        return None if all(len(side) - side.count(False) >= _POSITIVE_ZONES for side in sides) else False

    @property
    def mean_percent_pleura(self) -> float | None:
        """The mean over the zones, or None if one lacks it."""
        return None if self.total("percent_pleura") is None else self.partial_mean("percent_pleura")

    def zones_with(self, figure: str) -> dict[str, int]:
        """The figure of each zone that has it."""
        values = {name: getattr(zone, figure) for name, zone in self.zones.items()}
        return {name: value for name, value in values.items() if value is not None}

    def partial_sum(self, figure: str) -> int | None:
        """The sum over the zones that have the figure, if any has."""
        values = self.zones_with(figure).values()
        return sum(values) if values else None

    def partial_mean(self, figure: str) -> float | None:
        """The mean over the zones that have the figure, if any has."""
        values = self.zones_with(figure).values()
        return round(fmean(values), 2) if values else None

    def total(self, figure: str) -> int | None:
        """The protocol's total, or None if a zone lacks the figure: a missing zone is not a normal one."""
        return self.partial_sum(figure) if len(self.zones_with(figure)) == len(self.zones) else None

    def whole(self, figure: str) -> float | None:
        """The exam's figure: a mean of percentages, and otherwise the total."""
        return self.mean_percent_pleura if figure == "percent_pleura" else self.total(figure)

    def bounds(self, figure: str) -> tuple[int, int]:
        """The least and the most that the total can be, whatever the zones without the figure hold."""
        lows, highs = zip(*(zone.bounds(figure) for zone in self.zones.values()), strict=True)
        return sum(lows), sum(highs)


def _worst(clips: Sequence[Zone]) -> Zone:
    """A clip that cannot be assessed is passed over. One whose figure is still unknown may be the worst."""
    passed_over = [clip for clip in clips if clip.missing in (NOT_ASSESSABLE, FAILED)]
    counted = sorted((clip for clip in clips if clip not in passed_over), key=_sickness, reverse=True)
    ranked, signs = (*counted, *passed_over), _signs(clips)
    if not counted:
        return replace(clips[0], doubts=(), signs=signs, clips=ranked) if clips else Zone(missing="no clip")
    missing = next((clip.missing for clip in counted if clip.missing), None)

    def most(figure: str) -> Any:
        values = [getattr(clip, figure) for clip in counted]
        return None if missing == UNRESOLVED or None in values else max(values)

    return Zone(
        counted[0].source,
        most("b_line_count"),
        most("lus_score"),
        most("percent_pleura"),
        missing,
        finding=next((clip.finding for clip in counted if clip.finding), None),
        doubts=tuple(dict.fromkeys(doubt for clip in ranked for doubt in clip.doubts)),
        signs=signs,
        clips=ranked,
    )


def _sickness(clip: Zone) -> tuple[bool, int, int]:
    return clip.missing == UNRESOLVED, clip.lus_score or 0, clip.b_line_count or 0


def _signs(clips: Sequence[Zone]) -> dict[str, bool]:
    """A zone shows a sign if any of its clips does, but slides only if all do."""
    said = {sign: [clip.signs[sign] for clip in clips if sign in clip.signs] for sign in SIGNS}
    return {sign: all(some) if sign == "sliding" else any(some) for sign, some in said.items() if some}
