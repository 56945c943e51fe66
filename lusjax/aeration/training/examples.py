"""Training examples from the scans of a data set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lusjax.aeration import sequence
from lusjax.aeration.chestwall import ChestWallSettings, beams_on, echo_depths_m, wall_picture
from lusjax.aeration.domain import Domain, Seen
from lusjax.aeration.estimator import WallFinder, standard_bmode, window_of
from lusjax.aeration.luna import LunaSettings, true_map
from lusjax.aeration.training.chestwall import WallExample
from lusjax.aeration.training.luna import LunaExample
from lusjax.aeration.training.pictures import NO_PLEURA
from lusjax.aeration.weights import wall_finder_of
from lusjax.aeration.window import EchoWindow
from lusjax.errors import LusjaxError
from lusjax.io.datasets import SPLITS, dataset_paths, scan_parameters
from lusjax.io.scans import read_scan
from lusjax.io.weights import Weights
from lusjax.physics.bmode import BMode
from lusjax.scan import Scan, Truth
from lusjax.training.prepared import Prepared
from lusjax.training.task import OnFailure

Example = TypeVar("Example")

_AIRLESS_PERCENT = 2  # with more, a few bubbles already shine as a white lung
_ASTRAY_WAVELENGTHS = 6
_TRIED_SCANS, _LEAST_FOUND = 20, 0.8  # of their beams
_MOST_HELD_BYTES = 2e9  # of a split's examples, in memory


def wall_example(scan: Scan, settings: ChestWallSettings) -> WallExample:
    """A simulated scan's B-mode and its labels."""
    if scan.truth is None:
        raise LusjaxError("it holds no truth")
    bmode, row_m = standard_bmode(scan, settings)[1], settings.row_m(scan.wavelength_m)
    picture, echo = wall_picture(bmode, settings), echo_depths_m(bmode, scan.truth) / row_m
    LusjaxError.unless(
        echo.max() < len(picture) - 2, "its pleura lies under the picture; raise depth_wavelengths"
    )
    pleura = np.interp(bmode.x_m, scan.truth.x_m, scan.truth.pleura_z_m) / row_m
    if scan.truth.percent_aeration < _AIRLESS_PERCENT:
        echo[:] = NO_PLEURA
    return WallExample(picture, echo, pleura, row_m, beams_on("ribs", scan.truth, bmode.x_m))


def wall_examples(
    data: Path, settings: ChestWallSettings, events: int, run: Path | None, on_failure: OnFailure
) -> list[Prepared]:
    """The chest wall network's training and validation examples."""

    def prepare(scan: Scan) -> WallExample:
        LusjaxError.unless(len(scan.data) >= events, f"it has fewer events than the {events} of the crops")
        return wall_example(scan, settings)

    return _splits(data, prepare, WallExample, (settings, events), run, on_failure)


def luna_examples(
    data: Path, wall: Weights, settings: LunaSettings, run: Path | None, on_failure: OnFailure, most: int = 0
) -> tuple[Prepared[LunaExample], Prepared[LunaExample], Domain]:
    """LUNA's training and validation examples, and the scans that they stand for.

    Each window is placed by the chest wall network, as it will be in use. Those that it puts on a rib or
    a bronchus are left out, unless the network is to learn to refuse them. With `most`, only so
    many training scans are taken.
    """
    finder = wall_finder_of(wall)
    known = None if settings.receivers else _first_sequence(data, finder)

    def prepare(scan: Scan) -> tuple:
        if (truth := scan.truth) is None:
            raise LusjaxError("it holds no truth")
        least = settings.events
        LusjaxError.unless(len(scan.data) >= least, f"it has fewer events than the network's {least}")
        standard, bmode = standard_bmode(scan, finder.network.settings, settings.record_samples)
        found = sequence.Sequence.of(standard)
        if known:
            known.check(found, "that of the first scan, since network.receivers is 0,")
        echo_m, astray = _line_to_follow(finder, bmode, truth)
        outline = astray, truth.pleura_depth_m, scan.transmits.focus_m[0] - truth.pleura_depth_m
        labels = (
            true_map(truth, settings, len(echo_m)),
            np.float32(scan_parameters(scan).get("alveolus_m", 0)),
        )
        return (*outline, *astuple(found)), *labels, *window_arrays(window_of(standard, echo_m, settings))

    def build(outline: np.ndarray, air: np.ndarray, alveolus_m: np.ndarray, *window: Any) -> LunaExample:
        return LunaExample(EchoWindow(*window), air, alveolus_m, outline[0] > 0)

    of_window = settings.events, settings.lead_periods, settings.segmentation, settings.receivers
    how = wall.hash, of_window, settings.record_samples, settings.rows, known
    splits = _splits(data, prepare, build, how, run, on_failure, most)
    scans = []
    for split, learns_astray in zip(splits, (settings.doubt, False), strict=True):
        outlines = [split.arrays(index, slice(1))[0].tolist() for index in range(len(split))]
        split.keep([learns_astray or not astray for astray, *_ in outlines])
        LusjaxError.unless(split, f"{data}: the chest wall network finds the pleura in no scan of a split")
        scans += [seen_in(*outline) for _, *outline in outlines]
    domain = Domain.of(scans, any_probe=bool(settings.receivers), any_pulse=settings.features.equalise)
    return splits[0], splits[1], domain


def suits(wall: Weights, data: Path) -> bool:
    """Whether a chest wall network finds the pleura in most of a data set's first scans of aerated lung."""
    finder, found = wall_finder_of(wall), []
    for path in dataset_paths(data, "training")[:_TRIED_SCANS]:
        with suppress(LusjaxError):  # Preparing reports it.
            scan = read_scan(path)
            if scan.truth and scan.truth.percent_aeration >= _AIRLESS_PERCENT:
                bmode = standard_bmode(scan, finder.network.settings)[1]
                line = finder(wall_picture(bmode, finder.network.settings), bmode.wavelength_m)
                near = np.abs(line.echo_m - echo_depths_m(bmode, scan.truth)) < bmode.wavelength_m
                found.append(np.mean(line.seen & near))
    return bool(found and np.mean(found) >= _LEAST_FOUND)


def window_arrays(window: EchoWindow) -> list[np.ndarray]:
    """A window's arrays, for storing. Only the last, the record, may be missing."""
    return [part for part in window if part is not None]


def held(examples: Prepared[Example]) -> Sequence[Example]:
    """The examples in memory, if they are small enough. A GPU would otherwise wait for the disk."""
    size = len(examples) * sum(part.nbytes for part in examples.arrays(0))
    return list(examples) if size <= _MOST_HELD_BYTES else examples


def _line_to_follow(finder: WallFinder, bmode: BMode, truth: Truth) -> tuple[np.ndarray, bool]:
    """The depths that a training window follows, and whether they miss the pleura.

    Where the network sees no line, the window follows the true pleura. Over a rib or airless lung it follows
    the brightest row, which is what a network would be fooled by.
    """
    picture = wall_picture(bmode, finder.network.settings)
    line, true_m = finder(picture, bmode.wavelength_m), echo_depths_m(bmode, truth)
    on_rib = beams_on("ribs", truth, bmode.x_m).mean() > 0.5
    if line.seen.all():
        echo_m = line.echo_m
    elif on_rib or truth.percent_aeration < _AIRLESS_PERCENT:
        brightest = picture.mean(axis=1).argmax()
        echo_m = np.full_like(true_m, (brightest - 1) * finder.network.settings.row_m(bmode.wavelength_m))
    else:
        echo_m = true_m
    return echo_m, bool(on_rib or np.abs(echo_m - true_m).min() > _ASTRAY_WAVELENGTHS * bmode.wavelength_m)


def seen_in(depth_m: float, focus_error_m: float, *values: float) -> Seen:
    """From the numbers that are stored with a prepared window."""
    found = sequence.Sequence(*values)  # type: ignore[arg-type]
    return Seen(replace(found, aperture_elements=round(found.aperture_elements)), depth_m, focus_error_m)


def _first_sequence(data: Path, finder: WallFinder) -> sequence.Sequence:
    """That of the first training scan, which the others must share."""
    for path in dataset_paths(data, "training"):
        with suppress(LusjaxError):
            return sequence.Sequence.of(standard_bmode(read_scan(path), finder.network.settings)[0])
    raise LusjaxError(f"{data}: holds no training scan that can be used")


def _splits(
    data: Path,
    prepare: Callable[[Scan], tuple],
    build: Callable[..., Example],
    how: object,
    run: Path | None,
    on_failure: OnFailure,
    most: int = 0,
) -> list[Prepared[Example]]:
    splits = []
    for split, end in zip(SPLITS[:2], (most or None, None), strict=True):
        examples = Prepared(
            dataset_paths(data, split)[:end],
            prepare=lambda path: prepare(read_scan(path)),
            build=build,
            how=how,
            run=run,
            on_failure=on_failure,
            description=f"reading {split} scans",
        )
        LusjaxError.unless(examples, f"{data}: holds no {split} scan that can be used")
        splits.append(examples)
    return splits
