"""`evidence-fw predict`, from a run's result to a file of predictions."""

import csv
import io
import shutil
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import norm

import evidence_fw as ef
from evidence_fw.cli import main

SMALL = {"hidden": 2, "n_members": 1, "prior": "single", "random_state": 0}
HEADER = "Sample ID,dose,plot,day\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Only the result of a run on a file with a title, decimal commas and day-first dates."""
    folder, random = tmp_path_factory.mktemp("run"), np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=60, freq="D")
    dose, plot = random.uniform(0, 4, 60).round(2), random.choice(["01", "02", "03"], 60)
    y = dose + 5 * (plot == "02") + np.arange(60) / 10 + random.normal(0, 0.1, 60)
    table = pd.DataFrame({"Sample ID": range(60), "dose": dose, "plot": plot, "y": y})
    table["day"], table.loc[0, "dose"] = days.strftime("%d/%m/%Y"), -999
    (folder / "a.csv").write_text("Trial\n" + table.to_csv(sep=";", decimal=",", index=False))
    data = [f"path={folder}/a.csv", "target=y", "categorical=plot", "missing=-999", "header_row=2"]
    small = ["model.hidden=[]", "model.n_members=1", "tracking=off", f"output={folder}/run"]
    assert main(["run", *(f"data.{setting}" for setting in data), *small]) == 0
    kept = tmp_path_factory.mktemp("kept")
    shutil.copy(folder / "run" / "result.nc", kept)
    shutil.rmtree(folder)
    return kept


@pytest.fixture
def predict(tmp_path, capsys):
    """The predictions for a file's text, or the error message."""

    def predict(run, text, *words, output="out (1), é.csv"):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        if main(["predict", str(run), f"{tmp_path}/new.csv", "-o", f"{tmp_path}/{output}", *words]):
            return capsys.readouterr().err
        return pd.read_csv(tmp_path / output, dtype={"Sample ID": str}, keep_default_na=False)

    return predict


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,1.125,02,01/02/2024\n",
        "DAY;Plot;dose ;Sample ID\n01/02/2024;02;1,125;007\n",
        "Trial\n" + HEADER + "007,1.125,02,2024-02-01\n",
    ],
)
def test_one_row_is_read_as_the_training_file_was(run, predict, text):
    row = predict(run, text).iloc[0]
    assert row["y_mean"] == pytest.approx(1.125 + 5 + 3.1, abs=0.15)
    assert (row["Sample ID"], row["prediction_flags"]) == ("007", "")


def test_the_numbers_are_the_models_own(run, predict):
    out = predict(run, HEADER + "a,1,01,15/01/2024\nb,3,03,2024-02-20\n", "--quantiles=0.025,0.5")
    new = {
        "dose": [1, 3],
        "plot": ["01", "03"],
        "day": pd.to_datetime(["2024-01-15", "2024-02-20"]),
    }
    mean, std = ef.load(run).predict(pd.DataFrame(new), return_std=True)
    np.testing.assert_allclose(out[["y_mean", "y_std"]].T, [mean, std])
    np.testing.assert_allclose(np.hypot(out["y_noise_std"], out["y_model_std"]), std)
    np.testing.assert_allclose(out["y_q2.5"], norm.ppf(0.025, mean, std))


def test_every_row_is_kept_in_order_and_flagged(run, predict):
    rows = "z,40,01,15/01/2024\nx,-999,01,15/01/2024\nx,1,09,15/01/2024\nw,,,\nv,1,1,15/01/2024\n"
    out = predict(run, HEADER + rows)
    assert out["Sample ID"].tolist() == ["z", "x", "x", "w", "v"]
    assert out["prediction_flags"].tolist() == [
        "far outside the training range in dose",
        "",
        "unseen category in plot",
        "missing value in plot; missing value in day",
        "",
    ]
    assert np.isfinite(out["y_mean"]).all()


def test_formulas_stay_text_and_numbers_stay_numbers(run, predict, tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-1.5", "größe"]
    rows = "".join(f"a,1,01,15/01/2024,{cell}\n" for cell in cells)
    predict(run, HEADER.strip() + ",=note\n" + rows, output="out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [row[4] for row in csv.reader(file)]
    assert written == ["'=note", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "-1.5", "größe"]


def test_a_bad_file_is_explained_and_nothing_is_written(run, predict, tmp_path):
    assert "needs the column 'dose'" in predict(run, "plot,day\n01,15/01/2024\n")
    stray = HEADER + "a,high,01,15/01/2024\n"
    assert "Row 2 of column 'dose'" in predict(run, stray)
    assert "data.target" in predict(run, stray, "data.target=y")
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
    assert len(predict(run, stray, "data.missing=high")) == 1


def test_only_earlier_predictions_are_replaced(run, predict, tmp_path):
    text = HEADER + "a,1,01,15/01/2024\n"
    (tmp_path / "notes.csv").write_text("precious")
    (tmp_path / "link.csv").symlink_to(tmp_path / "new.csv")
    for output in "new.csv", "link.csv":
        assert "is the file to predict" in predict(run, text, "--overwrite", output=output)
    assert ".csv file" in predict(run, text, output="result.nc")
    assert "--overwrite" in predict(run, text, output="notes.csv")
    assert (tmp_path / "notes.csv").read_text() == "precious"
    first = predict(run, text, "--overwrite", output="notes.csv")
    again = predict(run, first.to_csv(index=False), output="notes.csv")
    assert again["y_mean"].equals(again["y_mean_input"])


def test_a_terminal_without_accents_is_no_obstacle(run, predict, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert len(predict(run, HEADER + "a,1,01,15/01/2024\n", output="größe.csv")) == 1


def test_class_probabilities(predict, tmp_path):
    X = pd.DataFrame({"wing span": np.linspace(-3, 3, 40)})
    labels = pd.Series(np.where(X["wing span"] > 0, "big", "=small"), name="size")
    model = ef.EvidenceClassifier(**SMALL).fit(X, labels)
    model.save(tmp_path / "fit.nc")
    out = predict(tmp_path / "fit.nc", "wing span\n-2,5\n2,5\n")
    assert out["size_predicted"].tolist() == ["'=small", "big"]
    expected = model.predict_proba(pd.DataFrame({"wing span": [-2.5, 2.5]}))
    np.testing.assert_allclose(out[["size_prob_=small", "size_prob_big"]], expected)


def test_a_mixture_fitted_on_arrays_predicts_a_file_without_a_header(predict, tmp_path):
    X, Y = np.random.default_rng(0).normal(size=(2, 40, 2))
    model = ef.MixtureDensityRegressor(n_components=2, **SMALL).fit(X, Y + X)
    model.save(tmp_path / "fit.nc")
    out = predict(tmp_path / "fit.nc", "0.5 1\n-1 0\n")
    modes = model.predict_distribution([[0.5, 1], [-1, 0]]).mode
    np.testing.assert_allclose(out[["y0_mode", "y1_mode"]], modes)
    assert "Add a header" in predict(tmp_path / "fit.nc", "7 0.5 1\n8 -1 0\n")


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """A model of y = x + grade's rank, saved from Python, with its path."""
    X = pd.DataFrame({"grade": ["Poor", "Average", "Good"] * 10, "x": np.linspace(0, 3, 30)})
    y = X["x"] + np.arange(30) % 3 + np.random.default_rng(0).normal(0, 0.1, 30)
    model = ef.EvidenceRegressor(**SMALL | {"hidden": ()}).fit(X, y.rename("y"))
    model.save(path := tmp_path_factory.mktemp("graded") / "fit.nc")
    return model, path


@pytest.mark.parametrize("rows", ["Average,2", "Poor,1\nGood,3\nAverage,2", "Good,1\nAverage,"])
def test_a_last_row_called_average_gets_its_prediction(graded, predict, rows):
    out = predict(graded[1], f"grade,x\n{rows}\n")
    assert out["grade"].tolist() == [row.split(",")[0] for row in rows.split()]
    assert np.isfinite(out["y_mean"]).all()


def test_the_scores_are_printed_when_the_target_is_there(graded, predict, capsys):
    text = "grade,x,Y,s\nPoor,1,1.1,0.3\nGood,2,,\nGood,1,3.5,0.4\n"
    mean, std = predict(graded[1], text).loc[[0, 2], ["y_mean", "y_std"]].to_numpy().T
    rmse, score = np.mean((mean - [1.1, 3.5]) ** 2) ** 0.5, norm.logpdf([1.1, 3.5], mean, std)
    assert (
        f"Scores on 2 rows: RMSE {rmse:.4g}, 90% intervals cover 50.0%, "
        f"log-likelihood per row {score.mean():.3f}."
    ) in capsys.readouterr().out
    predict(graded[1], text, "data.error=s")
    score = norm.logpdf([1.1, 3.5], mean, np.hypot(std, [0.3, 0.4]))
    assert f"100.0%, log-likelihood per row {score.mean():.3f}." in capsys.readouterr().out
    assert len(predict(graded[1], text.replace("3.5", "soon"))) == 3
    assert "No scores: Row 4 of column 'y' holds 'soon'" in capsys.readouterr().out
    predict(graded[1], "grade,x,y\nPoor,1,\n")
    assert "scores:" not in (said := capsys.readouterr().out) and "Scores" not in said


def test_numbered_classes_are_scored(predict, tmp_path, capsys):
    x = pd.DataFrame({"x": np.linspace(-3, 3, 40)})
    ef.EvidenceClassifier(**SMALL).fit(x, 1 + (x["x"] > 0).rename("k")).save(tmp_path / "fit.nc")
    predict(tmp_path / "fit.nc", "x,k\n-2,1\n2,2.0\n2,1\n3,2\n")
    assert "Scores on 4 rows: accuracy 75.0%" in capsys.readouterr().out
    assert "numeric targets" in predict(tmp_path / "fit.nc", "x\n1\n", "--modes")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_typed_formats_keep_text_as_text(run, predict, tmp_path, suffix):
    text = "Sample ID;dose;plot;day;=note;n\n007;1,5;02;01/02/2024;=1+1;3\n8;2;01;;{=A1};\n"
    expected, output = predict(run, text), tmp_path / f"out{suffix}"
    for _ in range(2):  # the second replaces the first
        assert main(["predict", str(run), f"{tmp_path}/new.csv", "-o", str(output)]) == 0
    if suffix == ".xlsx":
        sheet = openpyxl.load_workbook(output).active
        assert {cell.data_type for cell in sheet["E"]} == {"s"}
    read = (
        partial(pd.read_excel, dtype=object, engine="openpyxl")
        if suffix == ".xlsx"
        else pd.read_parquet
    )
    out = read(output)
    assert out.iloc[0, :6].tolist() == ["007", 1.5, "02", pd.Timestamp("2024-02-01"), "=1+1", 3]
    np.testing.assert_allclose(out["y_mean"].astype(float), expected["y_mean"])


def test_every_mode_is_written_with_its_mass(predict, tmp_path, capsys):
    random = np.random.default_rng(0)
    x = pd.DataFrame({"x": random.uniform(1, 2, 200)})
    a = x["x"] * random.choice([-1, 1], 200, p=[0.3, 0.7])
    Y = pd.DataFrame({"a": a, "b": 2 * a}) + random.normal(0, 0.05, (200, 2))
    ef.MixtureDensityRegressor(n_components=2, **SMALL).fit(x, Y).save(tmp_path / "fit.nc")
    out = predict(tmp_path / "fit.nc", "x,b\n1.5,3\n", "--modes")
    peaks = out[["a_mode1", "b_mode1", "mode1_mass", "a_mode2", "b_mode2", "mode2_mass"]]
    np.testing.assert_allclose(peaks.iloc[0], [1.5, 3, 0.7, -1.5, -3, 0.3], atol=0.12)
    assert f"  b: RMSE {abs(out['b_mean'][0] - 3):.4g}" in capsys.readouterr().out


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow_tables_fit_and_predict_as_pandas_does(library):
    module = pytest.importorskip(library)
    make = module.from_pandas if library == "polars" else module.table
    days = pd.date_range("2024-01-01", periods=30).date
    X = pd.DataFrame({"soil": ["clay", "sand", None] * 10, "x": np.arange(30.0), "day": days[::-1]})
    y = pd.DataFrame({"yield": X["x"] ** 0.5 + (X["soil"] == "clay")})
    theirs, ours = (
        ef.EvidenceRegressor(**SMALL).fit(inputs, target)
        for inputs, target in ((make(X), make(y)), (X, y))
    )
    assert (theirs.target_names_, list(theirs.feature_names_in_)) == (("yield",), list(X))
    np.testing.assert_array_equal(theirs.predict(make(X[["x", "day", "soil"]])), ours.predict(X))
