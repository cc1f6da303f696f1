"""The benchmark scripts still run, on tables far too small to time."""

import ast
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parents[1] / "experiments"


@pytest.fixture(autouse=True)
def scripts_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda path: path.stem)
def test_what_a_script_imports_exists(script):
    """Some scripts start their study when imported, so only their imports are run."""
    body = ast.parse(script.read_text(encoding="utf-8")).body
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    exec(compile(ast.Module(imports, []), script, "exec"), {})


@pytest.mark.parametrize("name", ["columns-100", "labels-1000", "targets-4", "classes-5"])
def test_a_case_of_scale_is_fitted_and_scored(name):
    table, _, _, fit = import_module("scale").CASES[name]
    x, y = table(5, 120)
    predict = fit(x[:80], y[:80], 0, hidden=2, n_members=1)
    assert np.isfinite(predict(x[80:]).scores(y[80:])["log_likelihood"])


def test_the_exact_hessian_is_timed(monkeypatch, capsys):
    speed = import_module("speed")
    monkeypatch.setattr(speed, "seconds", lambda work: float(len(work()) > 0))
    speed.exact(None)
    assert capsys.readouterr().out.count("| exact Hessian") == 2
