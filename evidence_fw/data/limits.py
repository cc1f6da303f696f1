"""The largest table that is read. Anything larger is refused before the work starts."""

from evidence_fw.errors import InputError
from evidence_fw.machine import free_memory

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CATEGORIES = 1000


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"The table has {n_rows:,} rows, and the limit is {MAX_ROWS:,}. Use a sample of them."
        )
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each observation must be a row; save only the columns that matter."
        )


def check_memory(
    n_bytes: float, job: str = "Reading the file", way_out: str = "Use fewer rows or columns."
) -> None:
    if n_bytes > (free := free_memory()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {way_out}"
        )
