"""The labelled real clips, their degraded forms, and the detector's variants, for the B-line benchmarks."""

import csv
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from lusjax.blines.settings import DetectionSettings
from lusjax.clip import Clip
from lusjax.io.clips import find_clips

# On a processor with AVX-512, x264 otherwise gives other bytes in each run.
REPEATABLE_H264 = {"preset": "veryfast", "threads": "1", "x264-params": "cpu-independent=1"}
VARIANTS = {
    "CPSNet, depth 2 (default)": DetectionSettings(),
    "CPSNet, depth 10": DetectionSettings(layers=10),
    "Plain Radon": DetectionSettings("radon"),
    "CPS": DetectionSettings("cps"),
    "ADMM": DetectionSettings("admm"),
    "DUBLINE, depth 5": DetectionSettings("dubline", layers=5),
}


class Case(NamedTuple):
    path: Path
    patient: int
    positive: bool
    has_a_lines: bool
    severity: float
    held_out: bool  # every third patient: those who had the least part in the form of the cues


def data_folder() -> Path:
    if "LUSJAX_DATA" not in os.environ:
        raise SystemExit("set LUSJAX_DATA to the folder that holds covid-blues/ and pocus/")
    return Path(os.environ["LUSJAX_DATA"])


def table(name: str) -> list[dict[str, str]]:
    with (data_folder() / name).open() as file:
        return [{key: value.strip() for key, value in row.items()} for row in csv.DictReader(file)]


def covid_blues() -> list[Case]:
    rows = {row["video_file"]: row for row in table("covid-blues/severity.csv")}
    patients = {
        path: int(path.stem.split("_")[1]) for path in sorted(find_clips(data_folder() / "covid-blues"))
    }
    held_out = sorted(set(patients.values()))[2::3]
    return [
        Case(
            path,
            patient,
            row["B-lines"] == "yes",
            row["A-lines"] == "yes",
            float(row["Severity Score"]),
            patient in held_out,
        )
        for path, patient in patients.items()
        for row in [rows[path.stem]]
    ]


def compressed(frames: np.ndarray, crf: int = 32) -> np.ndarray:
    """Through H.264, at a quality that a messaging service might choose."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("libx264", 25, options={"crf": str(crf), **REPEATABLE_H264})
        stream.height, stream.width = frames.shape[1:]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        video.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as video:
        return np.stack([frame.to_ndarray(format="gray") for frame in video.decode(video=0)])


def noisy(frames: np.ndarray, sigma: float = 15) -> np.ndarray:
    """With white noise of `sigma` grey levels in the scan."""
    noise = sigma * np.random.default_rng(0).standard_normal(frames.shape, np.float32)
    return (frames + noise * (frames.max(axis=0) > 8)).clip(0, 255).astype(np.uint8)


_DIMMED = np.rint(0.75 * 255 * np.linspace(0, 1, 256) ** 1.2).astype(np.uint8)

FORMS: dict[str, Callable[[Clip], Clip]] = {
    "original": lambda clip: clip,
    "compressed": lambda clip: Clip(compressed(clip.frames), times_s=clip.times_s),
    "half rate": lambda clip: Clip(clip.frames[::2], times_s=clip.times_s[::2]),
    "dimmer": lambda clip: Clip(_DIMMED[clip.frames], times_s=clip.times_s),
    "mirrored": lambda clip: Clip(clip.frames[..., ::-1], times_s=clip.times_s),
}
