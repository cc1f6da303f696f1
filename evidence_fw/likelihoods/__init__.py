"""Likelihoods: the loss and its derivatives with respect to the network's outputs.

Each module here defines one, and the module's name is its name in settings and results.
"""

import pkgutil
from importlib import import_module

from evidence_fw.likelihoods.base import Likelihood


def available() -> dict[str, type[Likelihood]]:
    """Every likelihood by name. Adding a module adds a likelihood."""
    modules = (import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__))
    classes = (kind for module in modules for kind in vars(module).values())
    return {
        kind.name(): kind
        for kind in classes
        if isinstance(kind, type) and issubclass(kind, Likelihood) and kind is not Likelihood
    }


__all__ = ["Likelihood", "available"]
