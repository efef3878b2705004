"""What the tests of the page look for."""

from playwright.sync_api import expect


def listed(page):
    return expect(page.locator("tbody a"))


def is_at(page, name, anchor):
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(f"#step-{anchor}[open] > summary")).to_be_focused()


def in_view(locator, text):
    expect(locator).to_have_text(text)
    expect(locator).to_be_in_viewport(ratio=0.9)


def go(page, address):
    page.evaluate("address => location.hash = address", address)


def copied(page, button):
    """What a button puts on the clipboard, which a headless browser does not let a test read."""
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text; }; }")
    button.click()
    return page.evaluate("window.copied")
