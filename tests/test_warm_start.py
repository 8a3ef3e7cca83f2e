"""A start from the disk cache gives what a start without it does, whatever has changed."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import DOCKER, SQL, codes, write, write_skill

from promptkit import Kit
from promptkit.catalog import loader
from promptkit.sources import walk

TICK = 0.025
SUBJECTS = ["oolong tea", "slow query", "docker image", "tax return", "garden hose"]
NAMES = ["tea", "sql", "docker", "tax", "Odd Name"]
ROOTS = ["skills", "skills/more", ".claude/skills", "skills/plugins/shop/skills", "elsewhere"]
KEYS = [
    *("", "", "always: true", "disable-model-invocation: true", "context: fork", "name: tea"),
    *("when: {plan: pro}", "paths: ['*.rs']", "tags: [staff]", "triggers: [garden hose]"),
    *("prerequisites: [tea, sql]", "examples: [my tax return is late]", "template: true", "[: bad"),
]
BODIES = ["Steps.", "Run !`date` first.", "See ${CLAUDE_PROJECT_DIR}/a.", "# A\nOne.\n## B\nTwo."]
SETTINGS = ["", "top_k = 1", "tag_weight = 0", "trigger_weight = 0", "budget = 60", "menu = true"]
SETTINGS += ["skills = ['elsewhere', 'skills']", "eagerness = 1"]
FLAGS = [[], [], ["--context=plan=pro"], ["--exclude=tag:staff"], ["--skills=skills"]]
HOST_SETTINGS = [{}, {"skillOverrides": {"tea": "off"}}, {"enabledPlugins": {"shop@x": False}}]


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(loader, "CLOCK_TICK_NS", int(TICK * 1e9))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)


def settle():
    time.sleep(1.2 * TICK)


@pytest.fixture
def hook(cli):
    def submit(prompt, *flags):
        return cli("hook", "--no-starter", *flags, stdin=json.dumps({"prompt": prompt}))

    return submit


@pytest.fixture
def work(monkeypatch):
    """The files that are read, and the folders that are listed, from here on."""
    done, read, listing = [], loader.read_bytes, walk.Walk._list
    monkeypatch.setattr(loader, "read_bytes", lambda path: done.append(path) or read(path))
    monkeypatch.setattr(walk.Walk, "_list", lambda *given: done.append(given[1]) or listing(*given))
    return done


class Project:
    def __init__(self, rng):
        self.pick = rng.choice

    def folder(self):
        return Path(self.pick(ROOTS), self.pick(NAMES))

    def file(self):
        return self.pick(sorted(Path().glob("**/SKILL.md")) or [self.folder() / "SKILL.md"])

    def add(self):
        folder, subject = self.folder(), self.pick(SUBJECTS)
        body, keys = f"{subject}: {self.pick(BODIES)}", self.pick(KEYS)
        write_skill(folder.parent, folder.name, f"Helps with a {subject}.", body, keys)

    def edit_and_set_the_time_back(self):
        before = (file := self.file()).stat()
        file.write_text(file.read_text().swapcase().replace("DESCRIPTION", "description"))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def remove(self):
        shutil.rmtree(self.file().parent)

    def rename(self):
        self.file().parent.rename(self.folder())

    def link(self):
        (link := self.folder()).unlink(missing_ok=True)
        link.symlink_to(Path("elsewhere", self.pick(NAMES)).absolute())

    def resource(self):
        write(self.file().parent / self.pick(["references/a.md", "notes.txt"]), "More.")

    def sidecar(self):
        text = f"policy:\n  allow_implicit_invocation: {self.pick(['true ', 'false'])}"
        write(self.file().parent / "agents/openai.yaml", text)

    def manifest(self):
        folder = Path(self.pick([".", "skills/plugins/shop"]), ".claude-plugin")
        write(folder / "plugin.json", self.pick(['{"name": "shop"}', '{"name": "mall"}', "{"]))

    def settings(self):
        write(Path("pyproject.toml"), f"[tool.promptkit]\n{self.pick(SETTINGS)}")

    def host_settings(self):
        write(Path(".claude/settings.json"), json.dumps(self.pick(HOST_SETTINGS)))

    def change(self):
        ways = [self.add, self.add, self.edit_and_set_the_time_back, self.remove, self.rename]
        ways += [self.link, self.resource, self.sidecar, self.manifest, self.settings]
        with contextlib.suppress(OSError):
            self.pick([*ways, self.host_settings])()


def contents(kit):
    return list(kit.skills.items()), kit.diagnostics, kit.build(" ".join(SUBJECTS)).text


@pytest.mark.parametrize("seed", range(int(os.environ.get("WARM_START_SEEDS", 8))))
def test_the_cache_never_changes_what_is_sent(hook, work, seed):
    project, shortcuts = Project(rng := random.Random(seed)), 0
    Path("elsewhere").mkdir()
    for _ in range(10):
        project.add()
    flags = rng.choice(FLAGS)
    for _ in range(20):
        project.change()
        if rng.random() < 0.8:
            settle()
        for prompt in (" and ".join(SUBJECTS), rng.choice(["/tea", "main.rs", *SUBJECTS])):
            work.clear()
            cached = hook(prompt, *flags)
            shortcuts += not work
            assert cached == hook(prompt, *flags, "--no-cache")
        expected = contents(Kit.discover(cache=False))
        running = Kit.discover()
        assert contents(running) == expected
        running.reload()
        assert contents(running) == expected
    assert shortcuts


def test_a_warm_kit_keeps_its_versions_until_it_reloads(tmp_path, work):
    tea = write_skill(tmp_path / "skills", "tea", "Brews oolong.", "First.")
    sql = write_skill(tmp_path / "skills", "sql", SQL, "First.")
    write_skill(tmp_path / "skills", "docker", DOCKER)
    settle()
    Kit.load("skills")
    work.clear()
    kit = Kit.load("skills")
    write_skill(tmp_path / "skills", "sql", SQL, "Second.")
    write(tea, "---\nbroken")
    for entry in Path(os.environ["PROMPTKIT_CACHE_DIR"]).iterdir():
        entry.write_bytes(b"")
    before = kit.skills
    assert before["sql"].instructions == "First."
    kit.reload()
    assert [kit.skills[name].instructions for name in ("sql", "tea")] == ["Second.", "First."]
    assert (before["sql"].instructions, len(codes(kit))) == ("First.", 1)
    assert {path for path in work if path.endswith(".md")} == {str(sql), str(tea)}


@pytest.mark.parametrize("has_settled", [False, True])
def test_an_edit_within_a_coarse_clocks_tick_is_seen(hook, tmp_path, monkeypatch, has_settled):
    now, found = time.time_ns(), walk.Found
    monkeypatch.setattr(loader, "CLOCK_TICK_NS", 60 * 10**9)
    monkeypatch.setattr(walk, "_stamp", lambda status: (0, now, 0, status.st_ino))
    monkeypatch.setattr(walk, "Found", lambda path, *_: found(path, 0, ()))
    write_skill(tmp_path / "skills", "sql", SQL, "First.")
    assert "First." in hook(SQL).out and "First." in hook(SQL).out
    write_skill(tmp_path / "skills", "sql", SQL, "Later.")
    if has_settled:
        monkeypatch.setattr(loader, "CLOCK_TICK_NS", 0)
    assert "Later." in hook(SQL).out


def test_fresh_files_are_read_only_until_they_have_settled(hook, tmp_path, monkeypatch, work):
    monkeypatch.setattr(loader, "CLOCK_TICK_NS", 60 * 10**9)
    write_skill(tmp_path / "skills", "sql", SQL)
    expected = hook(SQL)
    work.clear()
    assert hook(SQL) == expected and str(tmp_path / "skills") in work
    monkeypatch.setattr(loader, "CLOCK_TICK_NS", 0)
    hook(SQL)
    work.clear()
    assert (hook(SQL), work) == (expected, [])


def test_a_skill_is_found_where_folders_keep_their_stamps(hook, tmp_path, monkeypatch):
    stamp = walk._stamp
    monkeypatch.setattr(walk, "_stamp", lambda s: (0,) * 4 if s.st_mode & 0o40000 else stamp(s))
    write_skill(tmp_path / "skills", "docker", DOCKER)
    settle()
    assert not hook(SQL).out
    write_skill(tmp_path / "skills", "sql", SQL)
    assert "Skill: sql" in hook(SQL).out


def test_a_link_to_a_file_can_become_one_to_a_skill(hook, tmp_path, tmp_path_factory):
    write_skill(tmp_path / "skills", "docker", DOCKER)
    target = write(tmp_path_factory.mktemp("outside") / "sql", "")
    (tmp_path / "skills/sql").symlink_to(target)
    settle()
    allow = f"--allow-source={tmp_path_factory.getbasetemp()}"
    assert not hook(SQL, allow).out
    target.unlink()
    write_skill(target.parent, "sql", SQL)
    assert "Skill: sql" in hook(SQL, allow).out


def test_a_passing_fault_is_not_kept(tmp_path, monkeypatch):
    def fail(path):
        raise loader.FileProblem("unreadable", "cannot be read (Input/output error).")

    write_skill(tmp_path / "skills", "sql", SQL)
    settle()
    with monkeypatch.context() as patch:
        patch.setattr(loader, "read_bytes", fail)
        assert not Kit.load("skills").skills
    assert "sql" in Kit.load("skills").skills


def test_a_deploy_during_a_load_is_not_kept_for_its_rollback(tmp_path, monkeypatch):
    def deploy(version):
        Path("skills").unlink(missing_ok=True)
        Path("skills").symlink_to(version)

    for version in ("old", "new"):
        write_skill(tmp_path / version, "sql", SQL, version)
    deploy("old")
    settle()
    read = loader.read_bytes
    with monkeypatch.context() as patch:
        patch.setattr(loader, "read_bytes", lambda path: deploy("new") or read(path))
        Kit.load("skills")
    deploy("old")
    assert Kit.load("skills").skills["sql"].instructions == "old"


def test_the_working_folder_counts(tmp_path, monkeypatch):
    write_skill(tmp_path / "skills", "sql", SQL, "See ${CLAUDE_PROJECT_DIR}.")
    settle()
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        assert f"{name}." in Kit.load(tmp_path / "skills").build(SQL).text


@pytest.mark.parametrize("seed", range(4))
def test_damage_to_any_entry_is_a_miss(hook, tmp_path, seed):
    write_skill(tmp_path / "skills", "sql", SQL, "Add an index. " * 200)
    settle()
    expected, rng = hook(SQL), random.Random(seed)
    entries = sorted(Path(os.environ["PROMPTKIT_CACHE_DIR"]).glob("*.arrays"))
    assert len(entries) == 3
    for entry in entries:
        data = entry.read_bytes()
        changed = data.replace(b"an index", b"no index").replace(b"SKILL.md", b"SKILL.me")
        entry.write_bytes([changed, data[: rng.randrange(len(data))], b"", data[::-1]][seed])
        assert hook(SQL) == expected


def test_a_warm_hook_imports_nothing_slow(tmp_path):
    body = "".join(f"## Part {n}\n```sh\nexplain\n```\n{'word ' * 50}\n" for n in range(99))
    write_skill(tmp_path / "skills", "sql", SQL, body)
    command = [sys.executable, "-X", "importtime", "-m", "promptkit", "hook", "--no-starter"]
    event = json.dumps({"prompt": f"{SQL} querry", "session_id": "s"})
    subprocess.run(command, input='{"prompt": ""}', text=True, check=True, capture_output=True)
    ran = subprocess.run(command, input=event, text=True, check=True, capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "Shortened" in ran.stdout and "numpy" in imported
    slow = {"asyncio", "importlib.metadata", "jinja2", "markdown_it", "pathspec", "rapidfuzz"}
    assert not imported & {*slow, "rich", "stopwordsiso", "subprocess", "yaml", "zipfile"}
