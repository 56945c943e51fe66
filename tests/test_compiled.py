import os
import subprocess
import sys

SCRIPT = """
import sys
from unittest.mock import patch
import jax, numpy as np
from lusjax.blines.transform import LineTransform
from lusjax.physics import radon

def own(patches, angles, offsets):
    return float(sys.argv[1]) * radon.mean_along_lines(patches, angles, offsets)

with patch.object(radon, "_table", wraps=radon._table) as tracing:
    sums = [float(radon.radon(np.ones((4, 6)), [0.0], offsets).sum()) for offsets in (2, 6)]
    print(*sums, tracing.call_count)
print(LineTransform(own)(np.ones((4, 6)), np.zeros(1), 2).sum())
print(jax.vmap(jax.grad(lambda image: radon.radon(image, [0.0], 6).sum()))(np.ones((2, 4, 6))).sum())
"""


def test_a_trace_is_kept_and_healed_but_never_one_of_the_users_own_code(tmp_path):
    def run(gain):
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "LUSJAX_KEEPS_TRACES": "1"}
        command = [sys.executable, "-c", SCRIPT, str(gain)]
        return list(map(float, subprocess.check_output(command, env=environment).split()))

    assert run(1) == [8, 24, 2, 2, 48]
    damaged, _ = (tmp_path / "traces").iterdir()
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert run(3) == [8, 24, 1, 6, 48]
