"""The two reports of the test study, in a real browser."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="chromium is not on the PATH")

# Scrolls to two opposite corners of an image, and checks that it is the topmost element there.
IS_FULLY_VISIBLE = """image => {
  const seen = (block, inline) => {
    image.scrollIntoView({block, inline});
    const box = image.getBoundingClientRect();
    const x = inline == "start" ? box.left + 2 : box.right - 2, y = block == "start" ? box.top + 2 : box.bottom - 2;
    return document.elementFromPoint(x, y) === image;
  };
  const undistorted = Math.abs(image.width / image.height * image.naturalHeight / image.naturalWidth - 1) < 0.02;
  return image.naturalWidth > 0 && undistorted && seen("start", "start") && seen("end", "end");
}"""
# Follows each link within the page, from a page with every section closed. Returns those without a visible target.
FIND_DEAD_LINKS = """() => {
  const links = new Map([...document.querySelectorAll('a[href^="#"]')].map(a => [a.getAttribute("href"), a]));
  return [...links].filter(([href, link]) => {
    document.querySelectorAll("details[open]").forEach(each => each.open = false);
    link.click();
    return !document.getElementById(href.slice(1))?.checkVisibility();
  }).map(([href]) => href);
}"""

LIST_OVERFLOWING = (
    "grids => grids.filter(x => x.scrollWidth > x.clientWidth).map(x => x.textContent.slice(0, 80))"
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser):
    """A laptop-sized viewport. The test fails on a script error, or on a request to any host."""
    errors = []
    page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
    yield page
    page.close()
    assert errors == []


def test_the_first_screen_says_what_was_run_and_found(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    scores = pd.read_csv(finished.results / "accuracy.csv").query("test == 'random' and model == 'cnn'")
    expected_texts = [
        "80 training and 20 test states",
        "commit",
        f"{scores['accuracy'].mean():.2f}",
        "Best on each",
        "Published, on other data",
        "On the same test rows",
        "claims: not tested here",
    ]
    parts = [page.get_by_text(text).first for text in expected_texts]
    parts += [page.locator(".findings img"), page.locator(".findings table").last]
    for box in (part.bounding_box() for part in parts):
        assert box["y"] + box["height"] <= 720
    assert page.locator("td").get_by_text("not tested here").count() == 0
    predictor = pd.read_csv(finished.results / "accuracy.csv").query(
        "test == 'random' and model == 'predictor'"
    )
    assert f"has {predictor['accuracy'].mean():.2f}% to" in page.locator(".findings").inner_text()


def test_a_reader_selects_a_model_and_sees_its_score_interval_and_errors(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    scores = pd.read_csv(finished.results / "accuracy.csv", index_col=["model", "m", "test"])
    errors = pd.read_csv(finished.results / "tables/generated/misclassified.csv")
    for name, m in [("MLP", 3), ("SVM", 2), ("Predictor", 3)]:
        page.select_option("select[name=Model]", name)
        page.select_option("select[name=m]", str(m))
        panel, row = page.locator(".panel:visible"), scores.loc[name.lower(), m, "random"]
        states = errors.loc[(errors["model"] == name.lower()) & (errors["m"] == m), "state"]
        assert panel.locator("tbody tr").first.locator("td").all_text_contents()[:4] == [
            "Test rows",
            f"{row.accuracy:.2f} ({row.low:.2f}, {row.high:.2f})",
            str(len(states)),
            "20",
        ]
        assert panel.get_by_text("against the threshold for m settings").is_visible()
        listed = panel.locator("section", has_text="errors farthest").locator("td:first-child")
        assert listed.all_text_contents() == list(map(str, states[:8]))


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 360), ("screen", 768), ("screen", 1280), ("print", 680)]
)
def test_every_table_fits_without_scrolling(finished, page, media, width):
    """680 pixels are the 180 mm between the margins of an A4 page."""
    page.goto((finished.results / "report.html").as_uri())
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 720})
    page.evaluate(
        "document.querySelectorAll('details, .panel').forEach(x => { x.open = true; x.hidden = false })"
    )
    assert page.locator(".grid").evaluate_all(LIST_OVERFLOWING) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_cell_shows_a_raw_key_or_float(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    cells = page.locator(".grid td, .grid th, section h3").all_text_contents()
    raw = r"nan|NaN|None|inf|[-−]0(\.0*)?|-?\d*\.0*[1-9]\d{7,}.*|cv|random|werner(_m)?|not_steerable|t_steerable.*"
    assert len(cells) > 1000 and [cell for cell in cells if re.fullmatch(raw, cell)] == []


def test_every_figure_is_in_full_and_every_table_has_rows(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    images = page.locator("figure img").all()
    assert len(images) == len(list(finished.results.rglob("*.png")))
    for width in (1280, 420):
        page.set_viewport_size({"width": width, "height": 720})
        assert all(image.evaluate(IS_FULLY_VISIBLE) for image in images)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    for name in ("controls.csv", "check/one_way.csv", "tables/generated/appendix_c.csv", "tables/audit.csv"):
        assert page.locator(f'[id="{name}"] .grid tbody tr').count() > 0


def test_everything_can_be_clicked(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    for control in page.locator("nav a, summary").all():
        control.click(force=True)
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate(FIND_DEAD_LINKS) == []

    contents = {path.name: path.read_bytes() for path in finished.results.rglob("*") if path.is_file()}
    for link in page.locator("a[download]").all():
        with page.expect_download() as started:
            link.click(delay=120)  # Chromium silently drops the eleventh download in a second
        assert Path(started.value.path()).read_bytes() == contents[started.value.suggested_filename]


def test_a_figure_leads_to_its_script_settings_and_inputs(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    figure = page.locator('[id="figures/generated/figure5"]')
    figure.get_by_text("Script, settings and inputs").click()
    figure.get_by_text("scripts/plot_boundaries.py").click()
    script = (finished.root / "scripts/plot_boundaries.py").read_text(encoding="utf-8")
    assert page.locator(":target pre").inner_text() == script
    page.locator(":target").get_by_text("eprsteer/plots/triangle.py").click()
    assert "def plot_boundaries" in page.locator(":target").inner_text()
    figure.get_by_text("scores/generated/cnn-F2-m3-seed0.nc").click()
    page.locator(":target").get_by_text("models/generated/cnn-F2-m3-seed0.nc").click()
    assert "epochs = 40" in page.locator(":target").inner_text()


def test_a_users_text_stays_text(study, page):
    name = "<img src=x onerror=alert(1)> &amp; so on"
    study.edit("resources/examples/werner.csv", "\n0.305,", f'\n"{name}",')
    study.run("--config", "check={files: [{path: resources/examples/werner.csv, select: 0}]}")
    page.goto((study.results / "report.html").as_uri())
    assert name in page.locator('[id="check/werner.csv"] td').all_text_contents()


def test_snakemakes_report_opens_every_result(study, page):
    study.run("--report", "snakemake.html")
    url, figures = (study.root / "snakemake.html").as_uri(), 0
    page.set_viewport_size({"width": 1280, "height": 400})  # lower than the tallest figure
    page.goto(url)
    for category in page.evaluate("Object.keys(categories)"):
        page.goto(url)
        page.get_by_role("link", name=category, exact=True).click()
        for view in page.locator("nav tbody tr td:last-child a:first-child").all():
            view.click()
            if not view.get_attribute("download"):
                assert page.locator(".h-screen img[src^='data:image/png']").evaluate(IS_FULLY_VISIBLE)
                figures += 1
    assert figures == len(list(study.results.rglob("*.png")))
