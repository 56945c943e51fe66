"""Other programs' files. Each is built on its format's own clock, and must put a point in its place."""

import struct
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
import pyuff_ustb as uff
from scipy.io import savemat

from lusjax.aeration.sequence import Sequence, standardise
from lusjax.errors import LusjaxError
from lusjax.io.scans import is_scan_file, read_scan, read_scans, write_scan
from lusjax.physics.beamforming import beamform
from lusjax.scan import Probe, Transmits
from tests.echoes import PROBE, SPEED, analytic_echoes, miss_in_wavelengths, point_scan, walking
from tests.rf_files import (
    ELEMENTS,
    FREQUENCY,
    POINT,
    RATE,
    TIMES,
    save_v5,
    save_v73,
    sequence_of,
    workspace,
    write_must,
    write_pybf,
    write_uff,
)


@pytest.mark.parametrize(
    ("kind", "iq"),
    [
        ("plane", False),
        ("plane", True),
        *((k, False) for k in ("diverging", "focused", "sector", "elements")),
    ],
)
def test_uff_as_pyuff_writes_it(tmp_path, kind, iq):
    write_uff(tmp_path / "a.uff", kind, iq)
    scan = read_scan(tmp_path / "a.uff")
    assert scan.probe.center_frequency_hz == pytest.approx(FREQUENCY, rel=0.05)
    assert miss_in_wavelengths(beamform(scan), POINT) < 0.5


def test_a_walking_aperture_in_uff_is_the_sequence_that_it_was(tmp_path):
    waves, events = [], []
    for first in range(17):
        weights = 1.0 * ((np.arange(48) - first) // 32 == 0)
        focus = np.array([PROBE.x_m[weights > 0].mean(), 0.01])
        lead = np.linalg.norm(focus) - np.linalg.norm(ELEMENTS - focus, axis=1)
        events.append(analytic_echoes(ELEMENTS, lead / SPEED, weights, POINT, 4e-6 + TIMES).real * weights)
        source = uff.Point(distance=np.linalg.norm(focus), azimuth=np.arctan2(*focus), elevation=0.0)
        waves.append(uff.Wave(source=source, apodization=uff.Apodization(apodization_vector=weights)))
    uff.ChannelData(
        sampling_frequency=RATE,
        initial_time=4e-6,
        sound_speed=SPEED,
        modulation_frequency=0.0,
        sequence=waves,
        pulse=uff.Pulse(center_frequency=FREQUENCY),
        probe=uff.Probe(geometry=np.r_[[PROBE.x_m], np.zeros((6, 48))]),
        data=np.stack(events, axis=2),
    ).write(str(tmp_path / "a.uff"), "channel_data", ignore_missing_compulsory_fields=True)
    assert miss_in_wavelengths(beamform(read_scan(tmp_path / "a.uff")), POINT) < 0.5
    Sequence.of(standardise(point_scan(walking(), POINT), 50)).check(sequence_of(tmp_path / "a.uff"))


@pytest.mark.parametrize("periods", [0, 1, 2.5])
def test_zeas_own_fields_give_the_pulses_peak_and_the_lens_only_shifts_the_clock(tmp_path, periods):
    transmits = replace(walking(), peak_time_s=periods / FREQUENCY)
    write_scan(point_scan(transmits, POINT), path := tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        del file["custom"]
        file["probe/lens_thickness"], file["probe/lens_sound_speed"] = 1e-3, 1000.0
        file["tracks/track_0/scan/initial_times"][:] += 2e-6
    scan = read_scan(path)
    assert scan.transmits.peak_time_s == pytest.approx(periods / FREQUENCY, abs=5e-9)
    assert miss_in_wavelengths(beamform(scan), POINT) < 0.5


WRITERS = {
    "must": write_must,
    "must v7.3": lambda path: write_must(path, save_v73),
    "must uncompressed": lambda path: write_must(path, savemat),
    "pybf": write_pybf,
    "uff": lambda path: write_uff(path, "plane"),
    "verasonics": lambda path: save_v5(path, workspace()),
}


@pytest.mark.parametrize("name", ["must", "must v7.3", "pybf"])
def test_toolbox_files(tmp_path, name):
    WRITERS[name](tmp_path / "a.mat")
    assert miss_in_wavelengths(beamform(read_scan(tmp_path / "a.mat")), POINT) < 0.5


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    ("at", "byte"), [(48, 14), (48, 200), (17, 8)]
)  # RF's type of data; its complex flag
def test_damage_that_would_crash_scipy_is_refused(tmp_path, compress, at, byte):
    write_must(path := tmp_path / "a.mat", savemat)
    content = bytearray(path.read_bytes())
    content[128 + at] = byte
    if compress:
        end = 136 + int.from_bytes(content[132:136], "little")
        packed = zlib.compress(content[128:end])
        content[128:end] = struct.pack("<II", 15, len(packed)) + packed
    path.write_bytes(content)
    with pytest.raises(LusjaxError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_never_ends_in_another_error(tmp_path, name):
    path, random = tmp_path / "a.mat", np.random.default_rng(0)
    WRITERS[name](path)
    content = path.read_bytes()
    assert is_scan_file(path)
    for at in random.integers(
        len(content), size=2 if content.startswith(b"MATLAB 5") else 10
    ):  # a process a read
        path.write_bytes(content[:at])
        with pytest.raises(LusjaxError):
            read_scan(path)
        path.write_bytes(content[:at] + random.bytes(8) + content[at + 8 :])
        try:
            assert np.isfinite(read_scan(path).data).all()
        except LusjaxError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize("from_normal", [True, False])
def test_zea_may_hold_rounds_of_convex_beams_whose_angles_count_from_the_normal(tmp_path, from_normal):
    probe = Probe(48, 0.3e-3, radius_m=0.03)
    true = Transmits.walking(probe, 0.01, 17, aperture=32)
    point = true.origins_m[14] + 0.01 * true.directions[14]
    write_scan(point_scan(true[np.tile(np.arange(17), 2)], point, probe), path := tmp_path / "a.h5")
    assert len(read_scan(path).data) == 34  # A file of lusjax is read as it was written.
    with h5py.File(path, "r+") as file:
        del file["custom"]
        file["tracks/track_0/scan/polar_angles"][:] *= not from_normal
    first, second = read_scans(path)
    np.testing.assert_allclose(second.transmits.angles_deg, true.angles_deg, atol=0.01)
    assert miss_in_wavelengths(beamform(first), point) < 0.5


def test_the_elements_height_and_lens_are_read_where_they_are_stated(tmp_path):
    def elevation(path):
        probe = read_scan(path).probe
        return probe.height_m, probe.elevation_focus_m

    variables = workspace()
    variables["Trans"] |= {"elevationApertureMm": 7.5, "elevationFocusMm": 25.0}
    save_v73(tmp_path / "a.mat", variables)
    write_scan(read_scan(tmp_path / "a.mat"), tmp_path / "a.h5")
    assert elevation(tmp_path / "a.mat") == elevation(tmp_path / "a.h5") == (7.5e-3, 0.025)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        del file["custom"]
    assert elevation(tmp_path / "a.h5") == (7.5e-3, 0.03)
    write_uff(tmp_path / "a.uff", "plane")
    for width, height, expected in (
        (0, 0, (None, None)),
        (2e-4, 2e-3, (None, None)),
        (2e-4, 4e-3, (4e-3, 0.016)),
    ):
        with h5py.File(tmp_path / "a.uff", "r+") as file:
            file["channel_data/probe/geometry"][5:7] = np.tile([[width], [height]], 48)
        assert elevation(tmp_path / "a.uff") == expected
