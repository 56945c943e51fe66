"""Read a clip at its own pace, as if it came from a scanner, and draw each frame's lines as they come.

    python examples/live.py [CLIP]

Without a clip it plays a phantom. The window shows the frames as they are, with any text on them.
"""

import sys
import time

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection

import lusjax


def main(path: str | None = None) -> plt.Figure:
    clip = lusjax.read_clip(path) if path else lusjax.make_phantom(1).clip
    rate_hz = 15.0 if clip.times_s is None else float(1 / np.diff(clip.times_s).mean())
    print(f"{rate_hz:.3g} frames a second" + ", assumed" * (clip.times_s is None))
    stream = lusjax.Detector().stream(rate_hz)

    figure, axes = plt.subplots()
    picture = axes.imshow(clip.frames[0], cmap="gray")
    pleura, b_lines = (axes.add_collection(LineCollection([], colors=colour)) for colour in ("gold", "cyan"))
    plt.show(block=False)

    def show_summary() -> None:
        summary = stream.summary
        axes.set_title(summary.reason or " ".join([f"LUS score {summary.lus_score}", *summary.doubts]))
        figure.canvas.draw()
        figure.canvas.flush_events()

    def draw(ready: list) -> None:
        """Frames are answered a few at a time. The newest is drawn."""
        for lines in ready[-1:]:
            picture.set_data(clip.frames[lines.index])
            pleura.set_segments(lines.rib_spaces)
            b_lines.set_segments([(line.origin, line.end) for line in lines.b_lines])
            show_summary()

    start = time.monotonic()
    for index, frame in enumerate(clip.frames):
        time.sleep(max(0, start + index / rate_hz - time.monotonic()))
        draw(stream.push(frame))
    draw(stream.finish())
    show_summary()
    print(axes.get_title())
    return figure


if __name__ == "__main__":
    main(*sys.argv[1:])
    plt.show()
