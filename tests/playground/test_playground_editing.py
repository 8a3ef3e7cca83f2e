"""The playground in a browser, while its user edits files and fills in the form."""

import re
import shutil

import pytest
from playwright.sync_api import expect
from support import GIT, SQL, write, write_skill

from promptkit import Kit
from promptkit.testing import read_cases, run_case

REFUND = "Refund an order, or give money back for a purchase."


@pytest.fixture
def skills(tmp_path):
    folder = tmp_path / "skills"
    write_skill(folder, "sql", SQL, "SQL-BODY {{ 1 + 1 }} " + "word " * 300, "template: true")
    write_skill(folder, "git", GIT, "GIT-BODY")
    body = "Refund {{ name | default('them') }} now."
    write_skill(folder, "refunds", REFUND, body, "template: true\nwhen: {plan: [pro]}")
    return folder


@pytest.fixture
def open_at(tab, playground, skills):
    def open_page(address):
        kit = Kit.discover()
        tab.goto(f"{playground(kit)}/#{address}")
        expect(tab.locator("#status")).to_contain_text("Watching")
        return kit

    return open_page


def test_a_deleted_skill_breaks_only_the_cases_that_name_it(tab, open_at, skills, tmp_path):
    cases = "- {query: /sql, skills: [sql]}\n- {query: /git, skills: [git]}\n"
    write(tmp_path / "evals/routing.yaml", cases + "- {query: /sql now, not_skills: [git]}")
    kit = open_at("cases")
    expect(tab.locator("#case-summary")).to_have_text("3 of 3 pass")
    shutil.move(skills / "git", tmp_path)
    kit.reload()
    expect(tab.locator("#case-summary > *")).to_have_text(["1 of 3 pass", "2 just broke"])
    expect(tab.locator("#cases .failure")).to_contain_text(['No skill is named "git"'] * 2)
    shutil.move(tmp_path / "git", skills)
    kit.reload()
    expect(tab.locator("#case-summary > *")).to_have_text(["3 of 3 pass", "2 just healed"])


@pytest.mark.parametrize("control", ["top_k=0", "budget=1"])
def test_a_copied_case_passes_whatever_the_controls_say(tab, open_at, tmp_path, control):
    kit = open_at(f"match?q={SQL}&{control}")
    expect(tab.locator("#selected")).to_contain_text("Nothing fits")
    tab.get_by_role("button", name="Copy as a case").click()
    expect(tab.locator("#case-note")).to_be_visible()
    [case] = read_cases(kit, write(tmp_path / "c.yaml", tab.locator("#case-text").inner_text()))
    assert (case.skills, run_case(kit, case).passed) == (("sql",), True)


def test_a_typo_in_a_template_leaves_the_last_good_version(tab, open_at, skills):
    kit = open_at("match?q=/sql")
    write_skill(skills, "sql", SQL, "NEW {% if %}", "template: true")
    kit.reload()
    expect(tab.locator("#selected")).to_contain_text("last good version")
    expect(tab.locator("#prompt")).to_contain_text("SQL-BODY 2")
    expect(tab.locator("#notices p")).to_contain_text([re.compile(r"SKILL.md:\d+ the template")])


def test_an_open_file_stays_open_when_it_is_mended_and_renamed(tab, open_at, skills):
    file = write(skills / "kiln/SKILL.md", "---\nname: kiln\n---\nBROKEN")
    refused, detail = [], tab.locator("#detail")
    tab.on("response", lambda response: response.ok or refused.append(response.url))
    kit = open_at("library?kind=file")
    tab.locator("#assets a").click()
    expect(detail).to_contain_text("BROKEN")
    for name in ("kiln", "oven"):
        write(file, f"---\nname: {name}\ndescription: Fires pots.\n---\nMENDED {name}")
        kit.reload()
        expect(detail).to_contain_text(f"MENDED {name}")
        expect(tab).to_have_url(re.compile(f"#library/skill/{name}"))
    file.unlink()
    kit.reload()
    expect(detail).to_contain_text('No skill is named "oven"')
    assert refused == []


def test_a_skill_that_when_hides_is_listed_as_left_out(tab, open_at):
    open_at(f"match?q={REFUND}")
    hidden = tab.locator("#below > li").first
    expect(hidden).to_contain_text(re.compile("^refundshidden by when.*plan is pro"))
    tab.get_by_label("Context").fill("plan=pro")
    expect(tab.locator("#selected a")).to_have_text(["refunds"])
    expect(tab.locator("#below")).not_to_contain_text("refunds")


def test_pairs_of_the_context_may_be_parted_by_spaces(tab, open_at):
    open_at("match?q=/refunds")
    for text, name in (
        ("plan=pro name=Ada", "Ada"),
        ("name = Ada King plan = pro", "Ada King"),
        ('plan=pro; name="Bo Li"', "Bo Li"),
        ("plan=pro, name=a?b=c", "a?b=c"),
    ):
        tab.get_by_label("Context").fill(text)
        expect(tab.locator("#prompt")).to_contain_text(f"Refund {name} now.")


def test_a_conversations_tokens_name_their_budget(tab, open_at):
    open_at("match?q=/git&budget=500")
    expect(tab.locator("#budget-used")).to_contain_text("of 500 tokens")
    tab.get_by_role("button", name="Add a turn").click()
    tab.locator("#query").fill("thanks")
    expect(tab.locator("#budget-used")).to_contain_text("of the conversation's budget of")


@pytest.mark.parametrize(
    ("address", "field", "keys"),
    [
        ("library", "#search", ["ArrowDown", "Enter"]),
        ("match?q=hello", "#query", ["Control+Enter"]),
    ],
)
def test_keys_belong_to_an_input_method_while_it_composes(tab, open_at, address, field, keys):
    open_at(address)
    browser = tab.context.new_cdp_session(tab)
    tab.locator(field).focus()
    for key in keys:
        # Text that the search finds, so that there is a row to move to.
        browser.send(
            "Input.imeSetComposition", {"text": "s", "selectionStart": 1, "selectionEnd": 1}
        )
        tab.keyboard.press(key)
        expect(tab.locator(field)).to_be_focused()
    browser.send("Input.insertText", {"text": "s"})
    tab.keyboard.press(keys[0])
    expect(tab.locator(field)).not_to_be_focused()
