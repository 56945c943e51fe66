import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lusjax.io.weights import load_weights
from lusjax.training.checkpoints import saved_steps
from tests.workflows.test_train_luna import SECOND_PROBE

UPRIGHT = "middle_deg = [0, 0], step_deg = [4, 4]"
TWO_EPOCHS = "training = { epochs = 2, steps_per_epoch = 2, batch_size = 3, warmup_steps = 0 }"
RECIPES = {
    "cpsnet": f"""
        network = {{ forward_channels = 2, backward_channels = 2, backward_convs = 1, layers = 1 }}
        clips = {{ grid = [64, 64], phantoms = 4, frames_per_clip = 2 }}
        pairs.windows = [{{ offsets = 16, angles = 5, smallest = [8, 16], largest = [8, 16], {UPRIGHT} }}]
        validation_examples = 2
        {TWO_EPOCHS}
    """,
    "luna": f"""
        network = {{ channels = 4, modes = 4, layers = 1, down = [4, 4], up = [4] }}
        {TWO_EPOCHS}
        [chestwall]
        network = {{ depth_wavelengths = 24, rows = 48, down = [4, 4], up = [4] }}
        {TWO_EPOCHS}
    """,
}


@pytest.fixture
def run_hosts(tmp_path, coordinator):
    for number in range(6):
        (tmp_path / f"{number}.txt").write_text(str(number))

    def run(ending, script="two_hosts"):
        """Each host's exit status and what it printed."""
        command = [sys.executable, "-m", f"tests.training.{script}", tmp_path, coordinator]
        options = {
            "cwd": Path(__file__).parents[2],
            "env": os.environ | {"JAX_PLATFORMS": "cpu"},
            "text": True,
        }
        hosts = [subprocess.Popen([*command, h, ending], stderr=subprocess.PIPE, **options) for h in "01"]
        try:
            errors = [host.communicate(timeout=240)[1] for host in hosts]
        finally:
            for host in hosts:
                host.kill()
        return [host.returncode for host in hosts], errors

    return run


@pytest.mark.slow
def test_sigterm_on_one_host_saves_and_stops_all_and_hosts_of_any_pace_then_finish(run_hosts, tmp_path):
    def prepared():
        return [(tmp_path / f"prepared-by-{host}").read_text().split() for host in "01"]

    statuses, errors = run_hosts("sigterm")
    assert (statuses, saved_steps(tmp_path / "run")) == ([143, 143], [4, 5]), errors
    halves = prepared()
    assert halves == [["0.txt", "2.txt", "4.txt"], ["1.txt", "3.txt", "5.txt"]]

    statuses, errors = run_hosts("slow")
    assert (statuses, saved_steps(tmp_path / "run")) == ([0, 0], [8, 12]), errors
    assert "5 of 12 steps are done" in errors[0] and prepared() == halves


def test_a_slurm_jobs_coordinator_listens_only_at_its_first_nodes_address(coordinator):
    code = """
import psutil
from lusjax.training.hosts import joined
with joined():
    sockets = psutil.Process().net_connections()
    print(*(f"{each.laddr.ip}:{each.laddr.port}" for each in sockets if each.status == "LISTEN"))
"""
    node, port = coordinator.split(":")
    job = {"JOB_ID": "1", "STEP_NODELIST": node, "NTASKS": "1", "PROCID": "0", "LOCALID": "0"}
    environment = {f"SLURM_{name}": value for name, value in job.items()} | {"JAX_COORDINATOR_PORT": port}
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment, text=True)
    listening = {
        address.removeprefix("::ffff:") for address in printed.split() if address.endswith(f":{port}")
    }
    assert listening == {coordinator}


def test_one_hosts_error_ends_the_others_and_is_named(run_hosts):
    statuses, errors = run_hosts("error")
    assert statuses == [1, 1] and "host 1 failed: the disk is gone" in errors[0], errors


@pytest.mark.slow
def test_each_real_model_is_killed_on_two_hosts_and_ends_as_if_left_alone(run_hosts, run_cli, tmp_path):
    for name, text in {**RECIPES, "probe": SECOND_PROBE}.items():
        (tmp_path / f"{name}.toml").write_text(text)
    run_cli("dataset", "--config", tmp_path / "probe.toml", "--scans", 5, "--out", tmp_path / "data")
    runs = {"cpsnet": "cpsnet", "chestwall": "luna/chestwall", "luna": "luna"}
    for run in runs.values():
        statuses, errors = run_hosts("", "killed_hosts")
        assert -signal.SIGKILL in statuses and saved_steps(tmp_path / "killed" / run) == [2], errors
    statuses, errors = run_hosts("", "killed_hosts")
    assert statuses == [0, 0], errors
    for model, run in runs.items():
        killed, whole = (load_weights(tmp_path / name / run, model) for name in ("killed", "whole"))
        assert killed.hash == whole.hash
        assert saved_steps(tmp_path / "killed" / run) == [2, 4]
