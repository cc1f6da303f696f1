"""The quick way through a large file agrees with the careful one, whatever comes late in it."""

import numpy as np
import pandas as pd
import pytest

from evidence_fw import InputError
from evidence_fw.data import delimited
from evidence_fw.data.readers import read_table
from evidence_fw.data.settings import DataSettings

NOISE = np.random.default_rng(0).normal(size=300).round(2)
START = "Title\nsite,code,x,y\n" + "".join(
    f"{'ab'[i % 2]},0{i % 3},{x},{i}\n" for i, x in enumerate(NOISE)
)
REGULAR = [
    "",
    "a,01,,5\n",
    "a,01,NA,4\n",
    "a,01,2,\n",
    '"a,b",01,2,\n',
    "é,01,1e3,5\n",
    "7,01,2,5\n",
]
IRREGULAR = [
    *("a,01,2\n", "a,01,2,3,4\n", "a,01,oops,3\n", "a,01,-,3\n", "\n", ",,,\n", "# note\n"),
    *("site,code,x,y\n", "Total,,3,4\n", '"a,01,2,3\nb,01,2,3\nb",01,2,3\n', 'a,01,"1,234",3\n'),
]


def outcome(load, text):
    try:
        data = load(text, categorical="code")
    except InputError as error:
        return str(error)
    return data.X_train.assign(y=data.y_train).to_csv(), data.notes, data.X_train.attrs


@pytest.mark.parametrize("late", REGULAR + IRREGULAR)
@pytest.mark.parametrize("delimiter", ",;")
def test_both_ways_agree(load, monkeypatch, late, delimiter):
    text = START + late
    text = text.replace(",", ";").replace(".", ",") if delimiter == ";" else text
    careful = outcome(load, text)
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    assert outcome(load, text) == careful


@pytest.mark.parametrize("late", REGULAR)
def test_a_regular_file_takes_the_quick_way(tmp_path, monkeypatch, late):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    (tmp_path / "a.csv").write_bytes((START + late).encode())
    frame = read_table(tmp_path / "a.csv", DataSettings(), as_text=["code"]).frame
    assert frame["code"].iloc[0] == "00"
    pd.testing.assert_series_equal(frame["x"][:300], pd.Series(NOISE, range(3, 303), name="x"))
