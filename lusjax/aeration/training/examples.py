"""Training examples from the scans of a data set."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from lusjax.aeration import sequence
from lusjax.aeration.chestwall import ChestWallSettings, echo_depths_m, wall_picture
from lusjax.aeration.estimator import WallFinder, standard_bmode, window_of
from lusjax.aeration.luna import LunaSettings, true_map
from lusjax.aeration.training.chestwall import WallExample
from lusjax.aeration.training.luna import LunaExample
from lusjax.errors import LusjaxError
from lusjax.io.datasets import Split, dataset_paths
from lusjax.io.progress import progress_bar
from lusjax.io.scans import read_scan
from lusjax.scan import Scan
from lusjax.training.task import OnFailure

Example = TypeVar("Example")


class Examples(Sequence[Example], Generic[Example]):
    """What `prepare` makes of each scan of a split. A scan that it refuses is reported and left out."""

    def __init__(
        self,
        folder: Path,
        split: Split,
        prepare: Callable[[Scan], Example],
        cache_gb: float,
        on_failure: OnFailure,
    ) -> None:
        self._prepare, self._paths, self._kept = prepare, list[Path](), list[Example]()
        room = cache_gb * 1e9
        with progress_bar() as bar:
            for path in bar.track(dataset_paths(folder, split), description=f"reading {split} scans"):
                try:
                    example = prepare(read_scan(path))
                except LusjaxError as error:
                    on_failure(LusjaxError(f"{path}: {str(error).removeprefix(f'{path}: ')}"))
                    continue
                self._paths.append(path)
                room -= sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(example))
                if room >= 0:
                    self._kept.append(example)
        if not self._paths:
            raise LusjaxError(f"{folder}: holds no {split} scan that can be used")

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        return self._kept[index] if index < len(self._kept) else self._prepare(read_scan(self._paths[index]))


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


def luna_example(
    scan: Scan, wall: WallFinder, settings: LunaSettings, known: sequence.Sequence
) -> LunaExample:
    """A simulated scan's window, placed by the chest wall network as it will be in use, and its true map."""
    if scan.truth is None:
        raise LusjaxError("it holds no truth")
    LusjaxError.unless(
        len(scan.data) >= settings.events, f"it has fewer events than the network's {settings.events}"
    )
    standard, bmode = standard_bmode(scan, wall.network.settings, known)
    echo_m, _ = wall(wall_picture(bmode, wall.network.settings), scan.wavelength_m)
    return LunaExample(window_of(standard, echo_m, settings), true_map(scan.truth, settings, len(echo_m)))


def spans(pairs: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The least and the most of the pairs' first values, then of their second."""
    return [(float(values.min()), float(values.max())) for values in np.array(list(pairs)).T]
