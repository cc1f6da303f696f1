"""Run the tutorial's code as it stands, printing what it prints and keeping its figures.

The picture of the report needs Chromium.
"""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from common import FIGURES
from playwright.sync_api import sync_playwright

from evidence_fw.cli import main

matplotlib.use("agg")
page = (FIGURES.parent / "tutorial.md").read_text(encoding="utf-8")
with TemporaryDirectory() as folder, chdir(folder):
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, {})
    main(["report", "runs/patients"])
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1150, "height": 968})
        tab.goto(Path("runs/patients/report.html").absolute().as_uri())
        tab.screenshot(path="report.png")
    for figure in Path().glob("*.png"):
        print(f"Wrote {shutil.copy(figure, FIGURES / f'tutorial_{figure.name}')}")
