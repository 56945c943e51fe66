"""Lung sliding: the speckle under a sliding pleura is renewed, while the wall's above it only shifts.

Under a pneumothorax the speckle is the wall's own echo, and so changes only as the wall's does.
Lengths are in rows and beams of a grid of 160 by 96.
"""

from itertools import product

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.cover import find_runs
from lusjax.blines.pleura.following import Grids
from lusjax.blines.profiles import blur, sample
from lusjax.blines.strips import BEAMS, ROWS

LAG_S = 0.4  # between the two moments of a pair
AVERAGED_S = 0.08  # at each moment, against electronic noise
SHORTEST_S = 0.75  # in which sliding can be told
PAIRS = 12
BUSIEST_PERCENTILE = 75  # of the pairs: the lung rests between breaths
WALL, UNDER, DEEP = (-14, -2), (2, 14), (16, 40)  # rows from the pleura
SKIN_ROWS = 2  # the probe's own ringing never changes
SPECKLE_SIZE = 2  # anything smoother is anatomy
REACH = 4  # by which the probe may move within a pair
NOISE_FLOOR = 0.005  # of the grey scale: fainter detail counts as unchanged
NOISE_WEIGHT = 0.35  # the share of the change from one frame to the next that is taken off as noise
WALL_WEIGHT = 0.6  # the share of the wall's change that is taken off the lung's
LEAST_CHANGE = 0.19  # that is left where the lung slides
MOST_WALL_CHANGE = 0.4  # with more, the probe moves too much for the lung to be called still
LONGEST_REST_S = 2.0  # between two breaths. After that, the probe may have passed a lung point
LEAST_REST = 2  # times a pair's length, which is long at a low frame rate
PIECE_BEAMS = 18  # of pleura that are judged together in the search for a lung point
LEAST_PIECE_CHANGE = 0.1  # under one such piece
LEAST_PIECE_SHARE = 0.28  # of that under the liveliest

Bands = Float[np.ndarray, "pair row beam"]


def sliding_seen(
    grids: Grids,
    pleura_rows: Float[np.ndarray, "frame beam"],
    rib_spaces: Bool[np.ndarray, "frame beam"],
    frame_rate_hz: float,
) -> bool | None:
    """Whether the lung slides all along the pleura, and never rests for long.

    None for too few frames or an unsteady probe.
    """
    lag, averaged = (max(2, round(time_s * frame_rate_hz)) for time_s in (LAG_S, AVERAGED_S))
    if len(grids) < max(SHORTEST_S * frame_rate_hz, lag + averaged + 1):
        return None
    starts = np.linspace(0, len(grids) - lag - averaged, PAIRS).round().astype(int)
    shown = rib_spaces[starts] & rib_spaces[starts + lag]
    starts, shown = starts[shown.any(axis=1)], shown[shown.any(axis=1)]
    if not len(starts):
        return None
    moments = [grids[first[:, None] + np.arange(averaged)].mean(axis=1) for first in (starts, starts + lag)]
    speckles = [_speckle(frames) for frames in (*moments, grids[starts], grids[starts + 1])]
    course = blur(pleura_rows[starts], 3 * grids.shape[2] / BEAMS)

    def changes(beams: np.ndarray, *bands: tuple[int, int]) -> list[Float[np.ndarray, " pair"]]:
        """The wall's, and those of the `bands` of lung, which may shift sideways only as the wall does."""
        found, sideways = [], None
        for top, bottom in (WALL, *bands):
            steps = np.arange(top - REACH, bottom + REACH) * grids.shape[1] / ROWS
            rows = course[:, None] + steps[None, :, None]
            inside = (rows > SKIN_ROWS) & (rows < grids.shape[1] - 1) & beams[:, None]
            earlier, later, one, the_next = (sample(speckle, rows, axis=1) for speckle in speckles)
            renewed, shifts = _renewed(earlier, later, inside, sideways)
            found.append(renewed - NOISE_WEIGHT * _renewed(one, the_next, inside)[0])
            sideways = shifts if sideways is None else sideways
        return found

    def excess(lung: np.ndarray, needed: np.ndarray) -> float:
        return float(np.percentile(lung - needed, BUSIEST_PERCENTILE))

    pieces = (changes(shown & piece[None], UNDER) for piece in _pieces(shown.mean(axis=0) > 0.5))
    each = [excess(under, WALL_WEIGHT * wall) for wall, under in pieces]
    has_still_piece = any(own < max(LEAST_PIECE_CHANGE, LEAST_PIECE_SHARE * max(each)) for own in each)
    wall, under, deep = changes(shown, UNDER, DEEP)
    lung = np.minimum(under, deep)  # a fascia that passes for the pleura has moving muscle just under it
    is_still = (lung - WALL_WEIGHT * wall < LEAST_CHANGE) & (wall <= MOST_WALL_CHANGE)
    rests = [starts[stop - 1] + lag + averaged - starts[first] for first, stop in find_runs(is_still)]
    if max(rests, default=0) >= max(LONGEST_REST_S * frame_rate_hz, LEAST_REST * (lag + averaged)):
        return False
    if excess(lung, np.maximum(LEAST_CHANGE + WALL_WEIGHT * wall, wall)) > 0 and not has_still_piece:
        return True
    return None if np.median(wall) > MOST_WALL_CHANGE else False


def _speckle(grids: Grids) -> Grids:
    rows, beams = grids.shape[1:]
    return grids - blur(blur(grids, SPECKLE_SIZE * rows / ROWS, axis=1), SPECKLE_SIZE * beams / BEAMS)


def _pieces(shown: Bool[np.ndarray, " beam"]) -> list[Bool[np.ndarray, " beam"]]:
    """Each rib space that is wide enough, in equal pieces of at least `PIECE_BEAMS`."""
    beams, width = np.arange(len(shown)), round(PIECE_BEAMS * len(shown) / BEAMS)
    return [
        np.isin(beams, piece)
        for start, stop in find_runs(shown)
        if stop - start >= width
        for piece in np.array_split(beams[start:stop], (stop - start) // width)
    ]


def _renewed(
    earlier: Bands,
    later: Bands,
    inside: Bool[np.ndarray, "pair row beam"],
    sideways: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the share of the later speckle's power that no shift of the earlier explains.

    Args:
        sideways: The shift across the beams may only lie between none and this.

    Returns:
        Those shares, and the shifts across the beams.
    """
    inside = inside[:, REACH:-REACH]
    target = (later[:, REACH:-REACH] * inside).reshape(len(later), -1)
    padded = np.pad(earlier, ((0, 0), (0, 0), (REACH, REACH)), mode="edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, inside.shape[1:], axis=(1, 2))
    matches = np.einsum("pijrb,prb->pij", shifted[:, 1:-1, 1:-1], target.reshape(inside.shape))
    steps = np.arange(1 - REACH, REACH)
    if sideways is not None:
        allowed = steps[None] * (steps[None] - sideways[:, None]) <= 0
        matches = np.where(allowed[:, None], matches, -np.inf)
    down, across = np.unravel_index(matches.reshape(len(later), -1).argmax(axis=1), matches.shape[1:])
    # A blend of the nine shifts around the best one stands for any shift between them.
    pairs = np.arange(len(later))
    nearest = [shifted[pairs, down + i, across + j] * inside for i, j in product(range(3), repeat=2)]
    sources = np.stack(nearest, axis=1).reshape(len(later), len(nearest), -1)
    overlaps = sources @ target[..., None]
    blend = np.linalg.solve(sources @ sources.swapaxes(1, 2) + 1e-6 * np.eye(len(nearest))[None], overlaps)
    power = (target**2).sum(axis=1)
    floor = NOISE_FLOOR**2 * np.maximum(inside.sum(axis=(1, 2)), 1)
    return (power - (blend * overlaps).sum(axis=(1, 2))) / (power + floor), steps[across]
