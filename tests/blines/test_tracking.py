import numpy as np
import pytest

from lusjax.blines.cues.candidates import Candidate, merge_candidates
from lusjax.blines.summary import count_lines, lus_score, summarise
from lusjax.blines.tracking import track_lines
from lusjax.lines import BLine, FrameLines


def track(candidates, frames=20):
    return track_lines(merge_candidates([], candidates, frames), beams=96, frame_rate_hz=25, lasting=3)


def test_a_line_is_carried_over_a_short_gap():
    (found,) = track([Candidate(f, 30 + f, 4, 2.0) for f in range(2, 15) if f not in (7, 8)])
    assert found.start == 2
    np.testing.assert_allclose(found.beams, np.arange(32, 45))
    assert found.confidence == pytest.approx(0.8)


def test_neighbours_keep_their_own_tracks():
    left, right = track([Candidate(f, start + 1.5 * f, 3, 1.5) for f in range(10) for start in (20, 25)])
    np.testing.assert_allclose(right.beams - left.beams, 5)


def test_a_flash_and_a_line_that_is_always_faint_are_dropped():
    assert (
        track([Candidate(f, 30, 4, 9.0) for f in (4, 5)] + [Candidate(f, 60, 4, 0.9) for f in range(20)])
        == []
    )


def test_a_strong_band_absorbs_the_lines_in_it():
    (kept,) = merge_candidates(
        [Candidate(0, 40, 20, 1.2)], [Candidate(0, 45, 4, 3), Candidate(0, 70, 4, 1)], 1
    )
    assert kept == [Candidate(0, 40, 20, 3), Candidate(0, 70, 4, 1)]


def test_a_band_counts_as_its_percentage_over_ten():
    line, band = BLine((0, 0), (0, 9), 2), BLine((0, 0), (0, 9), 30, confluent=True)
    assert count_lines([line, band], [6, 42]) == 5


@pytest.mark.parametrize(("count", "percent", "score"), [(0, 0, 0), (2, 30, 0), (3, 50, 1), (6, 51, 2)])
def test_lus_score(count, percent, score):
    assert lus_score(count, percent) == score


def frames_with(counts):
    line = BLine((5, 0), (5, 9), 2, confidence=0.7)
    return [
        FrameLines(i, None, None)
        if n is None
        else FrameLines(i, None, ((0, 0), (9, 0)), (), (line,) * n, n, 10.0 * n)
        for i, n in enumerate(counts)
    ]


def test_the_worst_moment_is_one_that_lasts():
    summary = summarise(frames_with([1, 7, 1, 1, 3, 4, 3, 1]), live_frames=8, lasting=3)
    assert (summary.b_line_count, summary.percent_pleura, summary.lus_score) == (3, 30, 1)
    assert summary.worst_frame in (4, 6)
    assert summary.b_line_evidence == 0.7


def test_a_glimpse_of_pleura_is_not_enough():
    summary = summarise(frames_with([None] * 50 + [0] * 3), live_frames=53, lasting=3)
    assert (summary.assessable, summary.b_line_count) == (False, None)
    assert "3 of 53" in summary.reason
