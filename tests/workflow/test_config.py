from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path

import pytest

import evidence_fw as ef
from evidence_fw.data.dataset import load_dataset
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.sweep.planning import make_plan


@pytest.mark.parametrize("group", keys.GROUPS)
def test_every_config_composes_to_something_of_its_own(group):
    seen = []
    for option in keys.options(group):
        request = read_request([f"{group}={option}"])
        assert set(request.settings) - {"model.name", "model.family"} <= set(keys.annotations())
        config = request.config()
        estimator = config.estimator(load_dataset(config.data).task)
        seen.append(repr((config.data, estimator, request.tracking)))
    assert len(set(seen)) == len(seen) > 1


def test_every_model_goes_with_every_schedule():
    for model, evidence in product(keys.options("model"), keys.options("evidence")):
        config = read_request([f"model={model}", f"evidence={evidence}"]).config()
        assert config.estimator("regression").schedule == evidence


@pytest.mark.parametrize("name", keys.options("experiment"))
def test_every_experiment_plans_a_sweep(name):
    jobs = make_plan(read_request([f"experiment={name}"])).jobs
    assert len(jobs) > 1
    assert not any(job.error for job in jobs)


def test_the_defaults_are_the_estimators_own():
    config = read_request([]).config()
    for task, kind in keys.ESTIMATORS["mlp"].items():
        assert config.estimator(task).get_params() == kind(random_state=0).get_params()


def test_a_field_added_to_an_estimator_is_a_setting(monkeypatch):
    @dataclass(kw_only=True)
    class Tempered(ef.EvidenceRegressor):
        temperature: float = 1.0

    monkeypatch.setitem(keys.ESTIMATORS["mlp"], "regression", Tempered)
    monkeypatch.setattr(keys, "annotations", keys.annotations.__wrapped__)
    config = read_request(["model.temperature=2"]).config()
    assert config.estimator("regression").temperature == 2.0


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text(encoding="utf-8")
    described_elsewhere = {f"data.{field.name}" for field in fields(read_request([]).config().data)}
    assert not [
        key for key in set(keys.annotations()) - described_elsewhere if f"`{key}" not in manual
    ]


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("data.target=Body Mass (g)", "Body Mass (g)"),
        ("data.target=Mass, dry [kg]", "Mass, dry [kg]"),
        ("data.target=f(a,b)", "f(a,b)"),
        ("data.target=größe=${x} #1 & O'Neil", "größe=${x} #1 & O'Neil"),
        ("data.target=007", "007"),
        ("data.target=true", "true"),
        ("data.target='a,b'", "a,b"),
        ("data.target=[Y1,Y2]", ["Y1", "Y2"]),
        ("data.target=[Mass (g), 'a, b',[Fe/H]]", ["Mass (g)", "a, b", "[Fe/H]"]),
        ("data.delimiter=,", ","),
        ("data.sheet=[2024]", "[2024]"),
        ("data.group=null", None),
        ("model.hidden=[8, 4]", [8, 4]),
        ("evidence.alpha=1e-3", 0.001),
        ("model.shared_noise=true", True),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_values_arrive_as_typed(word, value, flags):
    assert list(read_request([word, *flags]).fixed.values()) == [value]


def test_commas_sweep_unless_they_are_part_of_a_file_name(tmp_path):
    (tmp_path / "a,b.csv").touch()
    words = ["data.path=a,b.csv", "data.target=Y1,[Y1,Y2]", "-m", "seed=range(2)", "model=mlp,mdn"]
    request = read_request(words)
    assert request.fixed == {"data.path": str(tmp_path / "a,b.csv")}
    assert request.swept == {
        "data.target": ["Y1", ["Y1", "Y2"]],
        "seed": [0, 1],
        "model": ["mlp", "mdn"],
    }


def test_hydras_spellings_work():
    request = read_request(["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "+seed=1"])
    assert request.fixed == {"launcher": "joblib", "launcher.n_jobs": "2", "seed": 1}


STUDY = """\
data:
  path: größe.csv
  target: no
  exclude: [1.10, 007]
model: {name: mdn, hidden: [8, 4]}
tracking: off
evidence.alpha: 1e-2
sweep:
  model:
    n_components: [1, 2]
  seed: range(3)
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_file_keeps_its_text_and_finds_files_beside_it(tmp_path, encoding):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "config.yaml").write_text(STUDY, encoding, newline="\r\n")
    request = read_request(["far/config.yaml"])
    assert request.swept == {"model.n_components": [1, 2], "seed": [0, 1, 2]}
    config = request.config(next(request.grid()))
    assert config.data.path == str(tmp_path / "far" / "größe.csv")
    assert (config.data.target, config.data.exclude) == ("no", ["1.10", "007"])
    estimator = config.estimator("regression")
    assert (estimator.hidden, estimator.alpha, estimator.n_components) == ((8, 4), 0.01, 1)
    assert not request.tracking.enabled


def test_the_command_line_wins_over_the_study():
    Path("study.yaml").write_text(STUDY, "utf-8")
    request = read_request(["seed=5", "study.yaml", "evidence.alpha=1,2"])
    assert request.swept == {"model.n_components": [1, 2], "evidence.alpha": [1.0, 2.0]}
    assert request.fixed["seed"] == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nmodel:\n  hiden: 4", "line 3: There is no setting 'model.hiden'. Did you mean"),
        ("model.hidden: 4\nmodel: {hidden: 8}", "line 2: model.hidden is set twice"),
        ("seed: [0, 1]", "list them under `sweep:`"),
        ("sweep: {seed: []}", "no values"),
        ("sweep: {output: [a, b]}", "cannot be swept"),
        ("seed: 1\n\tmodel: mdn", "line 2, is not valid YAML"),
        ("", "must hold settings"),
    ],
)
def test_a_bad_study_file_is_explained(text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(ef.InputError, match=message):
        read_request(["study.yaml"])


@pytest.mark.parametrize(
    "words",
    [
        ["data=moons", "model.hidden=[3,2]", "-m", "seed=1,2", "launcher=joblib"],
        ["-m", "model=mlp,linear,mdn", "model.n_members=2", "evidence=classic", "data=ard"],
    ],
)
def test_what_show_prints_is_a_study_of_the_same_jobs(cli, words):
    Path("shown.yaml").write_text(cli("run", "--show", *words).out, "utf-8")
    typed, shown = (make_plan(read_request(given)).jobs for given in (words, ["shown.yaml"]))
    assert [job.identity for job in shown] == [job.identity for job in typed]
