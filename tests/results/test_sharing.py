"""A model that is saved alone predicts as before, and holds nothing else."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import evidence_fw as ef
from evidence_fw.results.view import Result

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"dose": RNG.normal(size=61), "age": RNG.normal(size=61)})
TABLE["mass"] = np.sin(TABLE["dose"]) + RNG.normal(0, 0.05, 61) + 9 * (TABLE.index == 17)
X, Y = TABLE[["dose", "age"]], TABLE["mass"]


def test_a_run_saved_as_a_model_holds_no_rows_path_or_title(tmp_path):
    (folder := tmp_path / "secret_folder").mkdir()
    (folder / "assay_7.csv").write_text("Confidential title\n\n" + TABLE.to_csv(index=False))
    words = [f"data.path={folder}/assay_7.csv", "model.hidden=2", "model.n_members=1"]
    model = ef.run(*words, "data.target=mass", "tracking=off", f"output={folder}/run")
    model.save(tmp_path / "whole.nc")
    model.save(tmp_path / "model.nc", model_only=True)

    whole, alone = ((tmp_path / name).read_bytes() for name in ("whole.nc", "model.nc"))
    assert b"secret_folder" in whole
    for secret in b"secret_folder", b"assay_7", b"Confidential", Y[30].tobytes():
        assert secret not in alone
    tree = xr.load_datatree(tmp_path / "model.nc")
    assert set(tree.children) == {"encoding", "fit", "posterior"}
    assert not any(
        dim == "row" or n == 61 for node in tree.subtree for dim, n in node.sizes.items()
    )
    assert "no rows" in tree.attrs["description"]

    loaded = ef.load(tmp_path / "model.nc")
    np.testing.assert_array_equal(*(m.predict(X, return_std=True) for m in (loaded, model)))
    with pytest.raises(ef.InputError, match="only what prediction needs"):
        _ = Result(loaded.result_).loo


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["inputs of the training rows", "roughly recovered", "model.kernel=false"]),
        (
            {"hidden": 2, "n_members": 1, "curvature": "data_space"},
            ["inputs of", "curvature=dense"],
        ),
    ],
)
def test_the_description_says_what_a_posterior_reveals(tmp_path, settings, expected):
    model = ef.EvidenceRegressor(random_state=0, **settings).fit(X, Y)
    model.save(tmp_path / "model.nc", model_only=True)
    loaded = ef.load(tmp_path / "model.nc")
    np.testing.assert_array_equal(*(m.predict(X, return_std=True) for m in (loaded, model)))
    assert all(words in loaded.result_.attrs["description"] for words in expected)
