"""Adding a table's exams to those of a results folder, under pseudonyms if the folder has them.

- A clip that is in another exam is moved. But the command stops if the row may mean another clip of the same
  name: if the clip's file was not given, or is left over in a folder that has been reused.
- If the table lists an earlier exam without some of this command's clips, that exam loses those clips.
- New clips for an exam's empty zones complete it.
- New clips for zones that it already has are second clips of those zones, if the exam has a visit or a date.
  Otherwise they make a second exam, such as `P1 (2)`.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lusjax.io.progress import console, printable
from lusjax.io.tables import Row
from lusjax.study.clip_index import ClipIndex
from lusjax.study.exams.scoring import TISSUE_OR_FLUID
from lusjax.study.exams.user_table import TableExam, read_exams, read_rows
from lusjax.study.inputs import Input
from lusjax.study.listing import Listing
from lusjax.study.listing.entries import Entry, folder_check
from lusjax.study.protocols import ExamPlan, name_key
from lusjax.study.pseudonyms import assign_pseudonyms, read_key
from lusjax.study.visits import number_visits

_NOWHERE = Path("/?")


class ExamTable:
    """A table of exams, checked. Its rows name this command's clips, or else those of an earlier one.

    Args:
        size: The exams' number of zones, where the table does not say.
        inputs: This command's clips.
        real_names: Their names, by their paths, before any pseudonyms.
        earlier: What the folder listed before.
        key: The CSV file of pseudonyms, if the folder has them.
    """

    def __init__(
        self,
        path: Path,
        size: int | None,
        inputs: Sequence[Input],
        real_names: Mapping[Path, str],
        earlier: Sequence[Entry],
        key: Path | None,
    ) -> None:
        rows, self._key = read_rows(path), key
        named = {real_names[item.path]: item for item in inputs}
        own = ClipIndex({name: item.origin for name, item in named.items()})
        others = _earlier_clips(earlier, rows, inputs, key)

        def find(row: Row) -> Hashable:
            if not own.matches(row.text("file")) and others.matches(row.text("file")):
                return others.find(row)
            return named[own.find(row)].path

        self._exams = read_exams(rows, find, size)
        number_visits([exam.plan for exam in self._exams])

    def add_to(self, listing: Listing, entries: Mapping[Path, Entry]) -> None:
        """Put each clip in its exam. An exam keeps its clips from other commands, and others' exams stay.

        Args:
            entries: The listing's entries for this command's files.
        """
        entry_of: dict[Hashable, Entry] = {entry.source: entry for entry in listing.entries}
        entry_of |= entries.items()
        plans = _revealed(listing.exams, self._key) if self._key else listing.exams
        earlier = {plan.identity: plan for plan in plans}
        listed = [entry_of[clip] for exam in self._exams for clip in exam.clips if clip in entry_of]
        self._check_borrowed(listing.entries, entry_of, plans)
        self._check_left_over(listing.entries, entries, plans)
        was_in = {entry.source: entry.exam for entry in listing.entries if entry.exam is not None}
        for entry in listed:
            entry.exam = None
        own, kept = {entry.source for entry in entries.values()}, defaultdict(list)
        for entry in (entry for entry in listing.entries if entry.source not in own):
            kept[entry.exam].append(entry)
        self._rename_namesakes({identity: kept[plan.id] for identity, plan in earlier.items()}, entry_of)
        restated = {earlier[exam.plan.identity].id for exam in self._exams if exam.plan.identity in earlier}
        for entry in entries.values():
            entry.exam = None if entry.exam in restated else entry.exam
            kept[entry.exam].append(entry)

        last_id = max((plan.id for plan in plans), default=0)
        sizes = {plan.identity[0]: plan.size for plan in plans if plan.patient and kept[plan.id]}
        merged = {plan.identity: plan for plan in plans if kept[plan.id] or plan.id in restated}
        for number, exam in enumerate(self._exams, last_id + 1):
            plan, before = exam.plan, merged.get(exam.plan.identity)
            plan.id = before.id if before else number
            if not exam.is_sized:  # A visit that lacks its last zones is not of a smaller protocol.
                same_exam = before.size if before and kept[plan.id] else 0
                plan.size = max(plan.size, same_exam, sizes.get(plan.identity[0], 0))
            _check_fit(exam, kept[plan.id])
            _tell_of_second_clips(exam, kept[plan.id])
            merged[plan.identity] = plan
            for clip in exam.clips.keys() & entry_of.keys():
                entry_of[clip].exam, entry_of[clip].zone = plan.id, exam.clips[clip]
                entry_of[clip].exam_unknown = False
        _tell_of_moves(listing.entries, was_in, plans)
        listing.exams = _one_spelling(self._as_listed(list(merged.values())))
        number_visits([plan for plan in listing.exams if not plan.visit_pseudonym])
        if self._key:
            listing.exams = _hidden(listing.exams, self._key)

    def _check_borrowed(
        self, entries: Sequence[Entry], entry_of: Mapping[Hashable, Entry], plans: Sequence[ExamPlan]
    ) -> None:
        """Refuse a row whose file this export lacks, if another exam has a clip of that name."""
        listed = {entry_of[clip].source for exam in self._exams for clip in exam.clips if clip in entry_of}
        partly_listed = {entry.exam for entry in entries if entry.source not in listed and entry.is_clip}
        searched = {entry.searched for clip, entry in entry_of.items() if isinstance(clip, Path)} - {None}
        plan_of = {plan.id: plan for plan in plans}
        with_files = [exam for exam in self._exams if any(isinstance(clip, Path) for clip in exam.clips)]
        for exam in with_files or self._exams:  # No row names a file of an export that is damaged.
            for entry in (
                entry_of[clip] for clip in exam.clips if isinstance(clip, str) and clip in entry_of
            ):
                if entry.exam is None:
                    is_anothers = entry.searched in searched
                else:
                    was, now = plan_of[entry.exam].identity, exam.plan.identity
                    is_renamed = with_files and entry.exam not in partly_listed and was[0] in ("", now[0])
                    is_anothers = was != now and not is_renamed
                if is_anothers:
                    raise exam.row.error(
                        f"{exam.plan.title!r} lists zone {exam.clips[entry.source]}, whose file was not "
                        f"given, or is in a damaged zip. The earlier clip {entry.source!r} has that name, "
                        "but may be another exam's; give the file too, or empty its cell"
                    )

    def _check_left_over(
        self, entries: Sequence[Entry], given: Mapping[Path, Entry], plans: Sequence[ExamPlan]
    ) -> None:
        """Refuse a new exam that lists a file of the last export, in a folder that was not wiped."""
        own = {entry.source for entry in given.values()}
        places = {place for entry in given.values() for place in (entry.searched, (entry.folder, entry.name))}
        overwritten = {
            entry.exam
            for entry in entries
            if entry.source not in own and {entry.searched, (entry.folder, entry.name)} & places - {None}
        }
        plan_of: dict[int | None, ExamPlan] = {plan.id: plan for plan in plans if plan.id in overwritten}
        for exam in self._exams:
            clips = [(zone, given[clip]) for clip, zone in exam.clips.items() if isinstance(clip, Path)]
            has_new_clips = any(entry.exam is None for _, entry in clips)
            for zone, entry in clips:
                earlier = plan_of.get(entry.exam)
                if has_new_clips and earlier and earlier.identity != exam.plan.identity:
                    raise exam.row.error(
                        f"{exam.plan.title!r} lists zone {zone}, whose file is left over from "
                        f"{earlier.title!r}; give the right file, or empty its cell"
                    )

    def _as_listed(self, plans: list[ExamPlan]) -> list[ExamPlan]:
        """If the table has all of a patient's exams, they take its order."""
        given: dict[str, list[ExamPlan]] = defaultdict(list)
        for exam in self._exams:
            given[exam.plan.identity[0]].append(exam.plan)
        held = Counter(plan.identity[0] for plan in plans)
        anew = {patient: iter(own) for patient, own in given.items() if len(own) == held[patient]}
        return [next(anew[plan.identity[0]]) if plan.identity[0] in anew else plan for plan in plans]

    def _rename_namesakes(
        self, earlier_clips: Mapping[tuple, Sequence[Entry]], entry_of: Mapping[Hashable, Entry]
    ) -> None:
        """Number an exam whose zones an earlier one of its name has filled. It may be of another day."""
        taken = {exam.plan.identity for exam in self._exams}
        for exam in (exam for exam in self._exams if not exam.plan.visit and not exam.plan.date):
            name = exam.plan.name
            zones = {
                z for clip, z in exam.clips.items() if clip in entry_of and not entry_of[clip].exam_unknown
            }
            numbered = (replace(exam.plan, name=f"{name} ({number})") for number in itertools.count(2))
            for plan in itertools.chain([exam.plan], (one for one in numbered if one.identity not in taken)):
                clips = earlier_clips.get(plan.identity, ())
                if not any(clip.zone in zones and _fills_its_zone(clip) for clip in clips):
                    break
            if plan.name != name:
                exam.plan = plan
                console.print(
                    printable(
                        f"These results already have an exam {name!r}, with other clips of these zones, so "
                        f"this one is {plan.name!r}. To make one exam of the two, list all their clips."
                    )
                )


def _fills_its_zone(entry: Entry) -> bool:
    """A clip that showed nothing may be taken again in the same exam."""
    is_seen = entry.row.get("status", "ok") == "ok" or entry.row.get("finding") in TISSUE_OR_FLUID
    return entry.is_clip and is_seen


def _tell_of_second_clips(exam: TableExam, kept: Sequence[Entry]) -> None:
    if zones := sorted({entry.zone for entry in kept if _fills_its_zone(entry)} & set(exam.clips.values())):
        console.print(
            printable(
                f"{exam.plan.title!r} already has other clips of {' '.join(zones)}, and each zone takes its "
                "worst. If these are of another day, give them another visit."
            )
        )


def _tell_of_moves(entries: Sequence[Entry], was_in: Mapping[str, int], plans: Sequence[ExamPlan]) -> None:
    left = Counter(was_in[e.source] for e in entries if was_in.get(e.source, e.exam) != e.exam)
    staying = {entry.exam for entry in entries}
    for plan in (plan for plan in plans if plan.id in left):
        emptied = "" if plan.id in staying else ". It has no others, and so leaves the results"
        console.print(
            printable(f"Clips that the table takes out of {plan.title!r}: {left[plan.id]}{emptied}")
        )


def _earlier_clips(
    entries: Sequence[Entry], rows: Sequence[Row], inputs: Sequence[Input], key: Path | None
) -> ClipIndex:
    """The folder keeps only a hash of where a clip was, so the places that the rows may mean are tried."""
    clips = [entry for entry in entries if entry.fingerprint]
    if key:
        known = read_key(key)
        sources = [entry.source for entry in clips if entry.source in known]
        return ClipIndex(sources, key=key if sources else None)
    given = {item.searched or item.origin.parent for item in inputs}
    bases = {Path.cwd(), rows[0].path.resolve().parent, *(folder.parent for folder in given)} if clips else ()
    typed = {Path(row.text("file").replace("\\", "/")).parent for row in rows}
    folders = {folder_check(base / folder): base / folder for base in bases for folder in typed}
    return ClipIndex({entry.source: folders.get(entry.folder, _NOWHERE) / entry.name for entry in clips})


def _check_fit(exam: TableExam, kept: Sequence[Entry]) -> None:
    """Refuse to join an exam's earlier clips to the new ones, where its protocol has no place for them."""
    plan = exam.plan
    for entry in kept:
        if entry.zone not in plan.protocol.zones:
            raise exam.row.error(
                f"{plan.name!r} already has a zone {entry.zone}, which {plan.size} zones lack"
            )


def _one_spelling(plans: Iterable[ExamPlan]) -> list[ExamPlan]:
    spellings: dict[str, str] = {}
    return [
        replace(plan, patient=spellings.setdefault(name_key(plan.patient), plan.patient)) for plan in plans
    ]


def _revealed(plans: Sequence[ExamPlan], key: Path) -> list[ExamPlan]:
    """The exams under their real names. One that was hidden with another key stays as it is."""
    names = {pseudonym: row["name"] for pseudonym, row in read_key(key).items()}

    def revealed(plan: ExamPlan) -> ExamPlan:
        if plan.name not in names:
            return replace(plan, visit_pseudonym=plan.visit_pseudonym or plan.name)
        patient = names.get(plan.patient, "")
        visit = names.get(plan.visit_pseudonym, "") if plan.visit_pseudonym != plan.name else ""
        visit = visit.removeprefix(f"{patient}:").strip()
        date = names.get(plan.date, "").removeprefix(f"{patient}:").strip()
        return replace(
            plan, name=names[plan.name], patient=patient, visit=visit, visit_pseudonym="", date=date
        )

    return list(map(revealed, plans))


def _hidden(plans: Sequence[ExamPlan], key: Path) -> list[ExamPlan]:
    """The exams under pseudonyms, with each visit's number in place of its date."""
    real = [plan for plan in plans if not plan.visit_pseudonym]
    spellings = {
        name_key(row["name"]): row["name"] for row in read_key(key).values() if row["kind"] == "patient"
    }
    real = [replace(plan, patient=spellings.get(name_key(plan.patient), plan.patient)) for plan in real]
    exams = assign_pseudonyms(key, "exam", (plan.name for plan in real))
    patients = assign_pseudonyms(key, "patient", (plan.patient for plan in real if plan.patient))
    visits = assign_pseudonyms(key, "visit", (f"{plan.patient}: {plan.visit}" for plan in real if plan.visit))
    dates = assign_pseudonyms(key, "date", (f"{plan.patient}: {plan.date}" for plan in real if plan.date))
    hidden = [
        replace(
            plan,
            name=exams[plan.name],
            patient=patients.get(plan.patient, ""),
            visit=str(plan.visit_number or ""),
            visit_pseudonym=visits.get(f"{plan.patient}: {plan.visit}", ""),
            date=dates.get(f"{plan.patient}: {plan.date}", ""),
        )
        for plan in real
    ]
    # The table's own order would give the patients away.
    hidden += [plan for plan in plans if plan.visit_pseudonym]
    return sorted(
        hidden, key=lambda plan: (plan.patient, plan.visit_number, "" if plan.patient else plan.name)
    )
