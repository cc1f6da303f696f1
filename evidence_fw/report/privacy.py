"""A report is passed on, so it names a table's file alone: no folder, and no skipped line."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

import numpy as np
import xarray as xr

# Folders from the root or the home folder, at the start of a word.
_FOLDERS = re.compile(
    r"""(?<![^\s'"=(\[])(?:[A-Za-z]:|~)?[/\\]+(?:[^\s/\\:'"][^/\\:'"\n]*(?<! )[/\\]+)+"""
)
# How a note of format 1 quotes the first of the rows that were no part of the table.
_QUOTED_ROW = re.compile(r"""^((?:.*?: )?Left out [\d,]+ rows? .*?) \((['"]).*\2\)\.$""", re.DOTALL)


def is_path(key: str) -> bool:
    return key.endswith(("path", "output"))


def setting(key: str, value: object) -> str:
    """A setting's value, of which a path keeps its last part."""
    return file_name(str(value)) if is_path(key) else _FOLDERS.sub("", str(value))


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # which knows both kinds of slash


def without_folders(text: str, paths: Mapping[str, str] | None = None) -> str:
    """A message or a name, with the given paths replaced and absolute ones cut to their files."""
    for path in sorted(paths := paths or {}, key=len, reverse=True):
        text = text.replace(path, paths[path])
    return _FOLDERS.sub("", text)


def without_paths(sweep: xr.Dataset) -> xr.Dataset:
    """A sweep whose swept paths, job names and errors name no folder."""
    paths: dict[str, str] = {}
    for name in filter(is_path, map(str, sweep.dims)):
        given = [str(path) for path in sweep[name].values]
        files = [file_name(path) for path in given]
        shown = [
            f"{file} #{n}" if files.count(file) > 1 else file for n, file in enumerate(files, 1)
        ]
        sweep = sweep.assign_coords({name: sweep[name].copy(data=shown)})
        paths |= dict(zip(given, shown, strict=True))
    clean = np.vectorize(lambda text: without_folders(text, paths), otypes=[object])
    return sweep.assign({key: sweep[key].copy(data=clean(sweep[key])) for key in ("name", "error")})


def note(text: str) -> str:
    return _QUOTED_ROW.sub(r"\1.", text)
