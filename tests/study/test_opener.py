import numpy as np
import pytest

from lusjax.errors import SettingsError
from lusjax.study.inputs import find_inputs
from lusjax.study.opener import Opener
from lusjax.study.sources import why_not_a_source
from tests import clip_files as files

FRAMES = np.random.default_rng(0).integers(256, size=(12, 32, 40), dtype=np.uint8)


def clips(folder, **options):
    opener = Opener(**options)
    found = opener.group(find_inputs([folder], why_not_a_source))
    return {item.source: next(iter(opener.open(item.path))) for item in found}


def test_numbered_pictures_are_one_clip_on_request_and_the_output_says_how(tmp_path, capsys):
    for index, frame in enumerate(FRAMES):
        (tmp_path / f"R1_{index}.png").write_bytes(files.picture(frame, "PNG"))
    (tmp_path / "R2_0.png").write_bytes(files.picture(FRAMES[0], "PNG"))
    assert len(clips(tmp_path)) == 13 and "--join-frames" in capsys.readouterr().err
    joined = clips(tmp_path, join_frames=True, rate_hz=20, pixel_mm=0.25)
    assert list(joined) == ["R1_0.png", "R2_0.png"] and "next 11 files" in capsys.readouterr().err
    assert np.array_equal(joined["R1_0.png"].frames, FRAMES)
    assert (joined["R1_0.png"].times_s[-1], joined["R1_0.png"].pixel_spacing_m) == (0.55, (0.25e-3, 0.25e-3))


@pytest.mark.parametrize(("step_s", "count"), [(0.05, 1), (9, 4)])
def test_a_dicom_series_is_one_clip_unless_its_stills_are_seconds_apart(tmp_path, step_s, count):
    for index, name in enumerate("dbca"):
        tags = {
            "SeriesInstanceUID": "1.2",
            "InstanceNumber": index,
            "ContentTime": f"1200{index * step_s:06.3f}",
        }
        (tmp_path / name).write_bytes(files.dicom(FRAMES[index : index + 1], **tags))
    found = clips(tmp_path)
    assert len(found) == count and np.array_equal(found["d"].frames, FRAMES[: 4 // count])


def test_a_files_own_scale_and_times_come_first(tmp_path):
    (tmp_path / "cine").write_bytes(files.dicom(FRAMES, FrameTime=100, PixelSpacing=[0.4, 0.4]))
    clip = clips(tmp_path, rate_hz=20, pixel_mm=0.25)["cine"]
    assert (clip.times_s[1], *clip.pixel_spacing_m) == pytest.approx((0.1, 0.4e-3, 0.4e-3))
    with pytest.raises(SettingsError, match="pixel_mm"):
        Opener(pixel_mm=0.0003)
