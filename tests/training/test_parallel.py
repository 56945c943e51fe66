import os
import pickle
import signal
import subprocess
import sys

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lusjax.io.weights import load_weights
from lusjax.training.loop import train
from tests import three_models
from tests import toy_training as toy


@jax.jit
def plain_part(params, running, x, y, indices):
    """The toy's summed loss on a whole array, with Flax's batch normalisation."""
    shifts = jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(jax.random.key(0), i)))(indices)

    def total(params):
        hidden = (x + 0.1 * shifts[:, None, None]) @ params["first"]["kernel"]
        variables = {"params": params["norm"], "batch_stats": running}
        normal, state = nn.BatchNorm(False, momentum=0.9).apply(variables, hidden, mutable="batch_stats")
        return ((jnp.tanh(normal).sum(-1) - y) ** 2).mean(-1).sum(), state["batch_stats"]

    return jax.value_and_grad(total, has_aux=True)(params)


def plain_step(batch_size, accumulation):
    running, results = {"mean": np.zeros(4, np.float32), "var": np.ones(4, np.float32)}, []
    for part in np.array_split(np.arange(batch_size), accumulation):
        x, y = (np.stack([toy.example(0, index)[name] for index in part]) for name in "xy")
        (value, running), gradients = plain_part(toy.variables()["params"], running, x, y, part)
        results.append((value, gradients))
    value, gradients = jax.tree.map(lambda *parts: np.sum(parts, axis=0) / batch_size, *results)
    return value, gradients, {"norm": {"mean": running["mean"], "variance": running["var"]}}


@pytest.fixture(scope="module")
def expected():
    return [plain_step(*sizes) for sizes in toy.STEPS]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return load_weights(train(toy.TASK, toy.Recipe(), tmp_path_factory.mktemp("run")), "toy")


def launch(folder, *arguments, devices, script=toy):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([sys.executable, script.__file__, folder, *arguments], env=environment)


def finish(*processes):
    try:
        return [process.wait(600) for process in processes]
    finally:
        for process in processes:
            process.kill()


def assert_close(found, expected):
    chex.assert_trees_all_close(found, expected, rtol=1e-4, atol=1e-6)


def test_one_device_gives_the_plain_loss_gradients_and_statistics(expected):
    assert_close([toy.one_step(*sizes) for sizes in toy.STEPS], expected)


def test_four_devices_agree_and_their_killed_run_resumes_on_one(tmp_path, expected, uninterrupted, capsys):
    assert finish(launch(tmp_path, devices=4)) == [-signal.SIGKILL]
    devices, steps = pickle.loads((tmp_path / "steps-0.pickle").read_bytes())
    assert devices == 4
    assert_close(steps, expected)
    resumed = load_weights(train(toy.TASK, toy.Recipe(), tmp_path / "run"), "toy")
    assert "4 of 12 steps are done" in capsys.readouterr().err
    assert resumed.metadata["step"] > 4
    assert_close(resumed.variables, uninterrupted.variables)


def test_two_hosts_agree(tmp_path, coordinator, expected, uninterrupted):
    assert finish(*(launch(tmp_path, coordinator, host, devices=1) for host in "01")) == [0, 0]
    for host in "01":
        devices, steps = pickle.loads((tmp_path / f"steps-{host}.pickle").read_bytes())
        assert devices == 2
        assert_close(steps, expected)
    assert_close(load_weights(tmp_path / "run", "toy").variables, uninterrupted.variables)


@pytest.fixture(scope="module")
def real_steps():
    return three_models.steps()


@pytest.mark.slow
@pytest.mark.parametrize(("hosts", "devices"), [(1, 4), (2, 1)])
def test_the_three_models_take_the_same_step_however_it_is_spread(
    tmp_path, request, real_steps, hosts, devices
):
    joining = [(request.getfixturevalue("coordinator"), host) for host in "01"] if hosts == 2 else [()]
    assert not any(
        finish(*(launch(tmp_path, *each, devices=devices, script=three_models) for each in joining))
    )
    count, steps = pickle.loads((tmp_path / "steps-0.pickle").read_bytes())
    assert count == hosts * devices
    for found, expected in zip(steps, real_steps, strict=True):
        assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)
