import pytest

from lusjax.errors import LusjaxError
from lusjax.lines import Summary
from lusjax.study.exam import PROTOCOLS, Exam
from lusjax.study.exam_tables import format_totals, read_exams


def seen(count, score):
    return Summary(True, b_line_count=count, lus_score=score, percent_pleura=10.0 * count)


@pytest.fixture
def plans(tmp_path):
    def plans(text, size=None):
        (tmp_path / "exams.csv").write_text(text)
        return read_exams(tmp_path / "exams.csv", ["a.mp4", "b.mp4"], size)

    return plans


@pytest.mark.parametrize("size", [6, 8, 12, 28])
def test_totals_need_every_zone(size):
    protocol = PROTOCOLS[size]
    places = [
        (s, c, r) for s in "RL" for c in range(len(protocol.columns)) for r in range(len(protocol.rows))
    ]
    assert list(filter(None, (protocol.zone(*place) for place in places))) == protocol.zones
    clips = {zone: [(zone, seen(3, 1))] for zone in protocol.zones}
    whole = Exam.of("whole", size, clips)
    part = Exam.of(
        "part", size, {**clips, "R1": [], "R2": [("x", Summary(False, "blank"))], "L1": [("y", None)]}
    )
    assert format_totals([whole, part]).splitlines()[1:] == [
        f"whole,{size},{size},,{3 * size},{size},{3 * size},{size}",
        f"part,{size},{size - 3},R1 R2 L1,,,{3 * (size - 3)},{size - 3}",
    ]
    assert [part.zones[zone].missing for zone in part.missing] == ["no clip", "not assessable", "failed"]


def test_a_zone_takes_its_worst_clip():
    zone = Exam.of("e", 6, {"R1": [("a", seen(1, 0)), ("b", None), ("c", seen(6, 2))]}).zones["R1"]
    assert (zone.source, zone.b_line_count, zone.lus_score, zone.missing) == ("c", 6, 2, None)


@pytest.mark.parametrize(("zone", "size"), [("L3", 6), ("left 4", 8), ("5L", 12), ("r-16", 28)])
def test_the_protocol_is_the_smallest_that_fits_the_table(plans, zone, size):
    first, second = plans(f"file,exam,zone\na,one,R1\nb,two,{zone}\n")
    assert (first.size, second.size, first.clips) == (size, size, {"R1": ["a.mp4"]})


def test_a_stated_protocol_wins(plans):
    assert [
        plan.size for plan in plans("file,exam,zone,protocol\na,x,R1,\n,x,R2,28-zone\nb,y,R1,\n", 12)
    ] == [28, 12]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c,e,R1", "line 2: no clip is named 'c'"),
        ("a,e,3", "needs a side"),
        ("a,e,R5", "8-zone protocol has no zone R5"),
        ("a,e,R1\nb,,R2", "line 3: the exam is empty"),
        ("a,e,R1\na,e,R2", "already zone R1"),
    ],
)
def test_mistakes_are_named(plans, rows, message):
    with pytest.raises(LusjaxError, match=message):
        plans(f"file,exam,zone\n{rows}\n", 8)
