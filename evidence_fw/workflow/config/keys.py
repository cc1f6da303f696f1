"""Which settings exist. They are read off the dataclasses that hold their defaults."""

import difflib
from dataclasses import fields
from functools import cache
from importlib.resources import files
from typing import Any, get_args

from evidence_fw.data.settings import DataSettings
from evidence_fw.errors import InputError
from evidence_fw.estimators import EvidenceClassifier, EvidenceRegressor, MixtureDensityRegressor
from evidence_fw.workflow.tracking.settings import TrackingSettings

ESTIMATORS: dict[str, dict[str, Any]] = {
    "mlp": {"regression": EvidenceRegressor, "classification": EvidenceClassifier},
    "mdn": {"regression": MixtureDensityRegressor},
}
GROUPS = ("data", "model", "evidence", "tracking")

# An estimator's other parameters describe the model.
_EVIDENCE = ("schedule", "hessian", "curvature", "optimizer", "max_cycles", "alpha", "beta")
_HYDRA_SPELLINGS = {
    "hydra/launcher": "launcher",
    "hydra.launcher.": "launcher.",
    "hydra.run.dir": "output",
    "hydra.sweep.dir": "output",
}


def key_of(parameter: str) -> str:
    """The setting that gives an estimator's parameter."""
    if parameter == "random_state":
        return "seed"
    return f"{'evidence' if parameter in _EVIDENCE else 'model'}.{parameter}"


@cache
def annotations() -> dict[str, Any]:
    """Every setting's key, with its type."""
    kinds = [kind for by_task in ESTIMATORS.values() for kind in by_task.values()]
    return (
        dict.fromkeys((*GROUPS, "experiment", "launcher", "rank_by"), str)
        | {"output": str | None}
        | {f"data.{field.name}": field.type for field in fields(DataSettings)}
        | {key_of(field.name): field.type for kind in kinds for field in fields(kind)}
        | {f"tracking.{field.name}": field.type for field in fields(TrackingSettings)}
    )


def checked_key(typed: str) -> str:
    """The key's own spelling, or an error that suggests one."""
    key = typed.strip().lstrip("+")
    for spelling, own in _HYDRA_SPELLINGS.items():
        key = key.replace(spelling, own)
    if key.removesuffix(".name") in (*GROUPS, "launcher"):
        return key.removesuffix(".name")
    if key in annotations() or key.startswith("launcher."):
        return key
    elsewhere = [known for known in annotations() if short_name(known) == short_name(key).lower()]
    close = elsewhere or difflib.get_close_matches(key.lower(), annotations(), n=1)
    hint = f"Did you mean {close[0]}?" if close else "`evidence-fw run --show` lists them."
    raise InputError(f"There is no setting {typed!r}. {hint}")


def short_name(key: str) -> str:
    return key.rpartition(".")[2]


def admits(key: str, kind: type) -> bool:
    """Whether the setting's type names `kind`. A launcher converts its settings from text."""
    annotation = annotations().get(key, Any)
    return kind in (get_args(annotation) or [annotation])


def takes_text(key: str) -> bool:
    return not any(admits(key, kind) for kind in (int, float, bool))


def takes_names(key: str) -> bool:
    """Whether the setting takes one piece of text or a list of them."""
    return takes_text(key) and annotations().get(key) not in (str, str | None)


def is_path(key: str) -> bool:
    return key == "output" or (key.startswith("data.") and key.endswith("path"))


def shapes_the_fit(key: str) -> bool:
    """Whether the setting belongs to a job, rather than to how jobs are run and recorded."""
    return key.partition(".")[0] in ("data", "model", "evidence", "seed")


def options(group: str) -> list[str]:
    """The files of a config group, without their suffix."""
    names = (file.name for file in (files("evidence_fw.conf") / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def checked_option(group: str, option: Any) -> str:
    if option not in options(group):
        hint = " For a table of your own, set data.path." if group == "data" else ""
        raise InputError(
            f"{group} must be one of {', '.join(options(group))}; got {option or ''!r}.{hint}"
        )
    return option
