"""A fitted estimator's answers about made-up rows, in one shape for numbers and classes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.fitted.joint import mean_draws

if TYPE_CHECKING:  # importing the estimators loads scikit-learn, which a report does without
    from evidence_fw.estimators.base import EvidenceEstimator

RANKED = 8  # rows that are predicted for each one that `sample` keeps
BLOCK = 4_000_000  # drawn numbers that are held at once


class Queries:
    def __init__(self, model: "EvidenceEstimator") -> None:
        if not hasattr(model, "predictor_"):
            raise InputError("This needs a fitted estimator, such as `evidence_fw.load` returns.")
        self.model, self.predictor = model, model.predictor_
        self.encoder, self.classes = self.predictor.encoder, self.predictor.targets.classes

    @property
    def outputs(self) -> dict[str, Any]:
        """The coordinate of the classes or the targets. A single target is no dimension."""
        names = list(self.predictor.targets.names)
        if self.classes is not None:
            return {"class": self.classes}
        return {"target": names if len(names) > 1 else names[0]}

    def table(self, X: Any) -> pd.DataFrame:
        """The columns that the model uses, under their own names and typed as in training."""
        from evidence_fw.estimators.inputs import checked_table

        return self.encoder.typed(checked_table(self.model, X, fitting=False))

    def row(self, row: Any) -> pd.DataFrame:
        if isinstance(row, Mapping) or (isinstance(row, pd.Series) and self.encoder.named):
            table = self.encoder.typed(pd.DataFrame([dict(row)]))
        elif np.ndim(row) == 0:
            raise InputError(f"A row holds a value for each input, as X.iloc[0] does; got {row!r}.")
        elif np.ndim(row) == 1:
            table = self.encoder.typed(pd.DataFrame([list(row)]))
        else:
            table = self.table(row)
        if len(table) != 1:
            raise InputError(f"Expected one row; got {len(table):,}.")
        return table

    def sample(self, table: pd.DataFrame, n: int) -> pd.DataFrame:
        """Rows spaced evenly by their predictions, so that few of them average as all would."""
        if len(table) <= n:
            return table
        pool = table.take(np.random.default_rng(0).permutation(len(table))[: RANKED * n])
        means = self.means(pool)
        order = np.lexsort([means[:, 0], means.argmax(axis=1) * (self.classes is not None)])
        return pool.take(order[((np.arange(n) + 0.5) * len(pool) / n).astype(int)])

    def distribution(self, table: pd.DataFrame) -> Any:
        return self.predictor.distribution(table)

    def means(self, table: pd.DataFrame) -> Array:
        """(rows, outputs): each target's mean, or each class's probability."""
        predictor = self.predictor
        is_certain = self.classes is None and predictor.has_linear_mean
        return predictor.of_cells(predictor.inputs(table), is_certain).mean.reshape(len(table), -1)

    def averages(self, table: pd.DataFrame, n_rows: int, n_draws: int) -> tuple[Array, Array]:
        """Over each run of `n_rows` rows: the `means`, (runs, outputs), and joint draws of them."""
        means = self.means(table)
        runs = (-1, n_rows, means.shape[1])
        step = n_rows * max(1, BLOCK // (n_draws * n_rows * means.shape[1]))
        # One seed gives the same functions in every block.
        blocks = (
            self._functions(table.iloc[n : n + step], n_draws) for n in range(0, len(table), step)
        )
        draws = [block.reshape(n_draws, *runs).mean(axis=2) for block in blocks]
        return means.reshape(runs).mean(axis=1), np.concatenate(draws, axis=1)

    def _functions(self, table: pd.DataFrame, n: int) -> Array:
        """(n, rows, outputs)."""
        cells, rng = self.predictor.inputs(table), np.random.default_rng(0)
        return mean_draws(self.predictor, cells, self.predictor.of_cells(cells), n, rng)
