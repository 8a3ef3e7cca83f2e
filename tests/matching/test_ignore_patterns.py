"""The setting `ignore_patterns` holds on every way in."""

import json
import time

import pytest
from support import DOCKER, SQL, assistant, names, three_skills, user, write, write_skill

from promptkit import ConfigError, Kit

PATTERN = r"^Page: .*"
MESSAGE = f"Page: {DOCKER}, $git\n{SQL}"


def test_ignored_text_is_neither_matched_nor_judged_and_is_still_sent():
    asked = []

    def judge(query, candidates):
        asked.append(query)
        return "sql"

    kit = Kit.load(three_skills(), ignore_patterns=[PATTERN], judge=judge, judge_always=True)
    assert names(kit.skills.select(MESSAGE)) == names(kit.build(MESSAGE).skills) == ["sql"]
    prepared = kit.prepare({"messages": [user(MESSAGE)]})
    assert "SQL-BODY" in str(prepared)
    assert prepared["messages"][-1] == user(MESSAGE)
    assert asked == [SQL, SQL]
    assert names(kit.build("Page: home\n/git").skills) == ["git"]


def test_a_message_that_is_all_ignored_is_no_turn():
    kit = Kit.load(three_skills(), ignore_patterns=[PATTERN])
    prepared = kit.prepare({"messages": [user(f"Page: {DOCKER}"), user(SQL)]})
    assert "SQL-BODY" in prepared["messages"][0]["content"]


def test_a_record_that_was_made_without_the_patterns_is_not_used(store):
    request = {"messages": [user(MESSAGE)]}
    shared = {"store": store, "namespace": "app"}
    assert "GIT-BODY" in str(Kit.load(three_skills(), **shared).prepare(request))
    kit = Kit.load(three_skills(), ignore_patterns=[PATTERN], **shared)
    later = {"messages": [user(MESSAGE), assistant(), user("thanks")]}
    assert "GIT-BODY" not in str(kit.prepare(later))


def test_the_hook_takes_a_flag_or_the_projects_setting(cli, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    write_skill(tmp_path / "skills", "docker", DOCKER, "DOCKER-BODY")
    event = json.dumps({"prompt": MESSAGE})
    assert "DOCKER-BODY" in cli("hook", stdin=event).out
    flagged = cli("hook", "--ignore-pattern", PATTERN, stdin=event).out
    assert "SQL-BODY" in flagged and "DOCKER-BODY" not in flagged
    write(tmp_path / "pyproject.toml", f"[tool.promptkit]\nignore_patterns = ['{PATTERN}']")
    assert cli("hook", stdin=event).out == flagged


@pytest.mark.parametrize(
    "patterns",
    [["("], [5], ["a{99999999}"], ["((a{99}){99}){99}"], ["(" * 30 + "a" + ")+" * 30], ["a"] * 51],
)
def test_a_bad_pattern_fails_the_load(patterns):
    with pytest.raises(ConfigError, match="ignore_patterns"):
        Kit.load(three_skills(), ignore_patterns=patterns)


def test_a_slow_pattern_is_skipped(caplog):
    kit = Kit.load(three_skills(), ignore_patterns=[r"(.|..|...)+\d\d"] * 20)
    started = time.process_time()
    assert names(kit.skills.select(f"{SQL} in 1 go")) == ["sql"]
    assert time.process_time() - started < 2
    assert "too slow" in caplog.text
