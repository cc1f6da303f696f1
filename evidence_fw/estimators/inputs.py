"""Checks on the arrays that users hand to an estimator."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError


def as_pandas(values: Any) -> Any:
    """A table or a column of polars, Arrow or the like as pandas'; anything else as it is."""
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        return values
    wrapped = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    return wrapped.to_pandas() if isinstance(wrapped, nw.DataFrame | nw.Series) else values


def checked_table(estimator: BaseEstimator, table: Any, fitting: bool) -> pd.DataFrame | Array:
    """A DataFrame as it is, for the encoder to match by name; anything else as a float array."""
    table = as_pandas(table)
    if isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns):
        if not len(table):
            raise InputError("The table has no rows.")
        if fitting or not hasattr(estimator, "feature_names_in_"):
            validate_data(estimator, table, reset=fitting, skip_check_array=True)
        return table if hasattr(estimator, "feature_names_in_") else table.to_numpy(dtype=float)
    if isinstance(table, pd.DataFrame):
        validate_data(estimator, table, reset=fitting, skip_check_array=True)
        # Numbered columns are named as an array's are, so that they match in any order.
        is_numbered = set(table.columns) == set(positions := range(table.shape[1]))
        return table.set_axis(
            [f"x{n}" for n in (table.columns if is_numbered else positions)], axis=1
        )
    return validate_data(
        estimator, table, reset=fitting, dtype=float, ensure_all_finite="allow-nan"
    )


def target_names(y: Any, n_targets: int) -> tuple[str, ...]:
    if isinstance(y := as_pandas(y), pd.DataFrame):
        return tuple(map(str, y.columns))
    if isinstance(y, pd.Series) and y.name not in (None, ""):
        return (str(y.name),)
    return ("y",) if n_targets == 1 else tuple(f"y{index}" for index in range(n_targets))


def row_counts(sample_weight: Any, y: Array, n_rows: int) -> Array:
    """How many times each row counts: its sample weight, or zero if a target is missing."""
    if len(y) != n_rows:
        raise InputError(f"The inputs have {n_rows} rows and the targets {len(y)}.")
    counts = np.ones(n_rows)
    if sample_weight is not None:
        counts = check_array(
            sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
        )
        if counts.shape != (n_rows,) or (counts < 0).any():
            raise InputError(f"sample_weight must hold {n_rows} numbers, none negative.")
        if not counts.any():
            raise InputError("Every sample weight is zero, which leaves nothing to fit.")
    counts = counts * ~pd.isna(y).reshape(n_rows, -1).any(axis=1)
    if np.count_nonzero(counts) < 2:
        raise InputError(
            "A fit needs at least 2 rows that have a target (not NaN) and a weight; "
            f"got {np.count_nonzero(counts)} sample."
        )
    if counts.sum() < 2:
        raise InputError(
            f"The sample weights add up to {counts.sum():.3g} rows. A weight says how many times "
            "its row counts, so scale them to add up to the number of observations."
        )
    return counts
