"""Train LungNet on phantoms, and on clips that are sorted by their names."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from lusjax.blines.lungnet.examples import Pool, Sample
from lusjax.blines.lungnet.network import CLASSES, LungNet, LungNetSettings
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.screen.segments import read_screen
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.training.lungnet_task import lungnet_task
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.clips import find_clips, open_clip
from lusjax.simulation.phantom import PhantomSettings, make_phantom, random_settings
from lusjax.simulation.phantom.settings import Finding
from lusjax.training.prepared import Prepared, content_hash
from lusjax.training.task import Request, Run, TrainingSettings

GRID = DetectionSettings().grid
STEPS = TrainingSettings(epochs=4, steps_per_epoch=1100, batch_size=32, learning_rate=2e-3, clip_norm=5)
FRAMES_PER_SEGMENT = 24
FINDINGS: tuple[Finding, ...] = (
    "aerated",
    "consolidation",
    "aerated",
    "effusion",
    "aerated",
    "organ",
    "consolidation",
    "muscle",
)
"""The findings that successive phantoms are painted with."""


@dataclass(frozen=True)
class Classes:
    """Patterns of the files of each class, below `--data`. The last that fits a file decides."""

    aerated: tuple[str, ...] = ("aerated/*",)
    consolidation: tuple[str, ...] = ("consolidation/*",)
    effusion: tuple[str, ...] = ("effusion/*",)
    other: tuple[str, ...] = ("other/*",)
    exclude: tuple[str, ...] = ()

    def of(self, name: str) -> str | None:
        """The class of the file `name`, or None if it is not to be read."""
        fits = [key for key, patterns in vars(self).items() if any(fnmatch(name, p) for p in patterns)]
        return fits[-1] if fits and fits[-1] in CLASSES else None


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set."""

    network: LungNetSettings = field(default_factory=LungNetSettings)
    classes: Classes = field(default_factory=Classes)
    phantoms: int = 640  # how many to paint, over all classes
    training: TrainingSettings = STEPS
    validation_examples: int = 256  # how many examples each validation scores

    def __post_init__(self) -> None:
        SettingsError.unless(len(FINDINGS) <= self.phantoms <= 20_000, "phantoms must be from 8 to 20,000")
        SettingsError.unless(1 <= self.validation_examples <= 4096, "validation_examples must be 1 to 4,096")


def plan_run(network: LungNet, recipe: Recipe, request: Request) -> Run:
    """Training on phantoms, and on the clips in a folder if one is given."""
    clips, hashes = read_classes(request.data, recipe.classes, request) if request.data else ({}, [])
    task = lungnet_task(
        network,
        make_pool(clips, recipe.classes, paint_classes(recipe.phantoms)),
        validation_examples=recipe.validation_examples,
        seed=recipe.training.seed,
        content=content_hash(hashes),
    )
    return Run(task, recipe, request.init)


def make_pool(clips: dict[str, Sample], classes: Classes, painted: dict[str, list[Sample]]) -> Pool:
    """Sort `clips`, by their names, beside the phantoms."""
    return Pool(
        {c: [clip for name, clip in clips.items() if classes.of(name) == c] for c in CLASSES}, painted
    )


def read_classes(folder: Path, classes: Classes, request: Request) -> tuple[dict[str, Sample], list[str]]:
    """Some frames of each clip below `folder` that has a class, by its name; and the clips' hashes."""
    SettingsError.unless(folder.is_dir(), f"{folder}: not a folder")
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(find_clips(folder))}
    names = [name for name in paths if classes.of(name)]
    SettingsError.unless(
        names, f"{folder}: no clip is in a folder named {', '.join(CLASSES)}, or fits [classes]"
    )
    samples = Prepared(
        [paths[name] for name in names],
        prepare=_some_grids,
        build=Sample,
        how=("lungnet", GRID, FRAMES_PER_SEGMENT),
        run=request.out,
        on_failure=request.on_failure,
        description="reading",
    )
    read = [path.relative_to(folder).as_posix() for path in samples.paths]
    return dict(zip(read, samples, strict=True)), samples.hashes


def _some_grids(path: Path) -> list[np.ndarray]:
    screen = read_screen(open_clip(path), GRID)
    LusjaxError.unless(screen.segments, str(screen.reason))
    parts = (s.grids()[:: 1 + len(s.frames) // FRAMES_PER_SEGMENT] for s in screen.segments)
    return [np.concatenate([_bytes(part) for part in parts])]


def paint_classes(count: int) -> dict[str, list[Sample]]:
    """A frame each of the phantoms of the first `count` seeds, by class."""
    painted: dict[str, list[Sample]] = {name: [] for name in CLASSES}
    for seed in range(count):
        finding = FINDINGS[seed % len(FINDINGS)]
        phantom = make_phantom(seed, _phantom_settings(seed, finding))
        assert phantom.lines.sector is not None
        grid = BeamGrid(phantom.lines.sector, phantom.lines.shape, GRID)
        pleura = np.interp(np.linspace(0, 1, GRID[1]), np.linspace(0, 1, len(phantom.wall)), phantom.wall)
        sample = Sample(_bytes(grid.extended(grid.resample(phantom.clip.frames))), pleura)
        painted[finding if finding in CLASSES else "other"].append(sample)
    return painted


def _phantom_settings(seed: int, finding: Finding) -> PhantomSettings:
    """Wider ranges than the usual phantoms have. Many have no ribs, since examples get softer shadows."""
    rng = np.random.default_rng([seed, 3])
    settings = replace(
        random_settings(seed, varied=True, finding=finding, frames=1, shape=(224, 224)),
        pleura_depth=rng.uniform(0.1, 0.5 if finding == "aerated" else 0.3),
        pleura_db=rng.uniform(6, 22),
        noise_db=rng.uniform(-26, -10),
        reverberation=rng.uniform(0, 2),
    )
    return settings if rng.random() < (0.5 if finding == "aerated" else 0.15) else replace(settings, ribs=())


def _bytes(grids: np.ndarray) -> np.ndarray:
    return np.rint(255 * grids).astype(np.uint8)
