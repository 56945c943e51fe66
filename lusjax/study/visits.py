"""The order of a patient's visits: that of time where their labels show it, and otherwise the listed one.

- Visits that each have a `date`, or are dates such as `2026-03-02`, `2.3.2026` and `2 Mar 2026`, go by date.
  If the order depends on whether the day or the month is first, and no date of the study tells, the command
  stops.
- `2` and `V10` go by number, and `12h`, `day 3` and `6 weeks` by time. A `baseline`, `screening` or
  `admission` that is listed first stays first.
- Two visits named `pre X` and `post X` go in that order.
- Anything else, such as `15 Dec`, `pre-discharge`, `T-1` or a mixture of kinds, stays as it was first listed.
  A table of all a patient's visits lists them anew.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from dateutil import parser

from lusjax.errors import LusjaxError
from lusjax.study.protocols import ExamPlan, name_key

DateOrder = Literal["day first", "month first", "year first"]

_START = re.compile(r"baseline|screening|admission|enrol+ment|inclusion")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d\d)(\d\d)?\b")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|\d{{4}}[/.-]\d|(19|20)\d{{6}}\b"
    r"|(?=.*\d).*(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
)
_DAYS = {"hour": 1 / 24, "hr": 1 / 24, "day": 1, "week": 7, "wk": 7, "month": 30.4, "mo": 30.4, "year": 365}
_DAYS |= {unit[0]: days for unit, days in _DAYS.items()} | {"min": 1 / 1440, "minute": 1 / 1440, "pod": 1}
_UNIT = rf"(?P<unit>{'|'.join(_DAYS)})s?"
_AMOUNT = r"(?P<amount>[-+]?\d+(?:\.\d+)?)"
# "D-1" may be the day before or the first, so a hyphen after the unit is no time.
_TIMES = (re.compile(rf"{_AMOUNT}[ _-]?{_UNIT}"), re.compile(rf"{_UNIT}(?:[ _]|(?!-)){_AMOUNT}"))
_IN_HOURS = re.compile(r"(?<![a-z])h")
# "30m" may be minutes, "06h" a time of day, and "day 1" the day on which the hours began.
_UNCLEAR_BESIDE_HOURS = re.compile(r"\d ?m$|^0\d ?h|^d(ay)?[ _]?[01]$")
_COUNT = re.compile(
    r"(?P<word>v|visit|t|time ?point|exam|scan|session|follow.?up|fu|)(?P<gap>[ _#-]*)(?P<count>\d{1,3})"
)


def number_visits(plans: Sequence[ExamPlan]) -> None:
    """Set each exam's `visit_number`. Where a patient's exams state no visit, their names stand for it.

    The order of `plans` is kept unless their dates, or else all of their labels, show another.
    """
    patients: dict[str, list[ExamPlan]] = {}
    for plan in (plan for plan in plans if plan.patient or plan.visit):
        patients.setdefault(name_key(plan.patient), []).append(plan)
    of_labels, of_dates = date_orders(map(_label, plans)), date_orders(plan.date for plan in plans)
    for own in patients.values():
        listed = list(dict.fromkeys((_label(plan), plan.date) for plan in own))
        first, *others = (_by_label(listed, order) for order in of_labels)
        if any(other != first for other in others):
            raise LusjaxError(
                f"the order of the visits {', '.join(label for label, _ in listed[:4])} depends on whether "
                "the day or the month comes first; write dates as 2026-03-14"
            )
        dated, *others = (_by_date(first, order) for order in of_dates)
        visits = first if any(other != dated for other in others) else dated
        for plan in own:
            plan.visit_number = visits.index((_label(plan), plan.date)) + 1


def date_orders(labels: Iterable[str]) -> list[DateOrder]:
    """The ways to read a date such as 03/04/2026 that fit every date of the study. Dots mean day first."""
    dates = list(filter(None, map(_YEAR_LAST.match, labels)))
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    orders: list[DateOrder] = ["day first", "month first"]
    if day_first != month_first:
        orders = orders[:1] if day_first else orders[1:]
    if dates and not month_first and all(date[2] == "-" and not date[5] for date in dates):  # 26-03-02
        orders.append("year first")
    return orders


def parse_date(label: str, order: DateOrder) -> datetime | None:
    """The moment that a label names. None for other text, and for a date without a year."""
    if not _DATE.match(label.casefold()):
        return None
    is_short = bool(_YEAR_LAST.match(label))
    flags = {"dayfirst": is_short and order == "day first", "yearfirst": is_short and order == "year first"}
    try:
        one, other = (parser.parse(label, default=datetime(y, 1, 1), ignoretz=True, **flags) for y in (4, 8))
    except (ValueError, OverflowError):
        return None
    return one if one == other else None


def _label(plan: ExamPlan) -> str:
    return name_key(plan.visit) or name_key(plan.name).removeprefix(name_key(plan.patient)).strip(" _-")


def _by_date(visits: list[tuple[str, str]], order: DateOrder) -> list[tuple[str, str]]:
    dates = {visit: moment for visit in visits if (moment := parse_date(visit[1], order))}
    return sorted(visits, key=dates.__getitem__) if len(dates) == len(visits) else visits


def _by_label(visits: list[tuple[str, str]], order: DateOrder) -> list[tuple[str, str]]:
    labels = [label for label, _ in visits]
    ranked = _ranked(labels, order) if len(set(labels)) == len(labels) else None
    return sorted(visits, key=lambda visit: ranked.index(visit[0])) if ranked else visits


def _ranked(labels: list[str], order: DateOrder) -> list[str] | None:
    """The labels in the order of time, or None unless that is certain."""
    if len(labels) == 2 and labels[0].startswith("post") and labels[1] == f"pre{labels[0][4:]}":
        return labels[::-1]
    leading = next((place for place, label in enumerate(labels) if not _START.fullmatch(label)), 0)
    starts = labels[:leading] or [label for label in labels if label == "baseline"]
    times = {label: _time(label, order) for label in labels if label not in starts}
    kinds, moments = {kind for kind, _ in times.values()}, {moment for _, moment in times.values()}
    if len(kinds) != 1 or None in kinds or len(moments) < len(times):
        return None
    if any(map(_IN_HOURS.search, times)) and any(map(_UNCLEAR_BESIDE_HOURS.search, times)):
        return None
    # A baseline that is not listed first may follow a run-in visit: day -7, or visit 1.
    if starts and not leading and ("date" in kinds or min(moments) <= (0 if "days" in kinds else 1)):
        return None
    return starts + sorted(times, key=lambda label: times[label][1])


def _time(label: str, order: DateOrder) -> tuple[str | None, Any]:
    """What kind of time a label gives, if any, and a key that orders those of its kind."""
    if moment := parse_date(label, order):
        return "date", moment
    if time := next(filter(None, (pattern.fullmatch(label) for pattern in _TIMES)), None):
        return "days", float(time["amount"]) * _DAYS[time["unit"]]
    if count := _COUNT.fullmatch(label):
        return _count(count["word"], count["gap"].endswith("-"), int(count["count"]))
    return None, None


def _count(word: str, has_hyphen: bool, number: int) -> tuple[str | None, int]:
    """A hyphen may be a minus sign. It is one in "-1", and likely in "T-1", or in "V-1" beside "V0"."""
    if not word:
        return "count of ", -number if has_hyphen else number
    if has_hyphen and word.startswith("t"):
        return None, number
    return f"count of {'' if word in ('v', 'visit') else word}{'-' * has_hyphen}", number
