"""The zones of the chest by each protocol, and the plan of an exam."""

import re
import unicodedata
from dataclasses import dataclass

TOTALS, ZONES, WIDE = "exam_totals.csv", "exam_zones.csv", "exam_wide.csv"


@dataclass(frozen=True)
class Protocol:
    """A chart of the chest. Each side's zones are numbered down each column in turn, from the sternum out.

    That numbering affects only the chart's labels, and not the totals.

    Attributes:
        left_rows: How many of the rows the left side has; the heart may hide the rest.
        key: What the headings stand for, where they are short.
    """

    columns: tuple[str, ...]
    rows: tuple[str, ...]
    left_rows: int
    key: str = ""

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
        ("PS", "MC", "AA", "MA"),
        ("2nd space", "3rd space", "4th space", "5th space"),
        3,
        "PS parasternal, MC mid-clavicular, AA anterior axillary, MA mid-axillary",
    ),
}


@dataclass
class ExamPlan:
    """Whose exam it is, when, and by which protocol. Each of its clips is listed with its `id` and a zone.

    Attributes:
        visit: As the user wrote it; or under pseudonyms, its number.
        visit_number: Counts a patient's visits from 1, in the order of time. 0 without a patient or visit.
        visit_pseudonym: The visit's entry in the key, by which a visit that is added later can still be
            ordered.
        date: As the user wrote it beside the visit; or under pseudonyms, its entry in the key.
    """

    name: str
    size: int
    patient: str = ""
    visit: str = ""
    visit_number: int = 0
    visit_pseudonym: str = ""
    id: int = 0
    date: str = ""

    @property
    def protocol(self) -> Protocol:
        """The chart that its zones belong to."""
        return PROTOCOLS[self.size]

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The same for one exam, however its names are typed."""
        return name_key(self.patient), name_key(self.visit), name_key(self.name), name_key(self.date)

    @property
    def title(self) -> str:
        """Its patient, visit and name, without saying any twice."""
        visit = f"visit {self.visit}" if self.visit.isdecimal() else self.visit
        return " · ".join(filter(None, (self.patient, visit, self._own_name)))

    @property
    def visit_title(self) -> str:
        """What tells it from its patient's other exams."""
        if not self.patient:
            return self.title
        parts = dict.fromkeys((str(self.visit_number), self.visit, self._own_name))
        return " · ".join(filter(None, parts))

    @property
    def _own_name(self) -> str:
        """What its name adds to its patient and visit: nothing, in "P1 visit 1"."""
        said = {*_words(self.patient), *_words(self.visit), *(["visit"] if self.visit else [])}
        return "" if said and set(_words(self.name)) <= said else self.name


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def name_key(name: str) -> str:
    """The same for a name in any case, spacing or encoding of accents, and for 007 and a spreadsheet's 7."""
    key = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return key.lstrip("0") or "0" if key.isdecimal() else key
