import itertools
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
    "marker",
    [
        '{"type":"system","subtype":"compact_boundary"}',
        '{"type":"compacted"}',
        '{"type":"thread_rolled_back"}',
    ],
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


def test_a_subagent_has_a_session_of_its_own(hook):
    sent = [
        hook(SQL, turn_id="1", **more) for more in ({"agent_id": "a"}, {}, {"agent_id": "a"}, {})
    ]
    assert ["SQL-BODY" in each for each in sent] == [True, True, False, False]


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize(
    ("back_to", "lost"), [(0, {"SQL", "Opening"}), (1, {"Opening"}), (2, set())]
)
def test_a_rewind_takes_back_only_the_skills_that_came_later(
    hook, tmp_path, separators, back_to, lost
):
    path, numbers = write(tmp_path / "transcript.jsonl", ""), itertools.count()

    def entry(parent, kind, content):
        uuid, message = f"u{next(numbers)}", {"role": kind, "content": content}
        line = {"parentUuid": parent, "type": kind, "message": message, "uuid": uuid}
        write(path, f"{path.read_text()}{json.dumps(line, separators=separators)}\n")
        return uuid

    def turn(parent, prompt):
        added = hook(prompt, transcript_path=str(path))
        call = entry(entry(parent, "user", prompt), "assistant", "Looking.")
        # Parallel results branch off, and that is no rewind.
        results = [entry(call, "user", [{"type": "tool_result"}]) for _ in range(2)]
        return entry(results[-1], "assistant", "Done."), added

    ends = [None]
    for prompt in (SQL, DOCKER):
        ends.append(turn(ends[-1], prompt)[0])
    end, sent = ends[back_to], []
    for prompt in ("good morning", "thanks", SQL, DOCKER, SQL, DOCKER):
        end, added = turn(end, prompt)
        sent.append(added)
    assert sent[:2] + sent[4:] == [""] * 4
    assert {mark for mark in ("SQL", "Opening") if mark in "".join(sent)} == lost
