"""One browser for a module's tests, and playgrounds that run in this process."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
from support import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def tab(browser):
    """A page that fails the test if a script throws, or if anyone's text became an image."""
    size, errors = {"width": 1280, "height": 800}, []
    allowed = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport=size, permissions=allowed) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert (errors, page.locator("img").count()) == ([], 1)


@contextmanager
def _playground(kit, **options):
    import uvicorn

    from promptkit.playground.app import make_playground

    config = uvicorn.Config(make_playground(kit, **options), log_config=None, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)


@pytest.fixture(scope="session")
def running_playground():
    return _playground


@pytest.fixture
def playground():
    """Serve a kit until the test ends, and return the URL."""
    with ExitStack() as servers:
        yield lambda kit, **options: servers.enter_context(_playground(kit, **options))
