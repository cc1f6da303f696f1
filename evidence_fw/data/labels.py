"""Columns of text."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd
from pandas.api.extensions import ExtensionArray

from evidence_fw.data.names import fold, listing, tidy
from evidence_fw.data.notation import GAPS_AMONG_LABELS

_SAMPLE_ROWS = 5000


def varied_sample(values: pd.Series) -> pd.Series | None:
    """A sample of a long column if most of it is distinct, which spares counting all the rest."""
    sample = values.iloc[:: 1 + len(values) // _SAMPLE_ROWS]
    return sample if len(sample) < len(values) and sample.nunique() > len(sample) / 2 else None


def as_categories(values: pd.Series, missing: Sequence[str]) -> pd.Categorical:
    """Labels as they are written. Only blanks and the `missing` markers are gaps."""
    codes, texts = pd.factorize(values)
    labels = _spellings(pd.Series(texts).astype("str"), ("",), missing)
    return pd.Categorical(pd.array(labels, dtype="str")).take(codes, allow_fill=True)


def as_labels(
    values: pd.Series, missing: Sequence[str], merging: bool
) -> tuple[ExtensionArray, list[str]]:
    """Labels, with stray spellings changed to the usual one if `merging`, and notes on those."""
    text = values.astype("str")
    if merging and varied_sample(text) is not None:  # no category, so spelling does not matter
        gaps = text.isin([*GAPS_AMONG_LABELS, *missing])
        return (text.mask(gaps) if gaps.any() else text).array, []
    counts = text.value_counts(sort=False)
    labels = _spellings(counts.index, GAPS_AMONG_LABELS, missing)
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, counts, strict=True):
        if merging and label is not None:
            alike[fold(label)][label] += count
    usual, notes = {}, []
    for group in (group for group in alike.values() if len(group) > 1):
        (commonest, most), *others = group.most_common()
        # Where two are common and differ only in case, as genotypes do, case has a meaning.
        if any(n > max(2, most / 20) and s.lower() == commonest.lower() for s, n in others):
            verdict = "differ only in case, but are common enough to stay apart"
        else:
            usual |= dict.fromkeys(group, commonest)
            verdict = "are read as one label; data.categorical keeps them apart"
        notes.append(f"In column {values.name!r}, {listing(group)} {verdict}.")
    labels = [usual.get(label, label) if label else None for label in labels]
    if labels == counts.index.tolist():
        return text.array, notes[:3]
    return pd.array(labels, "str").take(counts.index.get_indexer(text), allow_fill=True), notes[:3]


def _spellings(texts: pd.Series, gaps: Sequence[str], missing: Sequence[str]) -> list[str | None]:
    markers = {fold(_whole(marker)) for marker in missing}
    labels = (_whole(tidy(text)) for text in texts)
    return [None if s in gaps or (markers and fold(s) in markers) else s for s in labels]


def _whole(label: str) -> str:
    """Programs write the code 3 as 3.0 once its column has a gap."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)
