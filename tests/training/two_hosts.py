"""One of two hosts that train the toy on prepared files: `two_hosts.py FOLDER COORDINATOR HOST ENDING`."""

import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from lusjax.errors import LusjaxError
from lusjax.training import hosts
from lusjax.training.loop import train
from lusjax.training.prepared import Prepared
from tests import toy_training as toy

folder, coordinator, host, ending = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4]
SLOW_READING_S, SLOW_EVALUATION_S = 32, 23  # past the devices' first exchange, and past JAX's farewell


def prepare(path):
    with (folder / f"prepared-by-{host}").open("a") as log:
        log.write(f"{path.name}\n")
    return list(toy.example(0, int(path.read_text())).values())


def example(step, index):
    if (host, step, ending) == (1, 6, "error"):
        raise LusjaxError("the disk is gone")
    return examples[index % len(examples)]


def validate(variables):
    if (host, ending) == (1, "sigterm"):
        os.kill(os.getpid(), signal.SIGTERM)
    return {"loss": sum(hosts.map_over_hosts(lambda _: toy.validate(variables)["loss"], range(3)))}


with hosts.joined(coordinator, 2, host):
    examples = Prepared(
        sorted(folder.glob("*.txt")),
        prepare=prepare,
        build=lambda x, y: {"x": x, "y": y},
        how="toy",
        run=folder / "run",
        on_failure=print,
    )
    time.sleep(SLOW_READING_S if (host, ending) == (1, "slow") else 0)
    train(replace(toy.TASK, example=example, validate=validate), toy.Recipe(), folder / "run")
    time.sleep(SLOW_EVALUATION_S if (host, ending) == (0, "slow") else 0)
