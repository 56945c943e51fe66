"""The public functions that no kernel or command times, at two sizes, each beside its floor.

python -m benchmarks functions [NAME...]
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import h5py
import numpy as np

import lusjax
from benchmarks.speed._inputs import clip, scan
from benchmarks.timing import measure

ANGLES_DEG = np.arange(0, 180, 2.0)
Pair = tuple[Callable[[], object], Callable[[], object]]  # ours, and its floor


def decode(path: Path) -> None:
    with av.open(path) as video:
        for frame in video.decode(video=0):
            frame.to_ndarray(format="gray")


def read_hdf5(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["tracks/track_0/data/raw_data"][()]


def read_clip(root: Path, frames: int) -> Pair:
    return partial(lusjax.read_clip, clip(root, frames)), partial(decode, clip(root, frames))


def detect(shape: tuple[int, int], root: Path, frames: int) -> Pair:
    path = clip(root, frames, shape)
    return partial(lusjax.Detector(), path), partial(decode, path)


def read_scan(root: Path, events: int) -> Pair:
    return partial(lusjax.read_scan, scan(root, events)), partial(read_hdf5, scan(root, events))


def write_scan(root: Path, events: int) -> Pair:
    given = lusjax.read_scan(scan(root, events))
    return partial(lusjax.write_scan, given, root / "new.h5"), partial(
        np.savez_compressed, root / "new", given.data
    )


def of_scan(function: Callable, root: Path, events: int) -> Pair:
    return partial(function, lusjax.read_scan(scan(root, events))), partial(read_hdf5, scan(root, events))


def inverse(function: Callable, root: Path, count: int) -> Pair:
    images = np.random.default_rng(0).random((count, 256, 256), np.float32)
    forward = partial(lusjax.radon, images, ANGLES_DEG)
    return partial(function, forward(), ANGLES_DEG, (256, 256)), forward


CASES: dict[str, tuple[str, tuple[int, int], str, Callable[[Path, int], Pair]]] = {
    "read_clip": ("frames of 350×350", (80, 800), "Decoding", read_clip),
    "Detector": ("frames of 350×350", (80, 800), "Decoding", partial(detect, (350, 350))),
    "Detector-1080p": ("frames", (60, 600), "Decoding", partial(detect, (1080, 1920))),
    "read_scan": ("events", (13, 128), "h5py's reading", read_scan),
    "write_scan": ("events", (13, 128), "NumPy's compressed file", write_scan),
    "beamform": ("events", (13, 128), "h5py's reading", partial(of_scan, lusjax.beamform)),
    "estimate_aeration": ("events", (16, 128), "h5py's reading", partial(of_scan, lusjax.estimate_aeration)),
    "backproject": ("images of 256×256", (3, 30), "`radon`", partial(inverse, lusjax.backproject)),
    "fbp": ("images of 256×256", (3, 30), "`radon`", partial(inverse, lusjax.fbp)),
}


def main(names: list[str]) -> None:
    print("| Function | Of | Milliseconds | Floor | Times the floor |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or CASES:
            unit, sizes, floor, make = CASES[name]
            (small, large), floors = np.transpose(
                [[measure(run, 1).steady_s for run in make(Path(scratch), n)] for n in sizes]
            )
            ratios = f"{small / floors[0]:.1f}; {large / floors[1]:.1f}"
            times = f"{1e3 * small:,.0f}; {1e3 * large:,.0f}"
            print(f"| `{name}` | {sizes[0]}; {sizes[1]} {unit} | {times} | {floor} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
