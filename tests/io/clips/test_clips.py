import contextlib
import io
import os
import struct
import zlib
from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import examples, uid
from scipy import ndimage

from lusjax.errors import LusjaxError
from lusjax.io.clips import find_clips, open_clip, read_clip, why_not_a_clip
from tests import clip_files as files

FORMS = {**files.LOSSLESS, **files.LOSSY, **files.STILLS}


def texture(shape):
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (0.5, 3, 3))
    return np.clip(110 + 70 * smooth / smooth.std(), 0, 255).astype(np.uint8)


FRAMES = texture((5, 48, 64))


@pytest.mark.parametrize("form", files.LOSSLESS)
@pytest.mark.parametrize("shape", [(5, 48, 64), (3, 33, 35), (1, 3, 32)])
def test_lossless_forms_give_the_same_frames(read, form, shape):
    frames = texture(shape)
    if form == "ybr-422":  # Its pixels come in pairs.
        frames = np.ascontiguousarray(frames[..., :32])
    np.testing.assert_array_equal(read(files.LOSSLESS[form](frames)).frames, frames)


@pytest.mark.parametrize("form", files.LOSSY)
def test_lossy_forms_give_close_frames_in_order(read, form):
    clip = read(files.LOSSY[form](FRAMES))
    error = clip.frames.astype(float) - FRAMES
    assert np.abs(error).mean(axis=(1, 2)).max() < 6
    assert abs(error.mean()) < 1
    if not form.startswith("jpeg"):
        np.testing.assert_allclose(clip.times_s, 0.04 * np.arange(5), atol=1e-6)


def test_odd_sized_video(read):
    frames = texture((3, 33, 35))
    assert (
        np.abs(read(files.video(frames, "mp4", "h264", "yuv444p", qp="0")).frames - frames.astype(int)).max()
        <= 1
    )


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, False), (0, True)])
def test_rotated_video_is_upright(read, degrees, mirrored):
    def flag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)  # anticlockwise

    stored = np.rot90(FRAMES[..., ::-1] if mirrored else FRAMES, -degrees // 90, axes=(1, 2))
    np.testing.assert_array_equal(
        read(files.video(stored, "mov", "png", "rgb24", prepare=flag)).frames, FRAMES
    )


@pytest.mark.parametrize(("degrees", "aspect"), [(0, 3 / 4), (90, 4 / 3)])
def test_a_videos_wide_pixels_turn_with_it(read, degrees, aspect):
    def flag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(degrees)

    clip = read(files.video(FRAMES, "mp4", "h264", prepare=flag))
    assert (clip.pixel_aspect, clip.pixel_spacing_m) == (pytest.approx(aspect), None)


@pytest.mark.parametrize(
    ("tags", "aspect"),
    [
        ({}, 1),
        ({"PixelAspectRatio": [3, 2]}, 1.5),
        ({"PixelAspectRatio": [0, 0]}, 1),
        ({"PixelAspectRatio": [1, 1], "PixelSpacing": [0.2, 0.4]}, 0.5),
    ],
)
def test_a_dicom_pixels_shape(read, tags, aspect):
    assert read(files.dicom(FRAMES, **tags)).pixel_aspect == pytest.approx(aspect)


def test_variable_frame_rate(read):
    times_ms = [0, 20, 100, 130, 400]
    clip = read(files.video(FRAMES, "mp4", "h264", times_ms=times_ms))
    np.testing.assert_allclose(clip.times_s * 1000, times_ms)
    gif = read(files.animation(FRAMES, "GIF", duration=[20, 80, 30, 270, 10]))
    np.testing.assert_allclose(gif.times_s * 1000, times_ms)


def test_pictures_are_upright_and_keep_their_levels(read):
    turned = Image.Exif()
    turned[0x0112] = 6
    forms = [
        files.picture(np.rot90(FRAMES[0]), "PNG", exif=turned),
        files.picture(FRAMES[0].astype(np.uint16) * 257, "PNG"),
        files.picture(files.twelve(FRAMES[0]), "TIFF"),
        files.picture(np.dstack([files.rgb(FRAMES[0]), np.full((48, 64), 255, np.uint8)]), "PNG"),
    ]
    for content in forms:
        clip = read(content)
        np.testing.assert_array_equal(clip.frames, FRAMES[:1])
        assert (clip.times_s, clip.pixel_spacing_m) == (None, None)


DOPPLER = files.region(0, 30, 63, 47, (0.004, 2.5), spatial_format=3, kind=3, units=4)
M_MODE = files.region(0, 0, 63, 47, (0.004, 0.03), spatial_format=2)
COLOUR_BOX = files.region(20, 10, 30, 20, (0.01, 0.03), kind=2)
STALE = files.region(8, 4, 119, 89)  # of a picture twice the size
TISSUE = files.region(4, 2, 59, 29, (0.01, 0.03))


@pytest.mark.parametrize(
    ("regions", "pixel_spacing", "spacing_m", "box"),
    [
        ([TISSUE], None, (3e-4, 1e-4), (2, 4, 30, 60)),
        ([DOPPLER, M_MODE, COLOUR_BOX, TISSUE], [1, 1], (3e-4, 1e-4), (2, 4, 30, 60)),
        ([files.region(4, 2, 67, 50)], None, (2e-4, 2e-4), (2, 4, 48, 64)),
        ([STALE], None, None, None),
        ([STALE], [0.2, 0.2], None, None),
        ([STALE], [0.4, 0.4], (4e-4, 4e-4), None),
        ([files.region(70, 50, 120, 90)], None, None, None),
        ([files.region(0, 2, 31, 40), files.region(32, 2, 60, 44)], None, (2e-4, 2e-4), (2, 0, 45, 61)),
        ([files.region(0, 2, 31, 40), files.region(32, 2, 60, 44, (0.04, 0.04))], None, None, (2, 0, 45, 61)),
        ([TISSUE, files.region(0, 40, 9, 47, (0.1, 0.1))], None, (3e-4, 1e-4), (2, 4, 30, 60)),
        ([files.region(4, 2, 59, 29, (1, 1))], None, None, (2, 4, 30, 60)),
        ([COLOUR_BOX], None, (3e-4, 1e-4), None),
        ([files.region(4, 2, 59, 29, (1, 1), units=0)], None, None, (2, 4, 30, 60)),
        ([M_MODE], [0.2, 0.4], (2e-4, 4e-4), None),
        ([], [0, 0], None, None),
        ([], None, None, None),
    ],
)
def test_calibration(read, regions, pixel_spacing, spacing_m, box):
    clip = read(files.dicom(FRAMES, SequenceOfUltrasoundRegions=regions, PixelSpacing=pixel_spacing))
    assert clip.pixel_spacing_m == (spacing_m and pytest.approx(spacing_m))
    assert clip.region == box


@pytest.mark.parametrize(
    ("tags", "times_ms"),
    [
        ({"FrameTime": 30, "CineRate": 10}, [0, 30, 60, 90, 120]),
        ({"FrameTimeVector": [0, 10, 20, 30, 40], "FrameTime": 25}, [0, 10, 30, 60, 100]),
        ({"FrameTimeVector": [10, 20, 30, 40]}, [0, 10, 30, 60, 100]),
        ({"FrameTime": 0, "CineRate": 50}, [0, 20, 40, 60, 80]),
        ({"FrameTimeVector": [0, 0, 0, 0, 0]}, None),
        ({}, None),
    ],
)
def test_frame_times(read, tags, times_ms):
    times_s = read(files.dicom(FRAMES, **tags)).times_s
    assert times_s is None if times_ms is None else times_s * 1000 == pytest.approx(times_ms)


@pytest.mark.parametrize(
    ("name", "shape", "spacing_m"),
    [
        ("ybr_color", (30, 240, 320), None),  # Both were made smaller, and kept their regions.
        ("palette_color", (1, 350, 800), None),
        ("rgb_color", (1, 240, 320), None),
        ("jpeg2k", (1, 480, 640), None),
    ],
)
def test_pydicom_examples_agree_with_pydicom(name, shape, spacing_m):
    clip, data = read_clip(examples.get_path(name)), getattr(examples, name)
    colours = data.pixel_array
    if name == "palette_color":
        colours = pydicom.pixels.apply_color_lut(colours, data) / 257
    assert clip.frames.shape == shape
    assert np.abs(clip.frames - colours @ [0.299, 0.587, 0.114]).mean() < 0.5
    assert clip.pixel_spacing_m == (spacing_m and pytest.approx((spacing_m, spacing_m), rel=1e-5))


@pytest.mark.parametrize(
    ("name", "shape", "spacing_m"),
    [
        ("JPGLosslessP14SV1_1s_1f_8b", (1, 768, 1024), 2.548e-4),
        ("US1_J2KI", (1, 480, 640), None),
        ("color-pl", (1, 120, 256), None),
        ("sonoque_anechoic-3mm-3mm", (1, 1455, 2083), 2.91e-5),
    ],
)
def test_vendors_files(real_data, name, shape, spacing_m):
    clip = read_clip(real_data / "dicom" / f"{name}.dcm")
    assert clip.frames.shape == shape
    assert np.percentile(clip.frames, 10) < 20 < 150 < clip.frames.max()
    assert clip.pixel_spacing_m == (spacing_m and pytest.approx((spacing_m, spacing_m), rel=1e-3))


def test_a_stream_comes_in_chunks_and_starts_again(tmp_path):
    frames = texture((150, 8, 8))
    (tmp_path / "cine").write_bytes(files.dicom(frames, FrameTime=20))
    stream = open_clip(tmp_path / "cine")
    for chunks in (list(stream), list(stream)):
        assert len(chunks) > 1
        np.testing.assert_array_equal(np.concatenate([chunk.frames for chunk in chunks]), frames)
        np.testing.assert_allclose(np.concatenate([chunk.times_s for chunk in chunks]), 0.02 * np.arange(150))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_short_is_never_passed_off_as_whole(read, form, capfd):
    content = FORMS[form](FRAMES)
    whole = read(content).frames
    capfd.readouterr()
    for length in [0, len(content) - 1, *np.random.default_rng(1).integers(1, len(content), 25)]:
        with contextlib.suppress(LusjaxError):
            np.testing.assert_array_equal(read(content[:length]).frames, whole, f"cut at {length}")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("form", FORMS)
def test_a_corrupt_file_gives_frames_or_one_line(read, form):
    content, random = FORMS[form](FRAMES), np.random.default_rng(2)
    for trial in range(int(os.environ.get("LUSJAX_FUZZ_TRIALS", 16))):
        damaged = np.frombuffer(content, np.uint8).copy()
        places = random.integers(0, len(content) if trial % 2 else min(900, len(content)), 1 + trial % 5)
        damaged[places] = random.integers(0, 256, len(places))
        try:
            frames = read(damaged.tobytes()).frames
        except LusjaxError as error:
            assert str(error).startswith("IM0001: ")
            assert "\n" not in str(error)
        else:
            assert (frames.ndim, frames.dtype) == (3, np.uint8)
            assert frames.size


@pytest.mark.parametrize("form", ["monochrome2", "jpeg-ls", "dicom-h264"])
@pytest.mark.parametrize(("claimed", "message"), [(b"7 ", "5 of its 7 frames"), (b"3 ", "more frames")])
def test_the_header_must_count_the_frames_rightly(read, form, claimed, message):
    element = b"\x28\0\x08\0IS\2\0"
    with pytest.raises(LusjaxError, match=message):
        read(FORMS[form](FRAMES).replace(element + b"5 ", element + claimed))


def _huge_png():
    chunk = b"IHDR" + struct.pack(">2L5B", 8000, 8000, 8, 0, 0, 0, 0)
    small = files.picture(FRAMES[0], "PNG")
    return small[:12] + chunk + zlib.crc32(chunk).to_bytes(4) + small[33:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (files.dicom(FRAMES, Rows=60000, Columns=60000), "limit of 40,000,000 pixels a frame"),
        (files.dicom(FRAMES, NumberOfFrames=10**9), "limit of 20,000"),
        (files.dicom(FRAMES, NumberOfFrames=9999, Rows=6000, Columns=6000), "pixels a clip"),
        (_huge_png(), "limit of 40,000,000"),
        (b"", "the file is empty"),
        (b"%PDF-1.7", "not DICOM, video or a picture"),
        (b"#EXTM3U\n#EXTINF:1,\nother.ts\n", "not DICOM, video or a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(LusjaxError, match=message):
        read(content)


def test_clips_are_found_by_content(tmp_path):
    report = files.header(FRAMES, SOPClassUID=uid.ComprehensiveSRStorage, Modality="SR")
    clips = {
        "a/IM1": files.dicom(FRAMES),
        "a/b/clip.txt": FORMS["mp4"](FRAMES),
        "cut": files.dicom(FRAMES)[:400],
        "empty.mp4": b"",
    }
    skipped_files = {
        "DICOMDIR": examples.get_path("dicomdir").read_bytes(),
        "report.dcm": files.save(report),
        "ct.dcm": files.dicom(FRAMES, Modality="CT"),
        "notes.txt": b"Good morning\n" * 100,
        "a/._IM1.mp4": b"\0\5\x16\7",
    }
    for name, content in {**clips, **skipped_files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a/b/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert find_clips(tmp_path) == [tmp_path / name for name in clips]
    assert "without pictures" in why_not_a_clip(tmp_path / "DICOMDIR")


@pytest.mark.parametrize("slices", [1, 4])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_a_video_with_a_hole_in_one_frame_is_refused(read, slices, share):
    content = bytearray(files.video(texture((12, 128, 128)), "mp4", "h264", slices=str(slices)))
    hole = int(share * len(content))
    content[hole : hole + 400] = bytes(400)
    with pytest.raises(LusjaxError, match="damaged"):
        read(bytes(content))


@pytest.mark.parametrize(("muxing", "padding"), [({}, 100), ({"live": "1"}, 0)])
def test_a_matroska_file_that_has_lost_a_block_is_not_a_shorter_clip(read, muxing, padding):
    content = files.video(texture((12, 64, 64)), "matroska", "h264", muxing=muxing)
    with av.open(io.BytesIO(content)) as video:
        block = list(video.demux())[6].pos
    assert len(read(content + bytes(padding)).frames) == 12
    for damaged in (content[: block - 4] + bytes(8) + content[block + 4 :], content[: block + 10]):
        with pytest.raises(LusjaxError, match="cut short"):
            read(damaged)


def test_an_interrupted_copy_that_ends_in_zeros_is_refused(read):
    content = FORMS["avi-raw"](FRAMES)
    with pytest.raises(LusjaxError, match="cut short"):
        read(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_a_tiff_cut_short_in_its_list_of_pages_is_not_a_shorter_clip(tmp_path):
    path = tmp_path / "pages.tif"
    first, *others = (Image.new("L", (4, 4), level) for level in (10, 20, 30))
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")
    with Image.open(path) as image:
        second_page = image.tag_v2.next
    assert len(read_clip(path).frames) == 3
    path.write_bytes(path.read_bytes()[: second_page + 100])
    with pytest.raises(LusjaxError, match="cut short"):
        read_clip(path)
