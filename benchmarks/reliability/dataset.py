"""`lusjax dataset`: peak memory against the number of scans, and equality after kills and across shards.

python -m benchmarks dataset [--events 1] [--scans 10 100]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss


def start(folder: Path, scans: int, events: int, shard: str = "0/1") -> subprocess.Popen:
    options = {"--out": folder, "--scans": scans, "--events": events, "--shard": shard}
    arguments = [str(word) for option in options.items() for word in option]
    return subprocess.Popen(
        [sys.executable, "-m", "lusjax", "dataset", *arguments], stdout=subprocess.DEVNULL
    )


def finish(process: subprocess.Popen) -> tuple[float, float]:
    """The process's peak memory in GB, and its processor time in seconds."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("lusjax dataset failed")
    return usage.ru_maxrss * MEMORY_UNIT / 1e9, usage.ru_utime + usage.ru_stime


def contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kill_twice(folder: Path, scans: int, events: int) -> None:
    """Kill each run at a random moment soon after it has stored a scan."""
    for _ in range(2):
        before, process = len(list(folder.rglob("*.h5"))), start(folder, scans, events)
        while process.poll() is None and len(list(folder.rglob("*.h5"))) <= before:
            time.sleep(0.05)
        time.sleep(random.random())
        process.kill()
        process.wait()


def main(root: Path, events: int, sizes: list[int]) -> None:
    print("| Scans | Peak memory (GB) | Core-seconds a scan | MB a scan |\n|---|---|---|---|")
    for scans in sizes:
        memory_gb, processor_s = finish(start(root / str(scans), scans, events))
        size_mb = sum(path.stat().st_size for path in (root / str(scans)).rglob("*.h5")) / 1e6
        print(
            f"| {scans} | {memory_gb:.2f} | {processor_s / scans:.1f} | {size_mb / scans:.2f} |", flush=True
        )
    scans = sizes[0]
    kill_twice(root / "killed", scans, events)
    finish(start(root / "killed", scans, events))
    for process in [start(root / "shards", scans, events, shard) for shard in ("0/2", "1/2")]:
        finish(process)
    for name in ("killed", "shards"):
        print(f"{name}: equal byte for byte: {contents(root / name) == contents(root / str(scans))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1)
    parser.add_argument("--scans", type=int, nargs="+", default=[10, 100])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), given.events, given.scans)
