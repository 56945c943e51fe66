import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(("gpus", "ending"), [("echo GPU 0: NVIDIA H100", "[cuda12]"), ("exit 9", "")])
def test_tasks_that_start_together_install_once_and_with_cuda_beside_a_gpu(tmp_path, gpus, ending):
    shutil.copytree(ROOT / "bin", tmp_path / "bin")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    script(tmp_path / "tools/nvidia-smi", gpus)
    script(tmp_path / ".venv/bin/python", f'sleep 1; echo "$@" >> "{tmp_path}/installs"')
    for name in ("pip", "lusjax"):
        script(tmp_path / ".venv/bin" / name, "true")
    environment = os.environ | {"PATH": f"{tmp_path / 'tools'}:{os.environ['PATH']}"}
    tasks = [subprocess.Popen(tmp_path / "bin/train", env=environment) for _ in range(3)]
    assert [task.wait() for task in tasks] == [0, 0, 0]
    (install,) = (tmp_path / "installs").read_text().splitlines()
    assert install.endswith(f"--editable {tmp_path}{ending}")
