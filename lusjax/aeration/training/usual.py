"""The distribution of the training echoes, for 2-D and for 3-D scans. It needs no trained weights."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count, tee
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from lusjax.aeration.augmentation import Augmentation, augment_window
from lusjax.aeration.domain import Kind, UsualEchoes, kind_of
from lusjax.aeration.luna import Luna, in_stacks, read_many
from lusjax.aeration.training.luna import LunaExample
from lusjax.aeration.window import EchoWindow
from lusjax.training.task import Task

_WINDOWS = 256, 4096  # in each number of dimensions, at least and at most
_WINDOWS_A_SCAN = 32
_LEAST_TO_FIT = 4  # windows


def usual_echoes(
    network: Luna, task: Task, validation: Sequence[LunaExample], augmentation: Augmentation
) -> dict[Kind, UsualEchoes]:
    """Fit it to a task's augmented examples, and widen it to take in the validation scans."""
    if not network.doubts:
        return {}
    variables, calls = task.initial.variables, count()

    @jax.jit
    def summarise(windows: EchoWindow, call: int) -> Array:
        def summary(window: EchoWindow, key: Array) -> Array:
            read: Any = network.apply(variables, augment_window(window, augmentation, key), method=Luna.read)
            return read.summary

        return jax.vmap(summary)(windows, jax.random.split(jax.random.key(call), len(windows.echoes)))

    unseen = _summaries(network, task, validation)
    draws = len(unseen) * np.clip(_WINDOWS_A_SCAN * task.data["training"], *_WINDOWS)
    windows, again = tee(
        each.window for each in map(partial(task.example, 0), range(draws)) if not each.astray
    )
    seen = _by_dimensions(network, again, in_stacks(lambda stack: summarise(stack, next(calls)), windows))
    fitted = {
        kind: UsualEchoes.fit(np.array(seen[kind])) for kind in seen if len(seen[kind]) >= _LEAST_TO_FIT
    }
    return _for_each_kind({kind: each.taking_in(unseen[kind]) for kind, each in fitted.items()})


def _summaries(network: Luna, task: Task, examples: Iterable[LunaExample]) -> dict[Kind, list]:
    windows, again = tee(each.window for each in examples if not each.astray)
    predictions = read_many(network, task.initial.variables, windows)
    return _by_dimensions(network, again, (each.summary for each in predictions))


def _by_dimensions(
    network: Luna, windows: Iterable[EchoWindow], summaries: Iterable[Any]
) -> dict[Kind, list]:
    groups = defaultdict[Kind, list](list)
    for window, summary in zip(windows, summaries, strict=True):
        kind = kind_of(window, network.settings.elevation)
        groups["3-D" if kind == "3-D, unknown elevation" else kind].append(summary)
    return groups


def _for_each_kind(usual: dict[Kind, UsualEchoes]) -> dict[Kind, UsualEchoes]:
    return usual | {"3-D, unknown elevation": usual["3-D"]} if "3-D" in usual else usual
