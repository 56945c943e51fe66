"""Runs of single frames: numbered pictures of one size, or one DICOM series."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lusjax.io.clips import single_frame_key
from lusjax.io.clips.frames import SingleFrame
from lusjax.study.inputs import Input

_LONGEST_CINE_STEP_S = 0.5
_PAUSE_S = 1 + _LONGEST_CINE_STEP_S  # Some clocks count whole seconds.
_LAST_NUMBER = re.compile(r"(\d+)(?=\D*$)")


class FrameRun(NamedTuple):
    """Files in the order of their frames. `is_cine` says that their headers show them to be one clip."""

    files: list[Input]
    is_cine: bool


class _Frame(NamedTuple):
    """A file, with its number in its series or else in its name."""

    file: Input
    header: SingleFrame
    place: int


def find_runs(inputs: Sequence[Input]) -> list[FrameRun]:
    """The runs of two or more files. A run lies in one folder."""
    groups: dict[tuple, list[_Frame]] = defaultdict(list)
    for item in inputs:
        if item.skip_reason or not (header := single_frame_key(item.path)):
            continue
        place = header.instance if header.instance is not None else _number(item)
        family = header.series or (_LAST_NUMBER.sub("#", item.origin.stem), item.origin.suffix)
        if place is not None:
            groups[item.origin.parent, family, header.shape].append(_Frame(item, header, place))
    runs = (run for group in groups.values() for run in _split(group) if len(run) > 1)
    return [FrameRun([frame.file for frame in run], _is_cine(run)) for run in runs]


def _number(item: Input) -> int | None:
    number = _LAST_NUMBER.search(item.origin.stem)
    return int(number[1]) if number else None


def _split(series: list[_Frame]) -> list[list[_Frame]]:
    """One series may hold an exam's several cines, with pauses between them, or each numbered from 1."""
    if len({frame.place for frame in series}) == len(series):
        series = sorted(series, key=lambda frame: frame.place)
    else:
        series = sorted(series, key=lambda frame: (frame.header.clock_s or 0, _number(frame.file) or 0))
    pieces = [series[:1]]
    for before, frame in pairwise(series):
        if frame.place < before.place or abs(_steps_s([before, frame])[0]) > _PAUSE_S:
            pieces.append([])
        pieces[-1].append(frame)
    return pieces if any(len(piece) > 1 and _is_cine(piece) for piece in pieces) else [series]


def _is_cine(run: Sequence[_Frame]) -> bool:
    """A scanner also puts the stills of a whole exam in one series, but those are seconds apart."""
    steps_s = _steps_s(run)
    if (np.abs(steps_s) > _PAUSE_S).any():
        return False
    in_quick_succession = ((steps_s > 0) & (steps_s < _LONGEST_CINE_STEP_S)).all()
    return bool(in_quick_succession) or all(frame.header.period_s for frame in run)


def _steps_s(run: Sequence[_Frame]) -> np.ndarray:
    """From each frame to the next; NaN where a file states no time."""
    return np.diff(np.array([frame.header.clock_s for frame in run], float))
