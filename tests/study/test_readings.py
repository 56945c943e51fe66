import pytest
from hypothesis import given
from hypothesis import strategies as st

from lusjax.io.tables import read_table
from lusjax.study.clip_index import ClipIndex
from lusjax.study.readings import Reading, Verdict, settle
from lusjax.study.readings.tables import COLUMNS, FILE, format_readings, reading_cells, reading_of

UNASSESSABLE = Reading("cy", assessable=False)


def read(rater, count, score):
    return Reading(rater, count, score, None if count is None else count > 0)


@pytest.mark.parametrize(
    ("readings", "verdict"),
    [
        ([Reading("ann", note="come back")], Verdict()),
        ([read("ann", 3, None), read("bo", None, 1)], Verdict("agreed", 3, 1, True, True)),
        (
            [read("a", 3, 1), read("b", 3, 1), read("c", 4, 1)],
            Verdict("disputed", None, 1, True, True, ("b_line_count",)),
        ),
        ([read("ann", 3, 1), UNASSESSABLE], Verdict("disputed", disputed=("assessable",))),
        (
            [read("a", 3, 1), UNASSESSABLE, read("Adjudicator", 5, None)],
            Verdict("adjudicated", 5, 1, True, True),
        ),
        (
            [read("a", 3, 1), read("b", 3, 2), read("adjudicator", 0, None)],
            Verdict("disputed", 0, None, False, True, ("lus_score",)),
        ),
        (
            [read("ann", 3, 1), Reading("adjudicator", assessable=False)],
            Verdict("adjudicated", assessable=False),
        ),
    ],
)
def test_only_an_adjudicator_settles_a_disagreement(readings, verdict):
    assert settle(readings) == settle(readings[::-1]) == verdict


@given(st.text("=+-@'\",;\t\n<>&é a", max_size=8).map(str.strip))
def test_a_reading_is_read_back_as_it_was_written(tmp_path_factory, note):
    reading = Reading("=ann", 4, 3, True, note=note, blind=True, lines={2: ((1.5, 2, 3, 90, 8),), 5: ()})
    path = tmp_path_factory.mktemp("readings") / "r.csv"
    path.write_bytes(format_readings([{"file": "a", **reading_cells(reading)}]).encode())
    assert list(map(reading_of, read_table(path, FILE, COLUMNS))) == [reading]


def test_a_check_finds_a_renamed_clip_and_rules_out_a_namesake():
    checks = {"v1/IM1": "c1", "v2/IM1": "c2", "copy": "c2", "failed": ""}
    index = ClipIndex(checks, checks.get)
    assert index.matches("IM1") == ["v1/IM1", "v2/IM1"]
    assert index.matches("IM1", "c2") == ["v2/IM1"]
    assert index.matches("file-3f9a", "c1") == ["v1/IM1"]
    assert index.matches("failed", "c9") == ["failed"]
    assert "of another file or study" in index.why_not_one("v1/IM1", "c9")
