"""Looking at a study: the player, the table, the address, the exams, printing and tablets."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from lusjax.report import aeration
from lusjax.report.blines import render_report
from lusjax.study.listing import Listing
from lusjax.study.overview import Overview, results_folder
from tests.studies import BAND, CONSOLIDATION, analyse, write_clips

expect = pytest.importorskip("playwright.sync_api").expect

FINDINGS = {"broken": None, "clip 9": 0, "clip 10": 3, "white": BAND, "solid": CONSOLIDATION, "later": 1}
EXAMS = """file,zone,patient,visit,protocol
clip 9,R1,Adams,2026-03-02,8
white,R2,Adams,2026-03-02,8
later,R2,Adams,2026-03-09,8
clip 10,R16,Baker,2026-03-04,28
broken,R1,Clark,1,12
solid,L3,Davis,1,6
"""
TABLETS = [(768, 1024), (1024, 768)]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    clips = write_clips(tmp_path_factory.mktemp("report") / "clips", FINDINGS, frames=8)
    (clips / "notes.txt").write_text("a stray")
    return analyse(clips, clips.with_name("out"), EXAMS)


def names(page):
    return page.evaluate("[...document.querySelectorAll('#results tbody th')].map(th => th.firstChild.data)")


def test_a_clip_plays_scrubs_toggles_and_enlarges(open_report, out):
    page = open_report(out, "#clip=white")
    position, picture, band = page.locator("#position"), page.locator("#picture"), page.locator("#bands")
    expect(picture).to_be_visible()
    worst, first = position.text_content(), picture.get_attribute("src")
    assert band.bounding_box()["width"] > 0.25 * picture.bounding_box()["height"]
    page.get_by_role("button", name="Play").click()
    expect(picture).not_to_have_attribute("src", first)
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("slider").fill("7")
    expect(position).to_have_text("frame 7 · 0.44 s")
    page.locator("#timeline").click(position={"x": 2, "y": 30})
    expect(position).to_contain_text("frame 0 ")
    page.keyboard.press("w")
    expect(position).to_have_text(worst)
    page.get_by_role("checkbox", name="B-lines").uncheck()
    expect(band).to_be_hidden()
    small = picture.bounding_box()["height"]
    page.get_by_role("button", name="Enlarge").click()
    assert picture.bounding_box()["height"] > 1.5 * small


def test_space_plays_whatever_was_clicked_last(open_report, out):
    page = open_report(out, "#clip=later")
    for clicked in ('#exam [data-zone="R2"]', "#results thead button", "[data-kind=pleura]", "#enlarge"):
        page.locator(clicked).first.click()
        expect(page.locator("#picture")).to_be_visible()
        state = (names(page), page.is_checked("[data-kind=pleura]"), page.text_content("#enlarge"))
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            expect(page.locator("#play")).to_have_text(label)
        assert state == (names(page), page.is_checked("[data-kind=pleura]"), page.text_content("#enlarge"))


def test_the_table_sorts_and_filters(open_report, out):
    page = open_report(out)
    heading = page.locator("#results thead button").nth(1)
    heading.click()
    assert names(page) == ["white", "clip 10", "later", "clip 9", "broken", "solid"]
    heading.press("Enter")
    assert names(page) == ["clip 9", "later", "clip 10", "white", "broken", "solid"]
    for text, found in {
        "FAILED": ["broken"],
        "adams r2": ["later", "white"],
        "not assess": ["solid"],
        "zz": [],
    }.items():
        page.get_by_role("searchbox").fill(text)
        assert names(page) == found
    expect(page.locator("#nothing")).to_have_text("Nothing matches “zz”.")
    page.get_by_role("button", name="Skipped (1)").click()
    expect(page.get_by_text("notes.txt")).to_be_visible()


def test_the_address_holds_the_clip_frame_sort_and_filter(open_report, out):
    page = open_report(out, "#clip=clip+9")
    page.locator("#results thead button").nth(1).click()
    page.get_by_role("searchbox").fill("adams")
    page.locator("#results tbody tr").first.click()
    expect(page.locator("#picture")).to_be_visible()
    page.get_by_role("slider").fill("5")
    page.wait_for_url("**/*frame=5*")
    page.reload()
    for shown in (page, open_report(out, "#" + page.url.partition("#")[2])):
        expect(shown.locator("#position")).to_contain_text("frame 5 ")
        assert (shown.text_content("#chosen"), names(shown)) == ("white", ["white", "later", "clip 9"])
    page.go_back()
    expect(page.locator("#chosen")).to_have_text("clip 9")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_the_pane_names_the_exam_the_chart_marks_the_zone_and_a_patient_has_a_course(open_report, out):
    page = open_report(out, "#clip=clip+9")
    page.locator('#exam [data-zone="R2"]').click()
    expect(page.locator("#place")).to_have_text("Adams · 2026-03-02 · R2")
    expect(page.locator("#exam [aria-current]")).to_contain_text("R2")
    page.get_by_role("button", name="Exams").click()
    band = page.locator("#figures b").first.text_content()
    expect(page.get_by_role("img", name=f"B-lines by visit: {band}, 1")).to_be_visible()
    page.get_by_role("button", name="2026-03-09").click()
    expect(page.locator("#chosen")).to_have_text("later")
    page.get_by_role("searchbox").fill("baker")
    expect(page.locator("#patients h3")).to_have_text(["Baker"])


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
@pytest.mark.parametrize(("clip", "patient"), [("later", "Adams"), ("clip+10", "Baker")])
def test_one_exam_prints_alone_on_one_page(open_report, out, tmp_path, clip, patient):
    page = open_report(out, f"#clip={clip}")
    page.pdf(path=tmp_path / "exam.pdf", format="Letter")
    text = subprocess.run(["pdftotext", tmp_path / "exam.pdf", "-"], capture_output=True, text=True).stdout
    assert text.count("\f") == 1 and "Patient's right" in text
    assert [name for name in ("Adams", "Baker", "Clark", "Davis") if name in text] == [patient]
    page.emulate_media(media="print")
    expect(page.locator("#sheet h3").first).to_have_css("color", "rgb(0, 0, 0)")


CUT_OFF = """[...document.querySelectorAll("html, section, .scroll, button, th, h2, h3")]
    .filter(box => box.scrollWidth > box.clientWidth + 1 && !box.closest("#results th"))
    .map(box => box.id || box.textContent)"""


@pytest.mark.parametrize(("width", "height"), TABLETS)
def test_on_a_tablet_the_clip_is_in_view_nothing_jumps_and_nothing_is_cut_off(
    open_report, out, width, height
):
    page = open_report(out, viewport={"width": width, "height": height}, has_touch=True)
    page.fill("#rater", "Ann")
    page.keyboard.press("Enter")
    places = set()
    for row in page.locator("#results tbody th").all():
        row.scroll_into_view_if_needed()
        before = row.bounding_box()
        row.tap(position={"x": 9, "y": 9})
        expect(page.locator("#screen")).to_be_in_viewport(ratio=1)
        assert page.evaluate(CUT_OFF) == []
        assert width > height or row.bounding_box() == pytest.approx(before, abs=1)
        places.add(page.evaluate("byId('next-unread').offsetTop + ',' + byId('scrub').offsetTop"))
    assert len(places) == 1


def test_a_long_table_is_paged_and_the_keys_cross_its_pages(open_report, out, tmp_path):
    study = Overview.of(Listing.load(results_folder(out)))
    rows = [{**study.rows[0], "source": f"clip {number}", "id": number + 1} for number in range(450)]
    (tmp_path / "report.html").write_text(render_report(replace(study, rows=rows)), encoding="utf-8")
    page = open_report(tmp_path, "#clip=clip+199")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#rows-shown")).to_have_text("201–400 of 450")
    expect(page.locator("#results [aria-current]")).to_contain_text("clip 200")
    page.keyboard.press("End")
    expect(page.locator("#results [aria-current]")).to_be_in_viewport()


def test_the_aeration_page_explains_its_headings(open_report, tmp_path):
    rows = [{"source": "a.h5", "status": "not assessable", "reason": "no pleura", "view": None}]
    (tmp_path / "report.html").write_text(aeration.render_report(rows, []), encoding="utf-8")
    page = open_report(tmp_path)
    expect(page.locator("#interval")).to_have_text("not assessable: no pleura")
    page.get_by_role("button", name="Help").click()
    for heading in page.locator("#results thead .number").all_text_contents():
        expect(page.locator("#help dt").get_by_text(heading)).to_be_visible()
