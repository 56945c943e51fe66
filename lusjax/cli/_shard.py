"""The option by which several jobs share one command's work."""

import re
from typing import Annotated

from typer import Option

from lusjax.errors import SettingsError

Shard = Annotated[
    str, Option(metavar="I/N", help="Do only share I of N. I runs from 0 to N-1, or from 1 to N.")
]


def parse_shard(text: str) -> tuple[int, int]:
    """(I, N) of `--shard I/N`."""
    if not (share := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise SettingsError(f"--shard is {text!r}; it must be I/N, such as 0/4")
    return int(share[1]), int(share[2])
