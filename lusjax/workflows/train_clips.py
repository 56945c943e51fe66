"""The frames that CPSNet trains on: from a folder of clips, from phantoms, or both."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np

from lusjax.blines.baselines.padded_frames import crop_scan, padded
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.clips import find_clips, open_clip
from lusjax.report.privacy import longest_scan
from lusjax.sector import Sector
from lusjax.simulation.phantom import make_phantom, random_settings
from lusjax.training.prepared import Prepared, content_hash
from lusjax.training.sinogram_pairs import FramePairs
from lusjax.training.task import OnFailure

_MAX_PAIRS = 5_000  # in memory, over all clips; about 1.5 GB on the default grid
_DEFAULT_PHANTOMS = 24


@dataclass(frozen=True)
class ClipSettings:
    """Which frames are used, and in what form.

    Attributes:
        beam_grid: Resample the sector to `grid` (depths, beams). Otherwise only crop the frames to it.
        pad: Without `beam_grid`, also fit each crop in `grid` (rows, columns) of zeros, as the paper does.
        grid: The size of the prepared frames.
        frames_per_clip: At most this many, spread over the clip; fewer from a folder of over 300 clips.
        phantoms: Generated clips to add. By default 24 without a folder, and none with one.
        exclude: Patterns such as "patient_7_*" of files that are never read, to test on later.
        validation: Patterns of the files to validate on. By default, and among phantoms, every sixth clip.
    """

    beam_grid: bool = True
    grid: tuple[int, int] = (480, 288)
    frames_per_clip: int = 16
    phantoms: int | None = None
    exclude: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    pad: bool = False

    def __post_init__(self) -> None:
        SettingsError.unless(
            min(self.grid) >= 8 and max(self.grid) <= 2048, "grid's sizes must be from 8 to 2048"
        )
        SettingsError.unless(self.frames_per_clip >= 1, "frames_per_clip must be at least 1")
        SettingsError.unless(0 <= (self.phantoms or 0) <= 1000, "phantoms must be from 0 to 1000")
        SettingsError.unless(not (self.pad and self.beam_grid), "pad needs beam_grid = false")

    @property
    def form(self) -> object:
        """What tells frames of one form from those of another."""
        return ("padded", self.grid) if self.pad else self.grid if self.beam_grid else None


def gather_clips(
    folder: Path | None, settings: ClipSettings, on_failure: OnFailure, run: Path | None = None
) -> tuple[list[FramePairs], list[FramePairs], str]:
    """Clips for training, other clips for validation, and a hash of their files. A lone clip is cut in two.

    What is read from `folder` is kept in the `run` folder, if one is given, for when the run resumes.
    """
    real, hashes = _read(Path(folder), settings, on_failure, run) if folder else ({}, [])
    count = settings.phantoms if settings.phantoms is not None else 0 if folder else _DEFAULT_PHANTOMS
    SettingsError.unless(real or count, "there is nothing to train on: give --data, or set phantoms above 0")
    clips = [*real.values(), *(phantom_pairs(seed, settings) for seed in range(count))]
    if len(clips) == 1:
        half = len(clips[0]) // 2
        return [clips[0][: max(1, half)]], [clips[0][half:]], content_hash(hashes)
    held = [index % 6 == 1 for index in range(len(clips))]
    if settings.validation:
        held[: len(real)] = [_matches(name, settings.validation) for name in real]
        SettingsError.unless(not all(held), "validation matches every clip, which leaves none to train on")
    training, validation = (
        [c for c, h in zip(clips, held, strict=True) if h == side] for side in (False, True)
    )
    return training, validation, content_hash(hashes)


def read_folder(folder: Path, settings: ClipSettings, on_failure: OnFailure) -> dict[str, FramePairs]:
    """The frames to train on from each usable clip, by its path below `folder`."""
    return _read(folder, settings, on_failure, None)[0]


def _read(
    folder: Path, settings: ClipSettings, on_failure: OnFailure, run: Path | None
) -> tuple[dict[str, FramePairs], list[str]]:
    SettingsError.unless(folder.is_dir(), f"{folder}: not a folder")
    paths = {path.relative_to(folder).as_posix(): path for path in find_clips(folder)}
    for pattern in (*settings.exclude, *settings.validation):  # a misspelt one would leak test clips
        SettingsError.unless(
            any(_matches(name, [pattern]) for name in paths), f"{folder}: no clip matches {pattern!r}"
        )
    names = [name for name in paths if not _matches(name, settings.exclude)]
    SettingsError.unless(run or jax.process_count() == 1, "several hosts need a run folder to share clips in")
    count = max(1, min(settings.frames_per_clip, _MAX_PAIRS // max(len(names), 1)))
    with nullcontext(run) if run else TemporaryDirectory(prefix="lusjax-") as store:
        prepared = Prepared(
            [paths[name] for name in names],
            prepare=lambda path: [_clip_pairs(path, count, settings)],
            build=np.asarray,
            how=(count, settings.form),
            run=Path(store),
            on_failure=on_failure,
            description="reading",
        )
        clips = {path.relative_to(folder).as_posix(): prepared[i] for i, path in enumerate(prepared.paths)}
    if not clips:
        raise LusjaxError(f"{folder}: holds no usable clip")
    SettingsError.unless(
        not settings.validation or any(_matches(n, settings.validation) for n in clips), "no validation clip"
    )
    return clips, prepared.hashes


def _clip_pairs(path: Path, count: int, settings: ClipSettings) -> FramePairs:
    stream, sector = longest_scan(open_clip(path))
    return scan_only(spread_pairs(stream, count), sector, settings)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def phantom_pairs(seed: int, settings: ClipSettings) -> FramePairs:
    """The frames to train on from the phantom of `seed`."""
    phantom = make_phantom(seed, random_settings(seed, frames=8))
    assert phantom.lines.sector is not None
    pairs = spread_pairs(ClipStream.of(phantom.clip), min(4, settings.frames_per_clip))
    return scan_only(pairs, phantom.lines.sector, settings)


def spread_pairs(chunks: Iterable[Clip], count: int) -> FramePairs:
    """Up to `count` frames with their successors, evenly spread, from a clip of unknown length."""
    frames = (frame.copy() for chunk in chunks for frame in chunk.frames)
    start = list(islice(frames, 2))
    kept, stride = [], 1
    if len(start) == 1:
        start *= 2  # a still pairs with itself
    for index, pair in enumerate(pairwise(chain(start, frames))):
        if index % stride == 0:
            kept.append(pair)
        if len(kept) > 2 * count:
            kept, stride = kept[::2], 2 * stride
    return np.array([kept[i] for i in np.linspace(0, len(kept) - 1, min(count, len(kept))).astype(int)])


def scan_only(pairs: FramePairs, sector: Sector, settings: ClipSettings) -> FramePairs:
    """Keep only the scan, so that no text beside it is learnt: on a grid of beams, padded, or cropped."""
    shape, grid = pairs.shape[2:], settings.grid
    frames = pairs.reshape(-1, *shape)
    if settings.beam_grid:
        scans = BeamGrid(sector, shape, grid).resample(frames)
    elif settings.pad:
        scans = np.stack([padded(crop_scan(frame, sector, grid).scan, grid) for frame in frames])
    else:
        mask = sector.mask(shape)
        return (pairs * mask)[:, :, mask.any(axis=1)][..., mask.any(axis=0)]
    return np.rint(255 * scans).astype(np.uint8).reshape(-1, 2, *grid)
