"""The disk cache must miss after a change of code, and records in Redis must still be found."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import redis
from support import (
    DOCKER,
    SQL,
    assistant,
    three_skills,
    user,
    write,
    write_skill,
)

from promptkit import Agent, Kit
from promptkit.catalog.cache import SHAPING_PACKAGES

LOAD = "import promptkit; promptkit.Kit.load('skills', cache='cache'); print(promptkit.__file__)"
PREFIX = "promptkit:conversation:"
HISTORY = [user("/sql für café"), assistant("It lacks an index."), user("/docker")]
DBA = Agent("dba", "Looks after databases.", "You are a DBA.", skills=["sql"])


def entries_after_loading(folder, program=LOAD):
    """In a new process, for which `folder` comes before the installed packages."""
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
    assert Path(loaded.strip()).is_relative_to(folder)
    return {path.name for path in (folder / "cache").iterdir()}


def copied(module, folder):
    source = Path(find_spec(module).origin).parent
    return shutil.copytree(source, folder / module, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.mark.parametrize(
    "changed",
    [
        "promptkit/matching/text.py",
        "promptkit/matching/weights.json",
        "promptkit/_base/markdown.py",
        "promptkit/model.py",
        "markdown_it/main.py",
        "pathspec/pattern.py",
        "stopwordsiso/*.json",
        "yaml/scanner.py",
        "PyYAML-99.dist-info",
    ],
)
def test_the_cache_is_rebuilt_when_what_shapes_it_changes(tmp_path, changed):
    for module in {"promptkit", changed.partition("/")[0] if "/" in changed else "yaml"}:
        copied(module, tmp_path)
    write_skill(tmp_path / "skills", "tea", "Brews oolong tea.")
    first = entries_after_loading(tmp_path)
    with next(tmp_path.glob(changed), tmp_path / changed).open("a") as file:
        file.write("\n")
    assert len(entries_after_loading(tmp_path) - first) >= 2


def test_the_fingerprint_covers_every_module_that_loading_imports():
    graph = pytest.importorskip("grimp").build_graph("promptkit", cache_dir=None)
    root = Path(find_spec("promptkit").origin).parent
    modules = graph.find_upstream_modules("promptkit.catalog.builder")
    folders = {Path(find_spec(module).origin).parent for module in modules}
    assert folders <= {root / package for package in SHAPING_PACKAGES}


STEMMER = """
def version():
    return "1"

class Stemmer:
    def __init__(self, *_): pass
    def stemWords(self, words): return [self.stemWord(word) for word in words]
    def stemWord(self, word): return {}
"""
SELECT = """
from promptkit import Kit
print(*(match.name for match in Kit.load("skills", cache="cache").skills.select("oolong brewing")))
"""


@pytest.mark.parametrize(
    ("later", "is_disguised"),
    [("word[:4] if word in ('oolong', 'brewing') else word", False), ("word[:4]", True)],
    ids=["another build", "another library beneath the same build"],
)  # fmt: skip
def test_requests_still_match_after_the_stemmer_changes(tmp_path, later, is_disguised):
    def selected():
        return subprocess.check_output([sys.executable, "-B", "-c", SELECT], text=True).split()

    write_skill(tmp_path / "skills", "tea", "Oolong brewing.")
    write_skill(tmp_path / "skills", "sql", SQL)
    module = write(tmp_path / "Stemmer.py", STEMMER.format("word[0:]"))
    before = module.stat()
    assert selected() == ["tea"]
    write(module, STEMMER.format(later))
    if is_disguised:
        assert module.stat().st_size == before.st_size
        os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert selected() == ["tea"]


def test_the_key_is_the_same_in_each_process_and_follows_the_unicode_tables(tmp_path):
    copied("promptkit", tmp_path)
    write_skill(tmp_path / "skills", "tea", "Brews oolong tea.")
    first = entries_after_loading(tmp_path)
    assert entries_after_loading(tmp_path) == first
    later = f"import unicodedata; unicodedata.unidata_version = '99.0.0'; {LOAD}"
    assert len(entries_after_loading(tmp_path, later) - first) >= 2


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
