import re
import shlex
from pathlib import Path

import pytest

from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.sweep.launcher import Launcher

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["configuration.md", "sweeps.md"])
def test_the_examples_run(cli, page, monkeypatch, store_uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri)
    monkeypatch.setenv("MPLBACKEND", "agg")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "yaml":
            name = text.split()[1]
            Path(name).write_text(text, "utf-8")
            Launcher(read_request([name]))
        else:
            for _, command, *words in map(shlex.split, text.splitlines()):
                done = cli(command, *words, *["tracking=off"] * (command == "run"))
                assert (done.status, done.err) == (0, "")
