import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from commands import AWKWARD
from matplotlib.figure import Figure

import evidence_fw as ef
from evidence_fw import report
from evidence_fw.studies import evidence_surface


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(figure):
    """What the figure says once drawn. Mathtext would be split into its letters."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.BytesIO(), format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("columns", "words", "figure", "title"),
    [
        ([AWKWARD, "mass"], [], "fit", "Prediction and its uncertainty"),
        ([AWKWARD, "mass"], ["model=mdn", "model.n_components=2"], "fit", "Conditional density"),
        ([AWKWARD, "dose", "mass"], ["data.target=[dose,mass]"], "fit_2", "Prediction and"),
        ([AWKWARD, "dose", "mass"], ["data.test_fraction=0"], "relevance", "Observed against"),
        (["dose", "質量 $m$", "grade"], [], "fit", "Most probable class"),
        ([AWKWARD, "dose", "mass", "grade"], [], "relevance", "Held-out rows by class"),
    ],
)
def test_each_kind_of_run_gets_its_view_and_names_stay_text(run, columns, words, figure, title):
    figures = report.run_figures(ef.load(run(columns, *words)).result_)
    said = {name: texts(figure) for name, figure in figures.items()}
    assert any(text.startswith(title) for text in said["fit"])
    assert AWKWARD in said[figure]
    assert {"calibration", "history", "influence"} < set(said)


def test_the_band_is_the_models_90_percent_interval(run, ax):
    model = ef.load(run([AWKWARD, "dose", "mass"], "data.target=[dose,mass]"))
    band = report.plot_fit(model.result_, ax, target="mass").collections[0]
    x, y = band.get_paths()[0].vertices.T
    below = model.predict_distribution(pd.DataFrame({AWKWARD: x})).cdf(np.column_stack([y, y]))
    np.testing.assert_allclose(np.abs(below[:, 1] - 0.5), 0.45, atol=1e-6)
    with pytest.raises(ef.InputError, match="no target 'weight'"):
        report.plot_fit(model.result_, ax, target="weight")


def test_calibration_and_influence_agree_with_the_run(run, ax):
    result = ef.load(run([AWKWARD, "dose", "mass"], "data.test_fraction=0")).result_
    levels, inside = report.plot_calibration(result, ax).lines[0].get_data()
    assert np.interp(0.9, levels, inside) == pytest.approx(result["metrics/loo_coverage_90"].item())
    assert report.plot_influence(result, Figure().add_subplot()).texts[0].get_text() == "19"


def test_the_confusion_matrix_has_observed_classes_in_its_rows(run, ax):
    result = ef.load(run([AWKWARD, "grade"], "data.test_fraction=0")).result_
    rows = result["evaluation"]
    rows["probability"].values[:] = rows["class"].values == "_low"
    report.plot_fit(result, ax)
    n_low = int((rows["observed"] == "_low").sum())
    cells = {text.get_position(): int(text.get_text()) for text in ax.texts}
    assert cells == {(1, 0): 60 - n_low, (1, 1): n_low}


def test_a_retrained_surface_of_a_linear_model_is_the_instant_one(run, table, ax):
    columns, linear = ["dose", "mass"], ["model.hidden=[]", "model.prior=single"]
    words = [*linear, "data.test_fraction=0"]
    sweep = ef.open_sweep(run(columns, "-m", *words, "evidence.alpha=90,1", "evidence.beta=2,9"))
    model = ef.load(run(columns, *words))
    instant = evidence_surface(model, table[["dose"]], table["mass"], [90, 1], [2, 9])
    np.testing.assert_allclose(sweep["log_evidence"], instant["log_evidence"], atol=1e-3)

    lines = {line.get_label(): line for line in report.plot_surface(sweep, ax, instant).lines}
    peak = instant.isel(instant["log_evidence"].argmax(...))
    assert lines["peak"].get_xydata().tolist() == [[peak["alpha"], peak["beta"]]]
    np.testing.assert_array_equal(lines["re-estimation"].get_ydata(), instant["path_beta"])
    with pytest.raises(ef.InputError, match="two or more"):
        report.plot_surface(sweep.isel(alpha=0), ax)


def test_drawing_a_run_loads_neither_pyplot_nor_scikit_learn(run):
    code = (
        "import sys; from evidence_fw import report; "
        "from evidence_fw.results.storage import read_result; "
        "report.run_figures(read_result(sys.argv[1])); "
        "assert not {'matplotlib.pyplot', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, run([AWKWARD, "mass"])], check=True)
