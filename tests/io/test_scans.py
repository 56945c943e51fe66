"""Our own files, zea's older layout, and damage."""

from dataclasses import replace

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lusjax.errors import LusjaxError
from lusjax.io.scans import as_scan, is_scan_file, read_scan, read_scans, write_scan
from lusjax.physics.beamforming import beamform
from lusjax.scan import Probe, Transmits, Truth
from tests.echoes import PROBE, miss_in_wavelengths, point_scan, walking

POINT = (0.63e-3, 10.1e-3)
RAW = "tracks/track_0/data/raw_data"
X, Z = np.linspace(-1e-3, 1e-3, 5), np.linspace(0, 0.02, 7)
TRUTH = Truth(40.0, 0.01, X, 0.01 + X, np.full((2, 5), 0.4, "f4"), Z[:2], Z[:, None] < 0.01 + X, Z)
SCAN = replace(point_scan(walking(events=3), POINT, start_s=9e-6, span_s=8e-6), truth=TRUTH, provenance="{}")


@pytest.fixture
def path(tmp_path):
    write_scan(SCAN, tmp_path / "scan")
    return tmp_path / "scan"


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("kind", ["walking", "convex IQ"])
def test_a_scan_comes_back(tmp_path, kind, compact):
    convex = Probe(48, radius_m=0.04957)
    scan = SCAN if kind == "walking" else point_scan(Transmits.plane(convex, (3.0,)), POINT, convex, iq=True)
    write_scan(scan, tmp_path / "a.h5", compact)
    back = read_scan(tmp_path / "a.h5")
    np.testing.assert_allclose(back.data, scan.data, rtol=0, atol=compact * np.abs(scan.data).max() / 32767)
    for name in ("probe", "sampling_frequency_hz", "demodulation_frequency_hz", "provenance"):
        assert getattr(back, name) == getattr(scan, name)
    np.testing.assert_allclose(back.start_s, scan.start_s, rtol=1e-6)
    for name, value in vars(scan.transmits).items():
        np.testing.assert_allclose(getattr(back.transmits, name), value, rtol=1e-6, atol=1e-15)
    np.testing.assert_equal(back.truth and vars(back.truth), scan.truth and vars(scan.truth))


@pytest.mark.parametrize("kind", ["<i2", ">i2", ">f4"])
def test_sixteen_bit_samples_come_back_exactly(path, kind):
    data = np.random.default_rng(0).integers(-999, 999, SCAN.data.shape).astype(kind)
    data[0, 0, 0] = -32768
    write_scan(replace(SCAN, data=data), str(path), compact=True)
    np.testing.assert_array_equal(read_scan(path).data, data)


def test_the_layout_is_zeas_and_the_bytes_are_repeatable(path):
    with h5py.File(path) as file:
        assert (file[RAW].shape, file[RAW].compression) == ((1, 3, 166, 32, 1), "gzip")
        assert (file["custom/percent_aeration"][()], file["custom/pleura_depth_m"][()]) == (40, 0.01)
    write_scan(SCAN, path.with_name("again"))
    assert path.read_bytes() == path.with_name("again").read_bytes()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_data_leaves_the_old_file(path, bad):
    before, data = path.read_bytes(), SCAN.data.copy()
    data[1, 2, 3] = bad
    with pytest.raises(LusjaxError, match="not finite"):
        write_scan(replace(SCAN, data=data), path)
    assert [*path.parent.iterdir()] == [path] and path.read_bytes() == before


def test_zeas_older_layout_with_blosc_reversed_elements_and_no_origins(tmp_path):
    scan = point_scan(walking(), POINT)
    whole = np.zeros((17, scan.data.shape[1], 48), "f4")
    np.put_along_axis(whole, scan.transmits.receivers[:, None], scan.data, axis=2)
    with h5py.File(tmp_path / "old.hdf5", "w") as file:
        frames = np.stack([whole, 2 * whole])[..., ::-1, None]
        file.create_dataset("data/raw_data", data=frames, **hdf5plugin.Blosc())
        file.attrs["description"] = file["metadata/subject/id"] = file["custom/provenance"] = "Jane Roe"
        file["scan/probe_geometry"] = np.c_[PROBE.x_m[::-1] + 0.02, np.zeros((48, 2))]
        file["scan/t0_delays"] = scan.transmits.delays_s[:, ::-1]
        file["scan/tx_apodizations"] = scan.transmits.weights[:, ::-1]
        file["scan/focus_distances"] = np.full(17, 0.01 * 5.2e6 / 1540)
        file["scan/sampling_frequency"], file["scan/center_frequency"] = 20.8e6, 5.2e6
    first, second = read_scans(tmp_path / "old.hdf5")
    np.testing.assert_array_equal(second.data, 2 * first.data)
    assert miss_in_wavelengths(beamform(first), POINT) < 0.5
    write_scan(first, tmp_path / "new.h5")
    assert b"Roe" not in (tmp_path / "new.h5").read_bytes()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("custom/lusjax_format_version", 2, "newer lusjax"),
        ("tracks/track_0/scan/rx_aperture_indices", None, "rx_aperture_indices is missing"),
        ("tracks/track_0/scan/rx_aperture_indices", np.full((3, 32), 48), "wired to no element"),
        ("tracks/track_0/scan/sampling_frequency", 20.8, "sampling frequency"),
        ("probe/probe_geometry", np.random.default_rng(0).random((48, 3)) / 100, "the probe is"),
        (RAW, None, "without channel data"),
        (RAW, np.full((1, 3, 9, 32, 1), np.nan), "not finite"),
    ],
)
def test_a_wrong_field_is_named(path, name, value, message):
    with h5py.File(path, "r+") as file:
        del file[name]
        if value is not None:
            file[name] = value
    with pytest.raises(LusjaxError, match=message):
        read_scan(path)


def test_a_huge_frame_is_refused_from_its_header(path):
    with h5py.File(path, "r+") as file:
        del file[RAW]
        file.create_dataset(RAW, (1, 3, 10**10, 32, 1), "f4", chunks=(1, 1, 64, 32, 1))
    with pytest.raises(LusjaxError, match="the limit is 268,435,456"):
        read_scan(path)


def test_other_kinds_of_file(path):
    other, text = path.with_name("weights.h5"), path.with_name("text.mat")
    with h5py.File(other, "w") as file:
        file["kernel"] = [1.0]
    text.write_text("hello")
    assert is_scan_file(path)
    for stray in (other, text, path.parent, path.with_name("absent")):
        assert not is_scan_file(stray)
        with pytest.raises(LusjaxError, match=r"not channel data|no such file"):
            read_scan(stray)
    with pytest.raises(LusjaxError, match="no frame 1"):
        read_scan(path, 1)


@pytest.fixture(scope="module")
def sound_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "sound.h5"
    write_scan(SCAN, path)
    return path


@given(place=st.floats(0, 0.999), cut=st.booleans())
def test_damage_is_an_error_or_leaves_the_samples_alone(sound_file, place, cut):
    content, damaged = bytearray(sound_file.read_bytes()), sound_file.with_name("damaged.h5")
    at = int(place * len(content))
    content[at : len(content) if cut else at + 16] = b"" if cut else bytes(range(16))
    damaged.write_bytes(content)
    try:
        data = read_scan(damaged).data
    except LusjaxError as error:
        assert "\n" not in str(error)
    else:
        assert not cut and np.array_equal(data, SCAN.data)


def test_a_scan_or_its_file_is_taken_and_anything_else_is_named(path):
    assert as_scan(SCAN) is SCAN
    np.testing.assert_array_equal(as_scan(str(path)).data, SCAN.data)
    with pytest.raises(LusjaxError, match="a Scan or its file is needed, not ndarray"):
        as_scan(SCAN.data)
    with pytest.raises(LusjaxError, match="a Scan and then a path"):
        write_scan(path, SCAN)
    with pytest.raises(LusjaxError, match="cannot be written"):
        write_scan(SCAN, path / "inner.h5")
