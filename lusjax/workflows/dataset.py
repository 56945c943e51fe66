"""Make a data set, or one shard of it, on every local device."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import cast

import jax
import numpy as np

from lusjax import __version__
from lusjax.allocator import return_freed_memory
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.anatomy_pictures import find_sections, read_lung_picture
from lusjax.io.datasets import Dataset, Split, dataset_to_write, resumed
from lusjax.io.lungs import kept_answer
from lusjax.io.scans import is_own_scan
from lusjax.simulation.anatomy.foam import linear_intercepts
from lusjax.simulation.pictured import Picture, PicturedLung
from lusjax.simulation.plan import ScanPlan
from lusjax.simulation.recipe import DatasetSettings
from lusjax.simulation.scanner import anatomy_for
from lusjax.simulation.solvers.setup import Setup
from lusjax.simulation.solvers.tiled.kept import Store
from lusjax.study.inputs import share_of

MOST_SCANS = 1_000_000
_BYTES_BESIDE_RF = 100_000  # a scan file's truth and header
_BYTES_TO_SPARE = 50_000_000

Progress = Callable[[int, int], None]
"""Told how many events have just been finished, and how many the run has in all. Called from any thread."""


def make_dataset(
    folder: Path | str,
    scans: int,
    settings: DatasetSettings | None = None,
    shard: tuple[int, int] = (0, 1),
    progress: Progress = lambda events, total: None,
    *,
    lungs: Path | str | None = None,
    only_lungs: bool = False,
) -> Dataset:
    """Simulate whichever of the first `scans` scans `folder` lacks.

    Args:
        settings: The population, the split and the acquisition. They must be those that began the folder.
        shard: (I, N) makes those whose index is I modulo N, so shards may count from 0 or from 1. Scans that
            share a lung or a setup stay in one shard.
        lungs: A folder that keeps solved 3-D lungs, for other runs and data sets.
        only_lungs: Only solve the lungs into that folder, and make no scans. That part gains most from a GPU.

    Returns:
        The data set, to read.

    >>> from lusjax.settings import load_settings
    >>> settings = load_settings(DatasetSettings(), Path("dataset.toml"))
    >>> len(lusjax.make_dataset("strips", 1, settings).paths())
    1
    """
    settings = settings or DatasetSettings()
    SettingsError.unless(
        1 <= scans <= MOST_SCANS, f"the number of scans is {scans}; it must be from 1 to {MOST_SCANS:,}"
    )
    SettingsError.unless(lungs or not only_lungs, "--only-lungs needs --lungs, the folder to keep them in")
    SettingsError.unless(
        not lungs or (settings.dimensions, settings.solver) == (3, "hybrid"),
        "only the 3-D hybrid solver keeps lungs",
    )
    settings = _with_sections_named(resumed(Path(folder), settings))
    together = max(settings.scans_a_lung, 1 if only_lungs else settings.scans_a_setup)
    groups = range(0, scans, together)[share_of(shard)]
    indices = [index for first in groups for index in range(first, min(first + together, scans))]
    store = partial(kept_answer, Path(lungs)) if lungs else None
    dataset = dataset_to_write(Path(folder), settings)
    done = {int(path.stem) for path in dataset.paths() if is_own_scan(path)}  # a damaged one is made again
    missing = [index for index in indices if index not in done]
    missing.sort(key=lambda index: str(settings.probe_of(index)))  # one probe's scans share compiled code
    if only_lungs:
        for index in {index // settings.scans_a_lung: index for index in missing}.values():
            _plan(settings, index, store).lung()
        return dataset
    if missing:
        _check_room(dataset.folder, len(missing), _scan_bytes(settings))
    dataset.clear_leftovers(set(indices))
    uses = Counter(map(settings.probe_of, missing))
    total = sum(count * settings.acquisition_with(0, probe).events for probe, count in uses.items())
    progress(0, total)
    _simulate(dataset, settings, store, iter(missing), lambda events: progress(events, total))
    return dataset


def _with_sections_named(settings: DatasetSettings) -> DatasetSettings:
    """The data set records each section's name, so that it is not resumed with other sections."""
    sections = settings.population.sections
    if not sections.share:
        return settings
    sections = replace(sections, files=find_sections(Path(sections.folder), sections.files))
    for name, pixel_m in product(sections.files, set(sections.pixel_m)):
        try:
            PicturedLung(Picture(read_lung_picture(Path(sections.folder, name)), pixel_m))
        except LusjaxError as error:
            raise type(error)(f"the section {name}: {error}") from None
    return replace(settings, population=replace(settings.population, sections=sections))


def _scan_bytes(settings: DatasetSettings) -> float:
    """A mean scan's size before compression. Refuses settings that the extreme subjects would not survive."""
    values, population = [], settings.population
    corners = zip(population.corners(), population.focus_error_m, strict=True)
    for (corner, focus_error_m), probe in product(corners, settings.probe_names):
        acquisition = settings.acquisition_with(focus_error_m, probe)
        setup = Setup(
            anatomy_for(corner, 0, acquisition, settings.solver, dimensions=settings.dimensions), acquisition
        )
        needed_s = setup.last_echo_s + (acquisition.after_pleura_s or 0)
        SettingsError.unless(
            needed_s <= acquisition.record_s,
            f"acquisition.record_s is {acquisition.record_s:g}; the deepest pleura needs {needed_s:.2e}",
        )
        values.append(setup.samples * setup.transmits.receivers.size)
    return 2 * float(np.mean(values)) + _BYTES_BESIDE_RF


def _check_room(folder: Path, scans: int, scan_bytes: float) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise LusjaxError(f"{folder}: cannot be written, because {existing} is not a writable folder")
    needed, free = scans * scan_bytes + _BYTES_TO_SPARE, shutil.disk_usage(existing).free
    if needed > free:
        raise LusjaxError(
            f"{folder}: {scans} more scans need up to {needed / 1e9:,.2f} GB, and the disk has "
            f"{free / 1e9:,.2f} GB free"
        )


def _simulate(
    dataset: Dataset,
    settings: DatasetSettings,
    store: Store | None,
    indices: Iterator[int],
    advance: Callable[[int], None],
) -> None:
    """One thread more than there are devices builds the next anatomy, or writes, while the devices solve."""
    idle: SimpleQueue[jax.Device] = SimpleQueue()
    for device in jax.local_devices():
        idle.put(device)
    stopping, threads = Event(), idle.qsize() + 1

    def report(events: int) -> None:
        if stopping.is_set():
            raise CancelledError
        advance(events)

    def solve(plan: ScanPlan) -> np.ndarray:
        batches, device = [], idle.get()
        try:
            report(0)
            with jax.default_device(device):
                for events, records in plan.batches():
                    batches.append(records)
                    report(len(events))
        finally:
            idle.put(device)
        return np.concatenate(batches)

    def make(index: int) -> None:
        try:
            plan = _plan(settings, index, store)
            dataset.add(plan.scan(solve(plan)), cast(Split, settings.split_of(index)), index)
        except LusjaxError as error:
            raise type(error)(f"scan {index}: {error}") from None

    with ThreadPoolExecutor(threads) as pool:
        running: set[Future[None]] = set()
        try:
            while True:
                while len(running) < threads and (index := next(indices, None)) is not None:
                    running.add(pool.submit(make, index))
                if not running:
                    return
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    future.result()
                return_freed_memory()
        finally:
            stopping.set()  # after an error or Ctrl-C, do not wait for the other scans


def _plan(settings: DatasetSettings, index: int, store: Store | None) -> ScanPlan:
    anatomy, seed, focus_error_m, parameters, place = settings.subject(index)
    acquisition, section = settings.acquisition_with(focus_error_m, parameters.get("probe")), None
    if settings.dimensions == 3:
        if known := acquisition.probe.elevation:
            parameters["height_m"], parameters["elevation_focus_m"] = known
        elevation = {name: parameters[name] for name in ("height_m", "elevation_focus_m")}
        acquisition = replace(acquisition, probe=replace(acquisition.probe, **elevation))
    if "section" in parameters:
        air = read_lung_picture(Path(settings.population.sections.folder, parameters["section"]))
        start_m = parameters["section_depth_m"], parameters["section_across_m"]
        section = Picture(air, parameters["section_pixel_m"], start_m)
        parameters["alveolus_m"] = float(np.median(linear_intercepts(air))) * section.pixel_m
    made = anatomy_for(
        anatomy, seed, acquisition, settings.solver, section, dimensions=settings.dimensions, place=place
    )
    provenance = {
        "lusjax": __version__,
        "solver": settings.solver,
        "dimensions": settings.dimensions,
        "seed": seed,
        "anatomy": asdict(anatomy),
        "acquisition": asdict(acquisition),
        "parameters": parameters,
    }
    return ScanPlan(made, acquisition, settings.solver, json.dumps(provenance), store)
