"""How a table writes its numbers, dates and gaps, and the error for text that leaves it open."""

from dataclasses import dataclass, field

import pandas as pd

from evidence_fw.errors import InputError

# Among labels, "None", "-" and "Na" (sodium) are labels too. Among numbers they can only be gaps.
GAPS_AMONG_LABELS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
GAPS_AMONG_NUMBERS = (
    *dict.fromkeys(marker.lower() for marker in GAPS_AMONG_LABELS),
    *("none", "nat", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
)


@dataclass(frozen=True)
class Notation:
    """None stands for not known."""

    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    missing: tuple[str, ...] = ()  # the user's own markers
    units: dict[str, str] = field(default_factory=dict)  # by column, where its cells carry one


class AmbiguousDatesError(InputError):
    """A column's dates can be read in several orders. Another column may still settle which."""


def cell(values: pd.Series, position: int) -> str:
    """The start of a message about one cell. A table's index holds its rows' numbers."""
    shown = "no value" if pd.isna(value := values.iloc[position]) else repr(str(value)[:60])
    return f"Row {values.index[position]} of column {values.name!r} holds {shown}"
