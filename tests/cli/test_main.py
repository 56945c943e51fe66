import os
import subprocess
import sys

COMMAND = """
import lusjax.cli as cli
def double():
    import jax
    print(jax.jit(lambda x: 2 * x)(21))
cli.build_app = lambda: lambda *_, **__: double()
cli.main()
"""


def test_a_damaged_entry_of_the_compile_cache_heals(tmp_path):
    def run():
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", COMMAND], env=environment, capture_output=True, text=True
        )
        assert done.stdout == "42\n" and "Warning" not in done.stderr

    run()
    (entry,) = tmp_path.glob("jit__lambda*-cache")
    entry.write_bytes(b"")
    run()
    assert entry.stat().st_size > 0
