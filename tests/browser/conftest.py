"""A real Chromium, in which every page must stay free of errors and off the network."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from hotcoco import report


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "Install Debian's chromium, or give the path of another in $CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a report and opens it. An error, a dialog or a request fails the test."""
    context, path, troubles = browser.new_context(offline=True), tmp_path / "report.html", []
    context.set_default_timeout(20_000)

    def open_report(results, *, width=1280, color_scheme="light", **options):
        report.write(results, path, resamples=40, **options)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=color_scheme)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.partition("#")[0] == path.as_uri() or troubles.append(request.url)
        )
        page.goto(path.as_uri())
        assert troubles == []
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    context.close()
    assert troubles == []
