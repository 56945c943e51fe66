"""Exports whose headers say too little or the wrong thing, and clips that come as single frames."""

import numpy as np
import pytest
from pydicom import uid

from lusjax.errors import LusjaxError
from lusjax.io.clips import open_clip, open_frames, read_clip, single_frame_key
from tests import clip_files as files
from tests.io.clips.test_clips import COLOUR_BOX, DOPPLER, FORMS, FRAMES, M_MODE, TISSUE

COUNT_OF_FIVE = b"\x28\0\x08\0IS\2\0" + b"5 "


@pytest.mark.parametrize(
    "form",
    ["monochrome2", "ybr-422", "rle", "jpeg-422", "fragments-without-table", "jpeg-2000", "dicom-h264"],
)
def test_without_a_count_the_frames_are_counted(read, form):
    content = FORMS[form](FRAMES)
    assert COUNT_OF_FIVE in content
    for count in (b"", COUNT_OF_FIVE.replace(b"5", b"0")):
        np.testing.assert_array_equal(
            read(content.replace(COUNT_OF_FIVE, count)).frames, read(content).frames
        )
    with pytest.raises(LusjaxError, match="more frames"):
        read(content.replace(COUNT_OF_FIVE, COUNT_OF_FIVE.replace(b"5", b"1")))
    with pytest.raises(LusjaxError, match="cut short"):
        read(content.replace(COUNT_OF_FIVE, b"")[:-400])


@pytest.mark.parametrize("word", [b"skip", b"mdat", b"free"])
def test_a_packet_that_looks_like_another_container(read, word):
    padding = (b"G\x1f\xff\x10" + word).ljust(188, b"\xff")
    content = files.video(FRAMES, "mpegts", "h264")
    assert len(read(content[:376] + padding + content[376:]).frames) == 5


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("form", ["dicom", "signed", "inverted", "tiff"])
def test_deep_pixels_get_one_scale_from_the_bits_in_use(read, bits, form):
    frames = FRAMES.copy()
    frames[0], frames[2] = 0, frames[2] // 20  # black and dim frames stay so
    stored = (255 - frames if form == "inverted" else frames).astype("<u2") << bits - 8
    if form in ("dicom", "tiff"):
        stored[1, 0, 0], stored[:, 1, :20] = 40000, 65535  # a hot pixel, and white text
        frames[1, 0, 0] = frames[:, 1, :20] = 255
    tags = {"signed": {"PixelRepresentation": 1}, "inverted": {"photometric": "MONOCHROME1"}}.get(form, {})
    content = (
        files.animation(stored, "TIFF") if form == "tiff" else files.dicom(frames, stored, bits=16, **tags)
    )
    np.testing.assert_array_equal(read(content).frames, frames)


def test_a_stack_of_fractions_has_one_scale(read):
    stack = (FRAMES / 255).astype(np.float32)
    stack[1, 0, 0] = 1.02
    np.testing.assert_array_equal(read(files.animation(stack, "TIFF")).frames[:, 1:], FRAMES[:, 1:])


@pytest.mark.parametrize(
    ("regions", "plain", "not_b_mode", "slicer_mm"),
    [
        ([TISSUE], [0.5, 0.5], None, (0.3, 0.1)),
        ([TISSUE, COLOUR_BOX], [0.2, 0.4], None, (0.2, 0.4)),
        ([M_MODE, TISSUE], None, None, (1, 1)),
        ([M_MODE], None, "M-mode", (1, 1)),
        ([DOPPLER], None, "spectral Doppler", (1, 1)),
        ([], None, None, (1, 1)),
    ],
)
def test_strips_and_slicers_scale(tmp_path, regions, plain, not_b_mode, slicer_mm):
    (tmp_path / "a").write_bytes(files.dicom(FRAMES, SequenceOfUltrasoundRegions=regions, PixelSpacing=plain))
    for clip in (open_clip(tmp_path / "a"), read_clip(tmp_path / "a")):
        assert clip.not_b_mode == not_b_mode
        assert 1e3 * np.array(clip.slicer_spacing_m) == pytest.approx(slicer_mm)


def _jpeg_dicom(rgb):
    return files.compressed(
        rgb, lambda frame: files.picture(frame, "JPEG"), uid.JPEGBaseline8Bit, photometric="YBR_FULL_422"
    )


def _turned_video(rgb):
    return files.video(np.rot90(rgb, -1, (1, 2)), "mp4", "h264", prepare=lambda s: s.set_display_rotation(90))


@pytest.mark.parametrize(
    "write",
    [
        lambda rgb: files.dicom(rgb, photometric="RGB"),
        lambda rgb: files.video(rgb, "avi", "rawvideo", "bgr24"),
        lambda rgb: files.animation(rgb, "GIF"),
        _jpeg_dicom,
        _turned_video,
    ],
)
def test_strong_colour_is_found_where_it_was(read, write):
    rgb, box = files.rgb(FRAMES), np.zeros((48, 64), bool)
    box[16:32, 32:48] = True
    rgb[3, box] = (220, 30, 30)
    clip = read(write(rgb))
    assert (clip.coloured(3) != box).mean() < 0.03
    assert not clip.coloured(1).any()
    assert read(files.dicom(FRAMES)).coloured is None


def write_all(folder, contents):
    paths = [folder / f"frame{index}" for index, _ in enumerate(contents)]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def test_numbered_pictures_share_one_scale(tmp_path):
    frames = FRAMES.copy()
    frames[1] //= 20
    paths = write_all(tmp_path, [files.picture(frame.astype("u2") << 4, "PNG") for frame in frames])
    (clip,) = open_frames(paths)
    np.testing.assert_array_equal(clip.frames, frames)
    assert clip.times_s is None
    assert single_frame_key(paths[0]).shape == (48, 64)


@pytest.mark.parametrize(("tags", "times_ms"), [({"FrameTime": 40}, [0, 40, 120]), ({}, [0, 50, 150])])
def test_a_dicom_series_keeps_its_times_and_scale(tmp_path, tags, times_ms):
    tags = tags | {"SeriesInstanceUID": "1.2.9", "SequenceOfUltrasoundRegions": [TISSUE]}
    clocks = {1: "115959.95", 2: "120000", 4: "120000.10"}
    paths = write_all(
        tmp_path,
        [files.dicom(FRAMES[n, None], InstanceNumber=n, ContentTime=clocks[n], **tags) for n in clocks],
    )
    (clip,) = open_frames(paths)
    np.testing.assert_array_equal(clip.frames, FRAMES[[1, 2, 4]])
    np.testing.assert_allclose(1e3 * clip.times_s, times_ms, atol=1e-6)
    assert (clip.pixel_spacing_m, clip.region) == (pytest.approx((3e-4, 1e-4)), (2, 4, 30, 60))
    assert single_frame_key(paths[2])[:3] == ((48, 64), "1.2.9", 4)


def test_only_single_frames_of_one_size_make_a_clip(tmp_path):
    uncounted = FORMS["jpeg-422"](FRAMES).replace(COUNT_OF_FIVE, b"")
    others = [uncounted, FORMS["gif"](FRAMES), FORMS["mp4"](FRAMES), b"text", files.dicom(FRAMES[:1])[:300]]
    still, small, *paths = write_all(tmp_path, [FORMS["png"](FRAMES), FORMS["png"](FRAMES[:, :9]), *others])
    assert [single_frame_key(path) for path in paths] == [None] * len(others)
    for second, message in ((small, "frame1: not the size of frame0"), (paths[0], "frame2: it has 5 frames")):
        with pytest.raises(LusjaxError, match=message):
            open_frames([still, second])
