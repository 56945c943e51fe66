"""The command line. Each public module here is the command of its name, and holds it as `command`.

Commands import their work inside the function, so that `--help` does not wait for JAX.
"""

import atexit
import gc
import glob
import io
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import platformdirs
import typer

from lusjax.errors import LusjaxError, SettingsError

_DAMAGED_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '(.+?)'")
# At Python's default of 700, collecting garbage takes a tenth of the time to import and trace.
_OBJECTS_A_COLLECTION = 50_000


def build_app() -> typer.Typer:
    """The application, with every command."""
    app = typer.Typer(
        help="Lung ultrasound in JAX. Research software, not a medical device.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            command = import_module(f"{__name__}.{module.name}").command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=module.name)
            else:
                app.command(module.name)(command)
    return app


def _keep_compiled_code() -> None:
    """Turn on JAX's persistent cache, unless the user has set it. A cache that fails only costs time."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", platformdirs.user_cache_dir("lusjax"))
    # jaxlib 0.10 logs a page of false errors about the processor for each program that it loads.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    warnings.filterwarnings("always", _DAMAGED_ENTRY.pattern)
    warnings.showwarning = partial(_heal_or_show, warnings.showwarning)


def _heal_or_show(show: Callable[..., None], message: Warning | str, *details: Any) -> None:
    """JAX only warns of a damaged entry in its cache. Delete it, so that JAX stores what it compiles now."""
    if not (damaged := _DAMAGED_ENTRY.match(str(message))):
        return show(message, *details)
    for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{glob.escape(damaged[1])}-*"):
        with suppress(OSError):
            entry.unlink()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The exit status is 0 when done, 1 when an input failed and 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may lie outside the console's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)  # A last collection would only delay the prompt.
    try:
        with warnings.catch_warnings():
            _keep_compiled_code()
            if arguments is None:  # A program that calls this may have changed lusjax's functions.
                os.environ["LUSJAX_KEEPS_TRACES"] = "1"
            build_app()(arguments, prog_name="lusjax")
    except (LusjaxError, OSError) as error:
        print(f"lusjax: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError) else 1)
