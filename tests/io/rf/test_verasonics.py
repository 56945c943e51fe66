"""Verasonics workspaces."""

import struct

import numpy as np
import pytest

from lusjax.aeration.sequence import Sequence, standardise
from lusjax.errors import LusjaxError
from lusjax.io.scans import read_scan, read_scans
from lusjax.physics.beamforming import beamform
from tests.echoes import WAVELENGTH, analytic_echoes, miss_in_wavelengths, point_scan, walking
from tests.rf_files import (
    ELEMENTS,
    POINT,
    TIMES,
    save_v5,
    save_v73,
    sequence_of,
    workspace,
)


@pytest.mark.parametrize(
    ("save", "mode", "short_fields"),
    [
        (save_v5, "NS200BW", True),
        (save_v73, "NS200BW", False),
        (save_v73, "BS100BW", True),
        (save_v5, "BS67BW", False),
    ],
)
def test_a_multiplexed_verasonics_workspace(tmp_path, save, mode, short_fields):
    save(tmp_path / "a.mat", workspace(mode, short_fields))
    older, newer = read_scans(tmp_path / "a.mat")
    assert np.abs(newer.data).max() == pytest.approx(2 * np.abs(older.data).max(), rel=0.01)
    np.testing.assert_array_equal(older.transmits.receivers, np.arange(17)[:, None] + np.arange(32))
    bmode = beamform(older)
    assert miss_in_wavelengths(bmode, POINT) < 0.5
    assert bmode.db[np.abs(bmode.z_m - POINT[1]) > 2e-3].max() < -30


@pytest.mark.parametrize("save", [save_v5, save_v73])
def test_a_stock_probe_behind_an_adapter_is_the_sequence_that_it_sends(tmp_path, save):
    variables = workspace()
    mux = variables["Trans"]["HVMux"]
    mux["Aperture"] = mux["ApertureES"]  # what indexes RcvData
    mux["ApertureES"] = (mux["Aperture"] > 0) * (np.arange(48) % 32 + 1)[:, None]  # the plug's pins
    variables["Trans"]["Bandwidth"] = np.array([5.0, 11.0])
    variables["TW"] |= {"type": "parametric", "Parameters": np.array([5.2, 0.67, 4, 1])}
    for receive in variables["Receive"]:
        receive["demodFrequency"] = 7.8
    save(tmp_path / "a.mat", variables)
    assert miss_in_wavelengths(beamform(read_scan(tmp_path / "a.mat")), POINT) < 0.5
    Sequence.of(standardise(point_scan(walking(), POINT), 50)).check(sequence_of(tmp_path / "a.mat"))


def test_an_adapter_rewires_a_probe_without_a_multiplexer(tmp_path):
    column_of = np.random.default_rng(1).permutation(48)
    buffer = np.zeros((320, 48), np.int16)
    buffer[:, column_of] = 100 * analytic_echoes(ELEMENTS, np.zeros(48), np.ones(48), POINT, TIMES).real
    variables = workspace() | {"RcvData": (buffer,), "TW": {"peak": 0.0}, "Event": {"tx": 1, "rcv": 1}}
    variables["Trans"] = {"frequency": 5.2, "units": "mm", "ElementPos": variables["Trans"]["ElementPos"]}
    variables["Trans"] |= {"ConnectorES": np.arange(48) + 1, "Connector": column_of + 1}
    variables["TX"] = {"Delay": np.zeros(48), "Apod": np.ones(48)}
    variables["Receive"] = variables["Receive"][0] | {"Apod": np.ones(48), "startDepth": 0.0}
    save_v73(tmp_path / "a.mat", variables)
    assert miss_in_wavelengths(beamform(read_scan(tmp_path / "a.mat")), POINT) < 0.5


def test_a_partial_or_huge_workspace_says_what_to_do(tmp_path):
    variables = workspace()
    save_v5(tmp_path / "a.mat", {name: variables[name] for name in ("RcvData", "Trans")})
    with pytest.raises(LusjaxError, match="TX is missing; save the whole workspace"):
        read_scan(tmp_path / "a.mat")
    variables["Resource"]["RcvBuffer"]["numFrames"] = 10**5
    save_v5(tmp_path / "a.mat", variables)
    with pytest.raises(LusjaxError, match=r"save it with -v7\.3"):
        read_scan(tmp_path / "a.mat")


def test_a_matlab_object_in_the_workspace_is_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    save_v5(path := tmp_path / "a.mat", workspace())
    names = b"".join(element(1, name) for name in (b"figure", b"MCOS", b"matlab.ui.Figure"))
    content = path.read_bytes()
    path.write_bytes(
        content[:128] + element(14, element(6, struct.pack("<II", 17, 0)) + names) + content[128:]
    )
    assert read_scan(path).data.shape == (17, 320, 32)


def flashes(path, acquisitions):
    """Plane waves, each given as (the point, the pulse's half cycles, the sample mode), in one frame."""
    variables = workspace()
    variables["Trans"] = {"frequency": 5.2, "units": "mm", "ElementPos": variables["Trans"]["ElementPos"]}
    lengths = sorted({length for _, length, _ in acquisitions})
    variables["TW"] = [{"peak": 0.0, "Parameters": np.array([5.2, 0.67, n, 1])} for n in lengths]
    variables["TX"] = [
        {"waveform": n + 1, "Delay": np.zeros(48), "Apod": np.ones(48)} for n in range(len(lengths))
    ]
    usual = variables["Receive"][0] | {"Apod": np.ones(48), "startDepth": 0.0}
    variables["Receive"] = [
        usual | {"acqNum": n + 1, "startSample": 320 * n + 1, "endSample": 320 * (n + 1), "sampleMode": mode}
        for n, (_, _, mode) in enumerate(acquisitions)
    ]
    variables["Event"] = [
        {"tx": lengths.index(one[1]) + 1, "rcv": n} for n, one in enumerate(acquisitions, 1)
    ]
    echoes = [
        analytic_echoes(ELEMENTS, np.zeros(48), np.ones(48), one[0], TIMES).real for one in acquisitions
    ]
    save_v73(path, variables | {"RcvData": ((100 * np.concatenate(echoes)).astype(np.int16),)})
    return list(read_scans(path))


@pytest.mark.parametrize("doppler", [[], [(2, "BS100BW")] * 2, [(12, "NS200BW")] * 3])
def test_each_round_of_a_buffers_frame_is_a_frame_and_doppler_is_left_out(tmp_path, doppler):
    points = [POINT + np.array([step * 1e-3, 0]) for step in (-2, 0, 2)]
    ensemble = [(POINT - 2e-3, *one) for one in doppler]
    scans = flashes(
        tmp_path / "a.mat", [one for point in points for one in (*ensemble, (point, 2, "NS200BW"))]
    )
    for scan, point in zip(scans, points, strict=True):
        assert len(scan.data) == 1 and miss_in_wavelengths(beamform(scan), point) < 0.5


@pytest.mark.parametrize("has_origin", [True, False])
@pytest.mark.parametrize(
    ("name", "unit_m"), [("FocalPt", WAVELENGTH), ("FocalPtMm", 1e-3), ("FocalPt", np.inf)]
)
def test_every_way_of_stating_a_focus_gives_the_same_beams(tmp_path, name, unit_m, has_origin):
    """An infinite unit leaves the point at zero, so that only the delays tell."""
    variables = workspace()
    for send in variables["TX"]:
        point_m = send["Origin"] * WAVELENGTH + [0, 0, 0.01]
        send |= {name: point_m / unit_m, "focus": 0.0, "Origin": send["Origin"] * has_origin}
    save_v73(tmp_path / "a.mat", variables)
    found, true = read_scan(tmp_path / "a.mat").transmits, walking()
    np.testing.assert_allclose(found.focus_m, true.focus_m, atol=1e-6)
    np.testing.assert_allclose(found.origins_m, true.origins_m, atol=1e-6)
    np.testing.assert_allclose(found.angles_deg, 0, atol=0.01)
