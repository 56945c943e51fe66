"""Lung that was not properly seen must not pass for normal."""

from dataclasses import replace

import numpy as np
import pytest

from lusjax import Clip, Detector
from lusjax.blines.doubts import Look, with_doubts
from lusjax.blines.lungnet.findings import Glance
from lusjax.blines.pipeline import analyse_clip
from lusjax.clip import ClipStream
from lusjax.io.results import lines_from_record, lines_to_record
from lusjax.lines import DOUBTS, Part, Summary
from lusjax.simulation.phantom import PhantomSettings, Streak, make_phantom

RATE_HZ = 10
HEALTHY = PhantomSettings(b_lines=(), frames=20, frame_rate_hz=RATE_HZ, shape=(280, 280))
SICK = replace(
    HEALTHY, b_lines=tuple(map(Streak, (0.4, 0.53, 0.66))), pleura_depth=0.36, wall_grey=0.3, pleura_db=15
)


@pytest.fixture(scope="module")
def detect():
    return Detector()


def paint(settings, **changes):
    return make_phantom(0, replace(settings, **changes)).clip.frames


def timed(*parts):
    frames = np.concatenate(parts).astype(np.uint8)
    return Clip(frames, times_s=np.arange(len(frames)) / RATE_HZ)


def dissolved(first, second, frames=6):
    share = np.linspace(0, 1, frames)[:, None, None]
    return timed(first[:-frames], (1 - share) * first[-frames:] + share * second[:frames], second[frames:])


def test_a_clip_that_was_seen_well_has_no_doubt(detect):
    summary = detect(timed(paint(HEALTHY))).summary
    assert (summary.lus_score, summary.doubts, summary.sliding_seen) == (0, (), True)
    assert (summary.finding, summary.assumed_rate_hz, summary.parts_not_lung) == ("aerated", None, ())
    assert sum(summary.finding_probabilities.values()) == pytest.approx(1, abs=1e-4)


def test_bright_lines_that_glide_are_sliding_and_the_haze_beside_them_is_no_line(detect):
    lines = tuple(map(Streak, (0.36, 0.5, 0.63)))
    summary = detect(
        make_phantom(1, PhantomSettings(frames=20, frame_rate_hz=10, b_lines=lines)).clip
    ).summary
    assert (summary.b_line_count, summary.sliding_seen) == (3, True)


@pytest.mark.parametrize("sick_first", [False, True])
def test_a_clip_takes_its_worst_view(detect, sick_first):
    healthy, sick = paint(HEALTHY, frames=40), paint(SICK)
    summary = detect(dissolved(sick, healthy) if sick_first else dissolved(healthy, sick)).summary
    assert (summary.b_line_count, summary.lus_score) == (3, 1)
    assert (summary.worst_frame < 20) if sick_first else (summary.worst_frame >= 34)


@pytest.mark.parametrize("finding", ["consolidation", "effusion"])
def test_a_part_that_is_not_aerated_is_reported(detect, finding):
    found = detect(dissolved(paint(HEALTHY, frames=40), paint(HEALTHY, finding=finding, ribs=())))
    summary = found.summary
    assert (summary.assessable, summary.finding) == (True, finding)
    assert "part_not_lung" in summary.doubts
    (part,) = summary.parts_not_lung
    assert (part.first_frame, part.last_frame, part.finding) == (pytest.approx(37, abs=3), 53, finding)
    assert lines_from_record(lines_to_record(found)).summary.parts_not_lung == (part,)


def test_sick_lung_is_read_in_a_clip_that_mostly_shows_something_else(detect):
    summary = detect(
        dissolved(paint(HEALTHY, finding="organ", ribs=(), frames=70), paint(SICK, frames=26))
    ).summary
    assert (summary.lus_score, summary.doubts[0]) == (1, "part_not_lung")


def test_a_refusal_tells_tissue_from_no_scan(detect):
    tissue = detect(timed(paint(HEALTHY, finding="consolidation", ribs=(), frames=2))).summary
    assert (tissue.assessable, tissue.finding) == (False, "consolidation")
    assert tissue.finding_probabilities["aerated"] < 0.3
    blank = detect(timed(np.zeros((5, 80, 80)))).summary
    assert (blank.finding, blank.finding_probabilities) == ("no scan", None)


@pytest.mark.parametrize("frames", [1, 4])
def test_a_picture_or_a_short_clip_is_doubted_and_says_nothing_of_sliding(detect, frames):
    summary = detect(timed(paint(HEALTHY, frames=frames))).summary
    assert (summary.doubts, summary.sliding_seen) == (("short_clip",), None)


def test_an_assumed_rate_is_doubted_and_recorded(detect):
    summary = detect(Clip(paint(SICK, frames=40))).summary
    assert (summary.doubts, summary.assumed_rate_hz, summary.lus_score) == (("assumed_rate",), 15, 1)


@pytest.mark.parametrize("probe", ["linear", "convex", "phased"])
@pytest.mark.parametrize("changes", [{"drift": 0.015}, {"lung_point": 0.5}])
def test_a_pneumothorax_is_doubted_under_a_drifting_probe_or_beside_sliding_lung(detect, probe, changes):
    frames = paint(HEALTHY, probe=probe, pneumothorax=True, **changes)
    summary = detect(timed(frames)).summary
    assert (summary.sliding_seen, summary.doubts) == (False, ("no_sliding",))


def test_a_pneumothorax_is_not_hidden_by_sliding_in_another_view(detect):
    summary = detect(dissolved(paint(HEALTHY), paint(SICK, pneumothorax=True, frames=26))).summary
    assert (summary.lus_score, summary.sliding_seen) == (0, False)


@pytest.mark.parametrize("air_first", [False, True])
def test_a_pneumothorax_is_not_hidden_by_sliding_in_the_same_view(detect, air_first):
    lung, air = paint(HEALTHY, frames=30), paint(HEALTHY, frames=28, pneumothorax=True)
    summary = detect(timed(air, lung) if air_first else timed(lung, air)).summary
    assert (summary.sliding_seen, summary.doubts) == (False, ("no_sliding",))


def test_a_long_view_is_doubted_beside_a_good_one_as_it_would_be_alone():
    figures = Summary(True, lus_score=0, finding="aerated")
    slid, unsteady = (Look(4, 4, was_watched=True, sliding=sliding) for sliding in (True, None))
    sure, unsure = (Glance(0, 0, 4, np.array([aerated, 0, 0, 1 - aerated])) for aerated in (0.95, 0.4))
    assert with_doubts(figures, [slid, slid], [sure, sure]).doubts == ()
    assert with_doubts(figures, [slid, slid], [sure, unsure]).doubts == ("unsure_lung",)
    assert with_doubts(figures, [slid, unsteady], [sure, sure]).doubts == ("no_sliding",)


def test_a_part_that_cannot_be_read_is_reported(detect):
    summary = detect(timed(paint(HEALTHY), paint(SICK, frames=12)[:, ::-1])).summary
    assert (summary.doubts, summary.parts_not_lung) == (("part_not_lung",), (Part(20, 31, "no scan"),))


def test_a_ragged_pleura_without_a_lines_is_doubted_and_a_smooth_one_is_not(detect):
    frames = paint(HEALTHY, a_line_db=0)
    steps = np.repeat(np.random.default_rng(0).integers(-3, 4, 40), 7)
    rows = np.clip(np.arange(280)[:, None] + steps * (np.abs(np.arange(280) - 70) < 40)[:, None], 0, 279)
    smooth, ragged = (detect(timed(own)).summary for own in (frames, frames[:, rows, np.arange(280)]))
    assert (smooth.lus_score, smooth.doubts) == (0, ())
    assert (ragged.lus_score, ragged.doubts[0]) == (0, "ragged_pleura")


@pytest.mark.parametrize(
    ("probabilities", "doubts"),
    [
        ((0.8, 0.05, 0, 0.15), ()),
        ((0.7, 0.2, 0.1, 0), ("unsure_lung",)),
        ((0.4, 0, 0, 0.6), ("unsure_lung",)),
    ],
)
def test_lung_that_only_just_passes_keeps_its_figures_with_a_doubt(detect, probabilities, doubts):
    reader = replace(detect.reader, lung_check=lambda _: np.array(probabilities))
    summary = analyse_clip(ClipStream.of(timed(paint(HEALTHY))), detect.settings, reader).summary
    assert (summary.lus_score, summary.finding, summary.doubts) == (0, "aerated", doubts)


@pytest.mark.parametrize(
    ("probabilities", "finding"),
    [
        ((0.5, 0.2, 0.25, 0.05), "consolidation"),
        ((0.1, 0.1, 0.6, 0.2), "effusion"),
        ((0.2, 0.1, 0.1, 0.6), "other"),
    ],
)
def test_a_refusal_gives_one_finding_in_its_code_and_its_reason(detect, probabilities, finding):
    reader = replace(detect.reader, lung_check=lambda _: np.array(probabilities))
    summary = analyse_clip(ClipStream.of(timed(paint(HEALTHY, frames=2))), detect.settings, reader).summary
    assert (summary.assessable, summary.finding) == (False, finding)
    assert finding in summary.reason.partition("looks like")[2].partition(",")[0]


def test_a_sliver_of_pleura_is_a_poor_view(detect):
    frames = paint(HEALTHY, ribs=((0.22, 0.48), (0.78, 0.48)))
    summary = detect(timed(frames)).summary
    assert not summary.assessable or "poor_view" in summary.doubts


def test_every_doubt_is_one_word_with_a_sentence():
    assert all(code.isidentifier() and sentence.endswith(".") for code, sentence in DOUBTS.items())
