"""docs/tracking.md works as written, from an empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/tracking.md"


def test_the_examples_run_and_leave_no_stray_store(cli):
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    assert [language for language, _ in blocks] == ["sh", "python", "sh"]
    for language, text in blocks:
        if language == "python":
            assert b"y_mean" in subprocess.check_output([sys.executable, "-c", text])
        else:
            done = cli(*shlex.split(text)[1:])
            assert (done.status, "Not logged" in done.out) == (0, False)
    assert not Path("mlflow.db").exists()
