import json
import shlex
import subprocess
import sys
import threading

import huggingface_hub  # noqa: F401 (a test names a model, so this file is heavy)
import pytest
from source_support import commit, skill_text, web_server, zipped
from support import DOCKER, SQL, wait_for, write, write_skill

from promptkit.hook import sources as hook_sources

EVENT = json.dumps({"prompt": SQL})


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(hook_sources, "_FIRST_WAIT_SECONDS", 60)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)


@pytest.fixture
def fetches(monkeypatch):
    started, real = [], hook_sources._fetch_apart
    monkeypatch.setattr(
        hook_sources, "_fetch_apart", lambda u: started.append(real(u)) or started[-1]
    )
    yield started
    for process in started:
        process.wait(60)


def library(body):
    return zipped({"SKILL.md": skill_text("sql", body, SQL)})


def test_a_project_cannot_make_the_hook_fetch_or_run_anything(tmp_path, monkeypatch):
    asked = []
    write(tmp_path / "code.py", "open('ran', 'w')")
    write_skill(tmp_path / "skills", "sql", SQL, "LOCAL")
    with web_server(lambda request: asked.append(request.path) or 404) as host:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{host}")
        named = [
            f"git+http://{host}/a.git",
            f"http://{host}/a.zip",
            "python:code.py:load",
            "skills",
        ]
        settings = f"skills = {named}\nagents = {named[:3]}\nsemantic = 'someone/model'"
        write(tmp_path / "pyproject.toml", f"[tool.promptkit]\n{settings}")
        near = [f"--allow-source=git+http://{host}/a", f"--allow-source=http://{host}/"]
        command = [sys.executable, "-P", "-m", "promptkit", "hook", *near]
        ran = subprocess.run(command, input=EVENT, capture_output=True, text=True)
    assert "LOCAL" in ran.stdout and ran.stderr.count("--allow-source=") == 3
    assert "not downloaded" in ran.stderr and not asked and not (tmp_path / "ran").exists()


def test_an_allowed_repository_is_fetched_once(tmp_path, cli, fetches):
    folder = write_skill(tmp_path / "team", "sql", SQL, "REMOTE").parent.parent
    commit(folder)
    url = f"git+{folder.as_uri()}"
    write(tmp_path / "pyproject.toml", f'[tool.promptkit]\nskills = "{url}@main"\ncache = "own"')
    config = json.loads(cli("hook", "--print-config", "--allow-source", url).out)
    words = shlex.split(config["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"])[4:]
    for _ in range(3):
        assert "REMOTE" in cli(*words, stdin=EVENT).out
    assert len(fetches) == 1 and not (tmp_path / "own/promptkit-sources").exists()
    assert "REMOTE" not in cli("hook", stdin=EVENT).out


def test_a_prompt_never_waits_for_a_refresh(cli, fetches, monkeypatch):
    bodies, released = ["ONE"], threading.Event()

    def answer(request):
        if len(bodies) > 1:
            released.wait(60)
        return library(bodies[-1])

    with web_server(answer) as host:
        flags = ("hook", "--skills", f"http://{host}/a.zip", "--no-cache")
        assert "ONE" in cli(*flags, stdin=EVENT).out
        bodies.append("TWO")
        with monkeypatch.context() as later:
            later.setattr(hook_sources, "REFRESH_SECONDS", -1)
            assert "ONE" in cli(*flags, stdin=EVENT).out
        assert fetches[-1].poll() is None
        released.set()
        wait_for(lambda: "TWO" in cli(*flags, stdin=EVENT).out)
    assert len(fetches) == 2


def test_a_failing_source_is_reported_and_not_tried_on_each_prompt(tmp_path, cli, fetches):
    write_skill(tmp_path / "skills", "sql", SQL, "LOCAL")
    for _ in range(2):
        ran = cli("hook", f"--skills=git+{tmp_path.as_uri()}/no", "--skills=skills", stdin=EVENT)
        assert "LOCAL" in ran.out and "git failed" in ran.err
    assert len(fetches) == 1


def test_the_hook_imports_only_what_its_sources_need(tmp_path):
    def imported(source):
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "promptkit",
            "hook",
            "--skills",
            source,
        ]
        ran = subprocess.run(command, input=EVENT, capture_output=True, text=True)
        return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}

    folder = write_skill(tmp_path / "skills", "sql", SQL).parent.parent
    assert not {"fsspec", "promptkit.sources.mirror", "promptkit.sources.polled"} & imported(
        "skills"
    )
    remote = imported(folder.as_uri())
    assert "promptkit.sources.mirror" in remote and "fsspec" not in remote


@pytest.mark.parametrize("flags", [[], ["--no-starter"]])
def test_the_plain_hook_does_without_click_and_gives_the_same(tmp_path, flags):
    def run(*flags):
        command = [sys.executable, "-X", "importtime", "-m", "promptkit", "hook", *flags]
        event = json.dumps({"prompt": f"{SQL}, and {DOCKER}"})
        ran = subprocess.run(command, input=event, capture_output=True, text=True, check=True)
        return ran.stdout, {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}

    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    write_skill(tmp_path / "skills", "docker", DOCKER, "DOCKER-BODY")
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\ntop_k = 1\nstore = "redis://127.0.0.1:1"')
    (plain, imported), (parsed, imported_to_parse) = run(*flags), run("--no-starter", "--cache")
    assert (plain, plain.count("-BODY")) == (parsed, 1)
    assert "click" in imported_to_parse - imported


def test_an_archives_files_outlast_the_hook_without_a_cache(tmp_path):
    write(tmp_path / "a.zip", zipped({"SKILL.md": skill_text("sql", "A", SQL), "note.md": "NOTE"}))
    command = [sys.executable, "-m", "promptkit", "hook", "--skills=a.zip", "--no-cache"]
    ran = subprocess.run(command, input=EVENT, capture_output=True, text=True)
    block = json.loads(ran.stdout)["hookSpecificOutput"]["additionalContext"]
    folder = block.partition("Folder: ")[2].partition("\n")[0]
    assert (tmp_path / folder / "note.md").read_text() == "NOTE"
