"""Tables written as CSV that a spreadsheet opens safely."""

from pathlib import Path

import pandas as pd

from evidence_fw.data.numbers import NUMBER


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Commas and decimal points. Text that would run as a formula gets a leading apostrophe."""
    header = _as_inert(pd.Series(frame.columns))
    texts = {name: _as_inert(values) for name, values in frame.items() if values.dtype.kind == "O"}
    frame = frame.copy(deep=False)
    for name, values in texts.items():
        frame[name] = values
    # Excel takes a file for UTF-8 only if it starts with the mark.
    plain = not any(text.str.contains(r"[^\x00-\x7f]").any() for text in (header, *texts.values()))
    frame.to_csv(
        path,
        header=list(header),
        index=False,
        encoding="utf-8" if plain else "utf-8-sig",
        lineterminator="\r\n",  # also makes the writer quote a cell with either character
    )


def _as_inert(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    harmless = text.str.fullmatch(rf"\s*(?:{NUMBER} ?%?|[-+])\s*")
    return text.mask(text.str.contains(r"^\s*[-+=@]|^[\t\r]") & ~harmless, "'" + text)
