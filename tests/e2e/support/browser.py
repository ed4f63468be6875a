"""The system's Chromium, driven by Playwright."""

import contextlib
import shutil

from support.waiting import PATIENCE

# No name resolves, so neither Chromium nor a page can reach beyond loopback.
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
]


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright  # The QEMU guest has none.

    expect.set_options(timeout=1000 * PATIENCE)
    program = shutil.which("chromium")
    assert program, "chromium is missing: run scripts/test e2e"
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


def expect(subject):
    from playwright import sync_api

    return sync_api.expect(subject)


@contextlib.contextmanager
def watched_page(browser, origin, **options):
    """Fails on an uncaught error, a breach of the content policy, or a request elsewhere."""
    context = browser.new_context(**{"viewport": {"width": 1400, "height": 900}, **options})
    context.set_default_timeout(1000 * PATIENCE)
    page, troubles = context.new_page(), []

    def note_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            troubles.append(message.text)

    def note_request(request):
        if not request.url.startswith((f"{origin}/", "data:", "blob:")):
            troubles.append(request.url)

    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("console", note_console)
    page.on("request", note_request)
    with contextlib.closing(context):
        yield page
    assert troubles == []
