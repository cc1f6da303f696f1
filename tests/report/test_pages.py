import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
from commands import AWKWARD

import evidence_fw as ef
from evidence_fw.cli import main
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


# Whatever reaches outside the page, its own box or its figure, or hides behind a scroll bar.
CLIPPED = """() => [...document.querySelectorAll("main *")].filter(node => {
    const svg = node.closest("svg"), box = node.getBoundingClientRect();
    if (!box.width || (svg && node.tagName != "text")) return false;
    const frame = (svg ?? document.documentElement).getBoundingClientRect();
    if (box.left < frame.left - 2 || box.right > frame.right + 2) return true;
    if (svg) return box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
    const scrolls = getComputedStyle(node).overflow != "visible";
    return scrolls || (node.clientWidth && node.scrollWidth > node.clientWidth + 1);
}).map(node => node.textContent.slice(0, 60))"""
# In pixels on the screen. Exponents are tspans, and may be smaller.
SMALLEST_TEXT = """() => Math.min(...Array.from(
    document.querySelectorAll("svg text:not(:has(tspan))"),
    node => parseFloat(getComputedStyle(node).fontSize) * Math.hypot(
        node.getScreenCTM().a, node.getScreenCTM().b)))"""
A4_TEXT_WIDTH = 688  # pixels


@contextmanager
def opened(browser, folder):
    """The folder's report, which must ask for nothing, complain of nothing and clip nothing."""
    assert main(["report", str(folder)]) == 0
    page, url, events = browser.new_page(offline=True), (folder / "report.html").as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(url)
    yield page
    assert events == [url]
    assert page.locator("script").count() == 0
    for media, width in (
        ("screen", 1280),
        ("screen", 768),
        ("screen", 390),
        ("print", A4_TEXT_WIDTH),
    ):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CLIPPED) == [], (media, width)
        assert page.evaluate(SMALLEST_TEXT) >= 10, (media, width)
    # On paper every table is a table, whose heading repeats on each page.
    displays = page.locator("thead").evaluate_all(
        "all => all.map(n => getComputedStyle(n).display)"
    )
    assert set(displays) == {"table-header-group"}


def column(page, heading, index):
    """One column of the first table after a heading."""
    table = page.get_by_role("heading", name=heading).locator("xpath=following::table[1]")
    return table.locator(f"td:nth-child({index + 1})").all_text_contents()


def test_a_run_in_the_browser(browser, single):
    metrics = ef.load(single).result_["metrics"]
    with opened(browser, single) as page:
        assert f"{metrics['test_coverage_90'].item():.0%}" in page.inner_text(".tiles")
        assert f"matter most are, in order: {AWKWARD}" in page.inner_text(".findings")
        for name in (AWKWARD, "質量 $m$"):
            assert name in page.locator("td").all_text_contents()
            assert name in page.locator("svg text").all_text_contents()
        heights = [svg.bounding_box()["height"] for svg in page.locator("figure svg").all()]
        assert len(heights) >= 5
        assert min(heights) > 200


def test_an_inverse_problem_in_the_browser(browser, branches):
    with opened(browser, branches) as page:
        assert "several peaks" in page.locator(".findings li").first.inner_text()
        drawn = " ".join(page.locator("svg text").all_text_contents())
        assert "Every answer for row" in drawn
        assert "Observed against predicted" not in drawn


def test_long_class_names_in_the_browser(browser, run, table):
    grades = [f"Austenitic stainless steel, grade {n}, solution annealed" for n in (304, 316, 321)]
    steels = table.assign(steel=pd.qcut(table["mass"], 3, grades))
    with opened(browser, run(["dose", "mass", "grade", "steel"], table=steels)) as page:
        assert set(grades) < set(page.locator("td").all_text_contents())
        matrix = page.locator("svg", has_text="rows by class").text_content()
        assert all(number in matrix for number in ("304", "316", "321"))


def test_a_sweep_in_the_browser(browser, sweep):
    evidence = ef.open_sweep(sweep)["log_evidence"]
    with opened(browser, sweep) as page:
        for group, target in enumerate(["mass", "dose"], 1):
            best_first = sorted(evidence.sel(target=target).values, reverse=True)
            assert column(page, f"Group {group}", 2) == [f"{value:.1f}" for value in best_first]
        assert column(page, "Failures", 1) == ["2"]
        assert AWKWARD in column(page, "Failures", 2)[0]


def test_a_notebook_shows_a_sweeps_ranking_and_a_part_of_it_as_plain_xarray(sweep):
    opened = ef.open_sweep(sweep)
    shown = opened._repr_html_()
    assert "4 finished, 2 failed" in shown
    assert shown.count("Ranked by") == 2
    assert opened.sel(target="mass")._repr_html_().count("Ranked by") == 1
    assert "Ranked by" not in opened[["log_evidence"]]._repr_html_()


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
