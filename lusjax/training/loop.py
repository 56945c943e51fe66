"""The training loop that every model shares."""

import math
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tensorboardX import SummaryWriter

from lusjax import __version__
from lusjax.ahead import ahead
from lusjax.errors import LusjaxError
from lusjax.io.progress import console, progress_bar
from lusjax.io.weights import RUN_FILE, Weights, save_weights
from lusjax.training import parallel
from lusjax.training.run_folder import Checkpoints, check_run, record_run
from lusjax.training.task import Task, TrainingSettings, Variables

_PROFILED_STEPS = 5


def train(
    task: Task, settings: Any, folder: Path, *, init: Weights | None = None, profile: bool = False
) -> Path:
    """Train in `folder`, going on from its last checkpoint.

    Args:
        task: The model's examples, loss and validation.
        settings: A dataclass whose `training` is a `TrainingSettings`. All of it is saved with the run.
        init: Weights to start from, in place of the task's fresh ones.
        profile: Write a JAX profiler trace of a few steps to `folder`/profile.

    Returns:
        The file of the weights with the lowest validation loss.

    >>> from lusjax.workflows.train_cpsnet import Recipe, make_task
    >>> from lusjax.settings import load_settings
    >>> recipe = load_settings(Recipe(), Path("cpsnet.toml"))
    >>> lusjax.train(make_task(recipe), recipe, Path("run")).name
    'weights.npz'
    """
    training: TrainingSettings = settings.training
    variables = init.variables_like(task.initial.variables) if init else task.initial.variables
    identity = {"model": task.initial.model, "examples": task.data, "init": init.hash if init else None}
    check_run(folder, settings, identity)
    first_host = parallel.is_first_host()
    if first_host:
        record_run(folder, settings, identity)
    optimiser = training.optimiser()
    run_step = parallel.make_step(task.loss, training)

    with ExitStack() as stack:
        checkpoints = stack.enter_context(closing(Checkpoints(folder)))
        fresh = jax.tree.map(
            np.asarray, (parallel.State(variables, optimiser.init(variables["params"])), math.inf)
        )
        start, (state, best) = checkpoints.restore(fresh)
        state = parallel.replicate(state)
        if start and first_host:
            console.print(f"{folder}: {start} of {training.steps} steps are done already")
        if profile:
            _profile(run_step, state, parallel.load_batch(task, training, start), folder / "profile")
        curves = SummaryWriter(str(folder / "curves"), purge_step=start + 1, write_to_disk=first_host)
        stack.callback(curves.close)
        bar = stack.enter_context(progress_bar()) if first_host else progress_bar()
        job = bar.add_task(task.initial.model, total=training.steps, completed=start)

        batches = ahead(parallel.load_batch(task, training, step) for step in range(start, training.steps))
        for done, batch in enumerate(batches, start + 1):
            state, figures = run_step(state, batch)
            _record(curves, "train", parallel.unreplicate(figures), done)
            bar.advance(job)
            if done % training.steps_per_epoch:
                continue
            copy = parallel.unreplicate(state)
            scores = _record(curves, "validation", task.validate(copy.variables), done)
            if first_host:
                line = ", ".join(f"{name} {value:.5g}" for name, value in scores.items())
                console.print(f"epoch {done // training.steps_per_epoch}: {line}")
                if scores["loss"] < best:
                    _export(task, copy.variables, {"step": done, "validation": scores}, folder)
            best = np.asarray(min(scores["loss"], float(best)))
            curves.flush()
            checkpoints.save(done, (copy, best))
    return folder / RUN_FILE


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


def _export(task: Task, variables: Variables, metadata: dict[str, Any], folder: Path) -> None:
    metadata = {**task.initial.metadata, "lusjax": __version__, **metadata}
    save_weights(
        folder / RUN_FILE, task.finish(replace(task.initial, variables=variables, metadata=metadata))
    )


def _profile(run_step: Any, state: parallel.State, batch: list[parallel.Part], folder: Path) -> None:
    """Trace steps that are already compiled. Their results are dropped, so the run is the same without."""
    for _ in range(2):
        state, _ = jax.block_until_ready(run_step(state, batch))
    with jax.profiler.trace(folder):
        for step in range(_PROFILED_STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                jax.block_until_ready(run_step(state, batch))
