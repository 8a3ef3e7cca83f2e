import os
import subprocess
import sys
import threading
import time

import pytest
from support import wait_for, write, write_skill

from promptkit import Kit, Skill
from promptkit.catalog import reload
from promptkit.kit import engine_of
from promptkit.sources import walk
from promptkit.sources.base import Source
from promptkit.sources.walk import stamp_of

SHARING = """
import gc, threading, time, weakref
from promptkit import Kit
for _ in range(2):
    kits = [Kit.load("skills", reload=True) for _ in range(30)]
    [thread] = set(threading.enumerate()) - {threading.main_thread()}
    time.sleep(0.3)
    first = weakref.ref(kits.pop(0)._engine.live)
    while first():
        gc.collect()
    assert thread.is_alive()
    del kits
    while thread.is_alive():
        gc.collect()
        thread.join(0.1)
"""
SLOW_FILES = """
import os, time
from promptkit import Kit
kit, stat = Kit.load("skills", reload=True), os.stat
def slow_stat(*given, **named):
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass
    return stat(*given, **named)
os.stat = slow_stat
started = time.process_time()
time.sleep(2)
assert 0.02 < time.process_time() - started < 0.2
"""


def aged(root):
    for path in [root, *root.rglob("*")]:
        os.utime(path, (1000, 1000))
    return root


def test_kits_share_one_thread_that_ends_with_the_last(tmp_path):
    write_skill(tmp_path / "skills", "tea")
    subprocess.run([sys.executable, "-c", SHARING], check=True, timeout=60)


def test_an_edit_reaches_every_kit_without_a_full_scan(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "_RESCAN_SECONDS", 1e9)
    write_skill(tmp_path / "skills", "tea")
    kits = [Kit.load(aged(tmp_path / "skills"), reload=True) for _ in range(20)]
    write_skill(tmp_path / "skills", "coffee")
    wait_for(lambda: all("coffee" in kit.skills for kit in kits))


@pytest.mark.parametrize(
    "change",
    [
        lambda root: write_skill(root / "skills/team", "tea", "Does thingz."),
        lambda root: write_skill(root / "skills/team", "coffee"),
        lambda root: write(root / "skills/team/tea/references/deep/b.md", ""),
        lambda root: (root / "skills/team/tea/SKILL.md").unlink(),
        lambda root: write_skill(root / ".claude/skills", "coffee"),
        lambda root: write_skill(root, "absent"),
    ],
    ids=["edit", "skill", "resource", "deletion", "optional root", "a link's target"],
)
def test_stamps_alone_show_each_kind_of_change(tmp_path, change):
    write_skill(tmp_path / "skills/team", "tea")
    write(tmp_path / "skills/team/tea/references/deep/a.md", "")
    aged(tmp_path)
    (tmp_path / "skills/link").symlink_to(tmp_path / "absent")
    live = engine_of(Kit.discover()).live
    assert not live.stamps_differ(stamp_of) and not live.has_changed()
    change(tmp_path)
    assert live.poll(stamp_of)


def test_an_edit_within_one_tick_of_a_coarse_clock_is_seen(tmp_path, monkeypatch):
    now, found = time.time_ns(), walk.Found
    monkeypatch.setattr(walk, "_stamp", lambda status: (now, now, 0, status.st_ino))
    monkeypatch.setattr(walk, "Found", lambda path, *_: found(path, now, ()))
    monkeypatch.setattr(reload, "_RESCAN_SECONDS", 1e9)
    write_skill(tmp_path, "tea", "Brews oolong.")
    kit = Kit.load(tmp_path, reload=True)
    write_skill(tmp_path, "tea", "Brews matcha.")
    wait_for(lambda: kit.skills["tea"].description == "Brews matcha.")


@pytest.mark.parametrize("trouble", ["hangs", "exits"])
def test_one_kits_reload_costs_no_other(tmp_path, trouble):
    armed, entered, released = threading.Event(), threading.Event(), threading.Event()

    def embed(texts):
        if armed.is_set() and not released.is_set():
            entered.set()
            released.wait(60) if trouble == "hangs" else sys.exit()
        return [[1.0, len(text)] for text in texts]

    bad = Kit.load(write_skill(tmp_path / "bad", "tea").parent.parent, reload=True, semantic=embed)
    good = Kit.load(write_skill(tmp_path / "good", "tea").parent.parent, reload=True)
    armed.set()
    try:
        write_skill(tmp_path / "bad", "coffee", "Brews coffee.")
        wait_for(entered.is_set)
        write_skill(tmp_path / "good", "coffee")
        wait_for(lambda: "coffee" in good.skills)
        assert list(bad.skills) == ["tea"]
    finally:
        released.set()
    wait_for(lambda: "coffee" in bad.skills)


def test_a_scan_that_fails_is_tried_again(caplog, monkeypatch):
    class Rows(Source):
        def scan(self, walk):
            return [Skill(name, "Does things.") for name in rows]

    monkeypatch.setattr(reload, "_RESCAN_SECONDS", 0)
    rows = ["tea"]
    kit = Kit.load(Rows(), reload=True)
    rows = [""]
    wait_for(lambda: "Reloading failed" in caplog.text)
    rows = ["coffee"]
    wait_for(lambda: "coffee" in kit.skills)


def test_every_kit_is_scanned_where_folders_keep_their_stamps(tmp_path, monkeypatch):
    stamp = walk._stamp
    monkeypatch.setattr(walk, "_stamp", lambda s: (0,) * 4 if s.st_mode & 0o40000 else stamp(s))
    monkeypatch.setattr(reload, "_RESCAN_SECONDS", 0.0)
    monkeypatch.setattr(reload, "_SCAN_SHARE", 1.0)
    write_skill(tmp_path / "skills", "tea")
    kits = [Kit.load(aged(tmp_path / "skills"), reload=True) for _ in range(40)]
    write_skill(tmp_path / "skills", "coffee")
    wait_for(lambda: all("coffee" in kit.skills for kit in kits))


def test_watching_takes_a_few_percent_of_a_core_however_slow_the_files_are(tmp_path):
    write_skill(tmp_path / "skills", "tea")
    subprocess.run([sys.executable, "-c", SLOW_FILES], check=True, timeout=60)


def test_an_edit_is_reloaded_without_a_scan_to_confirm_it(tmp_path, monkeypatch):
    write_skill(tmp_path / "skills", "tea")
    live = engine_of(Kit.load(aged(tmp_path / "skills"))).live
    monkeypatch.setattr(reload.LiveCatalog, "has_changed", None)
    write_skill(tmp_path / "skills", "tea", "Brews matcha.")
    assert live.poll(stamp_of)
