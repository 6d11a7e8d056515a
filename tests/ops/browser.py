"""Real Chromium, which may speak to nobody but the stack."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    with sync_playwright() as playwright:
        # A Mac has no `chromium` on its path, and Playwright finds Chrome there.
        browser = playwright.chromium.launch(
            executable_path=program, channel=None if program else "chrome", args=QUIET
        )
        yield browser
        browser.close()


def sign_in(page, stack):
    page.goto(f"{stack.url}/console#ticket={stack.post('/console/tickets').json['ticket']}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def visit(page, name):
    page.locator("nav").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
