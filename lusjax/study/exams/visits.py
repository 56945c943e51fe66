"""The order of a patient's visits, which people write as dates, as times since the start, or as words."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from dateutil import parser

from lusjax.errors import LusjaxError
from lusjax.study.protocols import ExamPlan, name_key

_START = re.compile(r"(baseline|screening|admission|enrol+ment|inclusion|pre|before)\b")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d\d(\d\d)?\b")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|\d{{4}}[/.-]\d\d?[/.-]\d|(?=.*\d).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
)
_DAYS = {"hour": 1 / 24, "hr": 1 / 24, "day": 1, "week": 7, "wk": 7, "month": 30.4, "mo": 30.4, "year": 365}
_DAYS |= {unit[0]: days for unit, days in _DAYS.items()}
_NUMBER, _UNIT = r"((?<![a-z])-?\d+(?:\.\d+)?|\d+)", rf"(?<![a-z])({'|'.join(_DAYS)})s?(?![a-z])"


def number_visits(plans: Sequence[ExamPlan]) -> None:
    """Set each exam's `visit_number`. Where a patient's exams state no visit, their names stand for it.

    Dates, numbers and times such as "day 3" or "6 weeks" are put in order, after a word such as "baseline".
    Other words, and a mixture of kinds, stay in the order in which they were first listed.
    """
    patients: dict[str, list[ExamPlan]] = {}
    for plan in (plan for plan in plans if plan.patient or plan.visit):
        patients.setdefault(name_key(plan.patient), []).append(plan)
    conventions = _day_first(_label(plan) for plan in plans)
    for own in patients.values():
        labels = list(dict.fromkeys(map(_label, own)))
        numbers, *others = (_numbers(labels, day_first) for day_first in conventions)
        if any(other != numbers for other in others):
            raise LusjaxError(
                f"the order of the visits {', '.join(labels[:4])} depends on whether the day or the month "
                "comes first; write dates as 2026-03-14"
            )
        for plan in own:
            plan.visit_number = numbers[_label(plan)]


def _label(plan: ExamPlan) -> str:
    return name_key(plan.visit) or name_key(plan.name).removeprefix(name_key(plan.patient)).strip(" _-")


def _day_first(labels: Iterable[str]) -> list[bool]:
    """The readings of a date such as 03/04/2026 that fit every date of the study. With dots, it is one."""
    dates = list(filter(None, map(_YEAR_LAST.match, labels)))
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    return [day_first] if day_first != month_first else [True, False]


def _numbers(labels: Collection[str], day_first: bool) -> dict[str, int]:
    times = {label: _time(label, day_first) for label in labels if not _START.match(label)}
    kinds = {kind for kind, _ in times.values()}
    is_ordered = len(kinds) == 1 and kinds != {"word"}
    keys = {
        label: (label in times, times[label][1] if is_ordered and label in times else (place,))
        for place, label in enumerate(labels)
    }
    ranks = sorted(set(keys.values()))
    return {label: ranks.index(key) + 1 for label, key in keys.items()}


def _time(label: str, day_first: bool) -> tuple[str, tuple[float, ...]]:
    """What kind of time a label gives, and a key that orders those of its kind."""
    if _DATE.match(label):
        try:
            is_day_first = day_first and bool(_YEAR_LAST.match(label))
            date = parser.parse(label, default=datetime(2000, 1, 1), dayfirst=is_day_first, ignoretz=True)
        except (ValueError, OverflowError):
            pass
        else:
            return "date", tuple(date.timetuple())
    numbers, units = [float(number) for number in re.findall(_NUMBER, label)], re.findall(_UNIT, label)
    if len(numbers) == len(units) == 1:
        return "days", (numbers[0] * _DAYS[units[0]],)
    return ("number", tuple(numbers)) if len(numbers) == 1 else ("word", ())
