"""Errors, limits, weights and groups; folds; and tables that come from code."""

import numpy as np
import pandas as pd
import pytest

from evidence_fw import InputError
from evidence_fw.data.dataset import DataSettings, load_dataset

ROWS = pd.DataFrame({"x": np.arange(60) / 4, "y": np.arange(60) % 7, "day": np.arange(60) // 3})


def test_extras_follow_their_rows_and_are_no_inputs(load):
    n = np.arange(60)
    text = ROWS.assign(s=n / 100, c=n % 3 - 1, w=n, g=n % 10).to_csv(index=False)
    data = load(text, error="s", censored="c", weight="w", group="g", test_fraction=0.3)
    assert list(data.X_train) == ["x", "day"]
    for rows, extras in (data.train_rows, data.train_extras), (data.test_rows, data.test_extras):
        assert {key: values.tolist() for key, values in extras.items()} == {
            "y_std": list((rows - 2) / 100),
            "censored": list((rows - 2) % 3 - 1),
            "sample_weight": list(rows - 2),
            "groups": [str(row % 10) for row in rows - 2],
        }
    assert load(text).train_extras == {}


def test_a_sign_before_a_target_marks_a_limit(load):
    data = load("x;y;s\n1;<0,05;\n2;0,5;0,1\n3;> 8064;\n4;;\n5;≤-2;1\n", error="s")
    assert data.y_train.tolist() == [0.05, 0.5, 8064, -2]
    assert data.train_extras["censored"].tolist() == [-1, 0, 1, -1]
    assert data.train_extras["y_std"].tolist() == [0, 0.1, 0, 1]


@pytest.mark.parametrize("labels", [["<=50K", ">50K"], ["<30", ">30", "NO"], ["<5", "5-9", ">9"]])
def test_signs_in_class_labels_stay(load, labels):
    data = load("x,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels * 2)))
    assert (data.y_train.tolist(), data.train_extras) == (labels * 2, {})


def test_a_row_keeps_the_targets_that_it_has(load):
    text = "x,a,b,sa,sb\n1,2,,0.1,\n2,,,,\n3,>4,5,0.3,0.4\n4,,7,,0.5\n"
    data = load(text, target=["a", "b"], error=["sa", "sb"])
    np.testing.assert_array_equal(data.y_train, [[2, np.nan], [4, 5], [np.nan, 7]])
    assert data.train_extras["y_std"].tolist() == [[0.1, 0], [0.3, 0.4], [0, 0.5]]
    assert data.train_extras["censored"].tolist() == [[0, 0], [1, 0], [0, 0]]
    assert data.notes[:2] == [
        "Left out 1 row with no target: 3.",
        "Kept 1 row without 'a', for the other targets.",
    ]


@pytest.mark.parametrize(
    ("cell", "settings", "message"),
    [
        ("-1", {"error": "e"}, "Row 3 of column 'e' holds '-1.0'. An error is"),
        ("", {"error": "e"}, "Row 3 of column 'e' holds no value"),
        ("2", {"censored": "e"}, "Row 3 of column 'e' holds '2'. Write 1 or >"),
        ("-1", {"weight": "e"}, "Row 3 .* A weight"),
        ("", {"group": "e"}, "Row 3 .* no value"),
        ("1", {"error": "y"}, "in both data.target and data.error"),
        ("1", {"error": ["e", "x"]}, "a column for each target"),
        ("1", {"error": "e", "task": "classification"}, "without data.error"),
    ],
)
def test_a_bad_extra_is_named(load, cell, settings, message):
    with pytest.raises(InputError, match=message):
        load(f"x,e,y\n1,0,2\n2,{cell},3\n3,1,5\n", **settings)


def test_zeros_and_ones_are_classes_unless_the_settings_or_the_model_say_no(load, tmp_path):
    text = "x,y\n1,0\n2,1.0\n3,1\n"
    assert load(text).y_train.tolist() == ["0", "1", "1"]
    assert load(text, task="regression").task == load(text + "4,0.5\n").task == "regression"
    load(text)
    settings = DataSettings(path=str(tmp_path / "table.csv"), target="y")
    assert load_dataset(settings, can_classify=False).task == "regression"


@pytest.mark.parametrize("way", [{}, {"group": "day"}, {"task": "classification"}])
def test_folds_hold_out_each_row_once(load, way):
    folds = [load(ROWS.to_csv(index=False), fold=k, folds=5, **way) for k in range(5)]
    assert sorted(np.concatenate([data.test_rows for data in folds])) == list(range(2, 62))
    assert len({data.split_hash for data in folds}) == 5
    for data in folds:
        assert (len(data.test_rows), len({*data.train_rows, *data.test_rows})) == (12, 60)
        assert not {*data.train_extras.get("groups", [])} & {*data.test_extras.get("groups", [])}
        assert "task" not in way or data.y_test.nunique() == 7


def test_folds_in_time_train_only_on_the_past(load):
    text = ROWS.sample(frac=1, random_state=0).to_csv(index=False)
    for k in range(4):
        data = load(text, fold=k, folds=4, time="day")
        assert set(data.X_train["day"]) == set(range(4 * k + 4))
        assert set(data.X_test["day"]) == set(range(4 * k + 4, 4 * k + 8))
    with pytest.raises(InputError, match="needs 31 values of 'day', and the table has 20"):
        load(text, fold=0, folds=30, time="day")


@pytest.mark.parametrize("split", [{"test_fraction": 0.2}, {"folds": 5, "fold": 3}])
def test_copies_stay_on_one_side_whatever_their_labels_and_identifiers(load, split):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.tile(random.normal(size=(60, 5)), (3, 1)), columns=list("abcde"))
    frame = frame.assign(id=range(180), y=random.choice(["heads", "tails"], 180))
    data = load(frame.to_csv(index=False), **split)
    assert len(data.test_rows) == 36
    assert not set(data.X_train["a"]) & set(data.X_test["a"])


def test_the_robot_arm_has_the_size_and_the_noise_asked_for():
    data = load_dataset(DataSettings("robot_arm", size=2000, noise=0.2, test_fraction=0))
    first, second = data.X_train.to_numpy().T
    exact = [2 * f(first) + 1.3 * f(first + second) for f in (np.cos, np.sin)]
    assert data.y_train.shape == (2000, 2)
    np.testing.assert_allclose((data.y_train - np.transpose(exact)).std(), 0.2, rtol=0.05)


def test_a_generator_gives_a_frame_or_a_pair():
    settings, X = DataSettings(test_fraction=0), ROWS[["x", "day"]]
    for table in ROWS[["x", "day", "y"]], (X, ROWS["y"]), (X.to_numpy(), list(ROWS["y"])):
        data = load_dataset(settings, table=table)
        np.testing.assert_array_equal(data.X_train, X)
        assert (data.y_train.name, data.y_train.tolist()) == ("y", ROWS["y"].tolist())
    with pytest.raises(InputError, match=r"DataFrame or \(X, y\), not str"):
        load_dataset(settings, table="a.csv")
