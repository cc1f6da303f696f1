"""A request with all its defaults, written as a study file."""

import json
from dataclasses import asdict

import yaml

from evidence_fw.data.dataset import load_dataset
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import flatten, nest
from evidence_fw.workflow.config.request import Request


def as_study(request: Request) -> str:
    config, tracking = request.config(next(request.grid())), request.tracking
    settings = config.resolved(load_dataset(config.data).task)
    if any(key in keys.GROUPS for key in request.swept):  # its files differ in what they set
        settings = {key: value for key, value in request.fixed.items() if key in settings}
    settings |= flatten({"tracking": asdict(tracking)})
    settings |= {"tracking.uri": tracking.uri and tracking.public_address}
    settings |= {key: request.settings[key] for key in ("output", "rank_by")}
    study = nest({k: v for k, v in settings.items() if k not in (*request.swept, "model.family")})
    study |= {key: value for key, value in request.fixed.items() if key.startswith("launcher")}
    study |= {"sweep": request.swept} if request.swept else {}
    groups = (*keys.GROUPS, "experiment")
    choices = "".join(f"# {group}={'|'.join(keys.options(group))}\n" for group in groups)
    # JSON turns tuples into the lists that YAML has.
    return choices + yaml.safe_dump(
        json.loads(json.dumps(study)), sort_keys=False, allow_unicode=True
    )
