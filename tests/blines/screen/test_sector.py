from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from lusjax import Clip, Sector
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.screen.segments import read_screen
from lusjax.clip import ClipStream
from lusjax.errors import SettingsError
from lusjax.simulation.phantom import make_phantom, random_settings


def find_sector(chunks):
    return read_screen(ClipStream(lambda: iter(chunks), chunks[0].frames.shape[1:]), None).sector


def overlap(found, true, shape):
    a, b = found.mask(shape), true.mask(shape)
    return (a & b).sum() / (a | b).sum()


@given(st.floats(0, 200), st.floats(5, 45), st.floats(0.5, 2), st.floats(0, 1), st.floats(0.01, 1))
def test_beams_and_pixels_are_inverses(near, half_angle, aspect, beam, depth):
    sector = Sector.fan((100, -near), (near, near + 300), (-half_angle, half_angle), aspect)
    assert sector.to_beams(*sector.to_pixels(beam, depth)) == pytest.approx((beam, depth), abs=1e-6)


def test_a_fan_has_the_area_of_its_annulus():
    sector = Sector.fan((200, -50), (80, 340), (-30, 30))
    assert sector.mask((300, 400)).sum() == pytest.approx(np.pi / 6 * (340**2 - 80**2), rel=0.005)


@pytest.mark.parametrize("corners", [(50, 0, 10, 40), (0, 40, 50, 10), (0, 0, np.nan, 10)])
def test_an_impossible_sector_is_refused(corners):
    with pytest.raises(SettingsError, match="corners"):
        Sector.rectangle(*corners)


@pytest.mark.parametrize("seed", range(200, 212))
@pytest.mark.parametrize("frames", [1, 6])
def test_the_sector_of_a_phantom_is_found(seed, frames):
    phantom = make_phantom(seed, random_settings(seed, frames=frames, marks=True))
    found, true = find_sector([phantom.clip]), phantom.lines.sector
    assert overlap(found, true, phantom.lines.shape) > 0.9
    assert (found.polar is None) == (true.polar is None)
    if true.polar:
        assert found.polar[2] == pytest.approx(true.polar[2], abs=3)


def test_black_opening_frames_and_a_grey_background_change_nothing():
    phantom = make_phantom(1, random_settings(1, frames=4, marks=False))
    frames = np.maximum(phantom.clip.frames, 16)
    found = find_sector([Clip(np.full_like(frames, 16)), Clip(frames)])
    assert overlap(found, phantom.lines.sector, phantom.lines.shape) > 0.9


def test_text_in_the_margin_of_a_cropped_fan_stays_outside():
    settings = random_settings(4, frames=4, shape=(300, 400), cropped=False, marks=False, zoom=0.97)
    frames = np.pad(make_phantom(4, settings).clip.frames[:, 40:, 90:-90], ((0, 0), (50, 0), (90, 90)))
    text = Image.new("L", frames.shape[:0:-1])
    for place in ((100, 24), (4, 200)):
        ImageDraw.Draw(text).text(place, "DOE JANE", fill=255, font=ImageFont.load_default(16))
    found = find_sector([Clip(np.maximum(frames, np.array(text)))])
    assert found.polar is not None
    assert not np.array(text)[found.mask(frames.shape[1:])].any()


def test_the_grain_gives_away_a_fan_with_no_side_in_view():
    settings = random_settings(1, frames=4, shape=(600, 800), cropped=False, marks=False, ribs=(), grain=1.5)
    phantom = make_phantom(1, settings)
    (x, _), _, _ = phantom.lines.sector.polar
    found = find_sector([Clip(phantom.clip.frames[:, 230:480, round(x) - 125 : round(x) + 125])])
    assert found.polar[0][0] == pytest.approx(125, abs=20)


def test_a_blank_clip_has_no_sector():
    assert find_sector([Clip(np.full((3, 64, 64), 7, np.uint8))]) is None


@pytest.mark.parametrize("aspect", [1.0, 1.5])
def test_the_beam_grid_samples_a_smooth_picture_and_gives_it_back(aspect):
    sector = Sector.fan((150, -30), (60, 270), (-30, 30), aspect)
    grid, (y, x) = BeamGrid(sector, (250, 300), (80, 48)), np.indices((250, 300))
    picture = 20 + 0.3 * x + 0.5 * y
    cells = grid.resample(picture[None])
    at_x, at_y = grid.to_pixels(*np.meshgrid(np.arange(48), np.arange(80)))
    np.testing.assert_allclose(255 * cells[0], 20 + 0.3 * at_x + 0.5 * at_y, atol=0.4)
    assert np.abs(grid.render(cells)[0] - picture)[sector.mask((250, 300))].max() < 2.5


def test_cells_outside_the_crop_are_not_valid():
    sector = replace(Sector.rectangle(-0.5, -0.5, 99.5, 99.5), crop=(0, 0, 49, 99))
    np.testing.assert_array_equal(BeamGrid(sector, (100, 100), (10, 10)).valid[0], np.arange(10) < 5)


def test_a_moving_banner_that_touches_a_fans_apex_stays_outside():
    fan = Sector.fan((200, 40), (0, 240), (-40, 40))
    shown = fan.mask((300, 400))
    shown[25:48, 150:250] = True
    speckle = ndimage.gaussian_filter(np.random.default_rng(0).normal(80, 80, (4, 300, 400)), (0, 1, 3))
    frames = speckle.astype(np.uint8) * shown
    assert not find_sector([Clip(frames)]).mask((300, 400))[:36].any()
