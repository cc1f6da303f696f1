import re
import shutil
from contextlib import contextmanager

import pytest
from commands import AWKWARD

import evidence_fw as ef
from evidence_fw.cli import main
from evidence_fw.report.run_page import run_page
from evidence_fw.report.sweep_page import sweep_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def single(run):
    return run([AWKWARD, "dose", "質量 $m$", "mass"], "model.hidden=auto")


@pytest.fixture(scope="module")
def sweep(run):
    """Two groups of two jobs, and two jobs that fail."""
    return run([AWKWARD, "dose", "mass"], "-m", "data.target=mass,dose,absent", "model.hidden=1,3")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, folder):
    """The folder's report, which must ask for nothing, complain of nothing and fit a phone."""
    assert main(["report", str(folder)]) == 0
    page, url, events = browser.new_page(offline=True), (folder / "report.html").as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(url)
    yield page
    assert events == [url]
    assert page.locator("script").count() == 0
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def column(page, heading, index):
    """One column of the first table after a heading."""
    table = page.get_by_role("heading", name=heading).locator("xpath=following::table[1]")
    return table.locator(f"td:nth-child({index + 1})").all_text_contents()


def test_a_run_in_the_browser(browser, single):
    with opened(browser, single) as page:
        assert f"{ef.load(single).log_evidence_:.1f}" in page.inner_text(".tiles")
        for name in (AWKWARD, "質量 $m$"):
            assert name in page.locator("td").all_text_contents()
            assert name in page.locator("svg text").all_text_contents()
        figures = page.locator("figure svg").all()
        assert [figure.bounding_box()["height"] > 200 for figure in figures] == [True] * 5


def test_a_sweep_in_the_browser(browser, sweep):
    evidence = ef.open_sweep(sweep)["log_evidence"]
    with opened(browser, sweep) as page:
        for group, target in enumerate(["mass", "dose"], 1):
            best_first = sorted(evidence.sel(target=target).values, reverse=True)
            assert column(page, f"Group {group}", 2) == [f"{value:.1f}" for value in best_first]
        assert column(page, "Failures", 1) == ["2"]
        assert AWKWARD in column(page, "Failures", 2)[0]


def test_candidates_are_ranked_with_their_hyperprior(single):
    result = ef.load(single).result_
    candidates = result["candidates"]
    last = candidates["log_evidence"].values.argmin()
    candidates["log_hyperprior"].values[last] = 1e4
    first_cell = re.search(r"Candidates</h3>.*?<td.*?>(.*?)</td>", run_page(result), re.DOTALL)
    assert (
        first_cell[1] == candidates["candidate"].values[last] != candidates["candidate"].values[0]
    )


def test_a_sweep_with_nothing_finished_lists_its_failures(sweep):
    page = sweep_page(ef.open_sweep(sweep).sel(target=["absent"]))
    assert "which the table lacks" in page
    assert "<svg" not in page


def test_mistakes_get_a_message_and_touch_nothing(single, tmp_path, capsys):
    result = (single / "result.nc").read_bytes()
    assert main(["report", str(single), "-o", str(single / "result.nc")]) == 1
    assert "must end in .html" in capsys.readouterr().err
    assert (single / "result.nc").read_bytes() == result
    assert main(["report", str(tmp_path)]) == 1
    assert "There is no result" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
