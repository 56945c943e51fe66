"""The report in headless Chromium, opened from the disk. It shows the phantoms' true lines."""

import shutil

import pytest

from lusjax.clip import ClipStream
from lusjax.report.blines import clip_view, render_report
from lusjax.report.page import VIEW
from lusjax.simulation.phantom import PhantomSettings, make_phantom
from lusjax.study.exam import Exam

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

AWKWARD = "<img src=x onerror=alert(1)> \"é' #1?%20.mp4"


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(0, PhantomSettings(shape=(96, 128), frames=12))


@pytest.fixture(scope="module")
def report(tmp_path_factory, phantom):
    folder, summary = tmp_path_factory.mktemp("report"), phantom.lines.summary
    mask = phantom.lines.sector.mask(phantom.lines.shape)
    (folder / "report_files").mkdir()
    rows = [{"source": "broken", "status": "failed", "reason": "cut short", "view": None}]
    for source, count in (("clip 10", 9), (AWKWARD, 10), ("clip 9", 0)):
        view = VIEW.format(source)
        (folder / view).write_bytes(clip_view(ClipStream.of(phantom.clip), phantom.lines, mask))
        rows.append({"source": source, "status": "ok", "reason": None, "view": view, "b_line_count": count})
    exam = Exam.of(
        "</h3><script>alert(2)</script>", 8, {"R1": [("clip 9", summary)], "L2": [("broken", None)]}
    )
    page = render_report(rows, [("notes<b>.txt", "a stray")], [exam], "radon")
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, report):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )
    page.goto(report.as_uri())
    expect(page.locator("#picture")).to_be_visible()
    yield page
    page.close()
    assert faults == []


def test_a_clip_plays_scrubs_and_toggles(page, phantom):
    position, picture, b_lines = page.locator("#position"), page.locator("#picture"), page.locator("#b_lines")
    worst = f"frame {phantom.lines.summary.worst_frame} "
    expect(position).to_contain_text(worst)
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 50
    first = picture.get_attribute("src")
    page.get_by_role("button", name="Play").click()
    expect(picture).not_to_have_attribute("src", first)
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("slider").fill("7")
    expect(position).to_have_text(f"frame 7 · {phantom.clip.times_s[7]:.2f} s")
    expect(page.locator("#counts-now")).to_have_text(str(phantom.lines.frames[7].b_line_count))
    page.locator("#timeline").click(position={"x": 2, "y": 30})
    expect(position).to_contain_text("frame 0 ")
    page.get_by_role("button", name="Worst frame").click()
    expect(position).to_contain_text(worst)
    expect(b_lines).to_be_visible()
    page.get_by_role("checkbox", name="B-lines").uncheck()
    expect(b_lines).to_be_hidden()
    expect(page.locator("#pleura")).to_be_visible()


def test_the_keyboard_is_enough(page, phantom):
    page.keyboard.press("ArrowDown")
    expect(page.locator("#chosen")).to_have_text(AWKWARD)
    expect(page.locator("#picture")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Pause")
    page.keyboard.press("w")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#position")).to_contain_text(
        f"frame {min(phantom.lines.summary.worst_frame + 1, 11)} "
    )
    page.keyboard.press("l")
    expect(page.locator("#pleura")).to_be_hidden()
    page.keyboard.press("Home")
    expect(page.locator("#message")).to_have_text("failed: cut short")
    expect(page.locator("#picture")).to_be_hidden()


def test_the_table_sorts_and_filters_and_the_chart_opens_clips(page):
    names, heading = page.locator("#results tbody th:visible"), page.locator("#results thead button")
    heading.nth(1).click()
    expect(names).to_have_text([AWKWARD, "clip 10", "clip 9", "broken"])
    heading.nth(1).press("Enter")
    expect(names).to_have_text(["clip 9", "clip 10", AWKWARD, "broken"])
    page.get_by_role("searchbox").fill("failed")
    expect(names).to_have_text(["broken"])
    expect(page.locator(".zone.missing")).to_have_count(7)
    expect(page.locator(".exam h3")).to_contain_text("no total, 7 missing")
    page.get_by_role("button", name="R1").click()
    expect(page.locator("#chosen")).to_have_text("clip 9")
    assert page.content().count("Research software") == 1
