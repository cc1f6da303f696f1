"""A request with its defaults, written as a study file."""

import json
from dataclasses import asdict
from typing import Any

import yaml

from evidence_fw.data.dataset import load_dataset
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import flatten
from evidence_fw.workflow.config.request import Request


def as_study(request: Request) -> str:
    settings = dict(request.fixed)
    # A swept group's files differ in what they set, so the jobs have no defaults in common.
    if not any(key in keys.GROUPS for key in request.swept):
        settings = _with_defaults(request) | {
            key: value for key, value in settings.items() if key.startswith("launcher")
        }
    if settings.get("tracking.uri"):
        settings["tracking.uri"] = request.tracking.public_address
    if request.swept:
        settings["sweep"] = request.swept
    groups = (*keys.GROUPS, "experiment")
    choices = "".join(f"# {group}={'|'.join(keys.options(group))}\n" for group in groups)
    plain = json.loads(json.dumps(settings))  # YAML has lists, but no tuples
    return choices + yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def _with_defaults(request: Request) -> dict[str, Any]:
    config = request.config(next(request.grid()))
    settings = config.resolved(load_dataset(config.data).task)
    settings |= flatten({"tracking": asdict(request.tracking)})
    settings |= {key: request.settings[key] for key in ("output", "rank_by")}
    shown = (key for key in settings if key not in (*request.swept, "model.family"))
    return {key: settings[key] for key in sorted(shown, key=lambda key: key.partition(".")[0])}
