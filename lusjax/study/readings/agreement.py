"""A study's agreement: each reader against the machine, and against each other reader."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from lusjax.metrics.agreement import Agreement, Rating, compare
from lusjax.metrics.bootstrap import MIN_PATIENTS
from lusjax.study.readings import ADJUDICATOR, Reading, Verdict, rater_key, settle

MACHINE, SETTLED = "machine", "settled readings"


def study_agreement(
    machine: Mapping[str, Rating], readings: Mapping[str, Sequence[Reading]], patients: Mapping[str, str]
) -> list[Agreement]:
    """Every pair of raters that gave the same figure for some clip.

    The adjudicator sees the others' readings, so counts only through the settled readings.

    Args:
        machine: The machine's rating of each clip.
        readings: Each clip's readings.
        patients: Each clip's patient.
    """
    names: dict[str, str] = {}
    ratings: dict[str, dict[str, Rating]] = defaultdict(dict)
    for clip, some in readings.items():
        for reading in filter(_has_figures, some):
            names.setdefault(key := rater_key(reading.rater), reading.rater or "labels")
            ratings[key][clip] = _rating(reading)
    readers = [(names[key], ratings[key]) for key in sorted(names) if key != ADJUDICATOR]
    against_machine = list(readers)
    if len(readers) > 1 or ADJUDICATOR in names:
        verdicts = {clip: settle(some) for clip, some in readings.items()}
        settled = {clip: _rating(one) for clip, one in verdicts.items() if one.assessable is not None}
        against_machine.append((SETTLED, settled))
    pairs = [*(((MACHINE, machine), reader) for reader in against_machine), *combinations(readers, 2)]
    compared = (compare(first, second, patients) for first, second in pairs)
    return [pair for pair in compared if pair.counts or pair.scores or pair.assessed_by_one]


def agreement_notes(agreements: Sequence[Agreement], readings: Mapping[str, Sequence[Reading]]) -> list[str]:
    """What must be known before the figures are quoted."""
    notes = []
    rated = [reading for some in readings.values() for reading in some if reading.rates]
    if accepted := sum(reading.accepted for reading in rated):
        notes.append(
            f"Readings that accept the machine's figures: {accepted} of {len(rated)}. They agree with it by "
            "construction; validate it on blind readings."
        )
    if blind := sum(reading.blind for reading in rated):
        notes.append(f"Readings made blind: {blind} of {len(rated)}.")
    paired = [one for pair in agreements for one in (pair.counts, pair.scores) if one]
    if any(estimate.interval_95 is None for one in paired for estimate in one.figures.values()):
        notes.append(
            f"A figure has no interval if it rests on fewer than {MIN_PATIENTS} patients, or if leaving one "
            "of them out never changes it, or leaves it undefined."
        )
    return notes


def _has_figures(reading: Reading) -> bool:
    return _rating(reading) != Rating()


def _rating(said: Reading | Verdict) -> Rating:
    return Rating(said.b_line_count, said.lus_score, bool(said.assessable))
