"""A result cut down to what prediction needs, for a model that leaves its owner's hands."""

import xarray as xr

from evidence_fw.results.view import Result

# Lists of what stays, so that whatever a later format adds is left out until it is named here.
NODES = ("encoding", "fit", "posterior")
ATTRIBUTES = (
    *("format_version", "estimator", "task", "settings", "policy", "seed", "versions"),
    *("named_columns", "approximation", "training_hash", "holds_training_inputs"),
)
_REVEALING = {
    "kernel": "The training targets can be roughly recovered from its kernel member. Fit with "
    "model.kernel=false (kernel=False in Python) to leave that member out.",
    "data_space": "A network's posterior in data space holds those inputs. Fit with "
    "evidence.curvature=dense (curvature='dense' in Python) to do without them.",
    "forest": "The thresholds and votes of its decision trees each come from a few training rows.",
}


def for_prediction(tree: xr.DataTree) -> xr.DataTree:
    """The model alone: no values or scores of single rows, and no paths, notes or messages."""
    attrs = {name: tree.attrs[name] for name in ATTRIBUTES if name in tree.attrs}
    attrs |= {"model_only": 1, "description": _description(Result(tree))}
    return xr.DataTree(xr.Dataset(attrs=attrs), {name: tree.children[name] for name in NODES})


def _description(result: Result) -> str:
    text = (
        f"An evidence_fw {result.estimator}. It holds the fitted posterior, the names of the "
        "columns, each column's range and typical values, and the labels of categories. "
    )
    forms = {node.attrs.get("form") for node in result.tree["posterior"].subtree}
    if result.holds_training_inputs:
        text += "It also holds the inputs of the training rows, which its posterior needs."
    else:
        text += "It holds no rows of the training table."
    return " ".join([text, *(warning for form, warning in _REVEALING.items() if form in forms)])
