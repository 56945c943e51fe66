"""Inputs for timing. Nothing was tuned on them, and each is made once in a run."""

import shutil
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image

import lusjax
from lusjax.simulation.phantom import PhantomSettings
from tests.clip_files import video

LOOP_FRAMES, SEED = 20, 4_000


@cache
def _loop(folder: Path, shape: tuple[int, int], probe: str) -> Path:
    """One breath. A large picture is an enlarged one, which is quicker to paint."""
    painted = shape if shape[0] < 1000 else (shape[0] // 3, shape[1] // 3)
    settings = PhantomSettings(probe=probe, shape=painted, frames=LOOP_FRAMES, frame_rate_hz=10, breath_s=2)
    frames = [
        Image.fromarray(frame).resize(shape[::-1])
        for frame in lusjax.make_phantom(SEED, settings).clip.frames
    ]
    path = folder / f"loop-{probe}-{shape[0]}.mp4"
    path.write_bytes(video(np.stack(frames), "mp4", "h264", preset="veryfast", crf="20"))
    return path


@cache
def clip(folder: Path, frames: int, shape: tuple[int, int] = (350, 350), probe: str = "convex") -> Path:
    """A video that repeats that breath's packets, which takes no encoding."""
    loop, path = _loop(folder, shape, probe), folder / f"{frames}-{probe}-{shape[0]}.mp4"
    with av.open(path, "w") as output:
        for start in range(0, frames, LOOP_FRAMES):
            with av.open(loop) as source:
                template = source.streams.video[0]
                stream = output.streams[0] if start else output.add_stream_from_template(template)
                shift = int(start / template.average_rate / template.time_base)
                for packet in filter(lambda packet: packet.size, source.demux(template)):
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    output.mux(packet)
    return path


@cache
def scan(folder: Path, events: int) -> Path:
    """A scan of the paper's probe, with a record that ends after LUNA's window."""
    path = folder / f"{events}.h5"
    lusjax.simulate(out=path, seed=SEED, aeration_percent=50, events=events, record_s=36e-6)
    return path


def copies(path: Path, count: int) -> Path:
    """A folder of so many files, each with other bytes."""
    folder = path.with_name(f"{count}-of-{path.stem}")
    folder.mkdir(exist_ok=True)
    for number in range(count):
        with Path(shutil.copy(path, folder / f"{number}{path.suffix}")).open("ab") as file:
            file.write(bytes([0, 0, 0, 8 + number, *b"free"]) + bytes(number))  # an empty box, in an mp4
    return folder


def toml(folder: Path, text: str) -> Path:
    path = folder / f"{abs(hash(text))}.toml"
    path.write_text(text)
    return path
