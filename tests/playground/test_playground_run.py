"""The Run view, in a browser."""

import re
import socket
import threading

import pytest
import uvicorn
from chat_server import ChatServer, Finish, RateLimit
from playwright.sync_api import expect
from support import SQL, wait_for, write_agent, write_skill

from promptkit import Kit
from promptkit.cli.models import make_runtime
from promptkit.playground.app import make_playground

SIZES = pytest.mark.parametrize("width", [1280, 400])
# Whether an ancestor hides part of it, which a test of its text would not notice.
IS_CLIPPED = """node => {
  for (; node.tagName !== "MAIN"; node = node.parentElement) {
    const hides = getComputedStyle(node).overflowY !== "visible";
    if (hides && node.scrollHeight > node.clientHeight) return true;
  }
  return false;
}"""


@pytest.fixture
def model():
    with ChatServer() as server:
        yield server


@pytest.fixture
def server(model, tmp_path):
    """In this process, since importing the SDK anew would take most of each test's time."""
    write_skill(tmp_path / "skills", "sql", SQL)
    write_agent(tmp_path / "agents", "dba", SQL)
    kit = Kit.load(tmp_path / "skills", tmp_path / "agents")
    app = make_playground(kit, runtime=make_runtime(kit, "m", "chat", model.url), model="m")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield server
        server.should_exit = True
        thread.join(20)


@pytest.fixture
def page(browser, server):
    size, errors = {"width": 1280, "height": 800}, []
    allowed = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport=size, permissions=allowed) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{server.url}/#run")
        yield page
    assert errors == []


def run(page, task, until="completed"):
    before = page.url
    page.get_by_label("Task", exact=True).fill(task)
    page.keyboard.press("Control+Enter")
    expect(page).not_to_have_url(before)
    expect(page.locator("#run-task")).to_have_text(task)
    expect(page.locator("#main-status")).to_have_text(until)


def delegate(task, **more):
    return "subagent_run", {"task": task, "role": task, **more}


def card(page, role):
    return page.locator(".child", has=page.get_by_role("heading", name=role, exact=True))


def tab_to(page, target):
    for _ in range(25):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return expect(target).to_be_in_viewport()
    pytest.fail(f"Tab does not reach {target}")


def test_each_delegation_has_a_card_with_its_whole_result(page, model):
    release = threading.Event()
    review = "### Critical\nNone.\n\n### Important\n" + "- [80] a.py:1 - Slow\n" * 8 + "- FINDING"
    model.replies = {
        "main": [[delegate("good"), delegate("bad"), delegate("third")], ["Done."]],
        "good": [[release, "Looking.", ("Glob", {"pattern": "dba.md"})], [review]],
        "bad": [400],
    }
    run(page, "main", until="running")
    good, bad, third = (card(page, role) for role in ("good", "bad", "third"))
    expect(page.locator("#tally .badge")).to_have_text(["1 running", "1 failed", "1 refused"])
    expect(good.locator(".badge")).to_have_text("running")
    expect(third.locator(".badge")).to_have_text("refused")
    expect(third.get_by_text("concurrency limit")).to_be_visible()
    release.set()
    expect(page.locator("#main-status")).to_have_text("completed")
    expect(page.locator("#runs .badge")).to_have_text(["completed", "1 failed", "1 refused"])
    expect(good.locator(".score")).to_contain_text("200 tokens")
    expect(good.locator(".answer")).not_to_contain_text("Looking.")
    for last_words in (good.get_by_text("FINDING"), bad.get_by_text("LAST")):
        expect(last_words).to_be_visible()
        assert not last_words.evaluate(IS_CLIPPED)
    for target in (good.locator(".trace > summary"), good.locator(".call > summary")):
        tab_to(page, target)
        page.keyboard.press("Enter")
    tab_to(page, good.get_by_text("agents/dba.md"))
    expect(good.get_by_text("Looking.")).to_be_visible()


@SIZES
def test_stop_stays_in_view_and_ends_everything(page, model, width):
    page.set_viewport_size({"width": width, "height": 800})
    look = ("Glob", {"pattern": "*"})
    model.replies = {
        "main": [[look], [look], [delegate("one"), delegate("two")]],
        "one": [["A line.\n\n" * 60, threading.Event()]],
        "two": [[threading.Event()]],
    }
    run(page, "main", until="running")
    stop = page.get_by_role("button", name="Stop")
    expect(card(page, "one").locator(".answer")).to_contain_text("A line.")
    expect(card(page, "two")).to_be_visible()
    card(page, "one").get_by_role("button", name="Show all").click()
    expect(stop).to_be_in_viewport(ratio=1)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert page.evaluate("scrollY") > 800
    expect(stop).to_be_in_viewport(ratio=1)
    page.locator("#task").press("Control+Enter")
    expect(page.locator("#task-problem")).to_contain_text("under way")
    tab_to(page, stop)
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_have_text("2 stopped")
    expect(page.locator("#main-status, .child > .line .badge")).to_have_text(["stopped"] * 3)
    expect(page.locator(".call .badge")).to_have_text(["completed"] * 2 + ["stopped"] * 2)
    expect(page.locator("#runner")).not_to_contain_text(re.compile("running|failed|waiting"))
    expect(page.locator("#run-form")).to_be_focused()
    page.keyboard.press("Enter")
    run(page, "again")
    expect(page.locator("#runs .run-title")).to_have_text(["again", "main"])


@SIZES
def test_the_answer_is_in_view_after_a_long_run(page, model, width):
    page.set_viewport_size({"width": width, "height": 800})
    wide = "|" + "heading|" * 30 + "\n|" + "-|" * 30 + "\n\n```\n" + "x" * 400
    rounds = [["A note.\n\n" * 5, delegate("one"), delegate("two")]] * 4
    model.replies = {"main": [*rounds, [f"ANSWER\n\n{wide}"]]}
    run(page, "main")
    expect(page.locator(".child")).to_have_count(8)
    expect(page.get_by_text("ANSWER", exact=True)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_runs_are_kept_and_reached_by_keyboard(page, model, server):
    release = threading.Event()
    model.replies = {SQL: [["FIRST"]], "second": [["SEC", release, "OND"]]}
    answer, first = page.locator("#main-agent .answer"), page.locator("#runs a").last
    run(page, SQL)
    run(page, "second", until="running")
    expect(answer).to_have_text("SEC")
    page.reload()
    expect(answer).to_have_text("SEC")
    expect(first).to_contain_text(re.compile(rf"{SQL}dba · sql\d+\.\d s · 100 tokens"))
    page.locator("#task").focus()
    tab_to(page, page.locator("#runs a").first)
    page.keyboard.press("ArrowDown")
    release.set()
    expect(answer).to_have_text("SECOND")
    page.keyboard.press("Enter")
    expect(answer).to_have_text("FIRST")
    expect(first).to_be_focused()
    page.reload()
    expect(answer).to_have_text("FIRST")
    page.get_by_role("button", name="Reuse task").click()
    expect(page.locator("#task")).to_have_value(SQL)
    page.locator("#main-agent").get_by_role("link", name="sql").click()
    expect(page.locator("#view-library")).to_be_visible()
    page.go_back()
    expect(answer).to_be_visible()
    page.go_back()
    expect(answer).to_have_text("SECOND")
    page.goto(f"{server.url}/#run/100%")
    expect(page.get_by_text("That run is no longer kept.")).to_be_in_viewport()
    expect(answer).to_be_hidden()


def test_markdown_is_rendered_as_it_streams_and_stays_harmless(page, model, server):
    release, markup = threading.Event(), "<img src=x onerror=document.title='broken'>"
    rest = f"{markup}\n\n![a]({server.url}/icon.svg) [b](javascript:a)\n\n```html\n{markup}\n```"
    text = ["# Verdict\n\n", release, rest]
    model.replies = {markup: [[delegate(markup + "2")], [*text, Finish("length")]]}
    answer = page.locator("#main-agent .answer")
    run(page, markup, until="running")
    expect(answer.get_by_role("heading")).to_have_text("Verdict")
    release.set()
    expect(page.locator("#main-status")).to_have_text("stopped")
    expect(answer.locator("pre code")).to_have_text(markup)
    expect(page.locator("#view-run").get_by_text("Verdict")).to_have_count(1)
    expect(page.get_by_text("cut off at the model's output limit")).to_be_in_viewport()
    expect(page.locator("#view-run img, #view-run a[href^=javascript]")).to_have_count(0)
    page.get_by_role("button", name="Copy answer").click()
    assert page.evaluate("navigator.clipboard.readText()") == text[0] + rest


def test_a_child_stopped_at_its_limit_shows_what_it_found_and_history_says_so(page, model):
    model.replies = {
        "main": [[delegate("look", max_iterations=1)], ["Done."]],
        "look": [["A NOTE.", ("Glob", {"pattern": "dba.md"})]],
    }
    run(page, "main")
    answer = card(page, "look").locator(".answer")
    expect(answer).to_be_visible()
    expect(answer).to_contain_text(re.compile("A NOTE.*agents/dba.md", re.S))
    expect(page.locator("#runs .badge")).to_have_text(["completed", "1 stopped"])


def test_a_waiting_child_shows_its_time_and_the_429(page, model):
    model.replies = {
        "main": [[delegate("limited"), delegate("slow")]],
        "limited": [RateLimit(55)],
        "slow": [[threading.Event()]],
    }
    run(page, "main", until="running")
    limited, slow = card(page, "limited"), card(page, "slow")
    expect(limited.get_by_text("answered 429, and asked for a wait of 55 s")).to_be_visible()
    clock = slow.locator(".score")
    expect(clock).to_have_text(re.compile(r"\d\.\d s"))
    expect(clock).not_to_have_text(clock.inner_text())
    expect(page.get_by_text("answered 429")).to_have_count(1)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("answered 429")).to_have_count(0)


def test_cards_are_in_the_order_of_the_calls(page, model):
    # A refusal comes before any child has started, and both rounds use the same ids.
    rounds = [[delegate(f"{letter}{n}") for n in (1, 2, 3)] for letter in "ab"]
    model.replies = {"main": [*rounds, ["Done."]]}
    run(page, "main")
    expect(page.locator(".child h3")).to_have_text(["a1", "a2", "a3", "b1", "b2", "b3"])


def test_a_long_card_folds_and_a_short_one_does_not(page, model):
    text = "- [ ] A line.\n" * 60 + "\n[LAST](https://a.example)"
    model.replies = {"main": [[delegate("long"), delegate("short")], ["Done."]], "long": [[text]]}
    run(page, "main")
    long, last = card(page, "long"), page.get_by_role("link", name="LAST")
    expect(long.get_by_role("button", name="Show all")).to_be_visible()
    expect(card(page, "short").get_by_role("heading")).to_be_in_viewport()
    expect(card(page, "short").get_by_role("button")).to_have_count(0)
    long.get_by_role("button", name="Show all").click()
    assert not last.evaluate(IS_CLIPPED)
    long.get_by_role("button", name="Show less").click()
    assert last.evaluate(IS_CLIPPED)
    page.keyboard.press("Shift+Tab")
    expect(last).to_be_focused()
    assert not last.evaluate(IS_CLIPPED)


def test_every_cell_of_a_table_is_in_view_at_any_width(page, model):
    row = "|src/accounts/views/password_reset.py:120|Critical|Unescaped input|Parameterise|\n"
    table = "|Place|Severity|Finding|Remedy|\n|-|-|-|-:|\n" + row
    model.replies = {"main": [[delegate("child")], [table]], "child": [[table]]}
    all_fit = "tables => tables.every(table => table.scrollWidth <= table.clientWidth)"
    run(page, "main")
    tables = page.locator(".answer table")
    for width, stacked in ((1100, 0), (400, 2), (1100, 0)):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("table.stacked")).to_have_count(stacked)
        assert (tables.count(), tables.evaluate_all(all_fit)) == (2, True)
    expect(tables.first.locator("td").last).to_have_attribute("data-label", "Remedy")


def test_links_and_task_lists_are_rendered(page, model):
    text = "- [x] Read [the view](src/a.py#L3)\n- [ ] See https://a.example/b, and [the guide][1]"
    model.replies = {"main": [[f"{text}\n\n[1]: https://a.example/guide"]]}
    run(page, "main")
    items = page.locator(".answer li")
    expect(items).to_have_text(["Read the view", "See https://a.example/b, and the guide"])
    expect(items.get_by_role("link")).to_have_text(["https://a.example/b", "the guide"])
    assert [box.is_checked() for box in items.get_by_role("checkbox").all()] == [True, False]


def test_a_blank_task_is_not_sent(page, model):
    page.get_by_label("Task", exact=True).fill(" \n")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_text("Write a task first.")).to_be_in_viewport()
    expect(page.locator("#task")).to_be_focused()
    assert model.requests == []


def test_a_run_does_not_seem_to_go_on_without_the_server(page, model, server):
    model.replies = {"main": [[threading.Event()]]}
    run(page, "main", until="running")
    wait_for(lambda: model.requests)
    server.should_exit = True
    expect(page.locator("#run-problem")).to_contain_text("not answering")
    expect(page.locator("#main-status")).to_have_text("unknown")
    expect(page.locator("#stop")).to_be_hidden()


def test_without_a_model_the_view_names_the_extra(page, serve):
    page.goto(serve("playground") + "/#run")
    expect(page.get_by_text('pip install ".[server,subagents]"')).to_be_in_viewport()
