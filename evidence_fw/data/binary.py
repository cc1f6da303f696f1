"""Files that store typed arrays: Parquet, netCDF, numpy's and MATLAB's."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
import scipy.io
import xarray as xr

from evidence_fw.arrays import Array
from evidence_fw.data.layout import unique_names
from evidence_fw.data.limits import check_memory, check_shape
from evidence_fw.data.names import fold, listing, tidy
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table, numbered_names
from evidence_fw.errors import InputError


def read_parquet(path: Path, settings: DataSettings, wanted: Sequence[str]) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        _check_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    return _table(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True), [])


def read_netcdf(path: Path, settings: DataSettings, wanted: Sequence[str]) -> Table:
    """One row for each point of the grid on which the wanted variables lie."""
    with xr.open_dataset(path) as dataset:
        variables = {str(name): dataset[name] for name in dataset.variables}
        asked = [v for name, v in variables.items() if fold(name) in set(map(fold, wanted))]
        largest = max(variables.values(), key=lambda v: v.size, default=xr.DataArray())
        dims = list(dict.fromkeys(d for v in asked for d in v.dims)) or list(largest.dims[:1])
        sizes = {dim: dataset.sizes[dim] for dim in dims}
        _check_size(math.prod(sizes.values()), len(variables))
        arrays, skipped = {}, []
        for name, variable in variables.items():
            extra = {dim: size for dim, size in variable.sizes.items() if dim not in dims}
            if len(extra) <= 1 and len(extra) < variable.ndim:
                values = variable.variable.set_dims(sizes | extra).values
                arrays[name] = values.reshape(math.prod(sizes.values()), -1)
            elif name not in dataset.coords:
                skipped.append(name)
    return _from_arrays(arrays, skipped)


def read_numpy(path: Path, settings: DataSettings, wanted: Sequence[str]) -> Table:
    with path.open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return _from_variables({"x": stored}, wanted)
        check_memory(3 * sum(member.file_size for member in stored.zip.infolist()))
        return _from_variables(dict(stored), wanted)


def read_matlab(path: Path, settings: DataSettings, wanted: Sequence[str]) -> Table:
    if scipy.io.matlab.matfile_version(path)[0] > 1:
        raise InputError("MATLAB's format 7.3 is not supported. Use save(file, '-v7').")
    stored = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    if (
        len(stored) == 1
        and (struct := next(iter(stored.values()))).dtype.names
        and struct.size == 1
    ):
        stored = {field: struct[field].item() for field in struct.dtype.names}
    variables = {}
    for name, array in stored.items():
        array = array.toarray() if hasattr(array, "toarray") else array
        if array.dtype == object and all(np.size(cell) <= 1 for cell in array.flat):
            cells = [cell.item() if np.size(cell) else None for cell in array.flat]
            array = np.array(cells, dtype=object).reshape(array.shape)
        variables[name] = np.empty(()) if array.dtype.names else array
    return _from_variables(variables, wanted)


def table_from_code(made: Any) -> Table:
    """What a user's generator returns: a DataFrame with its target last, or `(X, y)`."""
    if isinstance(made, pd.DataFrame):
        parts = [made.iloc[:, :-1], made.iloc[:, -1:]]
    elif isinstance(made, tuple | list) and len(made) == 2 and {*map(np.ndim, made)} <= {1, 2}:
        parts = [_named(part, stem) for part, stem in zip(made, "xy", strict=True)]
    else:
        raise InputError(
            f"A generator must return a DataFrame or (X, y), not {type(made).__name__}."
        )
    if len(parts[0]) != len(parts[1]):
        raise InputError(f"The generator's X has {len(parts[0])} rows, and its y {len(parts[1])}.")
    table = _table(pd.concat([part.reset_index(drop=True) for part in parts], axis=1), [])
    return replace(table, targets=tuple(table.frame.columns[parts[0].shape[1] :]))


def _named(values: Any, stem: str) -> pd.DataFrame:
    """The columns of a matrix `x` are x0, x1..., unless they have names."""
    if list((frame := pd.DataFrame(values)).columns) != list(range(width := frame.shape[1])):
        return frame
    return frame.set_axis([stem] if width == 1 else numbered_names(stem, width), axis=1)


def _from_variables(variables: dict[str, Array], wanted: Sequence[str]) -> Table:
    """Vectors and matrices of one length, side by side."""
    names = set(map(fold, wanted))
    arrays: dict[str, Array] = {}
    for name, array in variables.items():
        if array.dtype.names:
            arrays |= {field: array[field].reshape(-1, 1) for field in array.dtype.names}
        elif array.ndim == 1 or (array.shape[:-1] == (1,) and fold(f"{name}1") not in names):
            arrays[name] = array.reshape(-1, 1)
        elif array.ndim == 2:
            arrays[name] = array
    asked = [a for name, a in arrays.items() if names & {fold(name), fold(f"{name}0")}]
    lengths = Counter(len(array) for array in asked or arrays.values())
    n_rows = max(lengths, key=lambda n: (n > 1, lengths[n], n), default=0)
    # A matrix may hold an observation in each column, as MATLAB's own toolboxes have it.
    arrays = {k: a if len(a) == n_rows else a.T for k, a in arrays.items() if n_rows in a.shape}
    skipped = [k for k, a in variables.items() if k not in arrays and not a.dtype.names]
    return _from_arrays(arrays, skipped)


def _from_arrays(arrays: dict[str, Array], skipped: list[str]) -> Table:
    """A table of arrays of shape (rows, k). The columns of a matrix `x` are x0, x1..."""
    if not arrays:
        raise InputError("The file holds no vectors or matrices.")
    _check_size(len(next(iter(arrays.values()))), sum(a.shape[1] for a in arrays.values()))
    frames = {k: _named(a.astype(a.dtype.newbyteorder("=")), k) for k, a in arrays.items()}
    notes = [f"Left out for their shapes: the variables {listing(skipped)}."] * bool(skipped)
    table = _table(pd.concat(frames.values(), axis=1), notes)
    others = [name for name in frames if fold(name) != "x"]
    if len(frames) == 2 and [fold(name) for name in others] in (["t"], ["y"]):
        return replace(table, targets=tuple(frames[others[0]].columns))
    return table


def _table(frame: pd.DataFrame, notes: list[str]) -> Table:
    if frame.empty:
        raise InputError("The file has no rows of data.")
    names, renamed = unique_names([tidy(name) for name in frame.columns])
    frame = frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1))
    # As in a text file, true and false are labels: such a target means classification.
    texts = [k for k, dtype in frame.dtypes.items() if dtype.kind in "bOS" and dtype != "category"]
    return Table(frame.astype(dict.fromkeys(texts, "str")), notes + renamed)


def _check_size(n_rows: int, n_columns: int) -> None:
    check_shape(n_rows, n_columns)
    check_memory(24 * n_rows * n_columns)
