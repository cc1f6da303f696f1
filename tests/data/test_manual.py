"""The examples in docs/data.md run as they stand."""

import re
import shlex
from pathlib import Path

import pandas as pd

from evidence_fw.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"cat > (\S+) <<END\n(.*?)END", PAGE, re.DOTALL):
        Path(name).write_text(text)
    for command in re.findall(r"^evidence-fw (.*)", PAGE, re.MULTILINE):
        assert main(shlex.split(command)) == 0
    assert "unseen category in Soil" in pd.read_csv("predictions.csv")["prediction_flags"].item()


def test_the_python():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, {})
