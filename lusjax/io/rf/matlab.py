"""MATLAB files of versions 5 and 7.3 behind one interface. Only what is asked for is read."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import whosmat

from lusjax.errors import LusjaxError
from lusjax.io.causes import Cause, InputError
from lusjax.io.rf.common import small

MAX_V5_VALUES = 2**30
_SETTINGS = ("Trans", "TX", "TW", "Receive", "Event", "Resource", "param")  # all that the readers look at
# SciPy trusts a file's structure, so a damaged one can crash it or take all memory. It runs in a child
# process, which may use what the file could inflate to.
_LOAD = """
import contextlib, os, pickle, sys, scipy.io
path, *names = sys.argv[1:]
with contextlib.suppress(ImportError, ValueError):
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (2**30 + 2000 * os.path.getsize(path),) * 2)
variables = scipy.io.loadmat(path, appendmat=False, variable_names=names, simplify_cells=True)
pickle.dump(variables, sys.stdout.buffer, protocol=5)
"""


class Version5(dict[str, Any]):
    """The settings in a file. A struct is a mapping, an array of them a list, and numbers are squeezed."""

    def __init__(self, path: Path) -> None:
        super().__init__(_load(path, *_SETTINGS))
        self._path = path

    def check_values(self, count: int) -> None:
        """This version's variables can only be read whole, all frames at once."""
        LusjaxError.unless(
            count <= MAX_V5_VALUES, f"a variable has over {MAX_V5_VALUES:,} values; save it with -v7.3"
        )

    def samples(self, name: str, cell: int = 0) -> Any:
        """A large array, or that in a cell, with its axes reversed as in version 7.3."""
        with suppress(TypeError):  # from a MATLAB object
            listed = whosmat(self._path, appendmat=False)
            self.check_values(sum(prod(shape) for found, shape, _ in listed if found == name))
        value = _load(self._path, name).get(name)
        if value is None:
            raise LusjaxError(f"the variable {name} is missing")
        return (value[cell] if value.dtype == object else value).T


def _load(path: Path, *names: str) -> dict[str, Any]:
    command = [sys.executable, "-P", "-c", _LOAD, str(path), *names]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(child.stdout)
    raise InputError("the file is damaged or incomplete", Cause.DAMAGED)


class Version73(Mapping[str, Any]):
    """The variables of a file, or the fields of a struct, in the forms that `Version5` gives."""

    def __init__(self, file: h5py.File, nodes: Mapping[str, Any]) -> None:
        self._file, self._nodes = file, nodes

    def __getitem__(self, name: str) -> Any:
        node = self._nodes[name]
        node = self._file[node] if isinstance(node, h5py.Reference) else node
        if isinstance(node, h5py.Group):
            if any("MATLAB_class" in field.attrs for field in node.values()):
                return Version73(self._file, node)
            columns = [small(field).ravel() for field in node.values()]  # a struct array holds references
            names = list(node)
            return [
                Version73(self._file, dict(zip(names, row, strict=True)))
                for row in zip(*columns, strict=True)
            ]
        if node.attrs.get("MATLAB_empty"):
            return np.empty(0)
        if np.asarray(node.attrs.get("MATLAB_class", ""), str) == "char":
            return small(node).astype("<u2").tobytes().decode("utf-16-le")
        return small(node).T.squeeze()

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def check_values(self, count: int) -> None:
        """This version is read a frame at a time, so a variable may have any size."""

    def samples(self, name: str, cell: int = 0) -> Any:
        """A large array, or that in a cell, unread."""
        LusjaxError.unless(name in self, f"the variable {name} is missing")
        node = self._nodes[name]
        return self._file[small(node).ravel()[cell]] if h5py.check_ref_dtype(node.dtype) else node


Workspace = Version5 | Version73


def structs(value: Any) -> list[Mapping[str, Any]]:
    """A struct array as a list, even if it has one member."""
    return value if isinstance(value, list) else [value]


def field(struct: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """A field's value. An empty one counts as missing, which is an error unless there is a default."""
    value = struct.get(name, ())
    if isinstance(value, Mapping | list) or np.size(value):
        return value
    LusjaxError.unless(default is not None, f"the field {name} is missing or empty")
    return default
