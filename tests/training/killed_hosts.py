"""One of two hosts that train real models: `killed_hosts.py FOLDER COORDINATOR HOST`.

Both are killed in the step after each model's first checkpoint, so it takes several starts to finish.
"""

import os
import signal
import sys
from pathlib import Path

import jax

from lusjax.training import hosts, loop
from lusjax.workflows.train import train_model

folder, coordinator, host = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
RUNS = {"cpsnet": None, "luna": folder / "data"}  # LUNA's run first trains the chest wall network
record = loop._record
jax.config.update("jax_disable_most_optimizations", True)  # compiling is nearly all of the time


def record_or_die(curves, group, figures, step):
    mark = Path(curves.logdir).with_name(f"killed-{host}")
    if (group, step) == ("train", 3) and not mark.exists():
        mark.touch()
        hosts.gather(None)
        os.kill(os.getpid(), signal.SIGKILL)
    return record(curves, group, figures, step)


with hosts.joined(coordinator, 2, host):
    for name, loop._record in (("killed", record_or_die), ("whole", record)):
        for model, data in RUNS.items():
            if not (done := folder / f"{name}-{model}-done-{host}").exists():
                train_model(model, folder / name / model, data=data, config=folder / f"{model}.toml")
                done.touch()
