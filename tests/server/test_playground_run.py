import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from support import SQL, program, write_agent, write_skill

MARKUP = "<img src=x onerror=document.title='broken'>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture
def page(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, f"SQL-BODY {MARKUP} " + "word " * 300)
    write_skill(tmp_path / "skills", "kiln", "Fires pots.", "Go slow. See `references/a.md`.")
    write_agent(tmp_path / "agents", "dba", "Knits wool socks.", "## Output\nPERSONA")
    executable, errors = program("chromium", "chromium-browser", "google-chrome"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.on("pageerror", lambda e: errors.append(e))
        yield page
        assert (errors, page.locator("main img").count()) == ([], 0)
        browser.close()


def test_a_run_shows_each_child_live(page, serve, provider):
    release = threading.Event()

    def answer(request):
        last = request["messages"][-1]
        if last["content"] == "main":
            return [("subagent_run", {"task": task, "role": task}) for task in ("good", "bad")]
        if last["content"] == "good":
            return release.wait(30) and [("Glob", {"pattern": "dba.md"})]
        return 400 if last["content"] == "bad" else MARKUP

    provider.answer = answer
    page.goto(serve("playground", "--model", "m") + "/#run")
    page.get_by_label("Task").fill("main")
    page.keyboard.press("Control+Enter")
    good, bad = (
        page.locator(".child", has=page.locator(".name", has_text=n)) for n in ("good", "bad")
    )
    expect(bad.locator(".badge")).to_have_text("failed")
    expect(good.locator(".badge")).to_have_text("running")
    release.set()
    expect(good.locator(".result")).to_have_text(MARKUP)
    good.locator("> summary").click()
    good.get_by_text("dba.md").first.click()
    expect(good.get_by_text("agents/dba.md")).to_be_visible()
    expect(page.locator("#main-status")).to_have_text("completed")
