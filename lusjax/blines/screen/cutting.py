"""Cut a scan into views: stretches in which the probe stays over one place.

The grey scale, the pleura and what counts as still are all taken from a whole view. If two places shared
them, a sweep from healthy lung to sick would read as healthy.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

SHORTEST_VIEW_S = 0.8  # in which a B-line's flicker and the lung's sliding can still be told
LONGEST_VIEW_S = 8.0
LONGEST_VIEW_FRAMES = (64, 400)  # the bounds of that, whatever the frame rate
SKETCH = (40, 12)  # depths and beams: too coarse for speckle or a thin line, but it shows ribs and layers
# A cut must take away this much difference from the views' mean sketches, as a share of a sketch's own
# variance, times seconds. A breath gives under 0.1, and a move to the next rib space 0.3 or more.
CUT_COST_S = 0.25
_AT_ONCE = 32  # grids


def cut_views(grids: Sequence[Float[np.ndarray, "depth beam"]], frame_rate_hz: float) -> list[slice]:
    """The views whose frames are most alike for the fewest cuts, by dynamic programming."""
    sketches = np.concatenate([_sketches(grids[i : i + _AT_ONCE]) for i in range(0, len(grids), _AT_ONCE)])
    sketches /= np.sqrt(sketches.var(axis=1).mean() * sketches.shape[1]) + 1e-9
    sums = np.cumsum(np.pad(sketches - sketches.mean(axis=0)[None], ((1, 0), (0, 0))), axis=0)
    longest = round(np.clip(LONGEST_VIEW_S * frame_rate_hz, *LONGEST_VIEW_FRAMES))
    shortest = min(len(grids), longest // 2, max(2, round(SHORTEST_VIEW_S * frame_rate_hz)))

    costs, last_cut = np.full(len(sums), np.inf), np.zeros(len(sums), int)  # of the frames before each
    costs[0] = 0
    for stop in range(shortest, len(sums)):
        starts = np.arange(max(0, stop - longest), stop - shortest + 1)
        explained = ((sums[stop, None] - sums[starts]) ** 2).sum(axis=1) / (stop - starts)
        options = costs[starts] + CUT_COST_S - explained / frame_rate_hz
        costs[stop], last_cut[stop] = options.min(), starts[options.argmin()]

    views, stop = [], len(grids)
    while stop:
        views.append(slice(int(last_cut[stop]), stop))
        stop = views[-1].start
    return views[::-1]


def _sketches(grids: Sequence[Float[np.ndarray, "depth beam"]]) -> Float[np.ndarray, "frame cell"]:
    def means(size: int, cells: int) -> Float[np.ndarray, "cell place"]:
        edges = np.linspace(0, size, cells + 1).astype(int)[:, None]
        return ((np.arange(size)[None] >= edges[:-1]) & (np.arange(size)[None] < edges[1:])) / np.diff(
            edges, axis=0
        )

    down, across = map(means, grids[0].shape, SKETCH)
    return (down @ (np.stack(grids, dtype=np.float32) @ across.T.astype(np.float32))).reshape(len(grids), -1)
