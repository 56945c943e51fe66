"""Exams: the zones of the chest, and totals over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lusjax.lines import Summary


@dataclass(frozen=True)
class Protocol:
    """A chart of the chest. Each side's zones are numbered down each column in turn, from the sternum out.

    Attributes:
        left_rows: How many of the rows the left side has; the heart may hide the rest.
    """

    columns: tuple[str, ...]
    rows: tuple[str, ...]
    left_rows: int

    def zone(self, side: str, column: int, row: int) -> str | None:
        """The name of a place on the chart, such as R3, or None where there is no zone."""
        rows = len(self.rows) if side == "R" else self.left_rows
        return f"{side}{column * rows + row + 1}" if row < rows else None

    @property
    def zones(self) -> list[str]:
        """Every zone's name, the right side first."""
        sides = (("R", len(self.rows)), ("L", self.left_rows))
        return [f"{side}{number + 1}" for side, rows in sides for number in range(rows * len(self.columns))]


PROTOCOLS = {
    6: Protocol(("",), ("1", "2", "3"), 3),  # Six-zone protocols do not agree on where the zones are.
    8: Protocol(("anterior", "lateral"), ("upper", "lower"), 2),
    12: Protocol(("anterior", "lateral", "posterior"), ("upper", "lower"), 2),
    28: Protocol(
        ("parasternal", "mid-clavicular", "anterior axillary", "mid-axillary"),
        ("2nd space", "3rd space", "4th space", "5th space"),
        3,
    ),
}


@dataclass(frozen=True)
class Zone:
    """A zone's worst figures among its clips. A missing zone has a reason, and None for each figure.

    Attributes:
        source: The clip with the worst score, or one that could not be assessed.
    """

    source: str | None = None
    b_line_count: int | None = None
    lus_score: int | None = None
    percent_pleura: float | None = None
    missing: str | None = None


@dataclass(frozen=True)
class Exam:
    """An exam with every zone of its protocol, missing or not."""

    name: str
    zones: Mapping[str, Zone]

    @classmethod
    def of(cls, name: str, size: int, clips: Mapping[str, Sequence[tuple[str, Summary | None]]]) -> "Exam":
        """Score an exam from each zone's (source, summary) pairs. A clip that failed has no summary."""
        return cls(name, {zone: _worst(clips.get(zone, ())) for zone in PROTOCOLS[size].zones})

    @property
    def protocol(self) -> Protocol:
        """The chart that the zones belong to."""
        return PROTOCOLS[len(self.zones)]

    @property
    def missing(self) -> list[str]:
        """The zones that have no figures."""
        return [name for name, zone in self.zones.items() if zone.missing]

    def partial_sum(self, figure: str) -> int | None:
        """The sum of `b_line_count` or `lus_score` over the zones that were assessed, if any were."""
        values = [getattr(zone, figure) for zone in self.zones.values() if not zone.missing]
        return sum(values) if values else None

    def total(self, figure: str) -> int | None:
        """The protocol's total, or None if a zone is missing: a missing zone is not a normal one."""
        return None if self.missing else self.partial_sum(figure)


def _worst(clips: Sequence[tuple[str, Summary | None]]) -> Zone:
    assessed = [(source, summary) for source, summary in clips if summary and summary.assessable]
    if not clips:
        return Zone(missing="no clip")
    if not assessed:
        source, summary = clips[0]
        return Zone(source, missing="not assessable" if summary else "failed")
    source, worst = max(assessed, key=lambda clip: (clip[1].lus_score, clip[1].b_line_count))
    count = max(summary.b_line_count or 0 for _, summary in assessed)
    return Zone(source, count, worst.lus_score, max(summary.percent_pleura or 0.0 for _, summary in assessed))
