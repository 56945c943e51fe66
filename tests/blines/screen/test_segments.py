from dataclasses import replace

import numpy as np
import pytest

from lusjax.blines.screen.segments import read_screen
from lusjax.blines.screen.thresholds import Surveying
from lusjax.clip import Clip, ClipStream
from lusjax.sector import Sector
from lusjax.simulation.screens import make_screen
from tests.blines.screen.scans import scan

GRID = (80, 48)


def read(clip, given=None):
    return read_screen(ClipStream.of(clip), GRID, given)


def likeness(segment, clip):
    """The correlation of a segment's mean grid with a clean clip's."""
    [clean] = read(clip).segments
    return np.corrcoef(segment.grids().mean(axis=0).ravel(), clean.grids().mean(axis=0).ravel())[0, 1]


@pytest.mark.parametrize(
    ("number", "kind"),
    list(
        enumerate(
            [
                "grey",
                "shaded",
                "grabbed",
                "filmed",
                "compressed",
                "banner",
                "label",
                "ecg",
                "centre_line",
                "callipers",
                "colour_box",
                "dual_live",
                "dual_frozen",
                "m_mode",
                "spectral",
                "frozen_head",
                "frozen_within",
                "frozen_tail",
                "form_before",
                "form_within",
                "form_after",
                "menu",
            ]
        )
    ),
)
def test_a_screen_gives_the_clean_clips_frames_and_grids(number, kind):
    clip = scan(number % 3)
    [segment] = read(make_screen(clip, number, [kind]).clip).segments
    assert len(segment.frames) == pytest.approx(len(clip.frames), abs=2)
    assert likeness(segment, clip) > 0.85


@pytest.mark.parametrize("kind", ["centre_line", "ecg", "label", "callipers"])
def test_graphics_are_left_out_of_the_grids(kind):
    plain, drawn = (make_screen(scan(1), 5, kinds).clip for kinds in ([], [kind]))
    [segment] = read(drawn).segments
    clean, raw = (segment.grid.resample(clip.frames) for clip in (plain, drawn))
    assert (segment.grids() * segment.grid.valid - clean).clip(0).sum() < 0.3 * (raw - clean).clip(0).sum()


def test_colour_flow_is_left_out_but_a_tinted_scan_is_not():
    frames, flow = scan(0).frames.copy(), np.zeros(scan(0).frames.shape[1:], bool)
    flow[100:125, 100:125] = True
    frames[::2, flow] = 140
    [segment] = read(Clip(frames, coloured=lambda _: flow)).segments
    assert segment.grids()[:, segment.graphics].std(axis=0).mean() < 0.04
    assert 0.01 < segment.graphics.mean() < 0.05
    [tinted] = read(Clip(scan(0).frames, coloured=lambda index: scan(0).frames[index] > 50)).segments
    assert not tinted.graphics.any()


@pytest.mark.parametrize("kept_pixels", [0, 10**9])
def test_colour_flow_is_left_out_of_a_small_scan_whether_or_not_its_frames_are_kept(monkeypatch, kept_pixels):
    monkeypatch.setattr(Surveying, "KEPT_PIXELS", kept_pixels)
    frames = np.pad(scan(0).frames, ((0, 0), (0, 300), (0, 400)))
    flow = np.zeros(frames.shape[1:], bool)
    flow[100:125, 100:125] = True
    frames[::2, flow] = 140
    [segment] = read(Clip(frames, coloured=lambda _: flow)).segments
    assert 0.01 < segment.graphics.mean() < 0.05
    assert segment.grids()[:, segment.graphics].std(axis=0).mean() < 0.04


def test_a_change_of_depth_starts_a_segment_with_its_own_sector():
    first, second = read(make_screen(scan(1), 0, ["depth_change"]).clip).segments
    assert (first.frames[-1], second.frames[0]) == (15, 16)
    assert first.grid.sector != second.grid.sector
    assert min(likeness(segment, scan(1)) for segment in (first, second)) > 0.9


def test_a_change_of_depth_voids_the_files_one_scale():
    clip = replace(make_screen(scan(1), 0, ["depth_change"]).clip, pixel_spacing_m=(3e-4, 3e-4))
    assert read(clip).clip.pixel_spacing_m is None


def test_a_clip_that_is_frozen_throughout_is_read_as_one_picture():
    [segment] = read(Clip(scan(1).frames[[3] * 20])).segments
    assert len(segment.frames) == 1


def test_frames_that_the_recorder_repeated_are_all_kept():
    [segment] = read(Clip(scan(1).frames.repeat(3, axis=0), times_s=np.arange(48) / 48)).segments
    assert len(segment.frames) == 48


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize(("kind", "reason"), [("upside_down", "upside down"), ("m_mode_only", "M-mode")])
def test_what_cannot_be_read_is_named(number, kind, reason):
    assert reason in read(make_screen(scan(number), number, [kind, "banner"]).clip).reason


def test_a_header_that_lists_only_a_strip_is_believed():
    assert "M-mode" in read(replace(scan(1), not_b_mode="M-mode")).reason


def test_a_given_sector_chooses_the_pane():
    frames = np.concatenate([scan(1).frames, scan(1).frames[::-1]], axis=2)
    right = Sector.rectangle(240, 10, 430, 190)
    [view] = read(Clip(frames), right).views
    assert view.sector == right
    assert np.nonzero(view.echoes)[1].min() >= 224


def test_a_stale_region_is_dropped_with_its_scale():
    stale, right = (read(replace(scan(1), region=region)) for region in ((0, 0, 100, 112), (0, 0, 200, 224)))
    assert stale.sector == right.sector
    assert (stale.clip.pixel_spacing_m, right.clip.pixel_spacing_m) == (None, scan(1).pixel_spacing_m)
