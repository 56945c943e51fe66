import numpy as np
import pytest
from scipy import ndimage

from lusjax.blines.doubts import MIN_SURENESS
from lusjax.blines.identification import MIN_CLARITY
from lusjax.blines.pleura.evidence import measure_signs, to_map
from lusjax.blines.pleura.finding import find_pleura
from lusjax.blines.pleura.parameters import PleuraParameters
from lusjax.blines.pleura.rib_spaces import leaves_out_a_bright_column, rib_spaces
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.tone import standard_tone
from lusjax.blines.training.pleura_fit import DrawnFrame, fit_finder
from lusjax.blines.transform import PLAIN
from lusjax.sector import Sector
from lusjax.simulation.phantom import FIRST_TEST_SEED, make_phantom, random_settings

RATE_HZ, SHIPPED = 12, PleuraParameters()
LINEAR = BeamGrid(Sector.rectangle(0, 0, 95, 159), (160, 96), (160, 96))
ROW = np.arange(160)[:, None]


def find(grids, grid=LINEAR, parameters=SHIPPED):
    return find_pleura(grids, grid, RATE_HZ, DetectionSettings().horizontal_deg, PLAIN, parameters)


def painted(lines, frames=1, slides_from=160, seed=0):
    """Even speckle, with a level line of some height at each of some rows."""
    white = np.random.default_rng(seed).standard_normal((frames, 160, 96))
    speckle = 0.08 * ndimage.gaussian_filter(white, (0, 0.7, 1))
    ridges = sum(height * np.exp(-(((ROW - row) / 1.3) ** 2)) for row, height in lines.items())
    return (0.35 + ridges + np.where(slides_from <= ROW, speckle, speckle[0])).astype(np.float32)


def phantom_grids(seed, shape=(160, 96), **changes):
    settings = random_settings(seed, **{"frames": 8, "frame_rate_hz": RATE_HZ, "shape": (200, 200)} | changes)
    phantom = make_phantom(seed, settings)
    grid = BeamGrid(phantom.lines.sector, settings.shape, shape)
    grids = standard_tone(grid.extended(grid.resample(phantom.clip.frames)), grid.valid)
    return grids, grid, phantom.wall[np.linspace(0, len(phantom.wall) - 1, shape[1]).astype(int)] * shape[0]


@pytest.mark.parametrize(
    ("seed", "shape", "pneumothorax"),
    [(0, (160, 96), False), (1, (160, 96), True), (2, (160, 96), False), (3, (240, 128), True)],
)
def test_the_pleura_is_found_surely_between_the_ribs_and_not_under_them(seed, shape, pneumothorax):
    ribs = ((0.15, 0.3), (0.85, 0.3))
    grids, grid, rows = phantom_grids(FIRST_TEST_SEED + seed, shape, ribs=ribs, pneumothorax=pneumothorax)
    pleura = find(grids, grid)
    spaces, across = rib_spaces(pleura, RATE_HZ, SHIPPED), np.abs(np.linspace(-0.5, 0.5, shape[1]))
    assert spaces[:, across < 0.1].all()
    assert not spaces[:, (across > 0.27) & (across < 0.43)].any()
    assert np.abs(pleura.rows - rows)[spaces].mean() < 0.015 * shape[0]
    assert pleura.sureness.min() > MIN_SURENESS


def test_a_mirrored_clip_gives_the_mirrored_pleura():
    grids, grid, _ = phantom_grids(FIRST_TEST_SEED, cropped=False, zoom=0.9)
    pleura, mirrored = find(grids, grid), find(grids[..., ::-1], grid)
    spaces = rib_spaces(pleura, RATE_HZ, SHIPPED)
    assert np.abs(pleura.rows - mirrored.rows[:, ::-1])[spaces].max() < 1
    assert (spaces != rib_spaces(mirrored, RATE_HZ, SHIPPED)[:, ::-1]).mean() < 0.03


def test_lines_below_are_evidence_only_at_the_spacing_of_a_lines():
    spaced, uneven = (
        painted({40: 0.2, second: 0.1, third: 0.07}) for second, third in ((80, 120), (66, 133))
    )
    assert find(spaced).clarity[0] > find(uneven).clarity[0]
    assert np.abs(find(spaced).rows - 40).max() < 1


def test_sliding_is_evidence_for_a_line_and_stillness_is_none_against_it():
    lines = {30: 0.25, 60: 0.1}
    still, sliding = painted(lines, 12), painted(lines, 12, slides_from=59)
    assert np.abs(find(still).rows - 30).max() < 1.5
    assert np.abs(find(sliding).rows - 60).max() < 1.5
    only_the_wall_moves = np.where(ROW < 57, painted(lines, 12, slides_from=0), still)
    signs = measure_signs(only_the_wall_moves, LINEAR, RATE_HZ)
    assert not signs.shimmer[:, 60].any() and not signs.sliding[:, 60].any()


def test_a_rival_below_makes_the_line_unsure_and_speckle_has_none():
    assert find(painted({40: 0.3})).sureness[0] > 0.9
    assert find(painted({40: 0.3, 90: 0.15})).sureness[0] < find(painted({40: 0.3})).sureness[0] - 0.3
    assert find(painted({})).clarity[0] < max(MIN_CLARITY)


def test_the_pleura_may_change_its_depth_as_the_probe_slides():
    rows = find(np.concatenate([painted({35: 0.3}, 32), painted({70: 0.3}, 16)])).rows
    np.testing.assert_allclose(rows[[0, -1]].mean(axis=1), [35, 70], atol=1)


@pytest.mark.parametrize("dip", [-10, 10])
def test_the_line_dips_to_a_deeper_stretch_of_pleura_and_never_climbs_to_a_rib(dip):
    is_apart = (np.arange(96) >= 20) & (np.arange(96) < 32)
    rows = find(np.where(is_apart, painted({40 + dip: 0.3}), painted({40: 0.3}))).rows[0]
    assert np.abs(rows[50:] - 40).max() < 1
    assert np.abs(rows[24:28] - max(40 + dip, 40)).max() < 3


def test_a_grey_shadow_ends_a_rib_space_and_a_sliver_at_the_side_is_none():
    grids, beam = painted({40: 0.3}, 12, slides_from=42), np.arange(96)
    grids[:, 44:] *= np.where(((beam >= 10) & (beam < 35)) | (beam >= 70), 0.55, 1)
    spaces = rib_spaces(find(grids), RATE_HZ, SHIPPED)
    assert spaces[:, 38:67].all()
    assert not spaces[:, :30].any() and not spaces[:, 75:].any()


def test_the_darker_lung_between_two_b_lines_is_no_rib():
    grids, beam = painted({40: 0.3}, 12, slides_from=42), np.arange(96)
    grids[:, 44:] *= np.where(np.abs(beam - 48) < 7, 0.62, 1)
    assert rib_spaces(find(grids), RATE_HZ, SHIPPED)[:, 25:70].all()
    grids[:, 44:] *= np.where(np.abs(beam - 48) < 7, 0.5, 1)
    assert not rib_spaces(find(grids), RATE_HZ, SHIPPED)[:, 45:52].any()


def test_white_lung_beside_the_rib_spaces_is_noticed():
    grids, spaces = painted({40: 0.3}) / 2, np.arange(96)[None] < 30
    assert not leaves_out_a_bright_column(grids, LINEAR.valid, spaces)
    grids[..., 50:70] += 0.3
    assert leaves_out_a_bright_column(grids, LINEAR.valid, spaces)
    assert not leaves_out_a_bright_column(grids, LINEAR.valid, ~spaces)


def test_a_map_keeps_the_level_and_the_place_on_any_grid():
    grids = np.zeros((320, 192))
    grids[100:120, :96] = 1
    np.testing.assert_allclose(to_map(grids)[:23, 51:59], 1, atol=1e-6)
    assert to_map(grids).mean() == pytest.approx(grids.mean(), rel=0.01)


def test_a_fit_learns_which_line_a_study_draws():
    def drawn(seed):
        upper = 25 + 3 * seed
        clear = np.full(96, upper, float)
        grids = painted({upper: 0.15, upper + 37: 0.3}, seed=seed)
        return DrawnFrame("", grids, LINEAR, RATE_HZ, 50, 0, clear, clear * np.nan)

    fitted = fit_finder([drawn(seed) for seed in range(4)], SHIPPED, caution=0.1)
    assert drawn(5).overlap(SHIPPED) == 0
    assert drawn(5).overlap(fitted) > 0.9
    cautious = fit_finder([drawn(0)], SHIPPED, caution=1e6)
    assert cautious.line[:-1] == pytest.approx(SHIPPED.line[:-1], abs=0.01)
