"""One way in for every file format."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from python_calamine import CalamineError
from scipy.io.matlab import MatReadError

from evidence_fw.data.binary import read_matlab, read_netcdf, read_numpy, read_parquet
from evidence_fw.data.delimited import read_delimited
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table
from evidence_fw.data.workbooks import read_workbook
from evidence_fw.errors import InputError

# Any other file is read as text.
_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], read_netcdf),
    **dict.fromkeys([".npz", ".npy"], read_numpy),
    ".mat": read_matlab,
}
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    IndexError,
    csv.Error,
    BadZipFile,
    CalamineError,
    MatReadError,
)


def read_table(
    path: str | Path,
    settings: DataSettings,
    wanted: Sequence[str] = (),
    as_text: Sequence[str] | None = None,
) -> Table:
    """The file's table. `wanted` names help to find the sheet and the header.

    A text file's cells stay as they are written. Given `as_text`, only those columns need to, and a
    large file's other numbers are parsed on the way, which is much quicker.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "is a folder, not a table" if path.is_dir() else "does not exist"
        raise InputError(f"{path.absolute()} {problem}.")
    with about_file(path):
        if not path.stat().st_size:
            raise InputError("The file is empty.")
        try:
            if reader := _READERS.get(path.suffix.lower()):
                return reader(path, settings, wanted)
            return read_delimited(path, settings, wanted, as_text)
        except InputError:
            raise
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"The file cannot be read ({cause}). It may be damaged, or not of the kind that "
                "its name says."
            ) from error


@contextmanager
def about_file(path: str | Path) -> Iterator[None]:
    """Put the file's name before any message about its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{Path(path).name}: {error}") from error
