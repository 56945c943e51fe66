"""Which beams are read, on lines whose shape, strength and ringing are known exactly."""

import numpy as np
import pytest

from lusjax.aeration.beams import beside_ribs, bridged, clear_of_ribs
from lusjax.aeration.window import EchoWindow
from lusjax.errors import NotAssessable
from lusjax.physics.bmode import BMode

WAVELENGTH_M, LEAD = 0.3e-3, 8
X_M = (np.arange(100) - 49.5) * 0.2e-3
LEVEL_M = np.full(100, 0.015)


def read(depth_m, followed_m=None, strength=1.0, ringing=0.03, seen=True):
    """The beams that are read of a line at `depth_m`, when the window follows `followed_m`."""
    followed_m = depth_m if followed_m is None else followed_m
    periods = np.arange(64) - LEAD - 2 * (depth_m - followed_m)[:, None] / WAVELENGTH_M
    envelope = np.reshape(strength, (-1, 1)) * np.exp(-(periods**2) / 2) + np.reshape(ringing, (-1, 1)) * (
        periods > 2
    )
    echoes = np.repeat((envelope * np.exp(2j * np.pi * periods))[..., None], 4, axis=2)
    window = EchoWindow(echoes, *np.tile(followed_m / WAVELENGTH_M, (5, 1)))
    bmode = BMode(np.zeros((2, 100)), X_M, np.arange(2.0), 100, WAVELENGTH_M)
    return clear_of_ribs(np.broadcast_to(seen, 100), window, bmode, followed_m, LEAD)


def test_a_tilted_curved_pleura_that_fades_slowly_is_read_whole():
    assert read(LEVEL_M + 0.15 * X_M + 10 * X_M**2, strength=np.geomspace(1, 0.1, 100)) == slice(0, 100)


def test_a_wider_line_well_above_the_pleura_is_passed_over():
    beams = np.arange(100)
    assert read(LEVEL_M - 0.008 * (beams < 60), seen=np.abs(beams - 62) > 4) == slice(67, 100)


@pytest.mark.parametrize(("curvature_per_m", "is_rib"), [(30, False), (80, True), (-80, False)])
def test_a_strip_is_a_rib_if_it_bulges_though_the_window_is_level(curvature_per_m, is_rib):
    depth_m, strip = LEVEL_M + curvature_per_m * X_M**2 / 2, np.abs(X_M) < 1.6e-3
    if is_rib:
        with pytest.raises(NotAssessable, match="may be a rib"):
            read(depth_m, LEVEL_M, seen=strip)
    else:
        assert read(depth_m, LEVEL_M, seen=strip) == slice(42, 58)


def test_a_rough_line_is_lung_only_if_it_rings():
    depth_m, seen = LEVEL_M + 20e-6 * np.sin(2 * np.arange(100)), np.arange(100) < 40
    assert read(depth_m, LEVEL_M, ringing=0.3, seen=seen) == slice(0, 40)
    with pytest.raises(NotAssessable, match="may be a rib"):
        read(depth_m, LEVEL_M, seen=seen)


def test_a_shadow_is_left_out_with_its_edge_but_a_ringing_patch_is_not():
    dim = np.where(np.arange(100) < 30, 0.2, 1)
    assert 36 <= read(LEVEL_M, strength=dim, ringing=0.03 * dim).start <= 39
    assert read(LEVEL_M, strength=dim, ringing=0.03 / dim) == slice(0, 100)


def test_a_rib_that_the_network_finds_is_left_out_with_its_edge_but_a_lone_beam_is_not():
    rib = np.where((np.arange(100) < 30) | (np.arange(100) == 70), 0.9, 0.1)
    assert 36 <= beside_ribs(rib, X_M).sum() <= 39 and not beside_ribs(rib, X_M)[40:].any()


@pytest.mark.parametrize(
    ("half_gap_m", "step_m", "is_bridged"), [(2e-3, 0, True), (5e-3, 0, False), (2e-3, 4e-3, False)]
)
def test_only_a_short_gap_in_one_line_is_bridged(half_gap_m, step_m, is_bridged):
    true_m, seen = LEVEL_M + 0.1 * X_M + step_m * (X_M > 0), np.abs(X_M) > half_gap_m
    echo_m, now_seen = bridged(np.where(seen, true_m, 0.03), seen, X_M)
    assert now_seen.all() == is_bridged
    np.testing.assert_allclose(echo_m[now_seen], true_m[now_seen])
