"""A model's weights as one file: NumPy's .npz with a JSON header, free of devices and of pickle."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from lusjax.errors import LusjaxError
from lusjax.io.atomic import atomic_path
from lusjax.io.folders import as_path

FORMAT_VERSION = 1
RUN_FILE = "weights.npz"
SHIPPED = Path(__file__).parents[1] / "weights"
MAX_BYTES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Weights:
    """What is needed to rebuild a trained network.

    Attributes:
        architecture: The network's settings, as JSON values.
        variables: Flax's nested collections, such as "params" and "batch_stats".
        metadata: Any JSON values, such as validation figures or a calibration.
        shipped: Whether they were read from the package.
    """

    model: str
    architecture: Mapping[str, Any]
    variables: dict[str, Any]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    shipped: bool = False

    @cached_property
    def hash(self) -> str:
        """Sixteen hexadecimal digits that change with any part of the content."""
        arrays = _arrays(self.variables)
        layout = {name: (array.shape, array.dtype.str) for name, array in arrays.items()}
        described = json.dumps([self.model, self.architecture, self.metadata, layout], sort_keys=True)
        digest = hashlib.sha256(described.encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def variables_like(self, template: dict[str, Any]) -> dict[str, Any]:
        """The variables, once checked to have the names and shapes of a network's own, `template`."""
        have, need = (
            {k: v.shape for k, v in flatten_dict(t, sep="/").items()} for t in (self.variables, template)
        )
        for name in sorted(have.keys() | need.keys()):
            if have.get(name) != need.get(name):
                raise LusjaxError(
                    f"the weights do not fit this {self.model} network: {name} is "
                    f"{have.get(name, 'absent')} in the weights and {need.get(name, 'absent')} in the network"
                )
        return self.variables

    def on_device(self, initial: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The variables, checked against a network's `initial` ones. Shipped ones skip that slow check."""
        return jax.device_put(
            self.variables if self.shipped else self.variables_like(jax.eval_shape(initial))
        )


def save_weights(path: Path, weights: Weights) -> None:
    """Write `weights`, atomically."""
    header = {"format_version": FORMAT_VERSION}
    header |= {name: getattr(weights, name) for name in ("model", "architecture", "metadata", "hash")}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header)), **_arrays(weights.variables)}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def load_weights(source: str | PathLike[str] | None, model: str, *others: str) -> Weights:
    """Read `model`'s weights: a file, a run folder, the name of shipped ones, or None for its default.

    Weights of the `others` are accepted too.
    """
    path = _locate(source, model)
    try:
        weights = _read(path)
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        MemoryError,
    ):
        raise LusjaxError(f"{path}: not a lusjax weights file, or a damaged one") from None
    if weights.model not in (model, *others):
        raise LusjaxError(f"{path}: holds weights of {weights.model}, but {model} is needed")
    return weights


def _locate(source: str | PathLike[str] | None, model: str) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.npz")}
    if source is None:
        return SHIPPED / f"{model}.npz"
    path = as_path(source)
    if path.is_dir():
        if not (path / RUN_FILE).is_file():
            raise LusjaxError(f"{path}: no {RUN_FILE} in this folder; a run writes it after its first epoch")
        return path / RUN_FILE
    if path.is_file():
        return path
    if str(source) not in shipped:
        raise LusjaxError(
            f"{path}: no such file or run folder; the shipped weights are {', '.join(sorted(shipped))}"
        )
    return shipped[str(source)]


def _read(path: Path) -> Weights:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise LusjaxError(f"{path}: holds over {MAX_BYTES:,} bytes, which is too large for weights")
    with np.load(path, allow_pickle=False) as arrays:
        header = json.loads(str(arrays["header"]))
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise LusjaxError(f"{path}: weights format {version}, but this lusjax reads {FORMAT_VERSION}")
        variables = unflatten_dict(
            {name: np.asarray(arrays[name]) for name in arrays if name != "header"}, sep="/"
        )
    weights = Weights(
        header["model"], header["architecture"], variables, header["metadata"], path.parent == SHIPPED
    )
    if weights.hash != header["hash"]:
        raise ValueError("the hash differs")
    return weights


def _arrays(variables: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(array) for name, array in sorted(flatten_dict(variables, sep="/").items())}
