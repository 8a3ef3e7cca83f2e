import json
import subprocess

import pytest
from support import DOCKER, SQL, write, write_skill


@pytest.fixture
def hook(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    project = tmp_path / "my project"
    write_skill(project / "skills", "sql", SQL, "SQL-BODY")
    sections = "".join(f"## Part {n}\n{'镜像 😀 word ' * 40}\n" for n in range(200))
    write_skill(project / "skills", "docker", DOCKER, f"Opening.\n{sections}")

    def submit(prompt, **extra):
        event = {"prompt": prompt, "session_id": "../s", "cwd": str(project), **extra}
        ran = cli("hook", stdin=json.dumps(event))
        assert ran.status == 0, ran.err
        return ran.out and json.loads(ran.out)["hookSpecificOutput"]["additionalContext"]

    return submit


@pytest.mark.parametrize(
    "marker", ['{"type":"system","subtype":"compact_boundary"}', '{"type":"compacted"}']
)
def test_a_skill_comes_once_until_compaction(hook, tmp_path, marker):
    path = write(tmp_path / "transcript.jsonl", f"{marker}\n")

    def submit(prompt, line):
        write(path, f"{path.read_text()}{line}\n")
        return hook(prompt, transcript_path=str(path))

    assert submit("good morning", "{}") == ""
    assert "SQL-BODY" in submit(SQL, "{}")
    assert submit(SQL, json.dumps({"text": marker})) == ""
    assert "SQL-BODY" in submit("yes, do that", marker)
    assert submit(SQL, "{}") == ""
    assert "SQL-BODY" in hook(SQL, session_id="another")


def test_output_stays_within_each_hosts_cap(hook):
    assert 6000 < len(hook(DOCKER).encode("utf-16-le")) // 2 <= 10_000
    assert 2000 < len(hook(DOCKER, session_id="codex", turn_id="1").encode()) <= 9600


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["hook", "--nonsense"], "{}"),
        (["--nonsense", "hook"], "{}"),
        (["hook", "--top-k", "x"], "{}"),
        (["hook", "--skills", "absent"], '{"prompt": "x"}'),
        (["hook"], b"\xff"),
        (["hook"], ""),
        (["hook"], "[]"),
    ],
)
def test_no_mistake_blocks_the_prompt(cli, arguments, stdin):
    ran = cli(*arguments, stdin=stdin)
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)


def test_the_printed_config_runs_from_anywhere(cli, hook):
    config = json.loads(
        cli("hook", "--print-config", "--skills", "my project/skills", "--top-k", 1).out
    )
    command = config["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    event = json.dumps({"prompt": SQL})
    assert "SQL-BODY" in subprocess.check_output(
        command, shell=True, input=event, text=True, cwd="/"
    )


def test_the_printed_config_finds_its_template_from_anywhere(cli, hook, tmp_path):
    write(tmp_path / "block.j2", "MINE{% for skill in skills %} {{ skill.name }}{% endfor %}")
    config = json.loads(cli("hook", "--print-config", "--template", "block.j2").out)
    command = config["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    event = json.dumps({"prompt": SQL})
    assert "MINE sql" in subprocess.check_output(
        command, shell=True, input=event, text=True, cwd=tmp_path / "my project"
    )


@pytest.mark.parametrize("rest", ["", " now", "\nnow", "\tnow"])
def test_claude_codes_own_commands_are_left_to_it(hook, tmp_path, rest):
    write_skill(tmp_path / "my project" / ".claude" / "skills", "ship", body="SHIP-BODY")
    assert hook(f"/ship{rest}") == ""
    assert "SHIP-BODY" in hook(f"/ship{rest}", session_id="codex", turn_id="1")
