"""A predictor as the `/posterior` nodes of a result, and back."""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import xarray as xr

from evidence_fw.activations import Activation
from evidence_fw.arrays import Array
from evidence_fw.auto.calibration import Calibration
from evidence_fw.curvature import Posterior
from evidence_fw.curvature.forms import POSTERIORS, form_of
from evidence_fw.data.encoding import Encoder
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.fitted.scaling import Scaling, Targets
from evidence_fw.likelihoods import Likelihood, restored, stored_fields
from evidence_fw.model import Model
from evidence_fw.network import Network
from evidence_fw.priors import Prior


def predictor_nodes(predictor: Predictor) -> dict[str, xr.Dataset]:
    inputs, targets = predictor.inputs, predictor.targets
    shared = xr.Dataset(
        {f"input_{name}": ("feature", values) for name, values in vars(inputs).items()}
        | {"narrowing": ("target", predictor.calibration.narrowing)}
        | {"input_bounds": (("bound", "feature"), predictor.bounds)},
        coords={"target": list(targets.names)},
        attrs={"flat": int(targets.flat), "tail": predictor.calibration.tail},
    )
    if targets.scaling is not None:
        shared.update({f"target_{k}": ("target", v) for k, v in vars(targets.scaling).items()})
    if targets.classes is not None:
        # JSON keeps each label's type, which netCDF would not for booleans or objects.
        shared.attrs |= {"classes": to_json(targets.classes), "dtype": str(targets.classes.dtype)}
    nodes = {"encoding": predictor.encoder.to_dataset(), "posterior": shared}
    for member, posterior in enumerate(predictor.posteriors):
        nodes[f"posterior/member_{member}"] = _member_node(posterior)
    return nodes


def read_predictor(tree: xr.DataTree) -> Predictor:
    shared = tree["posterior"].dataset
    scaling = classes = None
    if "classes" in shared.attrs:
        classes = np.array(json.loads(shared.attrs["classes"]), shared.attrs["dtype"])
    else:
        scaling = Scaling(shared["target_offset"].values, shared["target_scale"].values)
    return Predictor(
        Encoder.from_dataset(tree["encoding"].to_dataset()),
        Scaling(*(shared[f"input_{field.name}"].values for field in fields(Scaling))),
        Targets(tuple(map(str, shared["target"].values)), bool(shared.flat), scaling, classes),
        [
            _read_member(tree[f"posterior/member_{member}"].to_dataset(), weights)
            for member, weights in enumerate(tree["fit"].dataset["weights"].values)
        ],
        Calibration(shared["narrowing"].values, float(shared.attrs["tail"])),
        shared["input_bounds"].values,
    )


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """A user's likelihood class or activation is stored by its name."""
    if isinstance(value, type) and issubclass(value, Likelihood):
        return value.name()
    return value.name if isinstance(value, Activation) else value.tolist()


def _member_node(posterior: Posterior) -> xr.Dataset:
    model = posterior.model
    arrays: dict[str, Array] = {}
    for field in fields(posterior)[1:]:
        value = getattr(posterior, field.name)
        if isinstance(value, list):
            arrays |= {f"{field.name}_{index}": block for index, block in enumerate(value)}
        else:
            arrays[field.name] = value.T[_upper(len(value))] if field.name == "factor" else value
    variables = {
        name: ([f"{name}_axis_{axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    return xr.Dataset(
        {"alpha": ("group", model.prior.alpha), "weight_group": ("weight", model.prior.group)}
        | variables,
        coords={"group": list(model.prior.names)},
        attrs={
            "form": form_of(posterior),
            "network": to_json(asdict(model.network)),
            "likelihood": model.likelihood.name(),
            "likelihood_fields": to_json(stored_fields(model.likelihood)),
        },
    )


def _read_member(node: xr.Dataset, weights: Array) -> Posterior:
    network = Network(**_from_json(node.attrs["network"], tuple))
    model = Model(
        network,
        restored(node.attrs["likelihood"], _from_json(node.attrs["likelihood_fields"], np.array)),
        Prior(
            tuple(map(str, node["group"].values)), node["weight_group"].values, node.alpha.values
        ),
        weights[: network.n_weights],
    )
    kind, arrays = POSTERIORS[node.attrs["form"]], dict[str, Any]()
    for name in (field.name for field in fields(kind)[1:]):
        if name in node:
            arrays[name] = _unpacked(node[name].values) if name == "factor" else node[name].values
        else:
            n_blocks = sum(str(variable).startswith(name) for variable in node.data_vars)
            arrays[name] = [node[f"{name}_{index}"].values for index in range(n_blocks)]
    return kind(model, **arrays)


def _from_json(text: str, sequence: Any) -> dict[str, Any]:
    return {k: sequence(v) if isinstance(v, list) else v for k, v in json.loads(text).items()}


def _upper(size: int) -> Array:
    return ~np.tri(size, k=-1, dtype=bool)


def _unpacked(columns: Array) -> Array:
    """A lower triangular matrix from its columns, laid end to end."""
    size = int(np.sqrt(2 * len(columns)))
    transposed = np.zeros((size, size))
    transposed[_upper(size)] = columns
    return transposed.T
