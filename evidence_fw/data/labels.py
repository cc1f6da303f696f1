"""Columns of text."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from evidence_fw.data.names import fold, listing, tidy
from evidence_fw.data.notation import GAPS_AMONG_LABELS

_SAMPLE_ROWS = 5000


def as_text(values: pd.Series) -> pd.Series:
    """Any column as text, with NaN where a value is missing."""
    return values.astype("str")


def varied_sample(values: pd.Series) -> pd.Series | None:
    """A sample of a long column if most of it is distinct, which spares counting all the rest."""
    sample = values.iloc[:: 1 + len(values) // _SAMPLE_ROWS]
    return sample if sample.nunique() > _SAMPLE_ROWS / 2 and len(sample) < len(values) else None


def as_categories(values: pd.Series, missing: Sequence[str]) -> pd.Categorical:
    """Labels as they are written. Only blanks and the `missing` markers are gaps."""
    codes, texts = pd.factorize(values)
    labels = _spellings(as_text(pd.Series(texts)), ("",), missing)
    return pd.Categorical(pd.array(labels, dtype="str")).take(codes, allow_fill=True)


def as_labels(values: pd.Series, missing: Sequence[str]) -> tuple[ExtensionArray, list[str]]:
    """Labels, each in its commonest spelling, and a note if spellings were merged."""
    text = as_text(values)
    if varied_sample(text) is not None:  # no category, so its spelling does not matter
        gaps = text.isin([*GAPS_AMONG_LABELS, *missing])
        return (text.mask(gaps) if gaps.any() else text).array, []
    codes, texts = pd.factorize(text)
    labels = _spellings(texts, GAPS_AMONG_LABELS, missing)
    if labels == list(texts) and len(set(map(fold, texts))) == len(texts):
        return text.array, []
    spellings = defaultdict(list)
    for index in np.argsort(-np.bincount(codes + 1)[1:], kind="stable"):
        if (label := labels[index]) is not None:
            spellings[fold(label)].append(label)
            labels[index] = spellings[fold(label)][0]
    merged = [dict.fromkeys(group) for group in spellings.values() if len(set(group)) > 1]
    notes = [
        f"In column {values.name!r}, {listing(group)} are read as one label; "
        "data.categorical keeps them apart."
        for group in merged[:3]
    ]
    return pd.array(labels, dtype="str").take(codes, allow_fill=True), notes


def _spellings(texts: pd.Series, gaps: Sequence[str], missing: Sequence[str]) -> list[str | None]:
    markers = {fold(_whole(marker)) for marker in missing}
    labels = (_whole(tidy(text)) for text in texts)
    return [None if label in gaps or fold(label) in markers else label for label in labels]


def _whole(label: str) -> str:
    """Programs write the code 3 as 3.0 once its column has a gap."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)
