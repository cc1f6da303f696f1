"""The `data.*` settings. This module imports nothing heavy, so that a config is checked at once."""

from dataclasses import dataclass
from typing import Any

from evidence_fw.errors import InputError

LAYOUT_KEYS = ("sheet", "header_row", "delimiter", "encoding")
NOTATION_KEYS = ("missing", "decimal", "date_order")

_CHOICES = {
    "task": ("auto", "regression", "classification"),
    "decimal": (None, "point", "comma"),
    "date_order": (None, "dmy", "mdy", "ymd"),
}
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}


@dataclass(frozen=True)
class DataSettings:
    """Which table to use, how to read it, and which rows to hold out.

    Settings that list names take one name or several; `names` gives them as a tuple of text.
    """

    example: str | None = "sine"
    path: str | None = None  # wins over `example`

    target: Any = None
    inputs: Any = None  # None is every other column
    exclude: Any = None
    categorical: Any = None
    task: str = "auto"

    test_fraction: float = 0.2
    group: str | None = None  # hold out whole groups of this column
    time: str | None = None  # hold out the last rows in the order of this column
    test_path: str | None = None
    split_seed: int = 0

    missing: Any = None  # markers of a missing value, beyond the usual ones
    sheet: str | None = None
    header_row: int | None = None  # counted from 1; 0 says that there is no header
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                allowed = ", ".join(filter(None, choices))
                raise InputError(f"data.{key} is {getattr(self, key)!r}; choose from {allowed}.")
        if not isinstance(self.test_fraction, int | float) or not 0 <= self.test_fraction < 1:
            raise InputError(
                f"data.test_fraction is {self.test_fraction!r}; it must be at least 0 and below 1."
            )
        for key, value in ("split_seed", self.split_seed), ("header_row", self.header_row or 0):
            if not isinstance(value, int) or value < 0:
                raise InputError(f"data.{key} is {value!r}; it must be a whole number, 0 or more.")
        if (character := self.delimiter_character) and len(character.encode()) != 1:
            raise InputError(
                f"data.delimiter is {self.delimiter!r}; it must be one ASCII character, or comma, "
                "semicolon, tab, space or pipe."
            )
        if self.path is None and self.example is None:
            raise InputError("There is no data. Set data.path to a table, or data.example.")
        if sum(source is not None for source in (self.group, self.time, self.test_path)) > 1:
            raise InputError("Set only one of data.group, data.time and data.test_path.")

    @property
    def delimiter_character(self) -> str | None:
        return _DELIMITERS.get(str(self.delimiter), self.delimiter and str(self.delimiter))

    def names(self, key: str) -> tuple[str, ...]:
        """The setting `key` as a tuple of text: YAML turns a name such as 2020 into a number."""
        value = getattr(self, key)
        if value is None:
            return ()
        return tuple(map(str, value if isinstance(value, list | tuple) else [value]))
