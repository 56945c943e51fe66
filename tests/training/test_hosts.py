import os
import subprocess
import sys
from pathlib import Path

import pytest

from lusjax.training.checkpoints import saved_steps


@pytest.fixture
def run_hosts(tmp_path, coordinator):
    for number in range(6):
        (tmp_path / f"{number}.txt").write_text(str(number))

    def run(ending):
        """Each host's exit status and what it printed."""
        command = [sys.executable, "-m", "tests.training.two_hosts", tmp_path, coordinator]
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


def test_one_hosts_error_ends_the_others_and_is_named(run_hosts):
    statuses, errors = run_hosts("error")
    assert statuses == [1, 1] and "host 1 failed: the disk is gone" in errors[0], errors
