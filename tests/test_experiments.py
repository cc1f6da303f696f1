"""The benchmarks and the studies still run, on tables far too small to time."""

import ast
import re
import runpy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import evidence_fw as ef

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


@pytest.mark.parametrize(
    "name",
    ["alpha_beta", "ard", "components", "hessians", "occam_hill", "readme_figure", "robot_arm"],
)
def test_a_study_draws_its_figure(name, monkeypatch, tmp_path):
    """With two values of each swept setting, one seed, one network and a few cycles."""
    run, brief = ef.run, ["seed=0", "evidence.max_cycles=3", "model.n_members=1"]
    brief += ["model.hidden=6,8", "data.size=80"] * (name == "robot_arm")
    shortened = lambda word: re.sub(r"(=[\d.]+,[\d.]+),.*", r"\1", word)  # noqa: E731
    monkeypatch.setattr(ef, "run", lambda *words: run(*map(shortened, words), *brief))
    monkeypatch.setattr(import_module("common"), "FIGURES", tmp_path)
    runpy.run_path(str(FOLDER / f"{name}.py"))
    (figure,) = tmp_path.iterdir()
    assert figure.read_bytes().startswith(b"\x89PNG")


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
