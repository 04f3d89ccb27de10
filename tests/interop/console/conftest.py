import os
import shutil

import pytest
from aiosmtpd.controller import Controller
from conftest import free_port
from playwright.sync_api import expect, sync_playwright

from .office import Mailbox, Office

expect.set_options(timeout=20_000)


# Playwright keeps an event loop running, which must end before the asynchronous tests start.
@pytest.fixture(scope="package")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install chromium, or set CHROMIUM to the program"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu"]
        )
        yield launched
        launched.close()


@pytest.fixture
def mailbox():
    letters = Mailbox()
    server = Controller(letters, "127.0.0.1", free_port(), server_hostname="localhost")
    server.start()
    letters.url = f"smtp://127.0.0.1:{server.port}"
    yield letters
    server.stop()


@pytest.fixture
def settings():
    """The text of caseops.toml."""
    return ""


@pytest.fixture
def office(caseops, settings, browser, mailbox, tmp_path):
    caseops.configure(settings)
    with caseops.serve(tmp_path / "serve.log", f"--smtp-url={mailbox.url}") as urls:
        opened = Office(caseops, urls["api"], browser)
        yield opened
        for context in opened.contexts:
            context.close()
    assert opened.faults == []
