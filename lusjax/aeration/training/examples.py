"""Training examples from the scans of a data set."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lusjax.aeration import sequence
from lusjax.aeration.chestwall import ChestWallSettings, echo_depths_m, wall_picture
from lusjax.aeration.estimator import Domain, WallFinder, standard_bmode, window_of
from lusjax.aeration.luna import LunaSettings, true_map
from lusjax.aeration.training.chestwall import WallExample
from lusjax.aeration.training.luna import LunaExample
from lusjax.aeration.weights import wall_finder_of
from lusjax.aeration.window import EchoWindow
from lusjax.errors import LusjaxError
from lusjax.io.datasets import SPLITS, dataset_paths
from lusjax.io.scans import read_scan
from lusjax.io.weights import Weights
from lusjax.scan import Scan
from lusjax.training.prepared import Prepared
from lusjax.training.task import OnFailure

Example = TypeVar("Example")


def wall_example(scan: Scan, settings: ChestWallSettings) -> WallExample:
    """A simulated scan's B-mode and its labels."""
    if scan.truth is None:
        raise LusjaxError("it holds no truth")
    bmode, row_m = standard_bmode(scan, settings)[1], settings.row_m(scan.wavelength_m)
    echo = echo_depths_m(bmode, scan.truth) / row_m
    LusjaxError.unless(
        echo.max() < settings.rows - 2, "its pleura lies under the picture; raise depth_wavelengths"
    )
    pleura = np.interp(bmode.x_m, scan.truth.x_m, scan.truth.pleura_z_m) / row_m
    return WallExample(wall_picture(bmode, settings), echo, pleura, row_m)


def wall_examples(
    data: Path, settings: ChestWallSettings, events: int, run: Path | None, on_failure: OnFailure
) -> list[Prepared]:
    """The chest wall network's training and validation examples."""

    def prepare(scan: Scan) -> WallExample:
        LusjaxError.unless(len(scan.data) >= events, f"it has fewer events than the {events} of the crops")
        return wall_example(scan, settings)

    def build(picture: np.ndarray, echo: np.ndarray, pleura: np.ndarray, row_m: np.ndarray) -> WallExample:
        return WallExample(picture, echo, pleura, float(row_m))

    return _splits(data, prepare, build, (settings, events), run, on_failure)


def luna_examples(
    data: Path, wall: Weights, settings: LunaSettings, run: Path | None, on_failure: OnFailure
) -> tuple[Prepared[LunaExample], Prepared[LunaExample], Domain]:
    """LUNA's training and validation examples, and the scans that they stand for.

    Each window is placed by the chest wall network, as it will be in use.
    """
    finder = wall_finder_of(wall)
    known = _first_sequence(data, finder)

    def prepare(scan: Scan) -> tuple:
        if scan.truth is None:
            raise LusjaxError("it holds no truth")
        least = settings.events
        LusjaxError.unless(len(scan.data) >= least, f"it has fewer events than the network's {least}")
        standard, bmode = standard_bmode(scan, finder.network.settings, known)
        echo_m, _ = finder(wall_picture(bmode, finder.network.settings), scan.wavelength_m)
        geometry = (scan.truth.pleura_depth_m, scan.transmits.focus_m[0] - scan.truth.pleura_depth_m)
        return geometry, true_map(scan.truth, settings, len(echo_m)), *window_of(standard, echo_m, settings)

    def build(_geometry: np.ndarray, air: np.ndarray, *window: np.ndarray) -> LunaExample:
        return LunaExample(EchoWindow(*window), air)

    training, validation = _splits(data, prepare, build, (wall.hash, settings, known), run, on_failure)
    geometry = [split.arrays(i, slice(1))[0] for split in (training, validation) for i in range(len(split))]
    return training, validation, Domain(known, *spans(geometry))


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
) -> list[Prepared[Example]]:
    splits = []
    for split in SPLITS[:2]:
        examples = Prepared(
            dataset_paths(data, split),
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


def spans(pairs: Iterable[ArrayLike]) -> list[tuple[float, float]]:
    """The least and the most of the pairs' first values, then of their second."""
    return [(float(values.min()), float(values.max())) for values in np.array(list(pairs)).T]
