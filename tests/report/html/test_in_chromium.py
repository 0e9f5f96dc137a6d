import shutil

import pytest

from promptdiff.contracts.result import PromptChange
from promptdiff.report.content.safe_text import printable
from promptdiff.report.formats import render
from promptdiff.report.history import render_history
from tests.support.reports import (
    BAD,
    CHECK,
    GOOD,
    TRICKY,
    failing_result,
    history,
    history_saying,
    large_result,
    report,
    report_saying,
    result,
    situations,
)

pytestmark = pytest.mark.slow

# The lowest WCAG contrast ratio between any visible text and what is behind it.
LOWEST_CONTRAST = """() => {
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("main *")]
    .filter((element) => element.checkVisibility() && element.textContent.trim())
    .map((element) => luminance(getComputedStyle(element).color) / luminance(behind(element)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a document from disk. The test fails if it logs an error or loads anything else."""
    file, pages, complaints, requests = tmp_path / "report.html", [], [], set()

    def visit(document, **options):
        file.write_text(document, encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(file.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert (complaints, requests) == ([], {file.as_uri()})


def html(*suites):
    return render(report(*suites), "html")


def shown(page):
    return page.locator(".scenario:visible .name").all_inner_texts()


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_failure_opens_on_its_outputs_side_by_side(visit):
    page = visit(html(failing_result(steady=2)))
    assert page.locator("h1 .badge").inner_text() == "FAIL"
    assert page.locator("del").all_inner_texts() == ["a charge, ", "or a refund "]
    assert page.locator("ins").all_inner_texts() == [" When in doubt, choose general."]
    before, after = (arm.locator(".output").first for arm in page.locator("[open] .arm").all())
    replies = before.locator(".reply"), after.locator(".reply")
    assert [reply.inner_text() for reply in replies] == [GOOD, BAD]
    (left, height), (right, same_height) = map(middle, replies)
    assert left < right and height == same_height
    assert after.locator(".checks").inner_text() == CHECK


def test_a_drop_is_drawn_left_of_zero_and_a_gain_right(visit):
    page = visit(html(large_result(3)))
    for name, points in (("refund", -60), ("late-parcel", 70)):
        plot = page.locator("summary", has_text=name).locator("svg")
        dot, zero = middle(plot.locator("circle"))[0], middle(plot)[0]
        assert 200 * (dot - zero) / plot.bounding_box()["width"] == pytest.approx(points, abs=1)
        bar = plot.locator(".interval").bounding_box()
        assert bar["x"] < dot < bar["x"] + bar["width"]


def test_three_hundred_scenarios_start_at_what_flipped(visit):
    suite = large_result(300)
    page = visit(html(suite))
    flipped = {it.name for it in suite.scenarios if it.baseline.passes != it.proposed.passes}
    assert set(shown(page)) == flipped
    assert page.get_by_role("status").inner_text() == f"Showing {len(flipped)} of 300."
    page.get_by_role("radio", name="All").check()
    assert len(shown(page)) == 300


def test_the_keyboard_filters_searches_and_opens(visit):
    page = visit(html(large_result(300)))
    press = page.keyboard.press
    press("Tab")
    press("ArrowRight")
    assert shown(page) == ["refund"]
    press("ArrowLeft")
    press("ArrowLeft")
    press("/")
    page.keyboard.type("TICKET-29")
    assert sorted(shown(page)) == ["ticket-29", *(f"ticket-29{digit}" for digit in range(8))]
    press("Tab")
    press("Enter")
    assert page.locator(".scenario[open]:visible").count() == 9
    press("Enter")
    for key in ("j", "j", "j", "k", "Enter"):
        press(key)
    assert page.locator(".scenario[open]:visible .name").all_inner_texts() == [shown(page)[1]]
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"


def test_typing_in_the_search_box_is_not_taken_for_shortcuts(visit):
    page = visit(html(failing_result()))
    page.keyboard.type("/jk/")
    assert page.get_by_role("searchbox").input_value() == "jk/"
    page.get_by_role("searchbox").fill("general")
    assert shown(page) == ["refund"]


def test_each_suite_has_its_own_filter(visit):
    page = visit(html(failing_result(steady=2), failing_result(steady=2, name="other")))
    page.locator("#suite-2").get_by_role("radio", name="Flipped").check()
    assert shown(page) == ["refund", "steady-0", "steady-1", "refund"]


def test_folded_lines_of_a_prompt_open_by_keyboard(visit):
    text = "".join(f"Rule {number}.\n" for number in range(50))
    page = visit(html(result(prompts=[PromptChange(path="a", before=text, after=text + "More.")])))
    assert "Rule 0." not in page.locator(".edit").inner_text()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "Rule 0." in page.locator(".edit").inner_text()


def test_without_scripts_everything_is_shown(visit):
    page = visit(html(large_result(300)), java_script_enabled=False)
    assert len(shown(page)) == 300
    assert not page.locator(".controls").is_visible()


@pytest.mark.parametrize(
    ("scheme", "ground"), [("light", range(220, 256)), ("dark", range(40))], ids=["light", "dark"]
)
def test_both_schemes_are_legible(visit, scheme, ground):
    suites = [suite for each in situations().values() for suite in each.suites]
    for document in (html(*suites), render_history(history(), "html")):
        page = visit(document, color_scheme=scheme)
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert red in ground
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_long_words_never_widen_the_page(visit, width):
    word = "w" * 400
    for document in (
        render(report_saying(word), "html"),
        render_history(history_saying(word), "html"),
    ):
        page = visit(document, viewport={"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_markup_in_every_field_is_shown_and_not_run(visit):
    text = "\n".join(TRICKY.values())
    page = visit(render(report_saying(text), "html"))
    assert page.locator(".reply").all_text_contents() == [printable(text)] * 2
    assert page.title().startswith("FAIL")
    assert (page.locator("script").count(), page.locator("img, [onfocus]").count()) == (1, 0)


def test_the_history_plots_quality_and_cost_oldest_first(visit):
    page = visit(render_history(history(), "html"))
    measured = [entry for entry in history()[::-1] if entry.pass_rate]
    for title, field in (("Pass rate", "pass_rate"), ("Cost per run", "cost_per_run")):
        markers = page.locator(".trend", has_text=title).locator(".marker").all()
        across, down = zip(*map(middle, markers), strict=True)
        assert list(across) == sorted(across)
        by_height = sorted(measured, key=lambda entry: -down[measured.index(entry)])
        assert by_height == sorted(measured, key=lambda entry: getattr(entry, field))
    markers[-1].click()
    assert "Shorten the queue list" in page.locator("tr:target").inner_text()
