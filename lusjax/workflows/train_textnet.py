"""Train TextNet on phantoms and on clips, over which it writes invented words."""

from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from lusjax.blines.screen.filters import box_around, dilated
from lusjax.blines.screen.framing import survey_clip
from lusjax.blines.screen.segments import read_screen
from lusjax.blines.screen.writing import short_runs
from lusjax.blines.textnet.examples import Scan
from lusjax.blines.textnet.network import TextNet, TextNetSettings
from lusjax.blines.training.textnet_task import textnet_task
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.clips import find_clips, open_clip
from lusjax.simulation.phantom import make_phantom, random_settings
from lusjax.training.prepared import Prepared, content_hash
from lusjax.training.task import Request, Run, TrainingSettings

STEPS = TrainingSettings(epochs=4, steps_per_epoch=1500, batch_size=16, learning_rate=3e-3, clip_norm=1)
PICTURES = 6  # of a clip
RIM = 9  # pixels kept around a scan, so that its own edge is learnt


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set.

    Attributes:
        groups: Patterns of files below `--data`, with no text over their scans. Each group is drawn as often
            as the phantoms are.
    """

    network: TextNetSettings = field(default_factory=TextNetSettings)
    groups: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()  # patterns of files that are never read
    phantoms: int = 96  # how many to paint, as backgrounds
    training: TrainingSettings = STEPS
    validation_examples: int = 256  # how many examples each validation scores

    def __post_init__(self) -> None:
        SettingsError.unless(1 <= self.phantoms <= 20_000, "phantoms must be from 1 to 20,000")
        SettingsError.unless(1 <= self.validation_examples <= 4096, "validation_examples must be 1 to 4,096")


def plan_run(network: TextNet, recipe: Recipe, request: Request) -> Run:
    """Training on phantoms, and on the clips in a folder if one is given."""
    groups, hashes = [[picture for seed in range(recipe.phantoms) for picture in _painted(seed)]], []
    for pattern in recipe.groups if request.data else ():
        clips = _read_group(pattern, recipe.exclude, request)
        groups.append([picture for pictures in clips for picture in pictures])
        hashes.append(clips.hashes)
    task = textnet_task(
        network,
        groups,
        validation_examples=recipe.validation_examples,
        seed=recipe.training.seed,
        content=content_hash(hashes),
    )
    return Run(task, recipe, request.init)


def _read_group(pattern: str, exclude: tuple[str, ...], request: Request) -> Prepared[list[Scan]]:
    folder = request.data
    assert folder is not None
    SettingsError.unless(folder.is_dir(), f"{folder}: not a folder")
    names = {path: path.relative_to(folder).as_posix() for path in sorted(find_clips(folder))}
    clips = Prepared(
        [
            p
            for p, name in names.items()
            if fnmatch(name, pattern) and not any(fnmatch(name, e) for e in exclude)
        ],
        prepare=_scans,
        build=lambda *pictures: list(pictures),
        how=("textnet", PICTURES, RIM),
        run=request.out,
        on_failure=request.on_failure,
        description="reading",
    )
    SettingsError.unless(len(clips), f"{folder}: no scan fits {pattern!r}")
    return clips


def _scans(path: Path) -> list[Scan]:
    """Some frames of a clip and some of its means through time, without what lies around the scan."""
    clip = open_clip(path)
    screen = read_screen(clip, None)
    LusjaxError.unless(screen.views, str(screen.reason))
    view = screen.views[0]
    live, near = set(view.frames.tolist()), dilated(view.echoes, 2 * RIM + 1)
    frames = [picture[view.region] for index, picture, _ in screen.pictures() if index in live]
    means = [run.mean(axis=0) for run in short_runs(survey_clip(clip), view.frames)]
    chosen = frames[:: len(frames) // PICTURES + 1] + means[:: len(means) // PICTURES + 1]
    return [(picture * near).astype(np.uint8)[box_around(near)] for picture in chosen]


def _painted(seed: int) -> list[Scan]:
    """A phantom's frame, and its mean through time."""
    side = int(np.random.default_rng(seed).integers(160, 400))
    finding = "consolidation" if seed % 4 == 3 else "aerated"
    settings = random_settings(seed, varied=True, finding=finding, frames=4, shape=(side, side), marks=False)
    frames = make_phantom(seed, settings).clip.frames
    return [frames[0], frames.mean(axis=0).astype(np.uint8)]
