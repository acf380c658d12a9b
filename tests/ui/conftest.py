import os
import shutil

import aiohttp
import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.ui.pages import launch

expect.set_options(timeout=30_000)


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no Chromium: put chromium on PATH, or name it in CHROMIUM")
    async with async_playwright() as playwright, await launch(playwright, program) as launched:
        yield launched


@pytest_asyncio.fixture(loop_scope="module")
async def tab(browser):
    """With storage of its own. A script error, a breach of the CSP or a request to another host fails the test."""
    faults = []
    async with await browser.new_page(viewport={"width": 1440, "height": 800}) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert faults == []
