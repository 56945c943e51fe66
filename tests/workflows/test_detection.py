from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lusjax import Clip, DetectionSettings, Detector, LusjaxError, Sector, detect_lines, load_cpsnet
from lusjax.clip import ClipStream
from lusjax.errors import SettingsError
from lusjax.metrics.lines import Box, box_counts, box_figures
from lusjax.settings import load_settings
from lusjax.simulation.phantom import FIRST_TEST_SEED, PhantomSettings, Streak, make_phantom, random_settings

TWO_LINES = PhantomSettings(b_lines=(Streak(0.4), Streak(0.58)), frames=16)


@pytest.fixture(scope="module")
def detect():
    return Detector()


def f1(found, true):
    pairs = zip(found.frames, true.frames, strict=True)
    counts = sum(box_counts(f.b_lines, [Box.around(b, true.sector) for b in t.b_lines]) for f, t in pairs)
    return box_figures(counts)["f1"]


def depth_error_px(found, true):
    (x, y), (true_x, true_y) = np.array(found).T, np.array(true).T
    return np.median(np.abs(y - np.interp(x, true_x, true_y)))


@pytest.mark.parametrize("probe", ["linear", "convex", "phased"])
@pytest.mark.parametrize("tilt_deg", [0, -20])
def test_lines_are_where_the_phantom_has_them(detect, probe, tilt_deg):
    phantom = make_phantom(0, replace(TWO_LINES, probe=probe, tilt_deg=tilt_deg))
    found = detect(phantom.clip)
    assert f1(found, phantom.lines) > 0.9
    assert (found.summary.b_line_count, found.summary.lus_score) == (2, 0)
    if tilt_deg == 0:
        assert found.summary.pleura_depth_mm == pytest.approx(phantom.lines.summary.pleura_depth_mm, rel=0.15)
    frame, true = found.frames[8], phantom.lines.frames[8]
    assert depth_error_px(frame.pleura, true.pleura) < 2
    np.testing.assert_allclose([b.origin for b in frame.b_lines], [b.origin for b in true.b_lines], atol=3)
    np.testing.assert_allclose(
        [b.origin_mm for b in frame.b_lines], [b.origin_mm for b in true.b_lines], atol=1.5
    )
    assert len({line.track for frame in found.frames for line in frame.b_lines}) == 2


@pytest.mark.parametrize("frames", [1, 16])
def test_z_lines_and_the_column_between_ribs_are_not_b_lines(detect, frames):
    z_lines = (Streak(0.45, slides=False), Streak(0.55))
    phantom = make_phantom(0, replace(TWO_LINES, b_lines=(), z_lines=z_lines, frames=frames))
    found = detect(phantom.clip)
    assert found.summary.b_line_count == 0
    assert 0 < found.summary.b_line_evidence < 0.5
    assert found.summary.a_lines_present
    assert depth_error_px(found.frames[0].a_lines[0], phantom.lines.frames[0].a_lines[0]) < 3


def test_still_white_lung_is_a_confluent_band(detect):
    band = Streak(0.5, 0.4, 12, confluent=True, slides=False)
    summary = detect(
        make_phantom(0, replace(TWO_LINES, b_lines=(band,), ribs=((0.2, 0.2), (0.8, 0.2)))).clip
    ).summary
    assert (summary.confluent_bands, summary.lus_score) == (1, 2)
    assert summary.percent_pleura > 60  # the band fills the middle rib space; the side ones are dim


@pytest.mark.parametrize("copies", [1, 12])
def test_a_single_picture_works_and_so_does_a_frozen_clip(detect, copies):
    frames = make_phantom(0, replace(TWO_LINES, frames=1)).clip.frames.repeat(copies, axis=0)
    assert detect(Clip(frames)).summary.b_line_count == 2


def test_blank_frames_keep_their_entries_and_chunks_do_not_matter(detect):
    frames = make_phantom(0, TWO_LINES).clip.frames
    padded = np.concatenate([0 * frames[:3], frames])
    found = detect(ClipStream(lambda: (Clip(part) for part in np.array_split(padded, 4)), frames.shape[1:]))
    assert [frame.pleura for frame in found.frames[:3]] == [None] * 3
    assert [frame.b_lines for frame in found.frames[3:]] == [f.b_lines for f in detect(Clip(frames)).frames]


def test_mirroring_mirrors_the_lines(detect):
    frames = make_phantom(0, TWO_LINES).clip.frames
    plain, mirrored = (
        [b.origin[0] for b in detect(Clip(f)).frames[5].b_lines] for f in (frames, frames[..., ::-1])
    )
    np.testing.assert_allclose(frames.shape[2] - 1 - np.array(mirrored[::-1]), plain, atol=1)


def test_pixels_that_are_not_square_give_the_same_millimetres(detect):
    clip = make_phantom(0, TWO_LINES).clip
    down, across = clip.pixel_spacing_m
    squashed = Clip(clip.frames[:, ::2], (2 * down, across), clip.times_s)
    plain, other = ([b.origin_mm for b in detect(c).frames[5].b_lines] for c in (clip, squashed))
    np.testing.assert_allclose(other, plain, atol=1)


@pytest.mark.parametrize("frames", [1, 12])
@pytest.mark.parametrize("grain", [0.5, 2, (1, 4)])
def test_speckle_alone_is_not_assessable(detect, frames, grain):
    noise = np.random.default_rng(0).standard_normal((2, frames, 200, 200))
    echo = np.hypot(*ndimage.gaussian_filter(noise, grain, axes=(2, 3)))
    summary = detect(Clip((110 + 60 * np.log10(echo / echo.mean())).clip(0, 255).astype(np.uint8))).summary
    assert (summary.assessable, summary.b_line_count, summary.b_line_evidence) == (False, None, None)
    assert "pleural line" in summary.reason


def test_a_blank_clip_is_not_assessable(detect):
    found = detect(Clip(np.zeros((5, 80, 80), np.uint8)))
    assert (len(found.frames), found.summary.assessable) == (5, False)
    assert "blank" in found.summary.reason


@given(st.integers(1, 10), st.integers(1, 120), st.integers(1, 120), st.integers(0, 999))
def test_any_picture_gives_an_entry_for_every_frame(detect, frames, rows, columns, seed):
    rng = np.random.default_rng(seed)
    picture = rng.integers(0, rng.integers(1, 120), (frames, rows, columns), np.uint8)
    picture[:, rng.integers(rows), rng.integers(columns) :] = 255
    found = detect(Clip(picture))
    assert [frame.index for frame in found.frames] == list(range(frames))
    assert found.summary.assessable == (found.summary.b_line_count is not None)


def test_other_sizes_and_lengths_compile_nothing_new(detect, caplog):
    detect(make_phantom(0, TWO_LINES).clip)
    with jax.log_compiles():
        for seed, (frames, shape) in enumerate([(1, (200, 330)), (41, (256, 256)), (9, (400, 300))]):
            assert detect(
                make_phantom(seed, random_settings(seed, frames=frames, shape=shape)).clip
            ).summary.assessable
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    "settings",
    [
        *map(DetectionSettings, ("radon", "cps", "admm", "dubline")),
        DetectionSettings("radon", grid=(112, 64)),
    ],
)
def test_other_methods_and_grids_find_the_lines_too(detect, settings):
    phantom = make_phantom(0, TWO_LINES)
    found = detect_lines(phantom.clip, settings)
    assert f1(found, phantom.lines) > 0.9
    assert found.summary.b_line_evidence != detect(phantom.clip).summary.b_line_evidence


def test_the_papers_identification_finds_straight_lines():
    settings = load_settings(DetectionSettings(), Path(__file__).parents[2] / "configs/blines_paper.toml")
    flat = replace(
        TWO_LINES, probe="linear", ribs=(), tilt_deg=3, curvature=0, z_lines=(Streak(0.8),), frames=1
    )
    phantom = make_phantom(0, flat)
    found = detect_lines(phantom.clip, replace(settings, layers=1))
    assert f1(found, phantom.lines) == 1
    assert depth_error_px(phantom.lines.frames[0].pleura, found.frames[0].pleura) < 3


def test_a_given_sector_is_used_and_checked():
    phantom = make_phantom(0, TWO_LINES)
    found = detect_lines(phantom.clip, DetectionSettings("radon", sector=phantom.lines.sector))
    assert (found.sector, found.summary.b_line_count) == (phantom.lines.sector, 2)
    with pytest.raises(LusjaxError, match="outside the picture"):
        detect_lines(phantom.clip, DetectionSettings("radon", sector=Sector.rectangle(900, 0, 990, 90)))


@pytest.mark.parametrize(
    "wrong", [{"method": "yolo"}, {"layers": 0}, {"grid": (160, 90)}, {"vertical_deg": 80}]
)
def test_wrong_settings_are_named(wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        DetectionSettings(**wrong)


@pytest.mark.parametrize(("name", "positive"), [("patient_12_L1", True), ("patient_24_R1", False)])
def test_real_clips(real_data, name, positive):
    (path,) = real_data.glob(f"covid-blues/**/{name}.*")
    assert (detect_lines(path).summary.b_line_count > 0) == positive


@pytest.mark.parametrize(
    "frames", [np.zeros((2, 9, 9)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 9), np.uint8)]
)
def test_an_array_that_is_not_a_clip_is_refused(frames):
    with pytest.raises(LusjaxError, match="uint8"):
        Clip(frames)


def test_lines_are_found_in_a_held_breath(detect):
    phantom = make_phantom(0, replace(TWO_LINES, slide=0, drift=0))
    assert f1(detect(phantom.clip), phantom.lines) > 0.9


@pytest.mark.parametrize("finding", ["consolidation", "effusion", "organ", "muscle"])
def test_what_is_not_aerated_lung_gets_a_reason_and_no_figure(detect, finding):
    clip = make_phantom(FIRST_TEST_SEED, replace(TWO_LINES, finding=finding, ribs=(), frames=2)).clip
    found = detect(clip)
    assert (found.summary.assessable, found.summary.lus_score, found.frames[0].pleura) == (False, None, None)
    assert "no aerated lung" in found.summary.reason
    assert "aerated" not in (detect_lines(clip, DetectionSettings(lung_threshold=0)).summary.reason or "")


def test_the_pleura_stops_at_a_rib_and_the_percent_is_of_what_is_left(detect):
    band = Streak(0.2, 0.2, 12, confluent=True)
    phantom = make_phantom(0, replace(TWO_LINES, probe="linear", ribs=((0.55, 0.3),), b_lines=(band,)))
    found, true = detect(phantom.clip).frames[8], phantom.lines.frames[8]
    ends = [[(piece[0][0], piece[-1][0]) for piece in frame.rib_spaces] for frame in (found, true)]
    np.testing.assert_allclose(*ends, atol=15)
    assert found.percent_pleura == pytest.approx(true.percent_pleura, abs=6)
    assert [line.confluent for line in found.b_lines] == [True]


CHANGES = {
    "dimmer": lambda clip: Clip((0.6 * clip.frames + 0.5).astype(np.uint8), times_s=clip.times_s),
    "gamma": lambda clip: Clip(
        (255 * (clip.frames / 255) ** 1.5 + 0.5).astype(np.uint8), times_s=clip.times_s
    ),
    "half rate": lambda clip: Clip(clip.frames[::2], times_s=clip.times_s[::2]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_gain_gamma_and_frame_rate_hardly_move_the_strength(detect, change):
    faint = replace(TWO_LINES, b_lines=(Streak(0.5, contrast_db=6),), frames=32, frame_rate_hz=30)
    clip = make_phantom(0, faint).clip
    plain, changed = (detect(form).summary.b_line_evidence for form in (clip, CHANGES[change](clip)))
    assert (changed / (1 - changed)) ** 0.5 == pytest.approx((plain / (1 - plain)) ** 0.5, rel=0.25)


def test_a_users_own_network_is_what_is_read(detect):
    clip = make_phantom(0, TWO_LINES).clip
    blind = Detector(network=lambda sinograms: 0 * sinograms)
    assert blind(clip).summary.b_line_count == 0
    assert Detector(network=load_cpsnet()[0])(clip) == detect(clip)
    assert blind.provenance != detect.provenance


def test_weights_that_the_method_does_not_use_are_refused():
    with pytest.raises(SettingsError, match="radon takes no weights of cpsnet"):
        Detector(DetectionSettings("radon"), "cpsnet_paper")
