import os
import sqlite3
import threading
from functools import partial

import pytest
from attrs import evolve
from source_support import skill_text
from support import codes, wait_for, write, write_agent, write_skill

from promptkit import Agent, ConfigError, Kit, Skill
from promptkit.sources import functions, polled


def test_parse_gives_what_a_file_gives(tmp_path):
    skill = write_skill(tmp_path, "tea", keys="tags: [a]\nwhen: {plan: pro}\nuser-invocable: false")
    agent = write_agent(tmp_path / "agents", "cook", keys="tools: []")
    kit = Kit.load(skill, agent)
    for cls, path, loaded in (
        (Skill, skill, kit.skills["tea"]),
        (Agent, agent, kit.agents["cook"]),
    ):
        saved = "\ufeff" + path.read_text().replace("\n", "\r\n")
        expected = evolve(loaded, path=None)
        assert cls.parse(saved) == cls.parse(saved.encode(), name="other") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\ndescription: Brews.\n---\n", "no name"),
        ("---\nname: tea\n---\n", "no description"),
        ("", "no frontmatter"),
        ("\ud800", "not UTF-8"),
        ("x" * 5_000_000, "over the limit"),
        (None, "not NoneType"),
    ],
    ids=range(6),
)
def test_parse_names_the_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        Skill.parse(text)


def test_parse_logs_a_warning_once_and_fails_closed(caplog):
    text = "---\ndescription: Brews.\ndisable-model-invocation: perhaps\n---\n"
    skills = [Skill.parse(text, name="unsure") for _ in range(2)]
    assert skills[0].disable_model_invocation and len(caplog.records) == 1


def test_a_function_is_called_at_the_load_and_at_each_reload_in_the_callers_thread():
    database, calls = sqlite3.connect(":memory:"), []
    database.execute("create table skills (name, text)")
    database.execute("insert into skills values ('tea', ?)", ["---\ndescription: Brews.\n---\n"])

    def rows():
        calls.append(1)
        return dict(database.execute("select name, text from skills"))

    kit = Kit.load(rows, lambda: [Agent("cook", "Cooks.")])
    kit.inject("brew")
    assert (list(kit.skills), list(kit.agents), len(calls)) == (["tea"], ["cook"], 1)
    database.executemany("insert into skills values (?, ?)", [("bad", "Text."), ("null", None)])
    kit.reload()
    assert (list(kit.skills), len(calls)) == (["tea"], 2)
    assert [d.location.rpartition(".")[2] for d in kit.diagnostics] == [
        "rows()['bad']:1",
        "rows()['null']:1",
    ]
    database.close()
    kit.reload()
    assert "tea" in kit.skills and "closed database" in kit.diagnostics[0].message


async def awaited():
    return []


def endless():
    while True:
        yield Skill("tea", "Brews.")


def failing():
    raise OSError("cannot reach postgresql://app:hunter2@localhost/skills?sslpassword=hunter2")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (awaited, "is async"),
        (lambda: None, "returned NoneType"),
        (lambda: "text", "returned str"),
        (endless, "more than 10 items"),
        (failing, r"OSError: cannot reach postgresql://localhost/skills\.$"),
    ],
)
def test_a_function_that_fails_at_the_start_raises(function, cause, monkeypatch):
    monkeypatch.setattr(functions, "MAX_ITEMS", 10)
    with pytest.raises(ConfigError, match=cause):
        Kit.load(function)


def test_a_function_is_polled_only_at_its_interval(tmp_path):
    calls, rows = [], ["tea"]
    slow = Kit.load([lambda: calls.append(1) or [], tmp_path], reload=True)
    quick = Kit.load(lambda: map(skill_text, rows), reload=True, poll_interval=0.1)
    for name in ("a", "b", "c"):
        rows.append(name)
        write_skill(tmp_path, name)
        wait_for(lambda name=name: name in quick.skills and name in slow.skills)
    assert len(calls) == 1


def test_hung_functions_hold_up_nothing_and_recover(tmp_path, monkeypatch):
    monkeypatch.setattr(polled, "FETCH_SECONDS", 0.2)
    released, calls = threading.Event(), [0] * 20

    def rows(number):
        calls[number] += 1
        if calls[number] > 1 and not released.is_set():
            released.wait(60)
            return [Skill("stale", "Does things.")]
        return [Skill("fresh" if released.is_set() else "tea", "Does things.")]

    options = {"reload": True, "poll_interval": 0.05}
    kits = [Kit.load([partial(rows, n), tmp_path], **options) for n in range(len(calls))]
    try:
        wait_for(lambda: min(calls) == 4)
        write_skill(tmp_path, "local")
        wait_for(lambda: all(list(kit.skills) == ["tea", "local"] for kit in kits))
        assert max(calls) == 4 and "no answer in 0.2 seconds" in kits[0].diagnostics[0].message
    finally:
        released.set()
    wait_for(lambda: all("fresh" in kit.skills and not codes(kit) for kit in kits))


def test_a_late_answer_does_not_replace_a_newer_one():
    entered, released, answers = threading.Event(), threading.Event(), ["new", "old", "first"]

    def rows():
        if (name := answers.pop()) == "old":
            entered.set()
            released.wait(60)
        return [Skill(name, "Does things.")]

    kit = Kit.load(rows)
    slow = threading.Thread(target=kit.reload)
    slow.start()
    wait_for(entered.is_set)
    kit.reload()
    released.set()
    slow.join()
    assert list(kit.skills) == ["new"]


def test_polling_goes_on_in_a_forked_child():
    kit = Kit.load(lambda: [Skill(f"p{os.getpid()}", "Runs.")], reload=True, poll_interval=0.05)
    if not (child := os.fork()):
        try:
            wait_for(lambda: f"p{os.getpid()}" in kit.skills)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_function_in_the_settings_runs_only_when_it_is_allowed(tmp_path, cli):
    code = f"open('ran', 'w').close()\ndef load(): return [{skill_text('tea')!r}]"
    write(tmp_path / "from_rows.py", code)
    name = "python:from_rows.py:load"
    write(tmp_path / "pyproject.toml", f'[tool.promptkit]\nskills = "{name}"')
    assert "--allow-source" in cli("list").err
    for refused in (Kit.discover, partial(Kit.load, name)):
        with pytest.raises(ConfigError):
            refused()
    write(tmp_path / "own/pyproject.toml", f'[tool.promptkit]\nallow_sources = ["{name}"]')
    with pytest.raises(ConfigError, match="unknown setting"):
        Kit.discover("own")
    assert not (tmp_path / "ran").exists()
    assert "tea" in Kit.discover(allow_sources=[name]).skills
    assert "tea" in cli("list", "--allow-source", name).out
    assert "tea" in cli("list", "--skills", name).out
    assert "no attribute" in cli("list", "--skills", "python:json:nothing").err


@pytest.mark.parametrize("shape", [dict, lambda rows: list(rows.values())], ids=["mapping", "list"])
def test_a_text_that_stops_loading_is_treated_as_a_file_is(shape):
    rows = {"tea": skill_text("tea", "Steep.")}
    kit = Kit.load([lambda: shape(rows), Skill("tea", "Has no limit.")])
    head = "---\nname: tea\ndescription: Brews.\n"
    for text in (head, head, head + "template: true\n---\n{% if %}"):
        rows["tea"] = text
        kit.reload()
        assert kit.skills["tea"].instructions == "Steep."
        assert "last good version" in kit.diagnostics[0].message
    rows["tea"] = "---\nname: tea\ndescription: Brews.\nwen: {plan: pro}\n---\n"
    kit.reload()
    assert not kit.skills
    rows["rules"] = "---\nname: rules\nalways: true\n"
    kit.reload()
    with pytest.raises(ConfigError, match="always sent has not loaded"):
        kit.inject("hello")
