"""A cache of the 3-D lungs' answers, so that each lung is solved once."""

import hashlib
import threading
from collections.abc import Callable

import jax
import numpy as np

from lusjax.simulation.anatomy.tile import Tile
from lusjax.simulation.solvers.tiled import answer
from lusjax.simulation.solvers.tiled.answer import Answer, Runs

_METHOD = 1  # raise it when the same tile would get another answer
_KEPT_IN_MEMORY = 3

Store = Callable[[str, Callable[[], np.ndarray]], np.ndarray]
"""Gives the answer stored under a name, or else computes and stores it."""

_recent: dict[str, np.ndarray] = {}
_solving = threading.Lock()  # one lung keeps every core busy, and the next scan may be of the same lung


def tile_answer(tile: Tile, runs: Runs, store: Store | None = None) -> Answer:
    """From memory, from the `store`, or else by solving as much of the tile as sound gets into."""
    name = hashlib.sha256(repr((_METHOD, tile.identity, tile.rows_reached, runs)).encode()).hexdigest()[:24]

    def solved() -> np.ndarray:
        with jax.core.eval_context():  # also where a drive is being traced
            return answer.solve(tile.distance_m(tile.rows_reached), runs)

    with _solving:
        found = _recent.pop(name, None)
        if store:
            found = store(name, solved if found is None else found.view)
        _recent[name] = solved() if found is None else found
        if len(_recent) > _KEPT_IN_MEMORY:
            del _recent[next(iter(_recent))]
        return _recent[name]
