"""The Match and Cases views, in a browser."""

import re
import sys

import pytest
from playwright.sync_api import expect
from support import DOCKER, GIT, SQL, write, write_agent, write_skill

from promptkit import Kit
from promptkit.authoring import comparison
from promptkit.testing import read_cases, run_case

MARKUP = "<img src=x onerror=document.title='broken'>"
CASES = f"""\
- query: {SQL}
  skills: [sql]
- conversation: [hello, {{assistant: Hi.}}, good morning, {{assistant: Hi.}}, bye]
  context: {{plan: pro}}
  nothing: true
- query: once in a blue moon
  skills: [git]
"""


@pytest.fixture
def project(tmp_path):
    skills = tmp_path / "skills"
    write_skill(skills, "sql", SQL, f"SQL-BODY {MARKUP} " + "word " * 300)
    write_skill(skills, "docker", "Shrink a Docker image or a slow Dockerfile.", "DOCKER-BODY")
    write_skill(skills, "git", "Undo a git commit, or rebase a branch.", "GIT-BODY")
    write_skill(skills, "refunds", "Refund an order.", keys="when: {plan: [pro]}")
    prompt = "## Output\nPERSONA. Be slow."
    write_agent(tmp_path / "agents", "dba", "Knits wool socks.", prompt, "skills: [git]")
    return skills


def opened(tab, url):
    tab.goto(url)
    expect(tab.locator("#status")).to_contain_text("Watching")
    return tab


def clipboard(tab, button):
    tab.get_by_role("button", name=button, exact=True).click()
    expect(tab.get_by_role("button", name="Copied")).to_be_visible()
    return tab.evaluate("navigator.clipboard.readText()")


def test_matching_as_you_type(tab, playground, project):
    opened(tab, playground(Kit.discover(reload=True, eagerness=0))).keyboard.type(SQL)
    expect(tab.locator("#selected")).to_contain_text("indexes")
    expect(tab.locator("#prompt")).to_contain_text(MARKUP)
    expect(tab.locator("#budget-used")).to_contain_text("Skills alone")
    expect(tab.locator("#chosen-agent")).to_contain_text(re.compile("None.*dba.*is required"))
    details = tab.locator("#below").get_by_text("sql ranks first")
    expect(details).to_be_hidden()
    tab.locator("#below summary").press("Enter")
    write_skill(project, "sql", SQL, "SAVED-AGAIN")
    expect(tab.locator("#prompt")).to_contain_text("SAVED-AGAIN")
    expect(tab.locator("#below summary")).to_be_focused()
    expect(details).to_be_visible()
    tab.get_by_label("Agent").select_option("dba")
    expect(tab.locator("#prompt")).to_contain_text("PERSONA")
    assert clipboard(tab, "Copy").startswith("## Output\nPERSONA")


def test_what_is_above_the_cut_is_what_the_prompt_has(tab, playground, project):
    opened(tab, playground(Kit.discover())).locator("#query").fill(f"/docker {SQL}, {GIT}")
    above, below = tab.locator("#selected > li"), tab.locator("#below > li")
    tab.get_by_label("Agent").select_option("dba")
    expect(above).to_contain_text(["The request calls /docker.", "The agent dba pins it."])
    expect(below).to_contain_text([re.compile("^sql.*so nothing is matched")])
    tab.locator("#query").fill(SQL)
    tab.get_by_label("Budget").fill("50")
    expect(above.locator("a")).to_have_text(["git"])
    expect(below.first).to_contain_text(re.compile("^sqldropped.*no room"))


def test_the_address_holds_the_request_and_the_controls(tab, playground, project):
    opened(tab, playground(Kit.discover())).locator("#query").fill("hello")
    tab.keyboard.press("Control+Enter")
    text = f"100% & #1? {MARKUP}\n{SQL}"
    values = {"#query": text, "#top-k": "1", "#budget": "900", "#context": "a=b", "#why": "git"}
    tab.get_by_label("Agent").select_option("dba")
    for field, value in values.items():
        tab.locator(field).fill(value)
    expect(tab).to_have_url(re.compile("why=git"))
    tab.reload()
    tab.locator("#selected").get_by_role("link", name="sql").click()
    expect(tab.locator("#detail")).to_contain_text("SQL-BODY")
    tab.locator("nav").get_by_text("Match").click()
    for field, value in (
        values | {"#agent": "=dba", "#earlier textarea >> nth=0": "hello"}
    ).items():
        expect(tab.locator(field)).to_have_value(value)


def test_a_mistake_in_the_form_or_the_settings_is_named(tab, playground, project, tmp_path):
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nlint_ignore = ["look-alik"]')
    opened(tab, playground(Kit.discover())).locator("#query").fill(SQL)
    expect(tab.locator("#notices")).to_contain_text('Did you mean "look-alike"?')
    for label, wrong in (("Budget", "-5"), ("Top K", "1.5"), ("Context", "{oops")):
        expect(tab.locator("#prompt")).to_contain_text("SQL-BODY")
        tab.get_by_label(label).fill(wrong)
        expect(tab.locator("#match-problem")).to_contain_text(label)
        expect(tab.locator("#selected")).to_have_text("No result.")
        expect(tab.locator("#prompt")).to_have_text("No result.")
        tab.get_by_label(label).fill("")


def test_the_starter_gives_way_to_the_projects_own_files(tab, serve, cli, tmp_path):
    tab.goto(serve("playground"))
    expect(tab.locator("#notices")).to_contain_text("promptkit init")
    cli("new", "skill", "kiln")
    expect(tab.locator("#status")).to_have_text("Watching 1 skill, 0 agents")
    cli("init")
    expect(tab.locator("#status")).to_have_text("Watching 11 skills, 5 agents")
    expect(tab.locator("#notices")).to_be_empty()


def test_a_conversation_shows_what_each_turn_adds_and_copies_as_a_case(
    tab, playground, project, tmp_path
):
    kit = Kit.discover()
    opened(tab, playground(kit)).locator("#query").fill(f"{DOCKER}. Then {GIT}")
    tab.get_by_role("button", name="Add a turn").click()
    tab.keyboard.insert_text("Done: #1\nuser: a #b")
    first = tab.locator("#earlier .adds").first
    expect(first.locator(".chip", has_text="+ git")).to_contain_text("rebase the branch")
    expect(first.locator(".chip", has_text="+ docker")).not_to_contain_text("rebase")
    tab.locator("#query").fill("refund my order")
    tab.get_by_label("Explain").fill("refunds")
    expect(tab.locator("#query-adds")).to_have_text("Turn 2 adds nothing")
    expect(tab.locator("#explained")).to_contain_text("a context in which plan is pro")
    tab.get_by_label("Context").fill("plan=pro")
    expect(tab.locator("#query-adds")).to_contain_text("+ refunds")
    [case] = read_cases(kit, write(tmp_path / "copied.yaml", clipboard(tab, "Copy as a case")))
    assert case.messages[1] == ("assistant", "Done: #1\nuser: a #b")
    assert (sorted(case.skills), run_case(kit, case).passed) == (["docker", "git", "refunds"], True)
    tab.get_by_label("Remove this message of the user").click()
    expect(tab.locator("#selected a")).to_have_text(["refunds"])


def test_only_a_click_asks_the_judge(tab, playground, project, tmp_path):
    write(tmp_path / "evals/routing.yaml", CASES)
    asked = []
    kit = Kit.discover(judge=lambda *given: asked.append(given) or "git", judge_always=True)
    opened(tab, playground(kit)).get_by_label("Agent").select_option("None")
    tab.locator("#query").fill(SQL)
    expect(tab.locator("#selected a")).to_have_text(["sql"])
    expect(tab.locator("#case-count")).to_have_text("1")
    assert asked == []
    tab.get_by_role("button", name="Ask the judge").click()
    expect(tab.locator("#selected")).to_contain_text("The judge chose it.")
    write_skill(project, "sql", SQL, "SAVED-AGAIN")
    kit.reload()
    expect(tab.locator("#prompt")).to_contain_text("SAVED-AGAIN")
    assert len(asked) == 1


def test_a_save_shows_which_cases_broke_and_healed(tab, playground, project, tmp_path):
    opened(tab, playground(Kit.discover(reload=True)) + "/#cases")
    expect(tab.locator("#no-cases")).to_be_visible()
    file, rows = write(tmp_path / "evals/routing.yaml", CASES), tab.locator("#cases a")
    expect(tab.locator("#case-summary")).to_have_text("2 of 3 pass")
    write_skill(project, "git", "Undo a commit.", keys="triggers: [blue moon, good morning]")
    expect(rows).to_contain_text(["just broke", "just healed", SQL])
    expect(rows.first).to_be_in_viewport(ratio=0.9)
    for key in ("/", "Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("#query")).to_be_focused()
    expect(tab.locator("#earlier textarea")).to_have_count(4)
    expect(tab.locator("#context")).to_have_value('{"plan":"pro"}')
    expect(tab.locator("#explained")).to_contain_text("In turn 2, the request has its trigger")
    tab.go_back()
    write(file, CASES.replace("[sql]", "[sqll]"))
    expect(tab.locator("#cases")).to_contain_text('No skill is named "sqll"')


def test_a_comparison_downloads_nothing_unasked(tab, playground, project, tmp_path, monkeypatch):
    write(tmp_path / "evals/routing.yaml", CASES)
    loads = []
    monkeypatch.setattr(comparison, "needs_download", lambda model: True)
    monkeypatch.setattr(comparison, "default_embedder", loads.append)
    opened(tab, playground(Kit.discover()) + "/#cases").locator("#compare").click()
    expect(tab.locator("#settings-table td:nth-child(2)")).to_have_count(5)
    expect(tab.locator("#embeddings-problem")).to_contain_text("not on this machine")
    assert loads == []
    tab.get_by_role("button", name="Download it").click()
    expect(tab.locator("#settings-table td:nth-child(2)")).to_have_count(10)
    write(tmp_path / "evals/routing.yaml", CASES + CASES)
    expect(tab.locator("#compare-status")).to_contain_text("Files have changed")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    tab.locator("#compare").click()
    expect(tab.locator("#embeddings-problem")).to_contain_text('pip install ".[semantic]"')
    assert len(loads) == 1
