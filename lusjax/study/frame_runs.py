"""Runs of single frames: numbered pictures of one size, or one DICOM series."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lusjax.io.clips import single_frame_key
from lusjax.io.clips.frames import SingleFrame
from lusjax.study.inputs import Input

_LONGEST_CINE_STEP_S = 0.5
_LAST_NUMBER = re.compile(r"(\d+)(?=\D*$)")


class FrameRun(NamedTuple):
    """Files in the order of their frames. `is_cine` says that their headers show them to be one clip."""

    files: list[Input]
    is_cine: bool


def find_runs(inputs: Sequence[Input]) -> list[FrameRun]:
    """The runs of two or more files. A run lies in one folder."""
    groups: dict[tuple, list[tuple[int, Input, SingleFrame]]] = defaultdict(list)
    for item in inputs:
        if item.skip_reason or not (header := single_frame_key(item.path)):
            continue
        number = _LAST_NUMBER.search(item.origin.stem)
        place = header.instance if header.instance is not None else int(number[1]) if number else None
        family = header.series or (_LAST_NUMBER.sub("#", item.origin.stem), item.origin.suffix)
        if place is not None:
            groups[item.origin.parent, family, header.shape].append((place, item, header))
    runs = (sorted(group, key=lambda frame: frame[0]) for group in groups.values() if len(group) > 1)
    return [FrameRun([item for _, item, _ in run], _is_cine([header for *_, header in run])) for run in runs]


def _is_cine(headers: Sequence[SingleFrame]) -> bool:
    """A scanner also puts the stills of a whole exam in one series, but those are seconds apart."""
    steps_s = np.diff(np.array([header.clock_s for header in headers], float))
    if (np.abs(steps_s) > 1 + _LONGEST_CINE_STEP_S).any():  # Some clocks count whole seconds.
        return False
    in_quick_succession = ((steps_s > 0) & (steps_s < _LONGEST_CINE_STEP_S)).all()
    return bool(in_quick_succession) or all(header.period_s for header in headers)
