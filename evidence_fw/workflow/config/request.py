"""What a command asks for: fixed settings, swept ones, and where the results go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

from evidence_fw.errors import InputError
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import compose, section
from evidence_fw.workflow.config.schema import Config
from evidence_fw.workflow.config.study import read_study
from evidence_fw.workflow.config.values import label, parse_values
from evidence_fw.workflow.tracking.settings import TrackingSettings

MULTIRUN = ("-m", "--multirun")


@dataclass
class Request:
    fixed: dict[str, Any] = field(default_factory=dict)
    swept: dict[str, list[Any]] = field(default_factory=dict)
    is_sweep: bool = False
    study: str | None = None  # the study file's name

    def lay_on(self, fixed: dict[str, Any], swept: dict[str, list[Any]]) -> None:
        """Add settings, which replace earlier ones whether those were fixed or swept."""
        self.fixed = {key: v for key, v in self.fixed.items() if key not in swept} | fixed
        self.swept = {key: v for key, v in self.swept.items() if key not in fixed} | swept

    def grid(self) -> Iterator[dict[str, Any]]:
        """Each job's swept values. The last setting varies fastest."""
        for values in product(*self.swept.values()):
            yield dict(zip(self.swept, values, strict=True))

    def config(self, point: dict[str, Any] | None = None) -> Config:
        return Config.from_settings(compose(self.fixed | (point or {})))

    @property
    def settings(self) -> dict[str, Any]:
        """What all jobs have in common."""
        return compose(self.fixed)

    @property
    def output(self) -> Path | None:
        return Path(output) if (output := self.settings["output"]) else None

    @property
    def tracking(self) -> TrackingSettings:
        return TrackingSettings(**section(self.settings, "tracking"))


def read_request(words: Sequence[str]) -> Request:
    """Read `-m`, study files and `key=value` words, in any order. The words win over the files."""
    request = Request(is_sweep=any(word in MULTIRUN for word in words))
    studies, assignments = [], {}
    for word in (word for word in words if word not in MULTIRUN):
        key, equals, text = word.partition("=")
        if equals and not (word.endswith((".yaml", ".yml")) and Path(word).is_file()):
            assignments[keys.checked_key(key)] = text
        else:
            studies.append(_study_file(word))
    if "experiment" in assignments:
        name = keys.checked_option("experiment", assignments.pop("experiment"))
        studies.insert(0, Path(str(files("evidence_fw.conf") / "experiment" / f"{name}.yaml")))

    for path in studies:
        request.lay_on(*read_study(path))
        request.study, request.is_sweep = path.stem, request.is_sweep or bool(request.swept)
    for key, text in assignments.items():
        values = parse_values(key, text, request.is_sweep, Path.cwd())
        request.lay_on(*(({key: values[0]}, {}) if len(values) == 1 else ({}, {key: values})))
    _check(request)
    return request


def read_options(words: Sequence[str], group: str) -> dict[str, Any]:
    """The `key=value` words of a command that takes only one group's settings."""
    request = read_request(words)
    if request.is_sweep or any(not key.startswith(f"{group}.") for key in request.fixed):
        raise InputError(f"This command takes only {group}.* settings.")
    return section(request.fixed, group)


def _study_file(word: str) -> Path:
    if word.startswith("-"):
        raise InputError(f"There is no option {word}. Settings are written key=value.")
    if not word.lower().endswith((".yaml", ".yml")):
        raise InputError(
            f"{word!r} is neither key=value nor a .yaml study file. A table is given as "
            'data.path=FILE, and a value with spaces needs quotes: data.target="Body Mass".'
        )
    return Path(word).expanduser()


def _check(request: Request) -> None:
    if "experiment" in request.fixed:
        raise InputError("experiment names a built-in study, so a study file cannot set it.")
    for key, values in request.swept.items():
        if not request.is_sweep:
            raise InputError(f"{key} has several values. Add -m to run a sweep over them.")
        if not keys.shapes_the_fit(key):
            raise InputError(f"{key} cannot be swept: it is the same for a whole sweep.")
        if len(set(map(label, values))) < len(values):
            raise InputError(f"{key} lists a value twice: {label(values)}.")
        for option in values if key in keys.GROUPS else ():
            keys.checked_option(key, option)
    if not request.is_sweep and any(key.startswith("launcher") for key in request.fixed):
        raise InputError("A launcher runs the jobs of a sweep. Add -m, even for a single job.")
