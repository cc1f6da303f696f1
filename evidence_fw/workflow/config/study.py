"""A study file: plain YAML with the command line's keys, and those to vary under `sweep`.

It is read as a tree of text, since YAML's own types would turn a column named `no` or `1.10` into
something else, and let a repeated key replace the first in silence.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from evidence_fw.errors import InputError
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.values import absolute, parse_values

_SWEEP = "sweep."


def read_study(path: Path) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The fixed settings and the swept ones. Paths in the file start from the file's folder."""
    fixed: dict[str, Any] = {}
    swept: dict[str, list[Any]] = {}
    for typed, node in _entries(_document(path)):
        try:
            key = keys.checked_key(typed.removeprefix(_SWEEP))
            varies = typed.startswith(_SWEEP)
            if key in (swept if varies else fixed):
                raise InputError(f"{key} is set twice.")
            if varies:
                swept[key] = _sweep(key, node, path.parent)
            else:
                fixed[key] = _value(key, node, path.parent)
        except InputError as error:
            raise InputError(f"{path}, line {node.start_mark.line + 1}: {error}") from error
    return {key: value for key, value in fixed.items() if key not in swept}, swept


def _document(path: Path) -> MappingNode:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. Settings are written key=value.")
    try:
        document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}, is not valid YAML: {error.problem}. Indents and the gap after a "
            "colon must be plain spaces, not tabs or no-break spaces."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
    if not isinstance(document, MappingNode):
        raise InputError(f"{path} must hold settings such as `model: mdn`, one on each line.")
    return document


def _entries(mapping: MappingNode, prefix: str = "") -> Iterator[tuple[str, Node]]:
    for name, node in mapping.value:
        key = f"{prefix}{name.value}"
        if isinstance(node, MappingNode):
            yield from _entries(node, f"{key}.")
        elif not (key in ("sweep", *keys.GROUPS) and _is_null(node)):
            yield key, node


def _sweep(key: str, node: Node, base: Path) -> list[Any]:
    if isinstance(node, ScalarNode) and not keys.takes_text(key):
        return parse_values(key, node.value, True, base)
    items = node.value if isinstance(node, SequenceNode) else [node]
    if not items:
        raise InputError(f"{key} has no values to sweep.")
    return [_value(key, item, base) for item in items]


def _value(key: str, node: Node, base: Path) -> Any:
    if isinstance(node, SequenceNode) and (keys.takes_names(key) or key == "model.hidden"):
        return [
            _text(key, item) if keys.takes_text(key) else _value(key, item, base)
            for item in node.value
        ]
    if _is_null(node):
        return None
    text = _text(key, node)
    if keys.takes_text(key):
        return absolute(text, base) if keys.is_path(key) else text
    if keys.admits(key, bool):
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    value, *others = parse_values(key, text, False, base)
    if others:
        raise _takes_one(key)
    return value


def _text(key: str, node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise _takes_one(key)
    return node.value


def _takes_one(key: str) -> InputError:
    return InputError(f"{key} takes one value here. To try several, list them under `sweep:`.")


def _is_null(node: Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"
