import runpy
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest

import lusjax
from lusjax.blines.live import tally
from lusjax.errors import LusjaxError, SettingsError
from lusjax.simulation.phantom import PhantomSettings, Streak
from lusjax.workflows import streaming

RATE_HZ = 12


@cache
def phantom(count, frames=30, rate_hz=RATE_HZ, **changes):
    b_lines = tuple(map(Streak, (0.36, 0.5, 0.64)[:count]))
    settings = PhantomSettings(shape=(192, 256), frames=frames, frame_rate_hz=rate_hz, b_lines=b_lines)
    return lusjax.make_phantom(3, replace(settings, **changes))


def summaries(stream, frames):
    """The running summary after each frame."""
    return [(stream.push(frame), stream.summary)[1] for frame in frames]


@pytest.fixture(scope="module")
def detector():
    return lusjax.Detector()


@pytest.fixture(scope="module")
def sick():
    return phantom(3)


def test_each_frame_is_answered_once_and_soon_and_the_last_summary_is_the_clips(detector, sick):
    stream, answers, buffer = detector.stream(RATE_HZ), [], np.empty_like(sick.clip.frames[0])
    for index, frame in enumerate(sick.clip.frames):
        buffer[:] = frame  # as a camera reuses its buffer
        answers += stream.push(buffer)
        assert index + 1 - len(answers) <= 0.3 * RATE_HZ
    running = stream.summary
    answers += stream.finish()
    whole = detector(replace(sick.clip, times_s=np.arange(30) / RATE_HZ, pixel_spacing_m=None))
    assert [lines.index for lines in answers] == list(range(30))
    assert stream.summary == whole.summary and stream.clip_lines.frames == whole.frames
    assert running.lus_score == whole.summary.lus_score == 1
    misses = [
        min(abs(found.origin[0] - true.origin[0]) for found in lines.b_lines)
        for lines in answers[10:]
        for true in sick.lines.frames[lines.index].b_lines
    ]
    assert np.median(misses) < 3
    assert len({line.track for lines in answers[10:] for line in lines.b_lines}) <= 5


def test_the_running_summary_keeps_the_worst_and_doubts_what_was_not_seen(detector, sick):
    stream, healthy = detector.stream(RATE_HZ, keep=False), phantom(0).clip.frames
    for frame in healthy:
        stream.push(frame)
    assert stream.summary.lus_score == 0 and "poor_view" not in stream.summary.doubts
    for frame in (*sick.clip.frames, *healthy[:20], *np.zeros_like(healthy), *np.zeros_like(healthy)):
        last = stream.push(frame) or None
    assert not any(lines.pleura for lines in stream.finish() + (last or []))
    assert stream.summary.lus_score == 1 and "poor_view" in stream.summary.doubts
    assert stream.clip_lines is None


def test_neither_a_blank_start_nor_a_freeze_counts_as_lung_that_was_seen(detector):
    stream, healthy = detector.stream(RATE_HZ, keep=False), phantom(0).clip.frames
    early = summaries(stream, [*np.zeros_like(healthy[:14]), *healthy[:12], *[healthy[11]] * 24])
    assert {summary.doubts for summary in early if summary.assessable} == {("short_clip",)}
    last = summaries(stream, healthy[12:])[-1]
    assert (last.lus_score, last.doubts) == (0, ())


def test_lines_of_the_first_moments_count_though_a_blank_follows(detector, sick):
    stream = detector.stream(RATE_HZ, keep=False)
    assert summaries(stream, [*sick.clip.frames[:7], *np.zeros_like(sick.clip.frames[:5])])[-1].lus_score == 1


def test_still_lung_is_doubted_within_a_window_and_never_forgotten(detector, monkeypatch):
    monkeypatch.setattr(tally, "MOST_WINDOWS", 1)
    stream, healthy = detector.stream(RATE_HZ, keep=False), phantom(0).clip.frames
    air = phantom(0, pneumothorax=True).clip.frames
    assert summaries(stream, healthy[:27])[-1].doubts == ()
    assert summaries(stream, air[:20])[-1].doubts == ("no_sliding",)
    assert summaries(stream, [*air[20:], *healthy[:24]])[-1].doubts == ("no_sliding",)


def test_a_slow_stream_is_read_as_a_clip_and_not_as_pictures(detector):
    last = summaries(detector.stream(2, keep=False), phantom(3, 8, rate_hz=2).clip.frames)[-1]
    assert (last.b_line_count, last.doubts) == (3, ())


def test_a_blank_stream_gets_a_reason_and_bad_frames_an_error(detector):
    stream, blank = detector.stream(RATE_HZ), np.zeros((64, 64), np.uint8)
    for _ in range(RATE_HZ):
        stream.push(blank)
    assert (stream.summary.assessable, stream.summary.finding) == (False, "no scan")
    for frame, cause in [(blank[1:], r"is \(63, 64\), not"), (blank / 1, "grey uint8"), (blank[0], "grey")]:
        with pytest.raises(LusjaxError, match=cause):
            stream.push(frame)
    stream.finish()
    with pytest.raises(LusjaxError, match="finished"):
        stream.push(blank)
    with pytest.raises(SettingsError, match="from 1 to 200"):
        detector.stream(0)


def test_past_its_limit_a_stream_goes_on_with_the_running_summary(detector, sick, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_KEPT_BYTES", 10 * sick.clip.frames[0].size)
    stream = detector.stream(RATE_HZ)
    for frame in islice(cycle(sick.clip.frames), 20):
        stream.push(frame)
    stream.finish()
    assert stream.clip_lines is None and stream.summary.lus_score == 1


@pytest.mark.slow
def test_the_example_draws_the_lines():
    figure = runpy.run_path(str(Path(__file__).parents[2] / "examples/live.py"))["main"]()
    (axes,) = figure.axes
    assert axes.get_title().startswith("LUS score") and all(each.get_segments() for each in axes.collections)
