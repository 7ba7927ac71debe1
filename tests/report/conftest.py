import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Playwright keeps an event loop running, so it must stop before other modules' tests start theirs.
@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("METAL_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None and "CI" in os.environ:
        pytest.fail("Chromium is not on PATH, and METAL_CHROMIUM does not name it")
    if executable is None:
        pytest.skip("needs Chromium on PATH, or its path in METAL_CHROMIUM")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield running
        running.close()


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page asks for anything else, logs an error or opens a dialog."""
    pages, problems = [], []

    def open_page(path, **options):
        page = browser.new_page(**options)
        pages.append(page)
        address = path.resolve().as_uri()
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        if options.get("java_script_enabled", True) and page.locator(".chart").count():
            page.wait_for_selector("body[data-drawn]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
