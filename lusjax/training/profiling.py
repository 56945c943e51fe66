"""Where the time goes: by stage, and by scope in a JAX profiler trace."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax

from lusjax.io.progress import console

_SCOPE_DEPTH, _SCOPES_SHOWN = 3, 15
_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%?([\w.-]+) = .*?op_name=\"([^\"]*)\"", re.MULTILINE)
_CONTAINERS = ("while", "call", "conditional")  # Their time is that of the operations inside them.
_NOT_SCOPES = re.compile(r"(p?jit|pmap)\(.*|shard_map|while|body|cond|closed_call|checkpoint|remat.*|")


class Clock:
    """The time of each stage."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        before, self._last = self._last, time.perf_counter()
        self._seconds[stage] += self._last - before

    def __str__(self) -> str:
        total = sum(self._seconds.values())
        return "\n".join(
            f"{spent / total:6.1%} {spent:9.2f} s   {stage}" for stage, spent in self._seconds.items()
        )


@contextmanager
def profiled(folder: Path) -> Iterator[None]:
    """Trace the block into `folder`, then print where the devices' time went and the trace's name."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, profiler_options=options):
        yield
    trace = max(folder.rglob("*.xplane.pb"), key=lambda path: path.stat().st_mtime)
    seconds = seconds_by_scope(trace)
    for scope, spent in seconds.most_common(_SCOPES_SHOWN):
        console.print(f"{spent / seconds.total():6.1%} {1e3 * spent:9.2f} ms  {scope}")
    console.print(f"The trace, for XProf: {trace}")


def seconds_by_scope(trace: Path) -> Counter[str]:
    """The time of a trace's operations, by their outer `jax.named_scope`s and Flax modules.

    The programs that were traced must still be loaded, since the scopes are read from them.
    """
    scopes = {
        (module.name, instruction): _scope(op_name)
        for program in jax.devices()[0].client.live_executables()
        for module in program.hlo_modules()
        for instruction, op_name in _INSTRUCTION.findall(module.to_string())
    }
    seconds: Counter[str] = Counter()
    for plane in jax.profiler.ProfileData.from_serialized_xspace(trace.read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            stats = dict(event.stats)
            operation, program = stats.get("hlo_op"), stats.get("hlo_module")
            if operation and not operation.startswith(_CONTAINERS):
                seconds[scopes.get((program, operation)) or f"{program}: other"] += event.duration_ns / 1e9
    return seconds


def _scope(op_name: str) -> str:
    """For instance, `gradients/CPSNet (backward)` of `jit(f)/gradients/transpose(jvp(CPSNet))/conv`."""
    parts = (
        re.sub(r"^((transpose|jvp|vmap)\()+([^()]*)\)+$", r"\3", part) for part in op_name.split("/")[:-1]
    )
    named = [part for part in parts if not _NOT_SCOPES.fullmatch(part) and "(" not in part]
    scope = "/".join(list(dict.fromkeys(named))[:_SCOPE_DEPTH])
    return f"{scope} (backward)" if scope and "transpose(" in op_name else scope
