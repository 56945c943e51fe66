import os
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import jax
import pytest

import lusjax
from lusjax.simulation.solvers.compiling import warn_of_racing_sums

ROOT = Path(__file__).parents[1]


def test_every_public_name_loads():
    assert [getattr(lusjax, name).__name__ for name in lusjax.__all__] == lusjax.__all__


def test_help_does_not_import_jax():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lusjax", "--help"], capture_output=True, text=True
    )
    assert run.returncode == 0
    assert "blines" in run.stdout
    assert "jax" not in {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


def test_large_compiled_sums_are_right_once_lusjax_is_imported():
    """With XLA's own flags, jaxlib 0.10.2 gets this sum wrong by some percent on two cores."""
    script = """
import jax, lusjax, numpy as np
column = np.ones((257, 1), np.float32)
total = jax.jit(lambda column: jax.numpy.broadcast_to(column, (2, 257, 2049)).sum())
assert {float(total(column)) for _ in range(300)} == {2 * 257 * 2049}
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"XLA_FLAGS": ""}, check=True)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU's sums race")
def test_a_gradient_warns_where_jax_started_before_lusjax():
    script = """
import jax
jax.devices()
from lusjax.simulation.memory import refusing_gradients
jax.grad(lambda value: refusing_gradients(0, value))(1.0)
"""
    environment = os.environ | {"XLA_FLAGS": ""}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "this gradient may be wrong" in run.stderr
    with warnings.catch_warnings(action="error"):
        warn_of_racing_sums.__wrapped__()


def test_a_type_checker_sees_the_signatures_in_the_wheel(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path))
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    script = "import lusjax\nlusjax.simulate(events='all')\nlusjax.radon(angles=1)\nlusjax.simulat()\n"
    (tmp_path / "script.py").write_text(script)
    check = [sys.executable, "-m", "mypy", "script.py", "--cache-dir", ROOT / ".mypy_cache"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.run(check, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert 'Argument "events" to "simulate" has incompatible type "str"' in found
    assert 'Unexpected keyword argument "angles" for "radon"' in found
    assert 'Module has no attribute "simulat"' in found


def test_no_folder_is_crowded():
    modules = Counter(path.parent for path in (ROOT / "lusjax").rglob("[!_]*.py"))
    assert max(modules.values()) <= 17, modules.most_common(1)
