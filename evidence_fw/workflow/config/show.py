"""A request with its defaults, as a study file or as Hydra's `--cfg` prints it."""

import json
from typing import Any

import yaml

from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import flatten, nest
from evidence_fw.workflow.config.request import Request
from evidence_fw.workflow.config.values import is_path, literal
from evidence_fw.workflow.config.words import UNSET


def as_study(request: Request) -> str:
    first = next(request.grid())
    # A swept group's files differ in what they set, so the jobs have no defaults in common.
    if any(map(request.is_group, request.swept)):
        settings = {key: value for key, value in request.fixed.items() if value is not UNSET}
    else:
        settings = request.unresolved(first)
        settings = {k: v for k, v in settings.items() if k not in request.swept and v != "???"}
        settings |= {key: v for key, v in request.fixed.items() if key.startswith("launcher")}
    paths = {k: v for k, v in settings.items() if is_path(k) and "${" not in str(v)}
    settings |= literal(request.words.located(paths))
    swept = {"sweep": request.swept} if request.swept else {}
    groups = (*keys.GROUPS, "experiment")
    head = "".join(f"# {group}={'|'.join(request.composer.options(group))}\n" for group in groups)
    return head + _yaml(_public(request, settings) | swept)


def as_config(request: Request, part: str, resolved: bool) -> str:
    """The first job's settings ("job"), Hydra's own ("hydra"), or "all"."""
    settings = request.unresolved(first := next(request.grid()))
    if resolved:
        settings |= request.settings(first) | request.common
    job = nest(_public(request, settings)) | ({"sweep": request.swept} if request.swept else {})
    own = {"hydra": request.composed(first)["hydra"]}
    return _yaml({"job": job, "hydra": own, "all": own | job}[part])


def _public(request: Request, settings: dict[str, Any]) -> dict[str, Any]:
    shown = dict(sorted(flatten(settings).items(), key=lambda item: item[0].partition(".")[0]))
    if shown.get("tracking.uri"):
        shown["tracking.uri"] = literal(request.tracking.public_address)
    return shown


def _yaml(settings: dict[str, Any]) -> str:
    plain = json.loads(json.dumps(settings, default=str))  # YAML has lists, but no tuples
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
