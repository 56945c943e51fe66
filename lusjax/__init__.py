"""Lung ultrasound in JAX. The public names are listed in `__init__.pyi`, and each loads on first use."""

import ast
import os
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

# XLA hands large sums on a CPU to YNNPACK, whose threads race in jaxlib 0.10.2: a gradient through the solver
# came out 60 times too small. XLA reads its flags once, when JAX first computes.
_FUSION_FLAG = "--xla_cpu_experimental_ynn_fusion_type"
_flags = os.environ.get("XLA_FLAGS", "").strip()
if _FUSION_FLAG not in _flags and _flags[:1] in ("", "-"):  # Anything else names a file of flags.
    os.environ["XLA_FLAGS"] = f"{_FUSION_FLAG}=-reduce {_flags}"

_HOMES = {
    imported.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom) and statement.module
    for imported in statement.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lusjax' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
