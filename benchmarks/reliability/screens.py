"""Generated screens against their clean clips: leaks of the name, and figures that differ.

python -m benchmarks screens [--count 500] [--first SEED] [--real] [--log FILE]

`--real` puts the screens around the clips of $LUSJAX_DATA in place of phantoms. Every second screen is
also passed through H.264. A run with `--log` resumes, so start a new log when the code changes.
"""

import argparse
import json
import os
import tempfile
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.accuracy._real_clips import REPEATABLE_H264
from lusjax.clip import Clip, ClipStream
from lusjax.io.clips import find_clips, open_clip, read_clip
from lusjax.lines import Summary
from lusjax.report.privacy import visible_clip
from lusjax.simulation.phantom import FIRST_TEST_SEED, make_phantom, random_settings
from lusjax.simulation.screens import KINDS, make_screen
from lusjax.workflows.detection import Detector
from tests.clip_files import video

CLIPS, FRAMES = 48, 24
UNREADABLE = {"upside_down", "m_mode_only"}  # a reason is the right result


def phantom(seed: int) -> Clip:
    settings = random_settings(seed, frames=FRAMES, shape=(224, 256), marks=False)
    return replace(make_phantom(seed, settings).clip, pixel_spacing_m=None)


@cache
def real_clips() -> list[Path]:
    data = Path(os.environ["LUSJAX_DATA"])
    sets = [sorted(find_clips(data / name)) for name in ("pocus", "pocus-sick", "covid-blues")]
    videos = [[path for path in paths if path.suffix not in (".jpg", ".png")] for paths in sets]
    return [path for paths in videos for path in paths[:: len(paths) // 15]]


def real_clip(path: Path) -> Clip:
    """The first frames that are not black, cut to an even size."""
    timed = ((f, t) for chunk in open_clip(path) for f, t in zip(chunk.frames, chunk.times_s, strict=True))
    frames, times = zip(*islice(((f, t) for f, t in timed if f.max() > 20), FRAMES), strict=True)
    rows, columns = (size // 2 * 2 for size in frames[0].shape)
    return Clip(np.stack(frames)[:, :rows, :columns], times_s=np.array(times) - times[0])


@cache
def clean_clip(detector: Detector, number: int, real: bool, first: int) -> tuple[Clip, Summary]:
    """The clip of a number and its figures. One that has none to compare with gives way to the next."""
    scan = real_clip(real_clips()[number % len(real_clips())]) if real else phantom(first + number)
    summary = detector(scan).summary
    return (scan, summary) if summary.assessable else clean_clip(detector, number + 1, real, first)


def through_h264(clip: Clip) -> Clip:
    with tempfile.NamedTemporaryFile(suffix=".mp4") as file:
        Path(file.name).write_bytes(video(clip.frames, "mp4", "h264", crf="18", **REPEATABLE_H264))
        return Clip(read_clip(file.name).frames, times_s=clip.times_s)


def measure(detector: Detector, scan: Clip, clean: Summary, seed: int) -> dict:
    """What became of one screen."""
    screen = make_screen(scan, seed)
    encoded = (seed + seed // CLIPS) % 2 == 1
    stream = ClipStream.of(through_h264(screen.clip) if encoded else screen.clip)
    lines = detector(stream)
    found, shown = lines.summary, visible_clip(stream, lines)
    leaked = int(np.count_nonzero(next(iter(shown.stream)).frames[screen.name])) if shown else 0
    if not found.assessable:
        outcome = "reason"
    elif UNREADABLE & set(screen.kinds):
        outcome = "wrong"
    else:
        close = abs(found.b_line_count - clean.b_line_count) <= 1 and found.lus_score == clean.lus_score
        outcome = "same" if close else "wrong"
    return {
        "seed": seed,
        "kinds": [*screen.kinds, *["h264"] * encoded],
        "outcome": outcome,
        "readable": not UNREADABLE & set(screen.kinds),
        "leaked": leaked,
        "counts": [clean.b_line_count, found.b_line_count],
        "scores": [clean.lus_score, found.lus_score],
        "reason": found.reason,
        "doubts": found.doubts,
    }


def report(rows: list[dict]) -> None:
    groups = {kind: [row for row in rows if kind in row["kinds"]] for kind in (*KINDS, "h264")}
    groups |= {"readable": [row for row in rows if row["readable"]], "all": rows}
    print(f"{'kind':14} screens   same reason  wrong  leaks")
    for kind, group in groups.items():
        counts = (sum(row["outcome"] == outcome for row in group) for outcome in ("same", "reason", "wrong"))
        figures = (len(group), *counts, sum(row["leaked"] > 0 for row in group))
        print(f"{kind:15}" + "".join(f"{figure:7}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=FIRST_TEST_SEED)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--log", type=Path, default=Path(os.devnull))
    options = parser.parse_args()
    detector, first = Detector(), FIRST_TEST_SEED * (options.first >= FIRST_TEST_SEED)
    with options.log.open("a+") as log:
        log.seek(0)
        rows = {row["seed"]: row for row in map(json.loads, log)}
        for seed in sorted(set(range(options.first, options.first + options.count)) - set(rows)):
            rows[seed] = measure(detector, *clean_clip(detector, seed % CLIPS, options.real, first), seed)
            print(json.dumps(rows[seed]), file=log, flush=True)
    report(list(rows.values()))


if __name__ == "__main__":
    main()
