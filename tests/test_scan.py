from dataclasses import replace
from typing import get_args

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lusjax.errors import SettingsError
from lusjax.scan import PROBES, Probe, Scan, SequenceKind, Transmits
from tests.echoes import PROBE, SPEED, walking


def small_scan(**changes):
    return replace(Scan(np.ones((3, 8, 32), "f4"), PROBE, walking(events=3), 20.8e6, np.zeros(3)), **changes)


def test_probes_are_found_by_name():
    assert Probe.named(" l12-5") == Probe()
    assert [name for name, probe in PROBES.items() if probe.phased] == ["P4-2"]
    convex = Probe.named("C5-2")
    assert np.degrees(np.ptp(convex.x_m) / convex.radius_m) == pytest.approx(74.95, abs=0.02)
    with pytest.raises(SettingsError, match="one of L12-5, L11-4, L7-4, C5-2, P4-2"):
        Probe.named("L99")


@pytest.mark.parametrize("kind", get_args(SequenceKind))
@pytest.mark.parametrize("name", PROBES)
def test_every_elements_wavelet_meets_the_others_at_the_focus(name, kind):
    probe = PROBES[name]
    transmits = Transmits.of(kind, probe, events=5, aperture=40, focus_m=0.03)
    reach_m = np.minimum(transmits.focus_m, 1e5)
    foci = transmits.origins_m + reach_m[:, None] * transmits.directions
    ways_s = np.linalg.norm(probe.positions_m - foci[:, None], axis=2) / SPEED
    arrivals_s = transmits.delays_s + np.sign(reach_m)[:, None] * ways_s
    assert np.ptp(np.take_along_axis(arrivals_s, transmits.receivers, axis=1), axis=1).max() < 1e-11
    assert transmits.delays_s.min() == 0 and transmits.peak_time_s == 1 / probe.center_frequency_hz


def test_a_convex_arrays_walking_beams_come_from_its_centre():
    probe = PROBES["C5-2"]
    transmits = Transmits.walking(probe, 0.03, events=97, aperture=32)
    centres = transmits.origins_m - probe.radius_m * transmits.directions
    np.testing.assert_allclose(centres, np.tile([0, -probe.radius_m], (97, 1)), atol=1e-12)


def test_equal_scans_share_compiled_code_and_others_do_not():
    traced = []

    @jax.jit
    def doubled(scan):
        traced.append(scan.start_s[0])
        return replace(scan, data=2 * scan.data)

    for scan in (small_scan(), small_scan(), small_scan(start_s=np.full(3, 1e-6))):
        result = doubled(scan)
        assert result.data.mean() == 2 and result.start_s[0] == scan.start_s[0]
    assert traced == [0, 1e-6]


def test_a_scan_is_batched_and_differentiated():
    batch = jax.vmap(lambda gain: small_scan(data=gain * jnp.ones((3, 8, 32))))(jnp.arange(2.0))
    gradients = jax.vmap(jax.grad(lambda scan: (scan.data**2).sum()))(batch)
    assert isinstance(gradients, Scan) and gradients.data[:, 0, 0, 0].tolist() == [0, 2]


def test_big_endian_data_is_taken():
    assert jnp.asarray(small_scan(data=np.full((3, 8, 32), 7, ">i2")).data).max() == 7


def test_lists_and_one_start_time_are_taken():
    transmits = replace(walking(events=3), angles_deg=[0, 0, 0])
    scan = small_scan(data=np.ones((3, 8, 32)).tolist(), transmits=transmits, start_s=1e-6)
    assert scan.data.shape == (3, 8, 32) and scan.start_s.tolist() == [1e-6] * 3


def test_a_common_array_is_not_taken_for_a_named_probe():
    assert Probe.named("L11-4").elevation == (5e-3, 0.018)
    assert Probe(center_frequency_hz=7.8e6).elevation == Probe.named("L12-5").elevation
    assert Probe(elements=128, pitch_m=0.3e-3, center_frequency_hz=7.6e6).elevation is None
