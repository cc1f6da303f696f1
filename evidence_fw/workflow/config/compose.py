"""Hydra's composition of the files in `conf/`, as plain dictionaries."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from evidence_fw.workflow.config import keys


def compose(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, by dotted key, of the chosen groups' files with the other choices on top.

    Values are laid on afterwards, so that Hydra never reads a user's text as an interpolation, and
    a sweep pays for one composition per choice of groups rather than one per job.
    """
    groups = [key for key in keys.GROUPS if key in chosen]
    words = tuple(f"{group}={keys.checked_option(group, chosen[group])}" for group in groups)
    return _files(words) | {key: value for key, value in chosen.items() if key not in groups}


def load(name: str, overrides: Sequence[str]) -> DictConfig:
    return loader().load_configuration(name, list(overrides), RunMode.RUN, from_shell=False)


@cache
def loader() -> ConfigLoader:
    # Hydra's public entry points claim a global, which a caller's own Hydra program may hold.
    setup_globals()
    return ConfigLoaderImpl(create_config_search_path("pkg://evidence_fw.conf"))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        key = prefix + name
        flat |= flatten(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        group, _, name = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[name] = value
    return nested


def section(flat: Mapping[str, Any], group: str) -> dict[str, Any]:
    """One group's settings, without the group's name."""
    prefix = f"{group}."
    return {key.removeprefix(prefix): v for key, v in flat.items() if key.startswith(prefix)}


@cache
def _files(words: tuple[str, ...]) -> dict[str, Any]:
    config = load("config", words)
    own: Any = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    settings: Any = OmegaConf.to_container(own, resolve=True)
    return {"model.name": config.hydra.runtime.choices.model} | flatten(settings)
