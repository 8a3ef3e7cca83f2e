"""The disk cache must miss after a change of code, and records in Redis must still be found."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import redis
from support import (
    DOCKER,
    SQL,
    assistant,
    three_skills,
    user,
    write_skill,
)

import promptkit
from promptkit import Agent, Kit

LOAD = "import promptkit; promptkit.Kit.load('skills', cache='cache'); print(promptkit.__file__)"
PREFIX = "promptkit:conversation:"
HISTORY = [user("/sql für café"), assistant("It lacks an index."), user("/docker")]
DBA = Agent("dba", "Looks after databases.", "You are a DBA.", skills=["sql"])


def test_the_cache_is_rebuilt_when_the_matching_code_changes(tmp_path):
    package = tmp_path / "promptkit"
    shutil.copytree(Path(promptkit.__file__).parent, package)
    write_skill(tmp_path / "skills", "tea", "Brews oolong tea.")

    def entries_after_loading():
        loaded = subprocess.check_output([sys.executable, "-c", LOAD], cwd=tmp_path, text=True)
        assert Path(loaded.strip()).parent.samefile(package)
        # Reading an entry touches its time, so the inode is what shows a new write.
        return {(path.name, path.stat().st_ino) for path in (tmp_path / "cache").iterdir()}

    first = entries_after_loading()
    assert first
    assert entries_after_loading() == first
    for path in (package / "matching").rglob("*.py"):
        path.write_bytes(path.read_bytes() + b"# A later release.\n")
    assert entries_after_loading() - first


def keys_in(store):
    """Without their namespace, which is all that sets them apart from a release's."""
    with redis.Redis.from_url(store, decode_responses=True) as client:
        return {re.sub(r"(?<=conversation:)\w+:", "", key) for key in client.scan_iter()}


def released(*digests):
    """Keys that a release wrote. With any others, a deploy loses the running conversations."""
    return {PREFIX + digest for digest in digests}


@pytest.mark.parametrize(
    ("options", "digests"),
    [
        pytest.param(
            {}, ["8bf2dccefdc651abddfebdd4bca7aa1c", "694f3df31c4bac45d3d6d5ac41416394"], id="plain"
        ),
        pytest.param(
            {"only": ["tag:data", "docker"], "exclude": "git", "agent": "dba"},
            ["a3181d84def6c677647a745cb96ddf03", "96ead6b5acb603d05c2dca3715fbc800"],
            id="filters and an agent's name",
        ),
        pytest.param(
            {"agent": False, "top_k": 2, "budget": 4000},
            ["5321e7c020b1b5ddacb1bca02293a59e", "6e7e4973b33ecfd7310c21f0dbb35f2c"],
            id="limits and no agent",
        ),
        pytest.param(
            {"agent": DBA},
            ["739d23b329e201b01159c3370ddd30ca", "0b14c32eafb4dba9564da323ea8e39bc"],
            id="an agent made in code",
        ),
    ],
)
def test_the_keys_of_a_chat_are_the_released_ones(store, options, digests):
    kit = Kit.load(three_skills(), DBA, store=store)
    kit.prepare({"messages": HISTORY[:1]}, **options)
    kit.prepare({"messages": HISTORY}, **options)
    assert keys_in(store) == released(*digests)


def test_the_keys_of_a_long_chat_with_skill_tools_are_the_released_ones(store):
    tools = [
        {"type": "function", "function": {"name": name}}
        for name in ("load_skill", "read_skill_file")
    ]
    history = [assistant("A summary."), *HISTORY[:2] * 10, HISTORY[2]]
    Kit.load(three_skills(), store=store).prepare({"messages": history, "tools": tools})
    assert keys_in(store) == released("a2db2dfd40f7217d5328296b459950bf")


def test_the_keys_of_a_linked_conversation_are_the_released_ones(store):
    kit = Kit.load(three_skills(), store=store)
    link, opening = "ae1f3a0b558f59dee5cd55aa1f60377e", "c1ad92346092c71298e117a35f1466ab"
    kit.prepare({"input": "/sql"}, "responses", conversation="ticket-7")
    assert keys_in(store) > released(link, opening)
    follow = {"input": "/docker", "previous_response_id": "resp_1"}
    kit.prepare(follow, "responses", conversation="ticket-7")
    assert keys_in(store) > released(link, opening, "1aa4eed44f11d715ddb7ae6395e92def")


def test_kits_with_different_caps_do_not_share_records(store):
    request = {"messages": [user(SQL), assistant(), user(DOCKER), assistant()]}
    roomy = Kit.load(three_skills(), store=store).prepare(request)
    capped = Kit.load(three_skills(), store=store, conversation_budget=1).prepare(request)
    assert capped == request != roomy
