"""One run's settings, checked."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from evidence_fw.data.settings import DataSettings
from evidence_fw.errors import InputError
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import flatten, section


@dataclass(frozen=True)
class Config:
    """Which estimator a family means depends on the task, and only the data can tell that."""

    data: DataSettings
    model: str  # the file of the `model` group
    family: str  # a key of `keys.ESTIMATORS`
    parameters: dict[str, Any]  # of the estimator, by their settings' keys

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Check settings under dotted keys, as far as that is possible without the data."""
        data = DataSettings(**section(settings, "data"))
        parameters = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in settings.items()
            if key in keys.annotations() and key == keys.key_of(_parameter(key))
        }
        if parameters["seed"] is None:
            raise InputError("seed must be a whole number, so that the run can be repeated.")
        data = replace(data, example=None) if data.path else data
        config = cls(data, settings["model.name"], settings["model.family"], parameters)
        config.estimator("regression")
        return config

    @classmethod
    def from_dict(cls, nested: Mapping[str, Any]) -> Self:
        """Read the `config` attribute of a result."""
        return cls.from_settings(flatten(nested))

    def estimator(self, task: str) -> EvidenceEstimator:
        if (kind := keys.ESTIMATORS[self.family].get(task)) is None:
            raise InputError(
                f"model={self.model} needs a numeric target, and this one holds classes. "
                "Use model=mlp."
            )
        own = {keys.key_of(field.name) for field in fields(kind)}
        if foreign := [key for key in self.parameters if key not in own]:
            raise InputError(f"{foreign[0]} does not apply to {task} with model={self.model}.")
        estimator = kind(**{_parameter(key): value for key, value in self.parameters.items()})
        estimator.check_settings()
        return estimator

    def resolved(self, task: str) -> dict[str, Any]:
        """Every setting, defaults included, under its dotted key."""
        parameters = self.estimator(task).get_params()
        return (
            flatten({"data": asdict(self.data)})
            | {"model.name": self.model, "model.family": self.family}
            | {keys.key_of(name): value for name, value in parameters.items()}
        )


def _parameter(key: str) -> str:
    return "random_state" if key == "seed" else keys.short_name(key)
