import os
import sys

import pytest
from support import write

from promptkit import ConfigError
from promptkit.subagents import file_tools


@pytest.fixture
def tools(tmp_path):
    root = tmp_path / "project"
    write(root / "src" / "app.py", "one\r\nNeedle\r\nthree\r\n")
    write(root / "notes.md", "needle")
    write(root / "build" / "out.py", "needle")
    write(root / ".gitignore", "build/\n")
    write(root / "logo.png", b"needle\0")
    os.mkfifo(root / "pipe")
    (root / "leak.py").symlink_to(write(tmp_path / "secret.py", "needle"))
    (root / "up").symlink_to(tmp_path)
    return file_tools(root)


def test_reading_and_searching(tools):
    read, grep, glob = tools
    assert read("src/app.py", 2, 1) == "2\tNeedle\n[3 lines in all. Continue with offset=3.]"
    assert glob("**/*.py") == glob("*.py") == glob("*", "src") == "src/app.py"
    assert glob("*.{py,md}") == "notes.md\nsrc/app.py"
    assert grep("needle", glob="*.py", ignore_case=True) == "src/app.py:2:Needle"
    assert grep("needle").startswith("notes.md:1:needle\n[Not searched")


@pytest.mark.parametrize("path", ["../secret.py", "leak.py", "up/secret.py", "src/../..", "{tmp}"])
def test_nothing_outside_the_folder_is_reached(tools, path, tmp_path):
    read, grep, glob = tools
    for call in (read, lambda path: grep("needle", path), lambda path: glob("*", path)):
        with pytest.raises(ConfigError, match="outside"):
            call(path.format(tmp=tmp_path))


def test_a_runaway_pattern_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[file_tools.__module__], "MAX_SEARCH_SECONDS", 0.05)
    write(tmp_path / "a.txt", "a" * 5000 + "!")
    assert file_tools(tmp_path)[1]("(a|aa)+$").startswith("[Stopped")


def test_patterns_as_models_write_them(tools, tmp_path):
    _, grep, glob = tools
    assert glob("{src,lib}/*.{py,ts}") == glob(f"{tmp_path}/project/src/*.py") == "src/app.py"
    assert grep("needle", "build") == "build/out.py:1:needle"
