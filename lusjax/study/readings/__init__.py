"""What readers say of a study's clips, and what stands when several have read one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

ADJUDICATOR = "adjudicator"  # the rater whose word settles a disagreement
MAX_COUNT = 30  # More than any rib space holds, and less than the codes that people type for "missing".
MAX_SCORE = 3
FIGURES = ("b_line_count", "lus_score")

# A drawn line, in the clip's pixels: x and y of its origin, x and y of its end, and its width half-way down.
Mark = tuple[float, float, float, float, float]


@dataclass(frozen=True)
class Reading:
    """One rater's reading of one clip. A figure that was not given is None.

    Attributes:
        has_b_lines: Whether the count is above zero, or what the rater said without counting.
        accepted: Whether the rater took over the machine's figures.
        blind: Whether the page hid the machine's figures.
        lines: By frame, every B-line in it, for the frames that the rater drew on.
    """

    rater: str = ""
    b_line_count: int | None = None
    lus_score: int | None = None
    has_b_lines: bool | None = None
    assessable: bool = True
    note: str = ""
    accepted: bool = False
    blind: bool = False
    lines: dict[int, tuple[Mark, ...]] = field(default_factory=dict)

    @property
    def rates(self) -> bool:
        """Whether it says something of the whole clip, and is not only a note or lines."""
        return not self.assessable or self.has_b_lines is not None or self.lus_score is not None


@dataclass(frozen=True)
class Verdict:
    """What a clip's readings come to. A figure that nobody gave, or that is disputed, is None.

    Attributes:
        status: "read" by one, "agreed", "disputed" or "adjudicated"; or "unread".
        disputed: The figures on which the readers differ, and the adjudicator is silent.
    """

    status: str = "unread"
    b_line_count: int | None = None
    lus_score: int | None = None
    has_b_lines: bool | None = None
    assessable: bool | None = None
    disputed: tuple[str, ...] = ()


def rater_key(rater: str) -> str:
    """The same for one name, whatever its case and spacing."""
    return " ".join(rater.lower().split())


def settle(readings: Sequence[Reading]) -> Verdict:
    """Each figure is the adjudicator's, or else the one that all who gave it agree on. There is no vote.

    Args:
        readings: Of one clip, by different raters.

    Returns:
        The figures that stand, and the names of those that do not.

    >>> verdict = settle([Reading("ann", 3, 1, True), Reading("bo", 4, 1, True)])
    >>> verdict.b_line_count, verdict.lus_score, verdict.disputed
    (None, 1, ('b_line_count',))
    """
    rated = [reading for reading in readings if reading.rates]
    if not rated:
        return Verdict()
    final = [reading for reading in rated if rater_key(reading.rater) == ADJUDICATOR]

    def said(figure: str) -> set:
        given = ({getattr(reading, figure) for reading in group} - {None} for group in (final, rated))
        return next(filter(None, given), set())

    status = "adjudicated" if final else "agreed" if len(rated) > 1 else "read"
    if said("assessable") == {False}:
        return Verdict(status, assessable=False)
    if len(said("assessable")) > 1:
        return Verdict("disputed", disputed=("assessable",))
    values = {figure: said(figure) for figure in (*FIGURES, "has_b_lines")}
    disputed = tuple(figure for figure, given in values.items() if len(given) > 1)
    if "b_line_count" in disputed:
        disputed = tuple(figure for figure in disputed if figure in FIGURES)
    settled = {figure: given.pop() for figure, given in values.items() if len(given) == 1}
    return Verdict("disputed" if disputed else status, assessable=True, disputed=disputed, **settled)
