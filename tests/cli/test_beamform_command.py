import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, label

from lusjax import beamform, read_scan, write_scan
from tests.echoes import point_scan, walking


def test_the_command_draws_a_picture_and_names_what_is_wrong(tmp_path, run_cli):
    scan, picture, config = tmp_path / "scan.h5", tmp_path / "new" / "b.png", tmp_path / "c.toml"
    write_scan(point_scan(walking(), (0.0, 0.01)), scan)
    assert run_cli("beamform", scan, "--out", picture)[0] == 0
    with Image.open(picture) as image:
        assert image.height > 800
    config.write_text("f_numbre = 2")
    for arguments, status, message in [
        ((scan, "--out", scan), 2, "must end in .png"),
        ((scan, "--out", picture, "--config", config), 2, "f_numbre"),
        ((scan, "--out", picture, "--frame", 3), 1, "no frame 3"),
        ((picture, "--out", tmp_path / "c.png"), 1, "not channel data"),
    ]:
        code, _, error = run_cli("beamform", *arguments)
        assert code == status and message in error


def test_a_users_file_behind_a_link_is_replaced_only_by_force(tmp_path, run_cli):
    write_scan(point_scan(walking(), (0.0, 0.01)), scan := tmp_path / "scan.h5")
    (own := tmp_path / "figure").write_text("mine")
    (link := tmp_path / "b.svg").symlink_to(own)
    status, _, error = run_cli("beamform", scan, "--out", link)
    assert (status, own.read_text()) == (1, "mine") and "--force" in error
    for options in (["--force"], []):
        assert run_cli("beamform", scan, "--out", link, *options)[0] == 0
    assert link.is_symlink() and "<svg" in own.read_text()


def test_the_real_disk_is_round_and_2_cm_wide(real_data):
    bmode = beamform(read_scan(real_data / "rf" / "PWI_disk.mat"))
    steps = np.array([np.diff(axis).mean() for axis in (bmode.z_m, bmode.x_m)])
    smooth = gaussian_filter(bmode.db, 0.7e-3 / steps)
    regions, _ = label(smooth > np.percentile(smooth, 90) - 6)  # half the amplitude inside the disk
    disk = regions == np.bincount(regions[regions > 0]).argmax()
    diameters = 4 * np.argwhere(disk).std(axis=0) * steps
    print("diameters in mm:", 1e3 * diameters)
    np.testing.assert_allclose(diameters, 0.02, rtol=0.1)


def test_the_real_muscle_has_oblique_fascicles_above_a_bright_sheet(real_data):
    bmode = beamform(read_scan(real_data / "rf" / "muscle_rf_dataset.hdf5"))
    steps = np.array([np.diff(axis).mean() for axis in (bmode.z_m, bmode.x_m)])
    sheet_m = bmode.z_m[gaussian_filter(bmode.db, 0.5e-3 / steps).argmax(axis=0)]
    assert np.mean(np.abs(sheet_m - np.polyval(np.polyfit(bmode.x_m, sheet_m, 1), bmode.x_m)) < 1e-3) > 0.9
    belly = gaussian_filter(bmode.db, 0.5e-3 / steps)[(bmode.z_m > 6e-3) & (bmode.z_m < 17e-3)]
    down, across = np.gradient(belly, *steps)
    tensor = np.mean((down + 1j * across) ** 2)
    tilt_deg, coherence = np.degrees(np.angle(tensor)) / 2, abs(tensor) / np.mean(down**2 + across**2)
    print(f"sheet at {1e3 * np.median(sheet_m):.1f} mm, tilt {tilt_deg:.1f}°, coherence {coherence:.2f}")
    assert 5 < tilt_deg < 30 and coherence > 0.3
