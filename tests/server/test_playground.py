import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright
from support import SQL, program, write, write_agent, write_skill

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


def test_matching_as_you_type(page, serve, tmp_path):
    page.goto(serve("playground"))
    page.locator("#query").press_sequentially(SQL)
    expect(page.locator("#selected")).to_contain_text("indexes")
    expect(page.locator("#below")).to_contain_text("sql leads")
    expect(page.locator("#prompt")).to_contain_text(MARKUP)
    page.get_by_label("Agent").select_option("dba")
    page.get_by_label("Budget").fill("200")
    expect(page.locator("#reductions")).to_contain_text("pointer")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("## Output\nPERSONA")
    write_skill(tmp_path / "skills", "sql", SQL, "SAVED-AGAIN")
    expect(page.locator("#prompt")).to_contain_text("SAVED-AGAIN")
    page.get_by_label("Top K").fill("0")
    expect(page.locator("#below")).to_contain_text("Raise top_k")


def test_the_library_by_keyboard_in_a_narrow_dark_window(page, serve, tmp_path):
    write(tmp_path / "skills" / "broken" / "SKILL.md", "---\nname: broken\n---\n")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve("playground") + "/#library")
    expect(page.locator("#unloaded")).to_contain_text("no-description")
    page.keyboard.press("/")
    page.keyboard.type("missing-file")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_contain_text("references/a.md")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    for view in ("Library", "Match", "Run"):
        page.locator("nav").get_by_text(view).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("#no-model")).to_be_visible()


def test_other_sites_are_refused(serve, provider):
    url = serve("playground", "--model", "m")
    foreign = [{"host": "other.example"}, {"origin": "http://other.example"}, {"origin": "null"}]
    for headers in [*foreign, {"sec-fetch-site": "cross-site"}]:
        assert httpx2.get(f"{url}/api/library", headers=headers).status_code == 403
        assert httpx2.post(f"{url}/api/run", json={"task": "x"}, headers=headers).status_code == 403
    assert httpx2.post(f"{url}/api/run", content='{"task": "x"}').status_code == 400
    for body in ([], {"query": 1}, {"query": "x", "budget": "a"}, {"query": "x", "agent": []}):
        assert httpx2.post(f"{url}/api/match", json=body).status_code == 400
    assert httpx2.get(f"{url}/%2e%2e/views.py").status_code == 404
    assert provider.requests == []
