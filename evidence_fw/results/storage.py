"""Result files: written whole or not at all, and checked when they are read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import xarray as xr

from evidence_fw.errors import InputError

FORMAT_VERSION = 1
RESULT_FILE = "result.nc"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    path = Path(path)
    temporary = path.with_name(f".{path.stem[:50]}.{uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Could not write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error


def write_result(tree: xr.DataTree, path: str | Path) -> None:
    # HDF5 does not recover from a failed write, so it writes to memory and Python to the disk.
    contents = tree.to_netcdf(engine="h5netcdf")
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents)


def read_result(path: str | Path, nodes: Sequence[str] | None = None) -> xr.DataTree:
    """Load a result file, or a run folder's. With `nodes`, only the root and those nodes."""
    path = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no result at {path}. A run that did not finish leaves none.")
    try:
        root = xr.load_dataset(path, engine="h5netcdf")
        version = int(root.attrs["format_version"])
        if version <= FORMAT_VERSION:
            if nodes is None:
                return xr.load_datatree(path, engine="h5netcdf")
            chosen = {node: xr.load_dataset(path, engine="h5netcdf", group=node) for node in nodes}
            return xr.DataTree.from_dict({"/": root} | chosen)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not an evidence_fw result ({error})."
        ) from error
    raise InputError(
        f"{path} has result format {version}, and this evidence_fw reads up to format "
        f"{FORMAT_VERSION}. Upgrade evidence_fw to open it."
    )
