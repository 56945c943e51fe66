"""Every command, at two sizes of which one is ten times the other, beside starting JAX.

    python -m benchmarks commands [NAME...]

Each runs once before it is timed, so the cache holds its code. The memory is that of its own process.
"""

import compileall
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

import lusjax
from benchmarks.speed._inputs import clip, copies, scan, toml

CONFIGS = Path(__file__).parents[2] / "configs"
JAX_ALONE = ["-c", "import jax; jax.numpy.zeros(1)"]
QUICK_S = 6  # A quicker run is repeated, and its median taken.
STAIRCASE = '[acquisition.numerics]\nair_surfaces = "staircase"'

Arguments = Callable[[Path, int], list]


def paper(root: Path, frames: int) -> list:
    return ["blines", clip(root, frames, (480, 600), "linear"), "--config", CONFIGS / "blines_paper.toml"]


def review(root: Path, clips: int) -> list:
    """Three raters read every clip. Each run changes their readings."""
    results, table = root / f"results-{clips}", root / "readings.csv"
    if not results.exists():
        lusjax.analyse_study([copies(clip(root, 20), clips)], results, lusjax.Detector())
    rows = (f"{n}.mp4,{rater},{(n + time.time_ns()) % 5}" for n in range(clips) for rater in "ABC")
    table.write_text("\n".join(["file,rater,b_line_count", *rows]))
    return ["review", results, table]


def train(root: Path, steps: int) -> list:
    settings = f"[training]\nepochs = 1\nsteps_per_epoch = {steps}\nwarmup_steps = 0"
    return ["train", "--model=cpsnet", "--config", toml(root, settings), "--data", copies(clip(root, 20), 6)]


CASES: dict[str, tuple[str, tuple[int, ...], Arguments]] = {
    "blines": ("frames of 350×350", (80, 800), lambda root, n: ["blines", clip(root, n)]),
    "blines-1080p": ("frames", (100, 1000), lambda root, n: ["blines", clip(root, n, (1080, 1920))]),
    "blines-study": ("clips of 80 frames", (6, 60), lambda root, n: ["blines", copies(clip(root, 80), n)]),
    "blines-paper": ("frames of 480×600", (20, 200), paper),
    "blines-paper-size": ("frames", (20,), lambda root, n: [*paper(root, n), "--weights", "cpsnet_paper"]),
    "aeration": ("scans of 128 events", (1, 10), lambda root, n: ["aeration", copies(scan(root, 128), n)]),
    "beamform": ("events", (13, 128), lambda root, n: ["beamform", scan(root, n)]),
    "simulate": ("events", (13, 128), lambda root, n: ["simulate", "--events", n]),
    "simulate-staircase": ("events", (128,), lambda root, n: ["simulate", "--config", toml(root, STAIRCASE)]),
    "dataset": ("strips of 16 events", (1, 10), lambda root, n: ["dataset", "--scans", n, "--events", 16]),
    "train": ("steps of CPSNet", (5, 50), train),
    "evaluate": ("phantoms", (2, 20), lambda root, n: ["evaluate", "phantoms", "--count", n]),
    "review": ("clips", (5, 50), review),
    "demo": ("run", (1,), lambda root, n: ["demo"]),
}
OUTPUTS = {"simulate": "out/scan.h5", "beamform": "out/scan.png", "review": None}


def run(arguments: list) -> tuple[float, float]:
    """Seconds, and the peak in GB."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"this failed: {' '.join(map(str, arguments))}")
    return time.perf_counter() - began, peak / 1e9


def measure(root: Path, arguments: Arguments, size: int) -> tuple[float, float]:
    def once() -> tuple[float, float]:
        shutil.rmtree(root / "out", ignore_errors=True)
        words = arguments(root, size)
        out = OUTPUTS.get(words[0], "out")
        return run(["-m", "lusjax", *words, *(["--out", root / out] if out else [])])

    is_quick = once()[0] < QUICK_S
    seconds, peaks_gb = zip(*(once() for _ in range(3 if is_quick else 1)), strict=True)
    return median(seconds), max(peaks_gb)


def main(names: list[str]) -> None:
    compileall.compile_dir(Path(lusjax.__file__).parent, quiet=1)  # as pip has done for JAX
    print("| Command | Of | Seconds | In starts of JAX | GB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or CASES:
            unit, sizes, arguments = CASES[name]
            seconds, peaks_gb = zip(*(measure(Path(scratch), arguments, size) for size in sizes), strict=True)
            start_s = median(run(JAX_ALONE)[0] for _ in range(3))
            cells = [
                f"{'; '.join(f'{size:,}' for size in sizes)} {unit}",
                *(
                    "; ".join(f"{value:.1f}" for value in values)
                    for values in (seconds, [s / start_s for s in seconds], peaks_gb)
                ),
            ]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
