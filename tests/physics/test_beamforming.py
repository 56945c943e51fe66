from dataclasses import replace
from typing import get_args

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lusjax.errors import LusjaxError
from lusjax.physics.beamforming import BeamformSettings, beamform
from lusjax.physics.bmode import envelope, log_compress
from lusjax.physics.delays import delay_channels, recorded_depths_m
from lusjax.physics.sampling import interpolate, to_rf, upsampling
from lusjax.physics.summing import DelayAndSum, SharedDelays
from lusjax.scan import Probe, Scan, SequenceKind, Transmits
from tests.echoes import PROBE, WAVELENGTH, aimed, miss_in_wavelengths, point_scan, walking

POINT = (0.63e-3, 10.1e-3)
CONVEX = Probe(elements=48, radius_m=0.02)
NORMALS_DEG = np.degrees(CONVEX.x_m / CONVEX.radius_m)
PLANES = Transmits.plane(PROBE, (-8.0, 0.0, 5.0), peak_time_s=3e-7)
SCANS = {
    "focused on it": lambda: point_scan(walking(), POINT),
    "focused above it": lambda: point_scan(walking(0.007), POINT),
    "focused below it": lambda: point_scan(walking(0.02), POINT),
    "windows": lambda: point_scan(walking(), POINT, start_s=np.linspace(9e-6, 11e-6, 17), span_s=8e-6),
    "focused IQ": lambda: point_scan(walking(), POINT, rate_hz=5.2e6, iq=True, start_s=3.03e-6),
    "planes": lambda: point_scan(PLANES, POINT),
    "planes, IQ": lambda: point_scan(PLANES, POINT, rate_hz=6e6, iq=True, start_s=[1e-6, 2.1e-6, 3e-6]),
    "band-pass sampled": lambda: point_scan(PLANES, POINT, rate_hz=5.2e6 * 4 / 3, start_s=5e-6),
    "diverging": lambda: point_scan(aimed(PROBE, np.zeros((1, 2)), [0.0], -0.008), POINT),
    "sector": lambda: point_scan(aimed(PROBE, np.zeros((31, 2)), np.linspace(-15, 15, 31), 0.01), POINT),
    "convex": lambda: point_scan(aimed(CONVEX, CONVEX.positions_m, NORMALS_DEG, 0.01), POINT, CONVEX),
    "convex, plane": lambda: point_scan(Transmits.plane(CONVEX), POINT, CONVEX),
}


def noise_scan(transmits, probe=PROBE, samples=200, start_s=0.0):
    shape = (len(transmits), samples, transmits.receivers.shape[1])
    data = np.random.default_rng(0).standard_normal(shape, np.float32)
    return Scan(data, probe, transmits, 20.8e6, np.full(len(transmits), start_s))


@pytest.mark.parametrize("name", SCANS)
def test_a_point_lands_within_half_a_wavelength(name):
    bmode = beamform(SCANS[name]())
    miss = miss_in_wavelengths(bmode, POINT)
    print(f"{name}: {miss:.2f} wavelengths")
    assert miss < 0.5
    assert bmode.db[np.abs(bmode.z_m - POINT[1]) > 2e-3].max() < -35


def test_interpolation_is_accurate_over_the_probes_band():
    frequencies = np.linspace(0.16, 0.33, 9)[None]
    positions = np.linspace(10, 11, 21)[:, None] + 0 * frequencies
    traces = np.cos(2 * np.pi * frequencies * np.arange(30)[:, None])
    found = interpolate(jnp.asarray(traces), jnp.asarray(positions))
    assert np.abs(found - np.cos(2 * np.pi * frequencies * positions)).max() < 0.035
    assert not interpolate(jnp.ones((30, 1)), jnp.array([[-4.0], [33.0], [1e6]])).any()


@pytest.mark.parametrize(("rate_hz", "iq"), [(10.4e6, True), (5.2e6 * 4 / 3, False), (15.6e6, False)])
def test_iq_and_sparse_rf_become_the_rf_that_was_sampled(rate_hz, iq):
    def burst(times):
        return np.exp(-(((times - 10e-6) / 1e-6) ** 2) + 2j * np.pi * 5.2e6 * times)

    times = np.arange(150) / rate_hz + 3.3e-6
    samples = burst(times) * np.exp(-2j * np.pi * 5e6 * (times - times[0])) if iq else burst(times).real
    scan = Scan(np.tile(samples[:, None], (1, 1, 48)), PROBE, PLANES[:1], rate_hz, times[:1], 1540.0, 5e6)
    dense = times[0] + np.arange(150 * upsampling(scan)) / (rate_hz * upsampling(scan))
    np.testing.assert_allclose(to_rf(scan.data, scan)[0, :, 0], burst(dense).real, atol=1e-3)


def test_receive_delays_level_an_echo_and_a_window_is_a_slice():
    scan = point_scan(walking(), (0.0, 0.01))
    depths, delayed = recorded_depths_m(scan), np.asarray(delay_channels(scan))
    assert np.corrcoef(delayed[8].T).min() > 0.995
    assert abs(depths[delayed[8].sum(axis=1).argmax()] - 0.01) < WAVELENGTH / 8
    rows = 240 + np.arange(17)[:, None] + np.arange(32)
    window = delay_channels(scan, depths[rows])
    np.testing.assert_allclose(window, np.take_along_axis(delayed, rows[..., None], axis=1), atol=0.01)


@pytest.mark.parametrize("start_s", [0.0, 12e-6])
def test_shared_delays_give_the_sum_of_the_delayed_channels(start_s):
    probe = Probe(elements=80)
    scan = noise_scan(Transmits.walking(probe, 0.01, events=40, aperture=16), probe, start_s=start_s)
    summer = DelayAndSum(scan, f_number=0.0)
    assert isinstance(summer.kernel, SharedDelays)
    np.testing.assert_allclose(summer(scan.data), delay_channels(scan).sum(axis=2), atol=0.01)
    uneven = DelayAndSum(replace(scan, start_s=scan.start_s + 1e-9 * (np.arange(40) == 0)))
    assert not isinstance(uneven.kernel, SharedDelays)
    np.testing.assert_allclose(uneven(scan.data)[1:], DelayAndSum(scan)(scan.data)[1:], atol=0.01)


@pytest.mark.parametrize(
    "transmits", [walking(events=3), aimed(PROBE, np.zeros((2, 2)), [0, 9], 0.01), PLANES]
)
def test_gradients_match_finite_differences_under_jit(transmits):
    scan = noise_scan(transmits, samples=96)
    summer = DelayAndSum(scan)
    loss = jax.jit(lambda data: envelope(summer(data)).mean())
    gradient = jax.grad(loss)(scan.data)
    step = 0.01 * gradient / jnp.abs(gradient).max()
    slope = (loss(scan.data + step) - loss(scan.data - step)) / 2
    np.testing.assert_allclose(slope, jnp.vdot(gradient, step), rtol=0.01)


def test_envelope_and_compression():
    n = np.arange(400)
    shape = np.exp(-(((n - 200) / 20) ** 2))
    np.testing.assert_allclose(envelope(jnp.asarray(shape * np.sin(np.pi * n / 2))), shape, atol=1e-3)
    np.testing.assert_allclose(log_compress(jnp.array([5, 0.5, 0.0])), [0, -20, -60], atol=1e-3)
    np.testing.assert_allclose(log_compress(jnp.zeros(2)), -60, atol=1e-3)


def test_a_clip_has_square_pixels_from_the_face_down():
    bmode = beamform(SCANS["windows"]())
    clip = bmode.to_clip()
    (pixel, width), frame = clip.pixel_spacing_m, clip.frames[0].astype(float)
    rows, columns = np.nonzero(frame > 235)
    assert pixel == width
    assert (rows.mean() + 0.5) * pixel == pytest.approx(POINT[1], abs=pixel)
    assert bmode.extent_m[0] + (columns.mean() + 0.5) * pixel == pytest.approx(POINT[0], abs=pixel)


def test_events_on_one_line_are_added_whatever_their_order():
    scan = point_scan(walking(), POINT)
    order = np.random.default_rng(0).permutation(34) % 17
    twice = replace(scan, data=scan.data[order], transmits=scan.transmits[order], start_s=scan.start_s[order])
    np.testing.assert_allclose(beamform(twice).db, beamform(scan).db, atol=0.1)


@pytest.mark.parametrize("gain", [0.5, 5.0])
def test_gain_makes_up_for_the_way_down_and_back_as_far_as_40_db(gain):
    scan = noise_scan(walking())
    plain, gained = (beamform(scan, BeamformSettings(None, 200, value)) for value in (0, gain))
    expected = np.minimum(2 * gain * (100 * plain.z_m) * PROBE.center_frequency_hz / 1e6, 40)
    assert np.ptp(np.median(gained.db - plain.db, axis=1) - expected) < 0.01


def test_one_event_makes_a_picture():
    assert beamform(noise_scan(walking(events=1))).to_clip().frames.shape[2] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sampling_frequency_hz": 10.4e6}, "onto itself"),
        ({"start_s": np.full(17, 0.005)}, "limit is 0.5 m"),
        ({"start_s": np.full(17, -0.005)}, "before the first echo"),
        ({"data": np.full((17, 200, 32), np.nan, "f4")}, "not finite"),
        ({"transmits": replace(walking(), angles_deg=np.full(17, 30.0))}, "do not aim"),
        ({"transmits": replace(walking(), focus_m=np.r_[np.inf, np.full(16, 0.01)])}, "mixes"),
    ],
)
def test_what_would_give_a_wrong_picture_is_refused(change, message):
    with pytest.raises(LusjaxError, match=message):
        beamform(replace(noise_scan(walking()), **change))


@pytest.mark.parametrize("name", ["sector", "planes, IQ"])
def test_the_whole_b_mode_works_under_jit_vmap_and_grad(name):
    scan = SCANS[name]()
    noise = np.random.default_rng(0).standard_normal(scan.data.shape, np.float32)
    scan = replace(scan, data=scan.data + noise)
    expected = beamform(scan)
    batch = jax.jit(jax.vmap(beamform))(jax.tree.map(lambda data: jnp.stack([data, -3 * data]), scan))
    np.testing.assert_allclose(batch.db, [expected.db] * 2, atol=0.02)
    np.testing.assert_array_equal(batch.z_m, expected.z_m)

    brightness = jax.jit(lambda data: jnp.mean(10 ** (beamform(replace(scan, data=data)).db / 20)))
    gradient = jax.grad(brightness)(scan.data)
    step = 0.05 * gradient.conj() / jnp.abs(gradient).max()
    slope = (brightness(scan.data + step) - brightness(scan.data - step)) / 2
    np.testing.assert_allclose(slope, (gradient * step).sum().real, rtol=0.02)


@pytest.mark.parametrize("kind", get_args(SequenceKind))
@pytest.mark.parametrize("name", ["C5-2", "P4-2"])
def test_a_named_probes_point_lands_in_its_place(name, kind):
    probe, point = Probe.named(name), (1.2e-3, 0.02)
    events = {"walking": 17, "steered": 17}.get(kind, 2)
    transmits = Transmits.of(kind, probe, events=events, focus_m=0.02, aperture=32, span_deg=12)
    scan = point_scan(transmits, point, probe, 4 * probe.center_frequency_hz, start_s=20e-6, span_s=22e-6)
    assert miss_in_wavelengths(beamform(scan), point) * WAVELENGTH < scan.wavelength_m / 2
