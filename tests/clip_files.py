"""Writes grey frames in each form that scanners export. No writer here shares code with the readers."""

import io
from fractions import Fraction

import av
import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate

IDENTITY = {
    "PatientName": "Zyxwv^Quentin",
    "PatientID": "MRN-770123",
    "PatientBirthDate": "19570314",
    "InstitutionName": "St Elsewhere",
    "AccessionNumber": "ACC-4410",
}


def header(frames, photometric="MONOCHROME2", bits=8, **tags):
    data = Dataset()
    data.SOPClassUID, data.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, "1.2.3.4"
    data.Modality, data.PhotometricInterpretation = "US", photometric
    data.NumberOfFrames, data.Rows, data.Columns = frames.shape[:3]
    data.SamplesPerPixel = 3 if photometric.startswith(("RGB", "YBR")) else 1
    data.BitsAllocated, data.BitsStored, data.HighBit = 8 if bits == 8 else 16, bits, bits - 1
    data.PixelRepresentation = 0
    if data.SamplesPerPixel == 3:
        data.PlanarConfiguration = 0
    data.update({**IDENTITY, **tags})
    return data


def save(data, pixels=None, syntax=uid.ExplicitVRLittleEndian, kind=None):
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    if pixels is not None:
        data.add_new("PixelData", kind or ("OB" if data.BitsAllocated == 8 else "OW"), pixels)
        data["PixelData"].is_undefined_length = syntax.is_encapsulated
    file = io.BytesIO()
    dcmwrite(file, data, enforce_file_format=True)
    return file.getvalue()


def dicom(frames, stored=None, syntax=uid.ExplicitVRLittleEndian, **tags):
    return save(header(frames, **tags), (frames if stored is None else stored).tobytes(), syntax)


def compressed(frames, encode, syntax, fragments=1, table=True, **tags):
    pixels = encapsulate([bytes(encode(frame)) for frame in frames], fragments, has_bot=table)
    return save(header(frames, **tags), pixels, syntax, "OB")


def region(left, top, right, bottom, delta=(0.02, 0.02), spatial_format=1, kind=1, units=3):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = spatial_format, kind
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = delta
    return item


def rgb(frames):
    return np.stack([frames] * 3, axis=-1)


def ybr(frames):
    return np.stack([frames, *[np.full_like(frames, 128)] * 2], axis=-1)


def twelve(frames):
    return np.round(frames * (4095 / 255)).astype("<u2")


def picture(frame, kind, **options):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, kind, **options)
    return file.getvalue()


def animation(frames, kind, **options):
    return picture(frames[0], kind, save_all=True, append_images=map(Image.fromarray, frames[1:]), **options)


def video(frames, container, codec, pixels="yuv420p", times_ms=None, muxing=None, prepare=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=muxing) as output:
        stream = output.add_stream(codec, rate=25, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], pixels
        stream.bit_rate = 100 * frames[0].size
        if times_ms:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, grey in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(grey if grey.ndim == 3 else rgb(grey)), format="rgb24"
            )
            if times_ms:
                frame.pts, frame.time_base = times_ms[index], Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def _palette(frames, bits):
    order = np.random.default_rng(0).permutation(256)
    table = np.argsort(order).astype("u1") if bits == 8 else np.argsort(order).astype("<u2") * 257
    data = header(frames, "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, bits])
        data.add_new(f"{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    return save(data, order[frames].astype("u1").tobytes())


def _big_endian_words(frames):
    padded = np.frombuffer(frames.tobytes() + b"\0" * (frames.size % 2), "<u2")
    return save(header(frames), padded.byteswap().tobytes(), uid.ExplicitVRBigEndian, "OW")


def _native_422(frames):
    pairs = frames.reshape(-1, 2)
    return dicom(frames, np.hstack([pairs, np.full_like(pairs, 128)]), photometric="YBR_FULL_422")


def _rle(frames, stored, **tags):
    data = header(frames, **tags)
    data.file_meta = FileMetaDataset()
    data.compress(uid.RLELossless, stored if len(stored) > 1 else stored[0], encoding_plugin="pydicom")
    return save(data, syntax=uid.RLELossless)


def _video_inside(frames, syntax, *form, fragments=1, **options):
    pixels = encapsulate([video(frames, *form, **options)], fragments, has_bot=False)
    return save(header(frames, "YBR_PARTIAL_420", FrameTime=40), pixels, syntax, "OB")


def _lossless_jpeg(frame, **options):
    return imagecodecs.jpeg8_encode(frame, lossless=True, **options)


def _jpeg_2000(frame):
    return picture(frame, "JPEG2000", no_jp2=True, mct=int(frame.ndim == 3))


def _jpeg(frames, photometric, **options):
    def encode(frame):
        return picture(rgb(frame), "JPEG", quality=92, **options)

    return compressed(frames, encode, uid.JPEGBaseline8Bit, photometric=photometric)


_SV1, _QUIET_265 = uid.JPEGLosslessSV1, {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"}

LOSSLESS = {
    "monochrome2": dicom,
    "implicit": lambda f: dicom(f, syntax=uid.ImplicitVRLittleEndian),
    "no-preamble": lambda f: dicom(f)[132:],
    "monochrome1": lambda f: dicom(f, 255 - f, photometric="MONOCHROME1"),
    "12-in-16": lambda f: dicom(f, twelve(f) | 0xA000, bits=12),
    "16-bit": lambda f: dicom(f, f.astype("<u2") << 8, bits=16),
    "big-endian-12": lambda f: dicom(f, twelve(f).byteswap(), uid.ExplicitVRBigEndian, bits=12),
    "big-endian-bytes": lambda f: dicom(f, syntax=uid.ExplicitVRBigEndian),
    "big-endian-words": _big_endian_words,
    "palette-8": lambda f: _palette(f, 8),
    "palette-16": lambda f: _palette(f, 16),
    "rgb": lambda f: dicom(f, rgb(f), photometric="RGB"),
    "planar-rgb": lambda f: dicom(f, np.stack([f] * 3, axis=1), photometric="RGB", PlanarConfiguration=1),
    "ybr": lambda f: dicom(f, ybr(f), photometric="YBR_FULL"),
    "ybr-422": _native_422,
    "deflate": lambda f: dicom(f, syntax=uid.DeflatedExplicitVRLittleEndian),
    "rle": lambda f: _rle(f, f),
    "rle-ybr": lambda f: _rle(f, ybr(f), photometric="YBR_FULL"),
    "rle-12": lambda f: _rle(f, twelve(f), bits=12),
    "jpeg-lossless": lambda f: compressed(f, _lossless_jpeg, _SV1),
    "jpeg-lossless-12": lambda f: compressed(
        twelve(f), lambda x: _lossless_jpeg(x, bitspersample=12), _SV1, bits=12
    ),
    "jpeg-lossless-rgb-tagged-ybr": lambda f: compressed(
        rgb(f), _lossless_jpeg, _SV1, photometric="YBR_FULL"
    ),
    "empty-offset-table": lambda f: compressed(f, _lossless_jpeg, _SV1, table=False),
    "fragments": lambda f: compressed(f, _lossless_jpeg, _SV1, fragments=3),
    "fragments-without-table": lambda f: compressed(f, _lossless_jpeg, _SV1, fragments=3, table=False),
    "jpeg-ls": lambda f: compressed(f, imagecodecs.jpegls_encode, uid.JPEGLSLossless),
    "jpeg-2000": lambda f: compressed(f, _jpeg_2000, uid.JPEG2000Lossless),
    "jpeg-2000-rct": lambda f: compressed(rgb(f), _jpeg_2000, uid.JPEG2000Lossless, photometric="YBR_RCT"),
    "avi-raw": lambda f: video(f, "avi", "rawvideo", "bgr24"),
    "mkv-ffv1": lambda f: video(f, "matroska", "ffv1", "gray"),
    "mov-png": lambda f: video(f, "mov", "png", "rgb24"),
    "gif": lambda f: animation(f, "GIF", duration=40),
    "tiff": lambda f: animation(f, "TIFF"),
}

LOSSY = {
    "jpeg-422": lambda f: _jpeg(f, "YBR_FULL_422", subsampling=1),
    "jpeg-ybr-tagged-rgb": lambda f: _jpeg(f, "RGB"),
    "jpeg-rgb-tagged-ybr": lambda f: _jpeg(f, "YBR_FULL", keep_rgb=True),
    "dicom-mpeg2": lambda f: _video_inside(f, uid.MPEG2MPML, "mpeg2video", "mpeg2video"),
    "dicom-h264": lambda f: _video_inside(f, uid.MPEG4HP41, "mp4", "h264", crf="18"),
    "dicom-h264-ts": lambda f: _video_inside(f, uid.MPEG4HP41F, "mpegts", "h264", crf="18", fragments=4),
    "dicom-hevc": lambda f: _video_inside(f, uid.HEVCMP51, "mp4", "hevc", crf="16", **_QUIET_265),
    "mp4": lambda f: video(f, "mp4", "h264", crf="18"),
    "mp4-fragmented": lambda f: video(
        f, "mp4", "h264", muxing={"movflags": "frag_keyframe"}, crf="18", g="2"
    ),
    "mov": lambda f: video(f, "mov", "mpeg4"),
    "avi-mjpeg": lambda f: video(f, "avi", "mjpeg", "yuvj420p"),
    "wmv": lambda f: video(f, "asf", "wmv2"),
    "mpeg": lambda f: video(f, "mpeg", "mpeg2video"),
}

STILLS = {kind.lower(): lambda f, kind=kind: picture(f[0], kind) for kind in ("PNG", "BMP", "JPEG", "WEBP")}
