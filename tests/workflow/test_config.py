from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pytest

import evidence_fw as ef
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.config.words import read_words
from evidence_fw.workflow.job_config import Config
from evidence_fw.workflow.sweep.planning import make_plan

CONF = Path(__file__).parents[2] / "conf"


def options(group):
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def config_of(*words):
    request = read_request(words)
    return Config.from_settings(request.settings(next(request.grid())))


@pytest.mark.parametrize("group", keys.GROUPS)
def test_every_config_composes_to_something_of_its_own(group):
    seen = set()
    for option in options(group):
        config = config_of(f"{group}={option}")
        config.estimator(config.dataset().task)
        tracking = read_request([f"{group}={option}"]).tracking
        seen.add(repr((config.data, config.family, config.parameters, tracking)))
    assert len(seen) == len(options(group)) > 1


def test_every_network_goes_with_every_schedule():
    networks = [name for name in options("model") if not name.startswith("sklearn")]
    for model, evidence in product(networks, options("evidence")):
        config = config_of(f"model={model}", f"evidence={evidence}")
        assert config.estimator("regression").schedule == evidence


@pytest.mark.parametrize("name", options("experiment"))
def test_every_experiment_plans_a_sweep(name):
    jobs = make_plan(read_request([f"experiment={name}"])).jobs
    assert len(jobs) > 1
    assert not any(job.error for job in jobs)


def test_the_defaults_are_the_estimators_own():
    for family, kinds in keys.families().items():
        for task, kind in kinds.items():
            estimator = config_of(f"model={family}").estimator(task)
            assert estimator.get_params() == kind(random_state=0).get_params()


def test_a_field_added_to_an_estimator_is_a_setting(monkeypatch):
    @dataclass(kw_only=True)
    class Tempered(ef.EvidenceRegressor):
        temperature: float = 1.0

    read_request([])
    monkeypatch.setitem(keys.families()["mlp"], "regression", Tempered)
    for cached in ("declared", "defaults"):
        monkeypatch.setattr(keys, cached, getattr(keys, cached).__wrapped__)
    assert repr(config_of("model.temperature=2").estimator("regression").temperature) == "2.0"


def test_the_manual_names_every_setting():
    pages = (CONF.parent / "docs").glob("*.md")
    manual = " ".join(page.read_text(encoding="utf-8") for page in pages)
    names = {key: key.rpartition(".")[2] for key in keys.defaults()}
    assert not [
        k for k, name in names.items() if f"`{k}" not in manual and f"`{name}" not in manual
    ]


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("data.target=Body Mass (g)", "Body Mass (g)"),
        ("data.target=Mass, dry [kg]", "Mass, dry [kg]"),
        ("data.target=f(a,b)", "f(a,b)"),
        ("data.target=größe=$x{} #1 & O'Neil", "größe=$x{} #1 & O'Neil"),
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
    assert list(read_words([word, *flags]).values.values()) == [[value]]


def test_commas_sweep_unless_they_are_part_of_a_file_name(tmp_path):
    (tmp_path / "a,b.csv").touch()
    words = ["data.path=a,b.csv", "data.target=Y1,[Y1,Y2]", "-m", "seed=range(2)", "model=mlp,mdn"]
    request = read_request(words)
    assert request.settings({})["data.path"] == str(tmp_path / "a,b.csv")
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
    config = config_of("far/config.yaml")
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
