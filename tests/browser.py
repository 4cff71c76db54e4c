"""A real browser for tests of our pages. Import `open_page` into a test module to use it."""

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def open_page(program):
    """`open_page(path)` gives Playwright's page.

    The test fails if the page logs an error, opens a dialog, or asks for anything but itself.
    """
    problems = []

    def check_request(route, url):
        if route.request.url == url:
            route.continue_()
        else:
            problems.append(f"request for {route.request.url}")
            route.abort()

    def open_file(path):
        url = path.resolve().as_uri()
        page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        page.route("**/*", lambda route: check_request(route, url))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield open_file
        browser.close()
    assert not problems
