"""The hybrid solver against the full one, on identical anatomy at the data-set settings.

    python -m benchmarks.hybrid_accuracy CACHE_FOLDER [PICTURE.png]

The full solver's events take minutes, so they are kept in the folder. Empty it when that solver changes.
The baseline is the hybrid solver over a lung of nothing but air: a mirror.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import hilbert

from lusjax.physics.beamforming import beamform
from lusjax.report.bmode import draw_bmode
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition, Numerics
from lusjax.simulation.anatomy import Anatomy, AnatomySettings, make_anatomy
from lusjax.simulation.anatomy.lung import Patch
from lusjax.simulation.anatomy.tissues import Label
from lusjax.simulation.anatomy.wall import WallSettings
from lusjax.simulation.scanner import assemble, run_events
from lusjax.simulation.solvers.setup import Setup

DATA_SET = Acquisition(after_pleura_s=LUNA_WINDOW_S, events=16)
MICROSECOND = 21  # samples
SLABS = (8, 2), (12, 4), (16, 5), (24, 8)  # width and depth, in wavelengths
WALLS = {  # settings, and the events to compare
    "uniform": (WallSettings(0.01, uniform=True), [8]),
    "layered": (WallSettings(0.01), [0, 8, 15]),
    "tilted": (WallSettings(0.014, tilt_deg=10, curvature_per_m=15), [3]),
}
CASES = [*((wall, percent) for wall in ("uniform", "layered") for percent in (20, 50, 80)), ("tilted", 35)]


def solve(setup: Setup, solver: str, events: list[int]) -> np.ndarray:
    return np.concatenate([records for _, records in run_events(setup, solver, events)])


def reference(setup: Setup, events: list[int], stem: Path) -> np.ndarray:
    paths = [stem.with_name(f"{stem.name}-{event}.npy") for event in events]
    for event, path in zip(events, paths, strict=True):
        if not path.exists():
            np.save(path, solve(setup, "full", [event])[0])
    return np.stack([np.load(path) for path in paths])


def from_pleura(setup: Setup, records: np.ndarray) -> np.ndarray:
    """12 µs of each channel, from the start of its pleural echo."""
    x_m, depth_m = setup.elements(0)[0], setup.central_depth_m
    start_s = setup.last_delay_s + (depth_m + np.hypot(depth_m, x_m - x_m.mean())) / 1547 - 0.1e-6
    samples = (
        np.rint(start_s * DATA_SET.sampling_frequency_hz).astype(int) + np.arange(12 * MICROSECOND)[:, None]
    )
    return np.take_along_axis(records, samples[None], axis=1)


def compare(setup: Setup, full: np.ndarray, hybrid: np.ndarray) -> str:
    """The RF's correlation over 0-5 µs and over 1-5 µs, and the worst microsecond of the mean envelope."""
    a, b = (from_pleura(setup, hilbert(each, 2048, axis=1)) for each in (full, hybrid))
    spans = slice(5 * MICROSECOND), slice(MICROSECOND, 5 * MICROSECOND)
    whole, ringing = (np.corrcoef(a[:, span].real.ravel(), b[:, span].real.ravel())[0, 1] for span in spans)
    means = [np.abs(each).mean(axis=(0, 2)).reshape(12, -1).mean(axis=1) for each in (a, b)]
    return f"{whole:.3f} {ringing:5.2f} {np.abs(20 * np.log10(means[1] / means[0])).max():4.1f} dB"


def mirror(anatomy: Anatomy) -> Anatomy:
    return replace(
        anatomy, labels=np.where(anatomy.labels == Label.LUNG, np.uint8(Label.AIR), anatomy.labels)
    )


def table(cache: Path) -> None:
    print(
        "wall, aeration",
        *(f"slab {width} × {depth}".ljust(19) for width, depth in SLABS),
        "mirror",
        sep=" | ",
    )
    for name, percent in CASES:
        wall, events = WALLS[name]
        settings, seed = AnatomySettings(percent, wall=wall), 3 * (name == "tilted")
        anatomy = make_anatomy(settings, seed, width_m=0.03, depth_m=wall.pleura_depth_m + 6e-3)
        setup = Setup(anatomy, DATA_SET)
        full = reference(setup, events, cache / f"{name}-{percent}")
        sizes = (
            Numerics(slab_width_wavelengths=width, slab_depth_wavelengths=depth) for width, depth in SLABS
        )
        trials = [
            *(Setup(anatomy, replace(DATA_SET, numerics=size)) for size in sizes),
            Setup(mirror(anatomy), DATA_SET),
        ]
        results = (compare(setup, full, solve(trial, "hybrid", events)) for trial in trials)
        print(f"{name} {percent}%".ljust(14), *results, sep=" | ", flush=True)


def picture(cache: Path, path: Path) -> None:
    """A half-size aperture over a shallow pleura, so that the full solver needs minutes and not hours."""
    acquisition, events = replace(DATA_SET, events=32, aperture=32), list(range(32))
    settings = AnatomySettings(
        patches=(Patch(x_m=0.8e-3, width_m=1.5e-3),), wall=WallSettings(6e-3, skin_m=1e-3)
    )
    setup = Setup(make_anatomy(settings, 0, width_m=0.02, depth_m=9e-3), acquisition)
    scans = {"Full": reference(setup, events, cache / "picture"), "Hybrid": solve(setup, "hybrid", events)}
    figure = Figure(figsize=(5, 5), layout="constrained")
    for axes, (name, records) in zip(figure.subplots(1, 2, sharey=True), scans.items(), strict=True):
        draw_bmode(axes, beamform(assemble(setup, records)))
        axes.set_title(name)
        axes.label_outer()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    if len(sys.argv) > 2:
        picture(folder, Path(sys.argv[2]))
    else:
        table(folder)
