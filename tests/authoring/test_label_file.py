import fcntl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st
from support import write

from promptkit import ConfigError
from promptkit.authoring.label_file import LabelFile
from promptkit.authoring.requests import storable
from promptkit.cases import Case, read_case_file

WRITER = """
import resource, signal, sys
from pathlib import Path
from promptkit.authoring.label_file import LabelFile
from promptkit.cases import Case
file, name = LabelFile(Path("cases.jsonl")), sys.argv[1]
if name == "on a full disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
for number in range(30):
    case = Case((("user", f"{name} {number} " + "x" * 9000),), nothing=True)
    file.append([case])
    if number % 2:
        file.take_back(case)
"""


def case(text, **expectations):
    return Case((("user", text),), **expectations or {"skills": ("sql",)})


def read(path):
    return [evolve(each, place="") for each in read_case_file(path)]


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.yaml"])
@given(text=st.text(st.characters() | st.sampled_from("\n\"'“”#: \\\u0301\ud800\x85")))
@example(text="a\n\u0301 #42: b\n- query: c")
def test_any_request_is_read_back_as_it_was_labelled(name, text):
    if text := storable(text):
        written = case(text, nothing=True, agent="", context={"plan": "pro"}, labelled_by="model:m")
        with tempfile.TemporaryDirectory() as folder:
            LabelFile(path := Path(folder, name)).append([written])
            assert read(path) == [written]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.jsonl", '\ufeff{"query": "old", "skills": ["sql"]}'),
        ("cases.yaml", "---\r\n# Ours.\r\n- query: old\r\n  skills: [sql]"),
    ],
)
def test_undo_takes_one_row_and_keeps_what_others_wrote(tmp_path, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    file = LabelFile(path)
    file.append([case("mine")])
    LabelFile(path).append([case("theirs")])
    file.take_back(case("mine"))
    assert read(path) == [case("old"), case("theirs")]
    assert path.read_bytes().startswith(text.encode())
    with pytest.raises(ConfigError, match="has been edited"):
        file.take_back(case("mine"))


def test_processes_share_a_file(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    found = sorted(each.query.rstrip("x") for each in read(tmp_path / "cases.jsonl"))
    assert found == sorted(f"{name} {number} " for name in "ab" for number in range(0, 30, 2))


def test_a_label_waits_while_another_writer_has_the_file(tmp_path):
    path = write(tmp_path / "cases.jsonl", "")
    writer = threading.Thread(target=LabelFile(path).append, args=([case("mine")],))
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        writer.start()
        writer.join(0.2)
        assert read(path) == []
    writer.join()
    assert read(path) == [case("mine")]


def test_a_full_disk_leaves_no_half_row(tmp_path):
    LabelFile(path := tmp_path / "cases.jsonl").append([case("old")])
    command = [sys.executable, "-B", "-c", WRITER, "on a full disk"]
    ran = subprocess.run(command, capture_output=True)
    assert b"cannot be written" in ran.stderr
    assert read(path) == [case("old")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cases.csv", "query,skills\n", ".jsonl or .yaml"),
        ("cases.jsonl", '{"query": "a", "skills": ["b"]}\n{"que', "cases.jsonl:2"),
        ("cases.yaml", "cases:\n- query: a\n  skills: [b]\n", "start a line"),
        ("cases.yaml", "  - query: a\n    skills: [b]\n", "start a line"),
        ("log.jsonl", '{"query": "a", "added": [], "reductions": {}, "tokens": 0}', "usage log"),
    ],
)
def test_a_file_that_a_label_would_damage_is_refused(tmp_path, name, text, cause):
    with pytest.raises(ConfigError, match=cause):
        LabelFile(write(tmp_path / name, text))
