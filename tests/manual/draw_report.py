"""Take the manual's picture of the report: `HOTCOCO_DATA=FOLDER python -m tests.manual.draw_report`.

It needs Chromium and Playwright, as `make test-browser` does.
"""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import hotcoco
from tests.support.snippets import ROOT

WIDTH = 1200


def write_report(path):
    folder = Path(os.environ["HOTCOCO_DATA"]) / "detr"
    gt = folder / "instances.json"
    results = {f"DETR-{size}": hotcoco.evaluate(gt, folder / f"detr_{size}.json") for size in (480, 800)}
    hotcoco.report.write(results, path, title="COCO val2017", findings=hotcoco.analysis.check(gt).findings)


def photograph(path):
    """Save the page down to the end of its scores."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        scores = page.locator("#scores").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": scores["y"] + scores["height"] + 24}
        page.screenshot(path=ROOT / "docs/images/report.png", full_page=True, clip=top)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.html"
        write_report(report)
        photograph(report)
