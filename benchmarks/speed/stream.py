"""`Detector.stream`: the delay at 60 frames a second, its memory, and its running summary beside the file's.

    python -m benchmarks stream [FOLDER OF CLIPS]

The delay counts the frames that a line waits for, the computing, and any wait behind earlier frames.
"""

import sys
import time
import tracemalloc
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import lusjax
from lusjax.io.clips import find_clips
from lusjax.simulation.phantom import PhantomSettings

RATE_HZ, SECONDS, SHAPE = 60, 10, (480, 640)
MOST_CLIPS = 40


def delays_s(detector: lusjax.Detector, frames: np.ndarray) -> np.ndarray:
    """From the moment at which each frame is due, to the one at which its lines come."""
    stream, delays = detector.stream(RATE_HZ), []
    start = time.perf_counter()
    for index, frame in enumerate(islice(cycle(frames), SECONDS * RATE_HZ)):
        time.sleep(max(0, start + index / RATE_HZ - time.perf_counter()))
        delays += [time.perf_counter() - start - lines.time_s for lines in stream.push(frame)]
    return np.array(delays)


def held_mb(detector: lusjax.Detector, frames: np.ndarray, count: int) -> list[float]:
    """The median in each half of so many frames. One moment's depends on what the other thread is doing."""
    stream, held = detector.stream(RATE_HZ / 4), []
    tracemalloc.start()
    for frame in islice(cycle(frames[::4]), count):
        stream.push(frame)
        held.append(tracemalloc.get_traced_memory()[0] / 1e6)
    tracemalloc.stop()
    return [float(np.median(half)) for half in np.array_split(held, 2)]


def compare(detector: lusjax.Detector, folder: Path) -> None:
    paths, rows = find_clips(folder), []
    for path in paths[:: len(paths) // MOST_CLIPS + 1]:
        clip = lusjax.read_clip(path)
        if clip.times_s is None or len(clip.frames) < 2:
            continue
        stream = detector.stream(float(1 / np.diff(clip.times_s).mean()))
        for frame in clip.frames:
            stream.push(frame)
        running = stream.summary
        stream.finish()
        rows.append((running, stream.summary, detector(path).summary))

    def figures(summary: object) -> tuple:
        return summary.b_line_count, summary.percent_pleura, summary.lus_score, summary.doubts

    print(f"{len(rows)} clips. The last summary has the file's figures and doubts in", end=" ")
    print(sum(figures(last) == figures(of_file) for _, last, of_file in rows))
    scored = [(running, of_file) for running, _, of_file in rows if running.assessable and of_file.assessable]
    gaps = np.array([running.lus_score - of_file.lus_score for running, of_file in scored])
    print(f"Of {len(gaps)} that both score, the running score is the file's in {sum(gaps == 0)},", end=" ")
    print(f"higher in {sum(gaps > 0)} and lower in {sum(gaps < 0)}")
    reassuring = sum(bool(b.lus_score and not (a.lus_score or a.doubts)) for a, b in scored)
    print(f"It is 0 with no doubt, where the file's is more, in {reassuring}")
    print(
        "With a doubt: {}; as files, {}".format(
            *np.sum([[bool(one.doubts) for one in two] for two in scored], 0)
        )
    )


def main() -> None:
    detector = lusjax.Detector()
    if sys.argv[1:]:
        return compare(detector, Path(sys.argv[1]))
    settings = PhantomSettings(shape=SHAPE, frames=2 * RATE_HZ, frame_rate_hz=RATE_HZ, breath_s=2)
    frames = lusjax.make_phantom(7, settings).clip.frames
    delays = delays_s(detector, frames)
    print(f"{SHAPE[1]}×{SHAPE[0]} at {RATE_HZ} a second: a delay of {np.median(delays):.2f} s.", end=" ")
    print(f"At worst {delays.max():.2f} s")
    print("Held in each half of 1,000 frames: {:.0f} and {:.0f} MB".format(*held_mb(detector, frames, 1000)))


if __name__ == "__main__":
    main()
