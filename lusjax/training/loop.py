"""The training loop that every model shares."""

import math
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tensorboardX import SummaryWriter

from lusjax import __version__
from lusjax.devices import on_cpu
from lusjax.errors import LusjaxError, SettingsError, check_kind
from lusjax.io.folders import as_path
from lusjax.io.progress import console, progress_bar
from lusjax.io.weights import RUN_FILE, Weights, load_weights
from lusjax.training import hosts, parallel
from lusjax.training.checkpoints import restore_checkpoint, save_checkpoint
from lusjax.training.own_code import own_code
from lusjax.training.profiling import Clock, profiled
from lusjax.training.run_folder import check_run, export_weights, locked, record_run, recover_weights
from lusjax.training.task import Task, TrainingSettings, Variables

_PROFILED_STEPS = 5


def train(
    task: Task,
    settings: Any,
    folder: Path | str,
    *,
    init: Weights | Path | str | None = None,
    profile: bool = False,
) -> Path:
    """Train in `folder`, going on from its last checkpoint. A second run in that folder waits for the first.

    Args:
        task: The model's examples, loss and validation.
        settings: A dataclass whose `training` is a `TrainingSettings`. All of it is saved with the run.
        init: Weights to start from, or their file, in place of the task's. They are kept if no epoch does
            better.
        profile: Print where the time goes, and write a trace of a few steps to `folder`/profile.

    Returns:
        The file of the weights with the lowest validation loss.

    >>> from lusjax.workflows.train_cpsnet import Recipe, make_task
    >>> from lusjax.settings import load_settings
    >>> recipe = load_settings(Recipe(), Path("cpsnet.toml"))
    >>> lusjax.train(make_task(recipe), recipe, Path("run")).name
    'weights.npz'
    """
    SettingsError.unless(isinstance(task, Task), f"task must be a Task, not {type(task).__name__}")
    is_recipe = is_dataclass(type(settings)) and isinstance(
        getattr(settings, "training", 0), TrainingSettings
    )
    SettingsError.unless(
        is_recipe, f"settings must be a dataclass with a TrainingSettings as `training`, not {settings!r:.60}"
    )
    if isinstance(init, Path | str):
        init = load_weights(init, task.initial.model)
    check_kind(Weights, init=init)
    folder = as_path(folder)
    with locked(folder) if hosts.is_first_host() else nullcontext():
        hosts.gather(None)  # The others read the folder only once the first has it.
        _train(task, settings, folder, init, profile)
    return folder / RUN_FILE


def _train(task: Task, settings: Any, folder: Path, init: Weights | None, profile: bool) -> None:
    training, clock = settings.training, Clock()
    variables = init.variables_like(task.initial.variables) if init else task.initial.variables
    identity = {
        "model": task.initial.model,
        "examples": task.data,
        "init": init.hash if init else None,
        "own_code": own_code(task.loss),
    }
    check_run(folder, settings, identity)
    fresh = parallel.State(variables, training.optimiser().init(variables["params"]))
    start, (saved, best_loss) = restore_checkpoint(folder, jax.tree.map(np.asarray, (fresh, math.inf)))
    hosts.gather(None)  # Every host has read the folder before the first writes in it.
    state, run_step = parallel.replicate(saved), parallel.make_step(task.loss, training)
    if hosts.is_first_host():
        record_run(folder, settings, identity)
        if start:
            console.print(f"{folder}: {start} of {training.steps} steps are done already")

    with ExitStack() as stack:
        curves = SummaryWriter(
            str(folder.absolute() / "curves"), purge_step=start + 1, write_to_disk=hosts.is_first_host()
        )
        stack.callback(curves.close)
        judge, log = _Judge(task, folder, curves, float(best_loss)), _StepLog(curves)
        stop = stack.enter_context(hosts.stop_requests())
        has_exported = math.isfinite(best_loss)  # A run may have been stopped within its first epoch.
        lost = has_exported and hosts.is_first_host() and not recover_weights(folder, task.initial.model)
        if any(hosts.gather(lost)):
            judge.best_loss = math.inf
            judge.validate(saved.variables, start, "the last checkpoint")
        if profile:
            _profile(run_step, state, parallel.load_batch(task, training, start), folder / "profile")
        bar = stack.enter_context(progress_bar()) if hosts.is_first_host() else progress_bar()
        job = bar.add_task(task.initial.model, total=training.steps, completed=start)

        clock.lap("starting")
        batches = stack.enter_context(closing(parallel.load_batches(task, training, start)))
        for done, batch in enumerate(batches, start + 1):
            clock.lap("waiting for data")
            state, figures = run_step(state, batch)
            log.add(done, figures)
            bar.advance(job)
            stopping, ends_epoch = hosts.any_host(stop.is_set()), done % training.steps_per_epoch == 0
            if stopping or ends_epoch or done == start + 1:
                log.catch_up()
            clock.lap("the first step, with compiling" if done == start + 1 else "steps")
            if init and done == 1:  # Only now, so that a run that cannot take a step leaves nothing.
                judge.validate(variables, 0, "the starting weights")
            if stopping or ends_epoch:
                saved = parallel.unreplicate(state)
                if ends_epoch:
                    judge.validate(saved.variables, done, f"epoch {done // training.steps_per_epoch}")
                if hosts.is_first_host():
                    save_checkpoint(folder, done, (saved, np.asarray(judge.best_loss)))
                hosts.gather(None)
            clock.lap("validating and saving")
            if stopping:
                console.print(f"{folder}: stopped and saved at step {done}; the same command resumes")
                raise hosts.Stopped
    if profile:
        console.print(clock)


class _StepLog:
    """Records each step's figures. An accelerator's are read a step late, so that it always has work."""

    def __init__(self, curves: SummaryWriter) -> None:
        self._curves, self._unread = curves, deque[tuple[int, Any]]()

    def add(self, step: int, figures: Any) -> None:
        self._unread.append((step, figures))
        self.catch_up(but=0 if on_cpu() else 1)

    def catch_up(self, but: int = 0) -> None:
        """Wait for all the steps `but` the last few. Call it before saving, which a NaN must prevent."""
        while len(self._unread) > but:
            step, figures = self._unread.popleft()
            _record(self._curves, "train", parallel.unreplicate(figures), step)


@dataclass
class _Judge:
    """Validates, and exports the weights with the lowest loss so far."""

    task: Task
    folder: Path
    curves: SummaryWriter
    best_loss: float

    def validate(self, variables: Variables, step: int, title: str) -> None:
        scores = _record(self.curves, "validation", self.task.validate(variables), step)
        self.curves.flush()
        if hosts.is_first_host():
            console.print(f"{title}: {', '.join(f'{name} {value:.5g}' for name, value in scores.items())}")
            if scores["loss"] < self.best_loss:
                initial = self.task.initial
                metadata = {**initial.metadata, "lusjax": __version__, "step": step, "validation": scores}
                export_weights(
                    self.folder, self.task.finish(replace(initial, variables=variables, metadata=metadata))
                )
        self.best_loss = min(scores["loss"], self.best_loss)
        hosts.gather(None)


def _record(curves: SummaryWriter, group: str, figures: Mapping[str, Any], step: int) -> dict[str, float]:
    """Add `figures` to the curves. Stop the run, before it saves anything more, if it has diverged."""
    values = {name: float(value) for name, value in figures.items()}
    for name in ("loss", "gradient_norm"):
        if not math.isfinite(value := values.get(name, 0)):
            raise LusjaxError(
                f"{group}/{name} became {'NaN' if math.isnan(value) else 'infinite'} at step {step}; "
                "any earlier checkpoint and weights are kept. Check the data, or lower learning_rate"
            )
    for name, value in values.items():
        curves.add_scalar(f"{group}/{name}", value, step)
    return values


def _profile(run_step: Any, state: parallel.State, batch: list[parallel.Part], folder: Path) -> None:
    """Trace steps that are already compiled. Their results are dropped, so the run is the same without."""
    for _ in range(2):
        state, _ = jax.block_until_ready(run_step(state, batch))
    with profiled(folder) if hosts.is_first_host() else nullcontext():
        for step in range(_PROFILED_STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                jax.block_until_ready(run_step(state, batch))
