"""Names for runs and their folders."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from evidence_fw.workflow.config.keys import short_name
from evidence_fw.workflow.config.values import label


def describe(settings: Mapping[str, Any], separator: str = " ") -> str:
    """Such as `hidden=8 seed=1`."""
    return separator.join(f"{short_name(key)}={label(value)}" for key, value in settings.items())


def folder_name(text: str) -> str:
    """A name that any file system and shell accepts, and that differs where the text does."""
    return text if plain(text) == text else f"{plain(text)}-{digest(text)}"


def plain(text: str) -> str:
    return re.sub(r"[^\w=,.+-]+", "_", text).encode()[:120].decode(errors="ignore").strip("._")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
