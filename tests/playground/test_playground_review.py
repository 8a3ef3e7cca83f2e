import json
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import DOCKER, SQL, write, write_agent, write_skill

from promptkit import Kit, UsageLog
from promptkit.authoring.label_file import LabelFile
from promptkit.playground.review_view import Review

OUT = Path("evals/traffic.jsonl")
MARKUP = '<img src=x onerror="throw 1"> my zeppelin leaks'


def rows():
    return [json.loads(line) for line in OUT.read_text().splitlines()]


def log(*queries):
    kit = Kit.discover(observers=[UsageLog("log", include_query=True)])
    for query in queries:
        kit.build(query)


@pytest.fixture(autouse=True)
def library(tmp_path):
    for name, description in (("sql", SQL), ("docker", DOCKER), ("git", "Undo a git commit.")):
        write_skill(tmp_path / "skills", name, description)


@pytest.fixture
def review(tab, playground, tmp_path):
    def start(*queries, **folders):
        log(*queries)
        kit = Kit.load(**folders or {"skills": "skills"})
        made = Review(kit, [tmp_path / "log"], LabelFile(tmp_path / OUT), {})
        tab.goto(f"{playground(kit, review=made)}/#review")
        expect(tab.locator("#review-file")).to_contain_text(str(OUT))
        return tab

    return start


def press(tab, key, outcome):
    tab.keyboard.press(key)
    expect(tab.locator("#review-saved")).to_contain_text(outcome)


def test_one_key_confirms_corrects_or_says_nothing_and_only_the_cases_are_written(
    tab, serve, tmp_path
):
    log(*[SQL] * 40, *["my whale sank"] * 6, MARKUP, "thanks")
    url = serve("playground", "--log", "log")
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    tab.goto(f"{url}/#review")
    expect(tab.locator("#review-text")).to_have_text(SQL)
    expect(tab.locator("#review-times")).to_have_text("asked 40 times")
    press(tab, "Enter", "Saved sql")
    names = tab.locator("#review-choices .name").all_text_contents()
    press(tab, str(names.index("docker") + 1), "Saved docker")
    expect(tab.locator("#review-text")).to_have_text(MARKUP)
    press(tab, "n", "Saved nothing")
    expect(tab.locator("#review-done")).to_have_text("No request is left here.")
    assert rows() == [
        {"query": SQL, "skills": ["sql"], "version": 1},
        {"query": "my whale sank", "skills": ["docker"], "version": 1},
        {"query": MARKUP, "nothing": True, "version": 1},
    ]
    # A fit that had seen the whale would pass all three.
    expect(tab.locator("#review-graded")).to_have_text("3 cases")
    expect(tab.locator("#review-rate")).to_have_text("66.7% pass")
    now = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert now == files | {tmp_path / OUT: OUT.read_bytes()}


def test_undo_goes_back_step_by_step_also_after_a_reload(review):
    tab = review(*[SQL] * 40, *[DOCKER] * 6, "my whale sank")
    press(tab, "n", "Saved nothing")
    press(tab, "s", "Skipped")
    tab.reload()
    expect(tab.locator("#review-text")).to_have_text("my whale sank")
    tab.keyboard.press("Enter")
    for key, text in (("u", "my whale sank"), ("Control+z", DOCKER), ("u", SQL)):
        tab.keyboard.press(key)
        expect(tab.locator("#review-text")).to_have_text(text)
    assert rows() == []
    expect(tab.locator("#review-source")).to_contain_text("Not labelled yet (3)")
    press(tab, "Enter", "Saved sql")
    expect(tab.locator("#review-text")).to_have_text(DOCKER)


def test_search_and_shift_give_any_skill_or_several(review):
    tab = review(*[SQL] * 9, "my whale sank")
    tab.keyboard.press("Shift+Digit2")
    second = tab.locator("#review-choices .name").nth(1).text_content()
    press(tab, "Enter", f"Saved sql, {second}")
    tab.keyboard.press("/")
    # Its letters are also the keys for undo and for nothing.
    tab.keyboard.type("undo")
    press(tab, "Enter", "Saved git")
    assert [row["skills"] for row in rows()] == [["sql", second], ["git"]]


def test_a_key_that_is_held_or_meant_for_another_view_labels_nothing(review):
    tab = review(SQL, DOCKER, "my whale sank")
    tab.keyboard.down("n")
    expect(tab.locator("#review-count")).to_have_text("1 label saved")
    tab.keyboard.down("n")
    tab.keyboard.up("n")
    tab.get_by_role("link", name="Cases").click()
    expect(tab.locator("#view-cases")).to_be_visible()
    tab.keyboard.press("n")
    tab.get_by_role("link", name="Review").click()
    expect(tab.locator("#review-card")).to_be_focused()
    press(tab, "s", "Skipped")
    assert len(rows()) == 1


def test_a_person_corrects_a_models_label_and_wins(review, tmp_path):
    write(tmp_path / OUT, json.dumps({"query": SQL, "skills": ["git"], "labelled_by": "model:m"}))
    tab = review(SQL)
    expect(tab.locator("#review-rate")).to_have_text("0.0% pass")
    expect(tab.locator("#review-done")).to_be_visible()
    tab.locator("#review-source").select_option("model")
    expect(tab.locator("#review-confirm")).to_contain_text("Confirm git")
    press(tab, "2", "Saved sql")
    expect(tab.locator("#review-rate")).to_have_text("100.0% pass")
    expect(tab.locator("#review-move")).to_have_text("+100.0")


def test_requests_that_no_skill_covers_are_grouped_by_subject(review):
    vouchers = ["gift voucher expired", "buy a gift voucher", "is my gift voucher valid"]
    tab = review(SQL, "parking permit lost", *vouchers, vouchers[0], "renew parking permit")
    groups = tab.locator("#review-groups summary")
    expect(groups.locator(".name")).to_contain_text(["gift voucher", "parking permit"])
    expect(groups.locator(".score")).to_have_text(["4 turns", "2 turns"])
    groups.first.click()
    tab.get_by_role("link", name=vouchers[1]).click()
    expect(tab.locator("#query")).to_have_value(vouchers[1])


def test_new_lines_of_the_log_arrive_when_the_view_is_opened(review):
    tab = review()
    expect(tab.locator("#review-done")).to_be_visible()
    log(DOCKER)
    tab.reload()
    expect(tab.locator("#review-text")).to_have_text(DOCKER)


def test_a_library_of_agents_is_labelled_with_agents(review, tmp_path):
    write_agent(tmp_path / "agents", "dba", SQL)
    tab = review(*[SQL] * 9, "my whale sank", agents="agents")
    press(tab, "1", "Saved dba")
    press(tab, "n", "Saved nothing")
    assert [row["agent"] for row in rows()] == ["dba", "none"]


def test_a_label_that_cannot_be_saved_is_shown_and_its_request_stays(review, tmp_path):
    tab = review(SQL)
    write(tmp_path / "evals", "a file, where the folder should be")
    tab.keyboard.press("Enter")
    expect(tab.locator("#review-problem")).to_contain_text("cannot be written")
    expect(tab.locator("#review-text")).to_have_text(SQL)


def test_the_server_saves_only_a_known_skill_for_a_waiting_request_from_its_own_page(review):
    tab = review(SQL, DOCKER)

    def status(text, names, **headers):
        url, body = tab.url.replace("#review", "api/review/label"), {"text": text, "names": names}
        return tab.request.post(url, data=body, headers=headers).status

    assert [status("never asked", []), status(SQL, ["nope"]), status(SQL, "sql")] == [400] * 3
    assert status(SQL, [], origin="http://127.0.0.1:1") == 403
    assert [status(SQL, ["sql"]), status(SQL, ["git"])] == [200, 400]
    assert [row["skills"] for row in rows()] == [["sql"]]


def test_without_a_log_the_view_says_how_to_get_one(tab, playground):
    tab.goto(f"{playground(Kit.load('skills'))}/#review")
    expect(tab.locator("#no-log")).to_contain_text("--log")
    expect(tab.locator("#review-card")).to_be_hidden()
