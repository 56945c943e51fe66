"""A study's agreement: each reader against the machine, and against each other reader."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from statistics import median_high

from lusjax.metrics.agreement import Agreement, Rating, compare
from lusjax.metrics.bootstrap import MIN_PATIENTS
from lusjax.study.readings import ADJUDICATOR, Reading, Verdict, rater_key, settle

MACHINE, SETTLED = "machine", "settled readings"
MOST_PAIRED_READERS = 8  # More have too many pairs to read, and their number grows as the square.

Ratings = dict[str, Rating]


def study_agreement(
    machine: Mapping[str, Rating], readings: Mapping[str, Sequence[Reading]], patients: Mapping[str, str]
) -> list[Agreement]:
    """Each of `rater_pairs` that gave the same figure for some clip.

    Args:
        machine: The machine's rating of each clip.
        readings: Each clip's readings.
        patients: Each clip's patient.
    """
    compared = (compare(first, second, patients) for first, second in rater_pairs(machine, readings))
    return [pair for pair in compared if pair.counts or pair.scores or pair.assessed_by_one]


def rater_pairs(
    machine: Mapping[str, Rating], readings: Mapping[str, Sequence[Reading]]
) -> list[tuple[tuple[str, Ratings], tuple[str, Ratings]]]:
    """Who is compared with whom, as a name and a rating of each clip.

    The machine is compared with each reader, and with the settled readings. Each reader is compared with each
    other reader, or in a large panel with the others' median. The adjudicator has seen the others' readings,
    so is compared with nobody.
    """
    names: dict[str, str] = {}
    ratings: dict[str, Ratings] = defaultdict(dict)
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
    among = combinations(readers, 2) if len(readers) <= MOST_PAIRED_READERS else _against_the_rest(readers)
    return [*(((MACHINE, dict(machine)), reader) for reader in against_machine), *among]


def _against_the_rest(
    readers: Sequence[tuple[str, Ratings]],
) -> Iterator[tuple[tuple[str, Ratings], tuple[str, Ratings]]]:
    panel: dict[str, Counter[Rating]] = defaultdict(Counter)
    for _, ratings in readers:
        for clip, rating in ratings.items():
            panel[clip][rating] += 1

    @cache
    def of_the_rest(clip: str, own: Rating) -> Rating:
        return _median(list((panel[clip] - Counter([own])).elements()))

    for name, ratings in readers:
        rest = {clip: of_the_rest(clip, own) for clip, own in ratings.items() if panel[clip].total() > 1}
        yield (name, ratings), (f"all but {name}", rest)


def _median(ratings: Sequence[Rating]) -> Rating:
    """Not assessable if most say so. Of two figures in the middle, the higher."""
    if 2 * sum(rating.assessable for rating in ratings) < len(ratings):
        return Rating(assessable=False)
    counts = [rating.b_line_count for rating in ratings if rating.b_line_count is not None]
    scores = [rating.lus_score for rating in ratings if rating.lus_score is not None]
    return Rating(median_high(counts) if counts else None, median_high(scores) if scores else None)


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
    if any(pair.refusals_scored for pair in agreements):
        notes.append(
            "Among the scores, the machine's refusal of tissue or fluid counts as a 3. Any other refusal of "
            "a clip that the other rater scored 3 counts as a 0."
        )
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
