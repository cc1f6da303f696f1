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
    size: int | None = None  # the example's number of rows
    noise: float | None = None  # the standard deviation of the example's noise

    target: Any = None
    inputs: Any = None  # None is every other column
    exclude: Any = None
    categorical: Any = None
    task: str = "auto"

    error: Any = None  # for each target, the column of its known standard deviations
    censored: Any = None  # for each target, the column that says where it is only a limit
    weight: str | None = None  # the column of how many times each row counts

    test_fraction: float = 0.2
    group: str | None = None  # rows of a group share an offset, and are held out together
    time: str | None = None  # hold out the last rows in the order of this column
    test_path: str | None = None
    folds: int | None = None  # cross-validate, in place of `test_fraction`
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
        for key, least in {"split_seed": 0, "header_row": 0, "folds": 2, "size": 4}.items():
            value = getattr(self, key)
            if (value is not None or key == "split_seed") and not (
                isinstance(value, int) and value >= least
            ):
                raise InputError(
                    f"data.{key} is {value!r}; it must be a whole number, {least} or more."
                )
        if not isinstance(noise := self.noise or 0, int | float) or not 0 <= noise < float("inf"):
            raise InputError(f"data.noise is {self.noise!r}; it must be a number, 0 or more.")
        if self.path and (self.size or self.noise is not None):
            raise InputError("data.size and data.noise are for the examples, not for data.path.")
        if (character := self.delimiter_character) and len(character.encode()) != 1:
            raise InputError(
                f"data.delimiter is {self.delimiter!r}; it must be one ASCII character, or comma, "
                "semicolon, tab, space or pipe."
            )
        if self.test_path and (self.time or self.folds):
            raise InputError(
                f"Set only one of data.test_path and data.{'time' if self.time else 'folds'}."
            )

    @property
    def delimiter_character(self) -> str | None:
        return _DELIMITERS.get(str(self.delimiter), self.delimiter and str(self.delimiter))

    def names(self, key: str) -> tuple[str, ...]:
        """The setting `key` as a tuple of text: YAML turns a name such as 2020 into a number."""
        value = getattr(self, key)
        if value is None:
            return ()
        return tuple(map(str, value if isinstance(value, list | tuple) else [value]))
