"""The disk cache must miss after a change of code, and records in Redis must still be found."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest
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
    graph = grimp.build_graph("promptkit", cache_dir=None)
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


def test_kits_with_different_caps_do_not_share_records(store):
    request = {"messages": [user(SQL), assistant(), user(DOCKER), assistant()]}
    roomy = Kit.load(three_skills(), store=store).prepare(request)
    capped = Kit.load(three_skills(), store=store, conversation_budget=1).prepare(request)
    assert capped == request != roomy
