"""MATLAB files of versions 5 and 7.3 behind one face. Only what is asked for is read."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat

from lusjax.errors import LusjaxError
from lusjax.io.rf.common import small
from lusjax.io.rf.matlab_tags import check_variable

MAX_V5_VALUES = 2**30


class Version5:
    """The variables of a file. A struct is a mapping, an array of them a list, and numbers are squeezed.

    To ask whether a variable is there reads it: SciPy cannot list a workspace that holds a MATLAB object.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._load = cache(partial(_load_variable, path))

    def __getitem__(self, name: str) -> Any:
        LusjaxError.unless(name in self, f"the variable {name} is missing")
        return self._load(name)[name]

    def __contains__(self, name: str) -> bool:
        return name in self._load(name)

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
        value = self[name]
        return (value[cell] if value.dtype == object else value).T


def _load_variable(path: Path, name: str) -> dict[str, Any]:
    check_variable(path, name)
    return loadmat(path, appendmat=False, variable_names=[name], simplify_cells=True)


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
