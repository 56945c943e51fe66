"""Speed, arithmetic and memory of every part of lusjax, on the default device and beside its peers.

Each case runs in a process of its own, so that it compiles afresh and has its own peak memory.
"""

import argparse
import json
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from lusjax.io.atomic import write_text

CASES = {
    "radon-1": ("lines.radon_frames", 1),
    "radon-16": ("lines.radon_frames", 16),
    "cpsnet-inference": ("lines.cpsnet_inference",),
    "cpsnet-training": ("lines.cpsnet_training", (1, 385, 360)),
    "cpsnet-training-crops": ("lines.cpsnet_training", (4, 64, 64)),
    "cpsnet-paper-frame": ("lines.paper_frame",),
    "clip": ("lines.clip_pipeline",),
    "solver-lossless": ("waves.full_solver", True),
    "solver-default": ("waves.full_solver", False),
    "solver-one-event": ("waves.full_solver", False, 2, True),
    "solver-3d": ("waves.full_solver", False, 3),
    "solver-hybrid": ("waves.hybrid_solver",),
    "beamforming": ("waves.delay_and_sum", False),
    "beamforming-arranged": ("waves.delay_and_sum", True),
    "luna": ("aeration.shipped",),
    "luna-paper": ("aeration.paper_forward",),
    "luna-paper-training": ("aeration.paper_training",),
}
HEADINGS = "Case", "Each", "Time", "Compile", "Peak", "MACs", "XLA's count", "Share", "Times the peer's speed"


def describe_device() -> dict[str, Any]:
    import jax

    from benchmarks.speed.kernels.costs import device_rates
    from lusjax.devices import usable_cores

    kind = jax.devices()[0].device_kind
    return {
        "kind": kind,
        "cores": usable_cores(),
        "machine": platform.machine(),
        "jax": jax.__version__,
    } | device_rates()


def run_case(name: str, profile: Path | None) -> dict[str, Any]:
    from benchmarks.speed.kernels.case import measure_case

    place, *arguments = CASES[name]
    module, function = place.split(".")
    return measure_case(
        getattr(import_module(f"benchmarks.speed.kernels.{module}"), function)(*arguments), profile
    )


def apart(function: Any, *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(name: str, figures: dict[str, Any]) -> tuple[str, ...]:
    if "error" in figures:
        return name, figures["error"], *[""] * (len(HEADINGS) - 2)
    share, bound = max((figures[f"{kind}_share"], kind) for kind in ("matrix", "memory"))
    peers = (
        f"{peer}: not installed"
        if "missing" in theirs
        else f"{peer}: {theirs['ratio']:.{2 if theirs['ratio'] < 10 else 0}f}"
        for peer, theirs in figures["peers"].items()
    )
    seconds = figures["seconds"]
    return (
        name,
        figures["item"],
        f"{1e3 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s",
        f"{figures['compile_s']:.1f} s",
        f"{figures['peak_gb']:.1f} GB",
        f"{figures['macs']:.2e}",
        f"{figures['xla_macs'] / figures['macs']:.2f}×",
        f"{share:.0%} of {bound}",
        "; ".join(peers),
    )


def select(wanted: list[str]) -> list[str]:
    """A case's whole name is that case alone. Any other word is every case that starts with it."""
    starts = tuple(word for word in wanted if word not in CASES)
    return [name for name in CASES if not wanted or name in wanted or name.startswith(starts)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks kernels", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help=f"names, or their starts; by default all of {', '.join(CASES)}"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("runs/benchmarks"), help="gets this run's benchmarks.json"
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="also print each case's time by scope, and write its trace there",
    )
    given = parser.parse_args()
    for start in given.cases:
        if not any(name.startswith(start) for name in CASES):
            parser.error(f"no case starts with {start!r}")
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    device, cases = apart(describe_device), {}
    rates = f"{device['macs_per_s'] / 1e9:.0f} GMAC/s and {device['bytes_per_s'] / 1e9:.0f} GB/s"
    print(f"{device['kind']}, {device['cores']} cores, jax {device['jax']}: {rates}\n")
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|", flush=True)
    for name in select(given.cases):
        try:
            figures = apart(run_case, name, given.out / "profile" / name if given.profile else None)
            figures["matrix_share"] = figures["macs"] / figures["seconds"] / device["macs_per_s"]
            figures["memory_share"] = figures["least_bytes"] / figures["seconds"] / device["bytes_per_s"]
        except Exception as error:  # a library that is missing, or too little memory, costs only this case
            figures = {"error": repr(error)}
        cases[name] = figures
        record = {"format_version": 1, "device": device, "cases": cases}
        write_text(given.out / "benchmarks.json", json.dumps(record, indent=1, default=float) + "\n")
        print("|", " | ".join(row(name, figures)), "|", flush=True)
    sys.exit(any("error" in figures for figures in cases.values()))
