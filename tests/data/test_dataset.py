"""Choosing columns, and holding rows out."""

import numpy as np
import pytest

from evidence_fw import InputError
from evidence_fw.data.dataset import DataSettings, load_dataset
from evidence_fw.data.encoding import Encoder
from evidence_fw.data.examples import EXAMPLES

DAYS = np.random.default_rng(0).permutation(40) // 2 + 1
TABLE = "x,batch,day,kind,y\n" + "".join(
    f"{i / 4},{i % 10},2024-01-{day:02},{'ab'[i % 2]},{i % 3}\n" for i, day in enumerate(DAYS)
)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_the_same_every_time_and_all_its_inputs_are_used(name):
    first, second = (load_dataset(DataSettings(example=name)) for _ in range(2))
    assert first.X_train.equals(second.X_train)
    assert first.task == ("classification" if name == "moons" else "regression")
    assert Encoder.fit(first.X_train).left_out == {}


def test_the_target_decides_the_task(load):
    assert load(TABLE).task == "regression"
    assert load(TABLE, target="KIND").task == "classification"
    assert set(load(TABLE, task="classification").y_train) == {"0", "1", "2"}
    assert list(load(TABLE, target=["y", "x"]).y_train) == ["y", "x"]


def test_inputs_are_chosen_by_name(load):
    assert list(load(TABLE, inputs=["kind", "X"]).X_train) == ["kind", "x"]
    assert list(load(TABLE, exclude=["day", "batch"]).X_train) == ["x", "kind"]


def test_a_named_input_is_never_taken_for_an_identifier(load):
    text = "id,y\n1,2\n2,3\n3,5\n"
    assert Encoder.fit(load(text).X_train).left_out == {"id": "identifier"}
    assert Encoder.fit(load(text, inputs="id").X_train).left_out == {}


def test_rows_without_a_target_are_counted(load):
    data = load("x,y\n1,2\n2,\n3,NA\n4,5\n")
    assert data.train_rows.tolist() == [2, 5]
    assert data.notes == ["Left out 2 rows with no target: 3, 4."]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": None}, "Set data.target .*'batch'"),
        ({"target": "bacth"}, "Did you mean 'batch'"),
        ({"exclude": "z"}, "data.exclude needs the column 'z'"),
        ({"inputs": ["x", "y"]}, "in both"),
        ({"target": ["y", "kind"]}, "single target"),
        ({"target": "day"}, "holds dates"),
        ({"target": "kind", "task": "regression"}, "Row 2 of column 'kind'"),
        ({"time": "kind", "test_fraction": 0.2}, "dates or numbers"),
        ({"test_fraction": 0.99}, "at least 2 rows"),
        ({"test_fraction": 1}, "below 1"),
        ({"folds": 3, "test_path": "a.csv"}, "only one"),
        ({"decimal": "dot"}, "point, comma"),
    ],
)
def test_an_impossible_choice_is_explained(load, settings, message):
    with pytest.raises(InputError, match=message):
        load(TABLE, **settings)


@pytest.mark.parametrize("seed", range(5))
def test_splits_keep_their_promises(load, seed):
    settings = {"test_fraction": 0.2, "split_seed": seed}
    at_random, by_group, by_time = (
        load(TABLE, **settings, **way) for way in ({}, {"group": "batch"}, {"time": "day"})
    )
    for data in at_random, by_group, by_time:
        assert len(data.test_rows) == 8
        assert sorted([*data.train_rows, *data.test_rows]) == list(range(2, 42))
        np.testing.assert_array_equal(data.X_test["x"], (data.test_rows - 2) / 4)
    assert not set(by_group.train_rows % 10) & set(by_group.test_rows % 10)
    assert "batch" not in by_group.X_train
    assert by_time.X_train["day"].max() < by_time.X_test["day"].min()


def test_a_rare_class_is_always_trained_on(load):
    text = "x,y\n0,rare\n" + "1,common\n" * 9
    assert all("rare" in set(load(text, test_fraction=0.7, split_seed=s).y_train) for s in range(5))


def test_a_separate_test_file_is_read_like_the_training_file(load, tmp_path):
    (tmp_path / "test.csv").write_text("Y,day,code\nGOOD,01/02/2024,7\n")
    text = "code,day,y\n7,13/01/2024,good\nx,14/01/2024,bad\ny,15/01/2024,bad\nz,16/01/2024,bad\n"
    data = load(text, test_path=str(tmp_path / "test.csv"), test_fraction=0.5)
    assert (len(data.y_train), data.y_test.tolist()) == (4, ["good"])
    assert (data.X_test["code"].item(), data.X_test["day"].item().month) == ("7", 2)


def test_hashes_follow_the_contents_and_the_split(load):
    def hashes(text=TABLE, **settings):
        data = load(text, test_fraction=0.2, **settings)
        return np.array([data.hash, data.split_hash])

    def same(*args, **settings):
        return (hashes(*args, **settings) == hashes()).tolist()

    assert same("Title\r\n" + TABLE.replace(",", "\t")) == same(exclude="x") == [True, True]
    assert same(TABLE.replace("0.25", "0.26")) == same(target="x") == [False, True]
    assert same(TABLE.replace("\n0.25,1,", "\n0.2,51,")) == [False, True]
    assert same(split_seed=1) == [True, False]
