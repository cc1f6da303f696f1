"""The text after `key=`. Numbers follow Hydra's grammar; names and paths stay as typed."""

import os
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from evidence_fw.errors import InputError
from evidence_fw.workflow.config import keys


def parse_values(key: str, text: str, sweeping: bool, base: Path) -> list[Any]:
    """The one value that `text` gives, or the several of a sweep. Paths start from `base`."""
    if not keys.takes_text(key):
        return _parse_numbers(key, text)
    may_vary = sweeping or key in keys.GROUPS
    is_one_file = keys.is_path(key) and os.path.exists(absolute(text, base))  # noqa: PTH110
    pieces = _split(text) if may_vary and keys.shapes_the_fit(key) and not is_one_file else [text]
    # A comma before a space is punctuation, as in "Mass, dry", and a lone one is a delimiter.
    if not all(pieces) or any(piece.startswith(" ") for piece in pieces):
        pieces = [text]
    return [_parse_text(key, piece, base) for piece in pieces]


def absolute(path: str, base: Path) -> str:
    return str(base.absolute() / os.path.expanduser(path))  # noqa: PTH111


def label(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(label, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _parse_numbers(key: str, text: str) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"value={text.strip() or 'null'}")
        values = list(
            override.sweep_iterator() if override.is_sweep_override() else [override.value()]
        )
    except HydraException as error:
        raise InputError(
            f"{key}={text} is not a number, a word, a list such as [16,16], "
            "or a sweep such as 1,2,3 or range(5)."
        ) from error
    if not values:
        raise InputError(f"{key}={text} gives no values.")
    return [_plain(key, value) for value in values]


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(key, item) for item in value]
    if isinstance(value, dict) or (isinstance(value, bool) and not keys.admits(key, bool)):
        raise InputError(f"{key} cannot be {label(value)}.")
    if isinstance(value, QuotedString):
        return value.text
    # 1 and 1.0 are one setting, and 0.1 + 0.2 in a range is 0.3.
    is_real = type(value) in (int, float) and keys.admits(key, float)
    return float(f"{value:.15g}") if is_real else value


def _parse_text(key: str, text: str, base: Path) -> Any:
    if text in ("", "null"):
        return None
    if keys.takes_names(key) and text.startswith("[") and text.endswith("]"):
        return [_unquoted(item.strip()) for item in _split(text[1:-1]) if item.strip()]
    return absolute(_unquoted(text), base) if keys.is_path(key) else _unquoted(text)


def _split(text: str) -> list[str]:
    """Cut at the commas that are outside brackets and quotes."""
    pieces, depth, quote = [""], 0, ""
    for character in text:
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and pieces[-1].strip()[-1:] in ("", "[", ","):
            quote = character
        elif character == "," and depth <= 0:
            pieces.append("")
            continue
        else:
            depth += (character in "([") - (character in ")]")
        pieces[-1] += character
    return pieces


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text
