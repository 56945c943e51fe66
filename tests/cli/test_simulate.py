import json

import av
import numpy as np
import pytest
from PIL import Image

import lusjax
from lusjax.simulation.solvers.hybrid import HybridSolver

SMALL = {"events": 3, "record_s": 10e-6, "pleura_depth_m": 4e-3, "aeration_percent": 40}
OPTIONS = "--events", 3, "--record-us", 10


def test_the_command_writes_what_python_returns(run_cli, tmp_path):
    out = tmp_path / "new" / "scan.h5"
    status, printed, _ = run_cli("simulate", "--out", out, *OPTIONS, "--pleura-depth-mm", 4, "--aeration", 40)
    assert (status, printed.strip()) == (0, str(out))
    assert list(out.parent.iterdir()) == [out]
    scan = lusjax.read_scan(out)
    np.testing.assert_array_equal(scan.data, lusjax.simulate(**SMALL).data)
    assert scan.data.shape == (3, 208, 64)
    assert scan.truth.percent_aeration == pytest.approx(40, abs=1)
    assert scan.truth.pleura_depth_m == pytest.approx(4e-3, abs=2e-5)
    assert json.loads(scan.provenance)["solver"] == "hybrid"


def test_an_interrupted_scan_resumes_and_other_settings_start_afresh(tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    out, counts = tmp_path / "scan.h5", []
    for seed in (1, 0):
        with pytest.raises(KeyboardInterrupt):
            lusjax.simulate(out=out, seed=seed, progress=interrupt, **SMALL)
    assert not out.exists()
    resumed = lusjax.simulate(out=out, progress=lambda done, total: counts.append(done), **SMALL)
    assert counts == [2, 3]
    np.testing.assert_array_equal(resumed.data, lusjax.simulate(**SMALL).data)
    assert list(tmp_path.iterdir()) == [out]


def test_pictures_set_the_anatomy(run_cli, tmp_path):
    wall, lung, out = tmp_path / "wall.png", tmp_path / "lung.png", tmp_path / "scan.h5"
    Image.fromarray(np.repeat(np.uint8([1, 3, 2, 2]), 10)[:, None].repeat(50, axis=1)).save(wall)
    cells = (np.arange(200)[:, None] % 10 > 1) & (np.arange(200) % 10 > 1)
    Image.fromarray(np.where(cells[..., None], 255, [200, 60, 160]).astype(np.uint8)).save(lung)
    pictures = "--wall-image", wall, "--wall-pixel-um", 100, "--lung-image", lung, "--lung-pixel-um", 15
    assert run_cli("simulate", "--out", out, *OPTIONS, *pictures)[0] == 0
    truth = lusjax.read_scan(out).truth
    assert truth.pleura_depth_m == pytest.approx(4e-3, abs=1e-4)
    assert truth.percent_aeration == pytest.approx(64, abs=8)
    status, _, message = run_cli("simulate", "--out", out, *pictures, "--pleura-depth-mm", 10)
    assert status == 2
    assert "wall picture" in message


def test_a_failed_run_keeps_the_old_file(run_cli, tmp_path, monkeypatch):
    out = tmp_path / "scan.h5"
    out.write_text("old")
    monkeypatch.setattr(HybridSolver, "record", lambda self, shared, event: np.full((208, 64), np.inf))
    status, _, message = run_cli("simulate", "--out", out, *OPTIONS, "--pleura-depth-mm", 4, "--force")
    assert (status, out.read_text()) == (1, "old")
    assert "not finite" in message


@pytest.mark.parametrize("option", ["--out", "--movie"])
def test_a_users_own_file_is_kept(run_cli, tmp_path, option):
    paths = {"--out": tmp_path / "scan.h5", "--movie": tmp_path / "wave.mp4"}
    paths[option].write_text("mine")
    status, _, message = run_cli("simulate", *(word for pair in paths.items() for word in pair))
    assert (status, paths[option].read_text()) == (1, "mine")
    assert "--force" in message
    assert list(tmp_path.iterdir()) == [paths[option]]


def test_a_named_probe_films_a_sick_lung(run_cli, tmp_path):
    out, movie, config = tmp_path / "scan.h5", tmp_path / "wave.mp4", tmp_path / "small.toml"
    config.write_text("[acquisition]\naperture = 12\nevents = 2")
    lung = "--pleura-depth-mm", 3, "--effusion-mm", 2, "--aeration", 100, "--record-us", 10
    assert (
        run_cli("simulate", "--out", out, "--movie", movie, "--probe", "c5-2", "--config", config, *lung)[0]
        == 0
    )
    scan = lusjax.read_scan(out)
    assert scan.probe.radius_m == pytest.approx(lusjax.Probe.named("C5-2").radius_m)
    assert scan.data.shape == (2, 125, 12)
    assert scan.truth.pleura_depth_m == pytest.approx(5e-3, abs=1e-4)
    with av.open(movie) as video:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode()]).astype(int)
    colour = np.abs(frames[..., 0] - frames[..., 2]).mean(axis=2) ** 2
    sinking, lowest, rising = colour[[6, 18, 30]].argmax(axis=1)
    assert sinking < lowest > rising


@pytest.mark.parametrize(
    "acquisition",
    [
        "probe = { center_frequency_hz = 52e6 }\nsampling_frequency_hz = 208e6",
        "probe = { pitch_m = 3e-3 }",
        "probe = { elements = 100_000_000 }",
    ],
)
def test_a_job_that_is_too_large_is_refused_with_its_size(run_cli, tmp_path, monkeypatch, acquisition):
    monkeypatch.setattr("lusjax.simulation.scanner.usable_bytes", lambda: 32e9)
    monkeypatch.delattr("lusjax.simulation.scanner.make_anatomy")
    (tmp_path / "probe.toml").write_text(f"[acquisition]\n{acquisition}")
    status, _, message = run_cli(
        "simulate", "--out", tmp_path / "scan.h5", "--config", tmp_path / "probe.toml"
    )
    assert status == 2
    assert " GB " in message


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--aeration", 105), "105"),
        (("--probe", "L99"), "L99"),
        (("--plane-waves", 0), "plane_waves is 0"),
        (("--plane-waves", 3, "--events", 5), "one number"),
        (("--movie", "wave.gif"), ".mp4"),
        (("--solver", "quick"), "quick"),
        (("--events", 0), "events"),
        (("--seed", -1), "seed"),
        (("--lung-pixel-um", 5), "--lung-image"),
        (("--patch-mm", 500), "patch"),
        (("--patch-mm", 0, "--patch-mm", 14), "patch at 14 mm lies outside the scan, which spans ±12.5 mm"),
        (("--patch-mm", -4, "--events", 16), "patch at -4 mm lies outside the scan, which spans ±1.6 mm"),
    ],
)
def test_wrong_options_are_named_and_leave_nothing(run_cli, tmp_path, options, named):
    status, _, message = run_cli("simulate", "--out", tmp_path / "scan.h5", *options)
    assert status == 2
    assert named in message
    assert len(message.splitlines()) == 1
    assert not list(tmp_path.iterdir())
