"""A damaged file is refused, a copy by xarray is not, and a killed writer leaves nothing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import evidence_fw as ef
from evidence_fw.results import atomic
from evidence_fw.results.integrity import require_intact
from evidence_fw.results.storage import read_result

FORMAT_1 = Path(__file__).parent / "format_1"
X = np.random.default_rng(0).normal(size=(30, 2))
KILLED_WHILE_WRITING = """
import os, signal, sys
from evidence_fw.results import atomic
if sys.argv[2] == "named":
    atomic._unnamed_file = lambda folder: None
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
atomic.write_whole(sys.argv[1], [b"new"])
"""


@pytest.fixture(scope="module")
def model():
    return ef.EvidenceRegressor(hidden=2, n_members=1, random_state=0).fit(X, np.sin(X[:, 0]))


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def flipped(contents, at, bit):
    return contents[:at] + bytes([contents[at] ^ 1 << bit]) + contents[at + 1 :]


def zeroed(contents, at, size):
    return contents[:at] + bytes(len(contents[at : at + size])) + contents[at + size :]


def test_any_flipped_bit_or_zeroed_block_is_found_before_parsing(saved, monkeypatch):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    monkeypatch.setattr(xr, "load_datatree", lambda *_, **__: pytest.fail("HDF5 was reached"))
    places = [*range(64), *range(len(whole) - 64, len(whole)), *rng.integers(len(whole), size=200)]
    versions = [flipped(whole, at, rng.integers(8)) for at in places]
    versions += [
        zeroed(whole, at, size) for size in (512, 4096) for at in range(0, len(whole), size)
    ]
    for version in set(versions) - {whole}:
        saved.write_bytes(version)
        with pytest.raises(ef.InputError, match="damaged"):
            ef.load(saved)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_that_xarray_saved_again_is_not_damaged(model, saved, in_place):
    if in_place:
        xr.Dataset(attrs={"author": "Ada"}).to_netcdf(saved, mode="a")
    else:
        tree = xr.load_datatree(saved)
        tree.attrs["author"] = "Ada"
        tree.to_netcdf(saved)
    loaded = ef.load(saved)
    assert loaded.result_.attrs["author"] == "Ada"
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_the_zeroed_text_of_format_1_on_which_hdf5_would_hang_is_found():
    whole = (FORMAT_1 / "dense.nc").read_bytes()
    with pytest.raises(ValueError, match="text is unreadable"):
        require_intact(zeroed(whole, whole.index(b"GCOL") + 512, 512))


@pytest.mark.parametrize("name", ["dense", "data_space", "kronecker"])
def test_a_changed_weight_of_format_1_is_found(name, tmp_path):
    whole = (FORMAT_1 / f"{name}.nc").read_bytes()
    weights = read_result(FORMAT_1 / f"{name}.nc")["fit"]["weights"].values[0]
    at = whole.index(weights[np.nanargmax(abs(weights))].tobytes())
    (tmp_path / "old.nc").write_bytes(flipped(whole, at + 6, 2))
    with pytest.raises(ef.InputError, match="damaged"):
        ef.load(tmp_path / "old.nc")


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
@pytest.mark.parametrize("kind", ["unnamed", "named"])
def test_a_killed_writer_leaves_nothing_or_is_cleared_up_after(tmp_path, kind):
    atomic.write_whole(path := tmp_path / "result.nc", [b"o", b"ld"])
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, path, kind]).returncode == -9
    assert path.read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == {"unnamed": 1, "named": 2}[kind]
    atomic.write_whole(path, [b"newer"])
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"newer")
