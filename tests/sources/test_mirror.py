import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from source_support import copies, skill_text, zipped
from support import write

from promptkit import Kit
from promptkit.sources import mirror as module

READER = """
import sys
from promptkit import Kit
skill = (kit := Kit.load("a.zip", cache=sys.argv[1] == "cache")).skills["tea"]
print(skill.path, flush=True)
sys.stdin.readline()
print(skill.read_resource("note.md"))
"""
DAEMON = """
import os, sys
from promptkit import Kit
kit = Kit.load("a.zip", cache=False)
gone, here = os.pipe()
if os.fork():
    sys.exit()
os.close(here)
os.read(gone, 1)
print(kit.skills["tea"].read_resource("note.md"), kit.skills["tea"].path)
"""
MANY = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
from promptkit import Kit
kit = Kit.load("many")
print(len(kit.skills), len(kit.diagnostics))
"""


def publish(note):
    write(Path("a.zip"), zipped({"tea/SKILL.md": skill_text("tea"), "tea/note.md": note}))


def reader(mode="cache"):
    command = [sys.executable, "-c", READER, mode]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_processes_that_start_together_share_one_copy():
    publish("one")
    results = {process.communicate("\n")[0] for process in [reader() for _ in range(4)]}
    [result] = results
    assert result.endswith("one\n") and len(copies()) == 1


@pytest.mark.parametrize("end", ["exits", "is killed"])
def test_an_old_copy_goes_only_after_its_last_process(monkeypatch, end):
    monkeypatch.setattr(module, "_REPLACED_SECONDS", -1)
    publish("one")
    with reader() as process:
        first = Path(process.stdout.readline().strip())
        kit = Kit.load("a.zip")
        for note in ("two", "three", "four", "five"):
            publish(note)
            kit.reload()
            gc.collect()
        assert first.exists() and len(copies()) == 3
        if end == "exits":
            assert process.communicate("\n")[0] == "one\n"
        process.kill()
    publish("six")
    kit.reload()
    assert not first.exists() and kit.skills["tea"].read_resource("note.md") == "six"


def test_a_replaced_copy_stays_a_while_for_conversations_that_name_it(monkeypatch):
    monkeypatch.setattr(module, "_MOST_REPLACED", 2)
    for number in range(8):
        publish(str(number))
        Kit.load("a.zip")
        gc.collect()
    assert len(copies()) == 1 + 2


def test_unused_sources_and_abandoned_work_are_removed(tmp_path):
    publish("one")
    Kit.load("a.zip")
    gc.collect()
    [old] = copies()
    top = old.parent.parent.parent
    abandoned, foreign = write(top / "dead.0.tmp/file", "").parent, write(top / "mine/file", "")
    for path in top.rglob("*"):
        os.utime(path, (1000, 1000))
    Kit.load(shutil.move("a.zip", "b.zip"))
    assert not old.exists() and not abandoned.exists() and foreign.exists()


def test_more_archives_load_than_files_may_be_open():
    for name in (f"s{number}" for number in range(150)):
        write(Path(f"many/{name}.skill"), zipped({f"{name}/SKILL.md": skill_text(name)}))
    assert subprocess.check_output([sys.executable, "-c", MANY], text=True).split() == ["150", "0"]


def test_without_a_cache_nothing_outlasts_the_process():
    publish("one")
    path, note = reader("none").communicate("\n")[0].split()
    assert note == "one" and not Path(path).parents[6].exists() and not copies()


def test_a_forked_child_keeps_its_files_when_the_parent_ends():
    publish("one")
    ran = subprocess.run([sys.executable, "-c", DAEMON], capture_output=True, text=True)
    note, path = ran.stdout.split()
    assert note == "one" and not Path(path).exists()


def test_a_forked_child_keeps_a_copy_that_its_parent_has_dropped(monkeypatch):
    monkeypatch.setattr(module, "_REPLACED_SECONDS", -1)
    publish("one")
    kit = Kit.load("a.zip")
    first = kit.skills["tea"].path
    wait, release = os.pipe()
    if not (child := os.fork()):
        os.close(release)
        os.read(wait, 1)
        os._exit(0)
    for note in ("two", "three", "four"):
        publish(note)
        kit.reload()
        gc.collect()
    was_kept = first.exists()
    os.close(release)
    os.close(wait)
    os.waitpid(child, 0)
    publish("five")
    kit.reload()
    assert was_kept and not first.exists()


@pytest.mark.parametrize("damage", ["file", "record", "everything"])
def test_a_damaged_copy_is_made_again(damage):
    publish("one")
    kit = Kit.load("a.zip")
    if damage == "file":
        kit.skills["tea"].resource_path("note.md").unlink()
    elif damage == "record":
        write(copies()[0], '{"version": 99}')
    else:
        shutil.rmtree(os.environ["PROMPTKIT_CACHE_DIR"])
        kit.reload()
        assert kit.skills["tea"].read_resource("note.md") == "one"
    assert Kit.load("a.zip").skills["tea"].read_resource("note.md") == "one"


def test_a_cache_folder_that_cannot_be_written_costs_no_result(tmp_path):
    publish("one")
    kit = Kit.load("a.zip", cache=write(tmp_path / "file", "") / "cache")
    assert (kit.skills["tea"].read_resource("note.md"), kit.diagnostics) == ("one", ())


def test_a_cache_below_the_root_is_no_source_of_skills():
    publish("one")
    Kit.load(".", cache="cache")
    os.remove("a.zip")
    assert not Kit.load(".", cache="cache").skills
