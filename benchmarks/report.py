"""The report: how long it takes with 500 clips against 8, and the screenshot in the docs.

python -m benchmarks.report [--screenshot docs/images/report.png]
"""

import argparse
import io
import shutil
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from lusjax.blines.settings import DetectionSettings
from lusjax.report.blines import render_report
from lusjax.report.page import VIEW
from lusjax.simulation.phantom import make_phantom
from lusjax.study.exam import PROTOCOLS
from lusjax.workflows.batch import Outcome
from lusjax.workflows.batch_blines import analyse_study
from lusjax.workflows.detection import Detector
from tests.clip_files import dicom


def analyse_phantoms(folder: Path, method: str) -> list[Outcome]:
    """An 8-zone exam of phantoms, in which one clip is cut short."""
    (folder / "export").mkdir()
    for seed, zone in enumerate(PROTOCOLS[8].zones):
        clip = make_phantom(seed).clip
        content = dicom(clip.frames, FrameTime=60)
        (folder / "export" / f"phantom_{zone}").write_bytes(content[: -300_000 if zone == "L4" else None])
    rows = "".join(f"phantom_{zone},Phantom exam,{zone}\n" for zone in PROTOCOLS[8].zones)
    (folder / "exams.csv").write_text("file,exam,zone\n" + rows)
    return analyse_study(
        [folder / "export"], folder, Detector(DetectionSettings(method)), exams=folder / "exams.csv"
    )


def time_page(page: Page, folder: Path, outcomes: list[Outcome], clips: int) -> None:
    """Print the time to open a report of so many clips, and to sort it."""
    rows = [{**outcome.row, "view": outcome.files.get(VIEW)} for outcome in outcomes]
    path = folder / f"{clips}.html"
    path.write_text(render_report((rows * clips)[:clips], [], [], "cpsnet"), encoding="utf-8")
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("#picture")
    opened = time.perf_counter()
    page.evaluate("document.querySelector('th.number').click(); document.body.offsetHeight")
    print(f"{clips} clips: opens in {opened - start:.2f} s, sorts in {time.perf_counter() - opened:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", type=Path)
    parser.add_argument("--method", default="cpsnet")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        folder = Path(scratch)
        outcomes = analyse_phantoms(folder, options.method)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 680})
        page.goto((folder / "report.html").as_uri())
        page.get_by_role("button", name="R2").click()
        page.wait_for_selector("#picture")
        if options.screenshot:
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
                options.screenshot, optimize=True
            )
        for clips in (len(outcomes), 500):
            time_page(page, folder, outcomes, clips)


if __name__ == "__main__":
    main()
