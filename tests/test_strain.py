"""Threads, forks, killed processes and oversized input."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import SQL, assistant, names, starter_kit, times, user, wait_for, write_skill

from promptkit import Kit
from promptkit.usage.stats import read_stats


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_sixteen_threads_see_whole_snapshots_while_files_change(tmp_path):
    def save(name, version):
        # A file cut exactly after its frontmatter is valid, so these saves are atomic.
        texts = f"Tunes slow queries, v{version}.", f"BODY v{version}."
        (tmp_path / name).mkdir(exist_ok=True)
        return write_skill(tmp_path / ".git", name, *texts).replace(tmp_path / name / "SKILL.md")

    save("steady", 0)
    kit, stop = Kit.load(tmp_path, reload=True, top_k=9), threading.Event()

    def serve():
        seen = set()
        while not stop.wait(0.001):
            prompt = kit.build("tune slow queries")
            assert "steady" in names(prompt.skills)
            for skill in prompt.skills:
                version = skill.description.split()[-1]
                assert f"## Skill: {skill.name}\n\nBODY {version}" in prompt.text
                seen.add(version)
            kit.prepare({"messages": [user("hi"), assistant(), user("tune slow queries")]})
        return seen

    rng = random.Random(0)
    with ThreadPoolExecutor(16) as pool:
        servers = [pool.submit(serve) for _ in range(16)]
        try:
            for version in range(1, 25):
                steady = save("steady", version)
                if version % 5 == 0:
                    steady.write_text("---\nname: ste")
                path = save(f"s{rng.randrange(4)}", version)
                kit.reload()
                if rng.random() < 0.4:
                    path.unlink()
        finally:
            stop.set()
    assert len(set().union(*(server.result() for server in servers))) > 1


FORK = """
import os, pathlib, time
from promptkit import Kit
kit = Kit.load("skills", reload=True)
with kit._engine.live._lock, kit._engine.store._lock:
    child = os.fork()
    while not child and "later" not in kit.skills:
        pathlib.Path("skills/later").mkdir(exist_ok=True)
        pathlib.Path("skills/later/SKILL.md").write_text("---\\ndescription: x\\n---\\n")
        time.sleep(0.5)
    if not child:
        os._exit("messages" not in kit.prepare({"messages": [{"role": "user", "content": "x"}]}))
raise SystemExit(os.waitpid(child, 0)[1])
"""


def test_a_child_forked_with_locks_held_serves_and_watches(tmp_path):
    write_skill(tmp_path / "skills", "first")
    assert python(FORK).returncode == 0


WRITER = """
import itertools
from promptkit import Kit, Skill, UsageLog
for number in itertools.count():
    kit = Kit.load(["skills", Skill("s", f"v{number}")], cache="cache", observers=[UsageLog("log")])
    kit.inject("slow queries")
"""


def test_a_killed_writer_leaves_a_usable_cache_and_log(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "word " * 20_000)
    log, expected = tmp_path / "log", Kit.load("skills", cache=False).skills.rank(SQL)
    for lines in (2, 9, 20):
        with subprocess.Popen([sys.executable, "-c", WRITER]) as writer:
            wait_for(lambda n=lines: log.exists() and log.read_bytes().count(b"\n") >= n, 60)
            writer.send_signal(signal.SIGKILL)
        assert Kit.load("skills", cache="cache").skills.rank(SQL) == expected
    with log.open("rb") as file:
        assert read_stats(file).requests >= 20


UNPRIVILEGED = """
import os, sys
from promptkit import Kit
Kit.load(sys.argv[1] + "/open", cache=False)
if os.geteuid() == 0:
    os.setuid(65534)
kit = Kit.load(sys.argv[1], cache=False)
print(list(kit.skills), [(each.code, each.path.name) for each in kit.diagnostics])
"""


def test_an_unreadable_folder_costs_only_itself():
    # Root can read anything, so the child gives that up; pytest's own folder is then closed to it.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        write_skill(Path(folder), "open")
        write_skill(Path(folder), "closed").parent.chmod(0)
        ran = python(UNPRIVILEGED, folder)
    assert ran.stdout == "['open'] [('unreadable', 'closed')]\n", ran.stderr


def test_a_megabyte_query_and_five_hundred_turns():
    kit = starter_kit()
    query = "12:00:01 worker=7 status=ok\n" * 40_000 + f"{SQL}?"
    assert names(kit.build(query).skills) == ["sql-tuning"]
    history = [message for n in range(500) for message in (user(f"{SQL} {n}"), assistant())]
    assert times("## Skill: sql-tuning", kit.prepare({"messages": history[:-1]})) == 1


@pytest.mark.parametrize("utf8_mode", ["0", "1"])
def test_the_command_works_in_the_c_locale(tmp_path, utf8_mode):
    write_skill(tmp_path / "my 技能", "菜谱", "整理家常菜谱。", "先备料 café")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": utf8_mode}
    command = [sys.executable, "-m", "promptkit", "render", "-", "--skills", "my 技能"]
    output = subprocess.check_output(command, input="整理菜谱".encode(), env=environment)
    assert "## Skill: 菜谱\n\n先备料 café" in output.decode()


def test_the_library_imports_no_sdk_web_or_command_line_package():
    code = (
        "import sys; from promptkit import *; Kit.load(Skill('a', 'b')).inject('/a');"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(python(code).stdout.split())
    heavy = {"openai", "anthropic", "click", "rich", "starlette", "aiohttp", "pydantic", "mcp"}
    assert ("numpy" in loaded, loaded & heavy) == (True, set())
