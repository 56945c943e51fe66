"""Gradients through a scan against central differences, under `jit`, and what the longest one costs.

    python -m benchmarks scan_gradient [percent | hybrid | full]

`percent` goes from the medium to LUNA's percent, on 16 events at the data-set settings. The others go to the
energy of the pleural echo and of the 3 µs after it, for one small event.
"""

import resource
import sys
from collections.abc import Callable

import jax
import numpy as np

import lusjax
from benchmarks.reliability.dataset import MEMORY_UNIT
from benchmarks.timing import measure
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition
from lusjax.simulation.plan import ScanPlan

# The size of a step. Each is taken in proportion to the gradient's sign, so that rounding does not swamp it.
STEPS = {
    "attenuation_db_cm_mhz": 0.005,
    "speed_m_s": 0.05,
    "air": 2e-5,
    "pulse": 500,
    "delays_s": 2e-10,
    "weights": 3e-3,
}


def changed(plan: ScanPlan, name: str, values: jax.Array) -> list[tuple]:
    """Only that array changes. `Medium._replace` would drop the smooth surfaces along with the old `air`."""
    return [
        type(each)(**each._asdict() | {name: values}) if name in each._fields else each
        for each in (plan.medium, plan.drive)
    ]


def check(plan: ScanPlan, result: Callable[[lusjax.Scan], jax.Array]) -> None:
    def value(*given: tuple) -> jax.Array:
        return result(plan.run(*given))

    given, forward, backward = (plan.medium, plan.drive), jax.jit(value), jax.jit(jax.grad(value, (0, 1)))
    run, gradient = measure(lambda: forward(*given), 2), measure(lambda: backward(*given), 2)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MEMORY_UNIT / 1e9
    ratio = gradient.steady_s / run.steady_s
    print(f"forward {run.steady_s:.2f} s, gradient {gradient.steady_s:.2f} s: {ratio:.1f}×; {peak_gb:.1f} GB")
    slopes = gradient.result[0]._asdict() | gradient.result[1]._asdict()
    maps = plan.medium._asdict() | plan.drive._asdict()
    for name, size in STEPS.items():
        step = size * np.sign(slopes[name])
        planned = maps[name]
        ahead, behind = planned + step, planned - step
        difference = float(forward(*changed(plan, name, ahead))) - float(
            forward(*changed(plan, name, behind))
        )
        error = np.vdot(slopes[name], ahead - behind) / difference - 1
        print(f"{name:22} difference {difference:10.4g}, gradient off by {100 * error:+.2f}%", flush=True)


if __name__ == "__main__":
    case = sys.argv[1] if len(sys.argv) > 1 else "percent"
    if case == "percent":
        strip = lusjax.SimulationSettings(acquisition=Acquisition(events=16, after_pleura_s=LUNA_WINDOW_S))
        plan = lusjax.plan_scan(strip, aeration_percent=40)
        read = lusjax.load_estimator().plan(plan.run(plan.medium, plan.drive))
        check(plan, lambda scan: read(scan).percent_aeration)
    else:
        small = lusjax.SimulationSettings(case, acquisition=Acquisition(events=1, aperture=20, record_s=8e-6))
        plan = lusjax.plan_scan(small, aeration_percent=40, pleura_depth_m=3e-3)
        check(plan, lambda scan: ((scan.data[:, 80:] / 1e6) ** 2).sum())
