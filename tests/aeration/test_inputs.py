"""From a scan to LUNA's window, on echoes that are known exactly, and its augmentation."""

from dataclasses import fields, replace
from fractions import Fraction

import jax
import numpy as np
import pytest
from scipy.signal import resample_poly, welch

from lusjax.aeration.augmentation import (
    Augmentation,
    add_noise,
    augment_window,
    mask,
    mirror,
)
from lusjax.aeration.receive_chain import ReceiveChains, receive
from lusjax.aeration.sequence import Standardiser, _resample, standardise
from lusjax.aeration.training.pictures import NO_PLEURA, augment_picture
from lusjax.aeration.window import EchoWindow, cut_window, power_profile
from lusjax.errors import NotAssessable
from lusjax.evaluation.aeration.chains import CHAINS
from tests.echoes import PROBE, point_scan, walking

DEPTH_M = 0.008


def window_of(scan):
    return cut_window(standardise(scan, 64), np.full(17, DEPTH_M), lead_periods=8)


@pytest.fixture(scope="module")
def scan():
    return point_scan(walking(DEPTH_M), (0, DEPTH_M))


def test_the_echo_is_level_and_in_phase_after_the_lead(scan):
    echoes = window_of(scan).echoes[8]
    assert (np.abs(echoes).argmax(axis=0) == 8).all()
    np.testing.assert_allclose(echoes[8] / np.abs(echoes).max(), 1, atol=0.05)


@pytest.mark.parametrize(
    "sampling", [{"rate_hz": 62.5e6}, {"rate_hz": 25e6, "start_s": 1.3e-6}, {"rate_hz": 7.8e6, "iq": True}]
)
def test_the_sampling_does_not_matter(scan, sampling):
    expected, found = (
        window_of(scan).echoes,
        window_of(point_scan(scan.transmits, (0, DEPTH_M), **sampling)).echoes,
    )
    np.testing.assert_allclose(found / np.abs(found).max(), expected / np.abs(expected).max(), atol=0.03)


def test_the_order_of_events_and_channels_does_not_matter(scan):
    backwards = scan.transmits[::-1]
    whole_array = replace(backwards, receivers=np.tile(np.roll(np.arange(PROBE.elements), 5), (17, 1)))
    expected, found = window_of(scan).echoes, window_of(point_scan(whole_array, (0, DEPTH_M))).echoes
    np.testing.assert_allclose(found / np.abs(found).max(), expected / np.abs(expected).max(), atol=1e-4)


def test_events_whose_aperture_the_arrays_end_cuts_short_are_left_out():
    whole = walking(DEPTH_M)
    width = np.count_nonzero(whole.weights[0])
    cut = np.where(np.arange(PROBE.elements) < width // 2, 1.0, 0.0)
    both = whole[[0, *range(17)]]
    origins_m = np.r_[[[PROBE.x_m[0], 0]], whole.origins_m]
    both = replace(both, weights=np.r_[[cut], whole.weights], origins_m=origins_m)
    scan = point_scan(whole, (0, DEPTH_M))
    data, start_s = np.r_[0 * scan.data[:1], scan.data], np.r_[0, scan.start_s]
    found = window_of(replace(scan, data=data, transmits=both, start_s=start_s))
    np.testing.assert_allclose(found.echoes, window_of(scan).echoes, atol=1e-6)


def test_pooled_receivers_keep_the_beams_own_line(scan):
    window = window_of(scan)
    assert window.pooled(5).echoes.shape == (17, 64, 5) and window.pooled(0) is window
    np.testing.assert_allclose(window.pooled(5).echoes.mean(axis=2), window.echoes.mean(axis=2), atol=1e-5)


def test_a_mirrored_window_is_the_window_of_the_mirrored_point():
    left, right = (window_of(point_scan(walking(DEPTH_M), (x_m, DEPTH_M))) for x_m in (-5e-4, 5e-4))
    np.testing.assert_allclose(mirror(left).echoes, right.echoes, atol=2e-3)


def test_masks_reach_the_papers_shares_and_no_more():
    rng, echoes = np.random.default_rng(0), np.ones((16, 64, 64), np.complex64)
    masked = np.array([mask(echoes, Augmentation(), rng) == 0 for _ in range(100)])
    assert 0.23 < masked[:, :, -1].mean(axis=(1, 2)).max() <= 2000 / 8192
    assert masked.all(axis=(1, 3)).sum(axis=1).max() == int(64 * 200 / 1822)
    assert mask(echoes, Augmentation(masked_time=0, masked_traces=0), rng).all()


def test_noise_is_white_and_has_its_level():
    echoes = np.zeros((16, 64, 64), np.complex64)
    echoes[:, 8] = 5
    noise = add_noise(echoes, 20, np.random.default_rng(0)) - echoes
    assert power_profile(noise).mean() == pytest.approx(0.25, rel=0.05)
    for axis in range(3):
        assert abs(np.mean(noise * np.roll(noise, 1, axis).conj())) < 0.01


def test_a_pictures_label_moves_with_it_or_goes_with_its_lung():
    picture, rng = np.full((128, 16), 1e-3, np.float32), np.random.default_rng(0)
    picture[60:63] = 1
    for _ in range(20):
        moved, pleura = augment_picture(picture, np.full(16, 60.0), rng, rows=128, no_lung_share=0)
        assert (moved.mean(axis=1) > 0.7 * moved.mean(axis=1).max()).argmax() == pytest.approx(
            pleura[0], abs=1.7
        )
        wall, pleura = augment_picture(picture, np.full(16, 60.0), rng, rows=128, no_lung_share=1)
        assert pleura.min() > NO_PLEURA / 2 and wall[60:63].mean() < 2 * wall[64:67].mean()


@pytest.mark.parametrize("ratio", [Fraction(1, 3), Fraction(104, 125), Fraction(3, 2)])
def test_resampling_is_scipys(ratio):
    rf = np.random.default_rng(0).standard_normal((2, 500, 3), np.float32)
    expected = resample_poly(rf, ratio.numerator, ratio.denominator, axis=1)
    np.testing.assert_allclose(_resample(rf, ratio, 10_000), expected, atol=1e-5)


def test_an_events_polarity_and_strength_do_not_matter(scan):
    drives = np.resize(np.float32([1, -1, 0.5]), (17, 1))
    transmits = replace(scan.transmits, weights=drives * scan.transmits.weights)
    expected = window_of(scan).echoes
    found = window_of(replace(scan, data=drives[..., None] * scan.data, transmits=transmits)).echoes
    np.testing.assert_allclose(found / np.abs(found).max(), expected / np.abs(expected).max(), atol=1e-4)
    coded = replace(transmits, weights=transmits.weights * np.resize([1, -1], PROBE.elements))
    with pytest.raises(NotAssessable, match="differ in polarity"):
        window_of(replace(scan, transmits=coded))


@pytest.mark.parametrize("sampling", [{"start_s": 3e-6}, {"rate_hz": 7.8e6, "iq": True}])
def test_traced_data_is_standardised_as_concrete_data_is(scan, sampling):
    scan = point_scan(scan.transmits[::-1], (0, DEPTH_M), **sampling)
    standardiser = Standardiser(scan, 64)
    np.testing.assert_allclose(jax.jit(standardiser)(scan).data, standardiser(scan).data, atol=1e-5)


def test_a_receive_chain_is_off_by_default_and_its_dead_elements_walk_through_the_channels(scan):
    window, chains = window_of(scan), ReceiveChains(share=1, dead_share=0.25)
    plain = augment_window(window, Augmentation(share=0), np.random.default_rng(0)).echoes
    rng = np.random.default_rng(0)
    np.testing.assert_array_equal(plain, add_noise(window.echoes, rng.uniform(15, 75), rng))
    dead = 0
    for seed in range(10):
        echoes = receive(window, chains, np.random.default_rng(seed))
        silent = (echoes == 0).all(axis=1)
        np.testing.assert_array_equal(silent[1:, :-1], silent[:-1, 1:])
        assert echoes.dtype == np.complex64 and power_profile(echoes).argmax() == 8
        dead += silent.mean() / 10
    assert 0.03 < dead < 0.2


def test_a_chains_filter_halves_the_amplitude_at_its_edges():
    others = {field.name: 0 for field in fields(ReceiveChains) if not field.name.endswith("edge")}
    chains = ReceiveChains(low_edge=(0.75, 0.75), high_edge=(1.25, 1.25), **others)
    click = (np.arange(64) == 0).astype(np.complex64)[None, :, None]
    response = np.abs(
        np.fft.fft(receive(EchoWindow(click, *np.ones((5, 1))), chains, np.random.default_rng(0)).ravel())
    )
    np.testing.assert_allclose(response[[-16, 16]], 0.5, atol=0.01)


def test_the_evaluations_filter_has_butterworths_edges(scan):
    noise = replace(scan, data=np.random.default_rng(0).standard_normal(scan.data.shape, np.float32))
    before, after = (
        welch(each.data, 4, nperseg=80, axis=1)[1].mean(axis=(0, 2))
        for each in (noise, CHAINS["wide filter"](noise))
    )
    np.testing.assert_allclose((after / before)[[6, 13, 20, 27]], [0, 0.5, 1, 0.5], atol=0.07)
