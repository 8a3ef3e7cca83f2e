"""The Library view in a browser, with a library of a real size."""

import re
from itertools import product
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support import write, write_agent, write_skill

from promptkit import Kit

MARKUP = "<img src=x onerror=document.title='broken'>"
TOOLS = [f"{a}{b}ware" for a, b in product("bcdfg", ("al", "en", "ix", "or"))]
CHORES = [f"{a}{b}ning" for a, b in product("hjklm", ("al", "en", "ix", "or"))]
BODY = "See [the notes](references/notes.md).\n" + "".join(f"Step {n}.\n" for n in range(150))
SIZES = pytest.mark.parametrize("width", [1280, 400])


@pytest.fixture(scope="module")
def large(tmp_path_factory, running_playground):
    """400 skills with a finding each, 20 files that are shadowed, and 30 agents."""
    root = tmp_path_factory.mktemp("large")
    for tool, chore in product(TOOLS, CHORES):
        write_skill(root / "skills", f"{tool}-{chore}", f"Does {chore} with {tool}.", BODY)
    for chore in CHORES:
        write_skill(root / "skills/zz", f"{TOOLS[0]}-{chore}", "A second one.")
    for number in range(30):
        write_agent(root / "agents", f"agent-{number}", f"Plays part {number}.", "## Output\nText.")
    kit = Kit.load(root / "skills", root / "agents", cache=False)
    with running_playground(kit) as url:
        yield SimpleNamespace(url=url, root=root, kit=kit)


def open_library(tab, url, width=1280, address=""):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(f"{url}/#library{address}")
    expect(tab.locator("#status")).to_contain_text("Watching")
    return tab.locator("#assets a")


@SIZES
def test_results_come_right_under_the_box(tab, large, width):
    rows = open_library(tab, large.url, width)
    expect(rows).to_have_count(450)
    tab.keyboard.press("/")
    tab.keyboard.type("genware")
    expect(tab.locator("#asset-count")).to_contain_text("20 of 450")
    for number in range(5):
        expect(rows.nth(number)).to_be_in_viewport(ratio=0.9)
    tab.locator("#search").fill("shadowed")
    expect(rows).to_have_count(20)
    expect(rows.first).to_contain_text("is shadowed by")
    rows.first.click()
    expect(tab.locator(".source")).to_contain_text("A second one.")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_kind_and_severity_narrow_the_list(tab, large):
    rows = open_library(tab, large.url)
    tab.get_by_label("Kind").select_option("agent")
    expect(rows).to_have_count(30)
    tab.get_by_label("Kind").select_option("skill")
    tab.get_by_label("Severity").select_option("warning")
    expect(rows).to_have_count(400)
    tab.get_by_label("Severity").select_option("error")
    expect(tab.locator("#assets")).to_have_text("Nothing matches.")


def test_keys_alone_reach_and_scroll_a_skill_and_a_save_keeps_the_focus(tab, large):
    rows, detail = open_library(tab, large.url), tab.locator("#detail")
    for key in ("/", "Tab", "Tab", "Tab", "ArrowDown"):
        tab.keyboard.press(key)
    expect(rows.nth(1)).to_be_focused()
    tab.keyboard.press("Enter")
    expect(detail).to_be_focused()
    tab.keyboard.press("End")
    expect(detail.get_by_text("Step 149.")).to_be_in_viewport()
    tab.keyboard.press("Shift+Tab")
    expect(rows.nth(1)).to_be_focused()
    name = rows.nth(1).locator(".name").inner_text()
    write_skill(large.root / "skills", name, "Saved again.", BODY)
    large.kit.reload()
    expect(detail).to_contain_text("Saved again.")
    expect(rows.nth(1)).to_be_focused()
    expect(detail.get_by_text("Step 140.")).to_be_in_viewport()
    # The whole list is one stop.
    tab.keyboard.press("Tab")
    expect(detail).to_be_focused()
    for key in ("Escape", "End"):
        tab.keyboard.press(key)
    expect(rows.last).to_be_focused()
    expect(rows.last).to_be_in_viewport()


@SIZES
def test_a_second_skill_opens_at_its_title(tab, large, width):
    rows = open_library(tab, large.url, width, "?kind=skill")
    rows.nth(200).click()
    tab.get_by_text("Step 149.").scroll_into_view_if_needed()
    tab.keyboard.press("Escape")
    expect(rows.nth(200)).to_be_focused()
    expect(rows.nth(200)).to_be_in_viewport()
    name = rows.nth(201).locator(".name").inner_text()
    rows.nth(201).click()
    expect(tab.locator("#detail h2", has_text=name)).to_be_in_viewport(ratio=1)


def test_the_address_holds_the_search_and_the_open_skill(tab, large):
    rows, detail = open_library(tab, large.url), tab.locator("#detail")
    tab.locator("#search").fill("genware halning")
    rows.first.click()
    expect(detail).to_contain_text("Does halning with genware.")
    tab.reload()
    expect(detail).to_contain_text("Does halning with genware.")
    expect(tab.locator("#search")).to_have_value("genware halning")
    tab.go_back()
    expect(detail).to_contain_text("Choose a skill")
    expect(rows).to_have_count(1)
    tab.goto(f"{large.url}/#library/skill/100%")
    expect(detail).to_contain_text('No skill is named "100%"')


def test_a_faulty_edit_is_in_view_with_its_place_and_cause(tab, large):
    file = large.root / "skills/gorware-morning/SKILL.md"
    good = file.read_text()
    tab.goto(f"{large.url}/#match?q=/gorware-morning")
    expect(tab.locator("#status")).to_contain_text("Watching")
    try:
        write(file, good.replace("description:", "descripton:"))
        large.kit.reload()
        notice = tab.locator("#notices p")
        expect(notice).to_contain_text(re.compile(r'morning/SKILL.md:3 .*"descripton" is misspelt'))
        expect(notice).to_be_in_viewport(ratio=1)
        expect(tab.locator("#finding-count")).to_have_text("1")
        expect(tab.locator("#selected")).to_contain_text("last good version")
        notice.get_by_role("link").click()
        expect(tab.locator(".source li:focus")).to_contain_text("descripton:")
        expect(tab.locator("#assets a").first).to_contain_text("gorware-morning")
        write(file, good.replace("description:", "descripton:") + "Still wrong.")
        large.kit.reload()
        expect(tab.locator(".source")).to_contain_text("Still wrong.")
    finally:
        write(file, good)
        large.kit.reload()
    expect(notice).to_have_count(0)


def test_the_detail_has_every_key_and_its_findings_follow_the_files(tab, playground, tmp_path):
    body = "Go slow.\n" * 100 + "See [it](docs/kiln.md)."
    write_skill(tmp_path / "skills", "kiln", MARKUP, body, "glaze: celadon\nwhen: {plan: [pro]}")
    open_library(tab, playground(Kit.discover()), address="/skill/kiln")
    expect(tab.locator("#detail dl")).to_contain_text("when" + 'plan: ["pro"]' + "glazeceladon")
    expect(tab.locator("#detail")).to_contain_text(MARKUP)
    tab.get_by_role("button", name="Line 107").click()
    line = tab.locator('.source [data-line="107"]')
    expect(line).to_be_in_viewport()
    expect(line).to_contain_text("does not exist")
    # Outside the skill's folder, so the kit itself sees no change.
    write(tmp_path / "docs/kiln.md", "Here now.")
    expect(line).not_to_contain_text("does not exist")
    expect(tab.locator("#detail")).to_be_focused()


def test_every_view_fits_a_narrow_dark_window(tab, large):
    open_library(tab, large.url, 360)
    background = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(background)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(background) != light
    for view in ("Match", "Cases", "Run", "Library"):
        tab.locator("nav").get_by_text(view).click()
        expect(tab.locator(f"#view-{view.lower()}")).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
