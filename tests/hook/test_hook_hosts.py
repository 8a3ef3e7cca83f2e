"""The hook beside its host: what is switched off, what the host does itself, and its transcript."""

import json

import pytest
from support import GIT, SQL, write, write_skill

CODEX = {"turn_id": "1"}


@pytest.fixture
def hook(cli, tmp_path, monkeypatch):
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / ".git").mkdir()
    (tmp_path / "web").mkdir()

    def submit(prompt, *flags, status=0, **extra):
        event = {"prompt": prompt, "cwd": str(tmp_path / "web"), **extra}
        ran = cli("hook", *flags, stdin=json.dumps(event))
        assert ran.status == status, ran.err
        submit.err = ran.err
        return ran.out and json.loads(ran.out)["hookSpecificOutput"]["additionalContext"]

    return submit


def sql_skill(folder, body="SQL-BODY", keys=""):
    text = f"---\nname: sql\ndescription: {SQL}\n{keys}\n---\n{body}\n"
    return write(folder / "tuning/SKILL.md", text)


@pytest.mark.parametrize(
    ("settings", "matched", "called"),
    [
        ({"skillOverrides": {"sql": "off"}}, False, False),
        ({"skillOverrides": {"tuning": "off"}}, False, False),
        ({"skillOverrides": {"sql": False}}, False, False),
        ({"skillOverrides": {"sql": "user-invocable-only"}}, False, True),
        ({"skillOverrides": {"sql": "name-only", "absent": "off"}}, True, True),
        ({"permissions": {"deny": ["Bash", "Skill(sql *)"]}}, False, True),
    ],
)
@pytest.mark.parametrize("place", ["home/.claude/settings.json", ".claude/settings.local.json"])
def test_claude_codes_settings_switch_skills_off(hook, tmp_path, place, settings, matched, called):
    sql_skill(tmp_path / "skills")
    write(tmp_path / place, json.dumps(settings))
    assert (bool(hook(SQL)), "SQL-BODY" in hook("/sql")) == (matched, called)
    assert hook(SQL, **CODEX)


def test_off_outranks_always_and_a_later_file_outranks_off(hook, tmp_path):
    sql_skill(tmp_path / "skills", keys="always: true")
    write(tmp_path / ".claude/settings.json", '{"skillOverrides": {"sql": "off"}}')
    assert hook("hello") == ""
    write(tmp_path / ".claude/settings.local.json", '{"skillOverrides": {"sql": "on"}}')
    assert "SQL-BODY" in hook("hello")


def test_a_disabled_plugin_is_off_and_an_enabled_one_is_the_hosts(hook, tmp_path):
    sql_skill(tmp_path / "plugins/data/skills")
    for is_on in (False, True):
        write(tmp_path / ".claude/settings.json", json.dumps({"enabledPlugins": {"data@x": is_on}}))
        assert bool(hook(SQL, "--skills", "plugins")) is is_on
        assert hook("/sql", "--skills", "plugins") == hook("/data:sql", "--skills", "plugins") == ""


@pytest.mark.parametrize("entry", ['name = "sql"', "path = '{}'"])
def test_codexs_settings_switch_skills_off(hook, tmp_path, entry):
    entry = entry.format(sql_skill(tmp_path / "skills"))
    write(tmp_path / "home/.codex/config.toml", f"[[skills.config]]\n{entry}\nenabled = false")
    assert (hook(SQL, **CODEX), bool(hook(SQL))) == ("", True)


def test_broken_settings_stop_the_hook_only_if_they_speak_of_skills(hook, tmp_path):
    sql_skill(tmp_path / "skills")
    write(tmp_path / ".claude/settings.json", '{"model": "a",}')
    assert hook(SQL)
    write(tmp_path / ".claude/settings.json", '{"skillOverrides": {"sql": "off",}}')
    assert hook(SQL, status=1) == ""
    assert "settings.json:1: not valid JSON" in hook.err


@pytest.mark.parametrize(
    ("changes", "is_added"),
    [
        ({"keys": "context: fork"}, False),
        ({"keys": "hooks: {PreToolUse: [guard]}"}, False),
        ({"body": "Plan: !`psql -c explain`"}, False),
        ({"body": "```!\npsql\n```"}, False),
        ({"body": "Mind `#REF!` and `x`, or say hi!`a`", "keys": "context: databases"}, True),
    ],
)
def test_a_skill_that_needs_the_host_is_left_to_it(hook, tmp_path, changes, is_added):
    sql_skill(tmp_path / "skills", **changes)
    assert bool(hook(SQL)) is is_added


@pytest.mark.parametrize(
    ("folder", "call", "event"),
    [
        (".claude/skills", "/sql", {}),
        (".claude/skills", "/tuning", {}),
        (".agents/skills", "$sql", CODEX),
        (".agents/skills", "please use $sql to", CODEX),
    ],
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_what_the_host_expanded_is_not_repeated(hook, tmp_path, folder, call, event, is_linked):
    sql_skill(tmp_path / ("skills" if is_linked else folder), "SQL-BODY $ARGUMENTS")
    if is_linked:
        (tmp_path / folder).parent.mkdir()
        (tmp_path / folder).symlink_to(tmp_path / "skills")
    assert hook(f"{call} {SQL}", session_id="s", **event) == ""
    assert hook(SQL, session_id="s", **event) == ""
    assert "SQL-BODY" in hook(SQL, session_id="t", **event)


def test_of_several_calls_the_hook_answers_those_that_the_host_cannot(hook, tmp_path):
    sql_skill(tmp_path / ".claude/skills")
    write_skill(tmp_path / "skills", "ship", body="Ship $ARGUMENTS.")
    added = hook("/sql /ship today")
    assert ("Ship today." in added, "SQL-BODY" in added) == (True, False)
    assert "SQL-BODY" in hook("$sql")


def test_the_starter_is_off_unless_it_is_asked_for(cli, hook):
    assert "git-workflow" in hook(GIT, "--starter")
    assert hook(GIT) == hook(GIT, "--no-starter") == ""
    assert " --no-starter" in cli("hook", "--print-config").out
    assert " --starter" in cli("hook", "--print-config", "--starter").out


@pytest.mark.parametrize("prompt", [SQL, "/sql"])
def test_a_misspelt_exclusion_injects_nothing(hook, tmp_path, prompt):
    sql_skill(tmp_path / "skills")
    assert hook(prompt, "--exclude", "sqll", status=1) == ""
    assert 'Did you mean "sql"' in hook.err


def call_line(event, tool, arguments):
    if event:
        call = {"type": "function_call", "call_id": "1", "name": tool}
        return json.dumps({"payload": call | {"arguments": json.dumps(arguments)}})
    use = {"type": "tool_use", "id": "1", "name": tool, "input": arguments}
    return json.dumps({"message": {"role": "assistant", "content": [use]}})


@pytest.mark.parametrize(
    ("event", "tool", "arguments"),
    [
        ({}, "Skill", {"skill": "sql"}),
        (CODEX, "shell", {"command": "cat skills/tuning/SKILL.md"}),
    ],
)
@pytest.mark.parametrize("opening", ["hello", GIT])
def test_a_skill_that_the_model_loaded_is_not_sent(hook, tmp_path, event, tool, arguments, opening):
    sql_skill(tmp_path / "skills")
    write_skill(tmp_path / "skills", "git", GIT)
    path = write(tmp_path / "log.jsonl", "{}\n")
    session = {"session_id": "s", "transcript_path": str(path), **event}
    hook(opening, **session)
    write(path, "{}\n" + call_line(event, tool, arguments) + "\n")
    assert hook(SQL, **session) == ""
    assert hook(SQL, **event)


@pytest.mark.parametrize("event", [{}, CODEX])
def test_a_file_that_the_model_touched_brings_its_skill(hook, tmp_path, event):
    write_skill(tmp_path / "skills", "rust", body="RUST-BODY", keys='paths: ["**/*.rs"]')
    path = write(tmp_path / "log.jsonl", "{}\n")
    session = {"session_id": "s", "transcript_path": str(path), **event}
    assert hook("carry on", **session) == ""
    write(path, "{}\n" + call_line(event, "Edit", {"file_path": "/app/src/main.rs"}) + "\n")
    assert "RUST-BODY" in hook("carry on", **session)


def test_the_selecting_flags_reach_the_hook(hook, tmp_path):
    sql_skill(tmp_path / "skills", keys="when: {team: data}")
    write_skill(tmp_path / "skills", "git", GIT, "GIT-BODY")
    assert "SQL-BODY" not in hook(SQL)
    assert "SQL-BODY" in hook(SQL, "--context", "team=data")
    assert "GIT-BODY" in hook("hello", "--always", "git")
    assert GIT in hook("hello", "--menu")
