"""What several test modules need: files on disk, a small library, and waiting."""

import json
import os
import shutil
import socket
import time
from pathlib import Path

import pytest

from promptkit import Kit, Skill

REPOSITORY = Path(__file__).parent.parent
SQL = "optimize this slow PostgreSQL query and suggest indexes"
DOCKER = "my Docker image is huge, shrink the Dockerfile"
GIT = "undo my last git commit and rebase the branch"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_skill(root, name, description="Does things.", body="Follow the steps.", keys=""):
    text = f"---\nname: {name}\ndescription: {description}\n{keys}\n---\n{body}\n"
    return write(root / name / "SKILL.md", text)


def write_agent(root, name, description="Does things.", body="You do things.", keys=""):
    text = f"---\nname: {name}\ndescription: {description}\n{keys}\n---\n{body}\n"
    return write(root / f"{name}.md", text)


def three_skills():
    return [
        Skill("sql", "Optimize slow PostgreSQL queries with indexes.", "SQL-BODY", tags=["data"]),
        Skill("docker", "Write a Dockerfile and shrink a Docker image.", "DOCKER-BODY"),
        Skill("git", "Undo a git commit, rebase or merge a branch.", "GIT-BODY"),
    ]


def starter_kit(**options):
    return Kit.load(REPOSITORY / "skills", REPOSITORY / "agents", **options)


def names(items):
    return [item.name for item in items]


def codes(kit):
    return [diagnostic.code for diagnostic in kit.diagnostics]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)
    return result


def unavailable(reason):
    (pytest.fail if os.environ.get("PROMPTKIT_TESTS_NEVER_SKIP") else pytest.skip)(reason)


def user(content):
    return {"role": "user", "content": content}


def assistant(content="Done."):
    return {"role": "assistant", "content": content}


def times(mark, request):
    return json.dumps(request, default=str).count(mark)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(
        f"{names[0]} is not installed"
    )


def tool_round(api, output, tool="look", arguments=None, call_id="call_1"):
    """A model's call of a tool, and the message that carries its result."""
    as_json = json.dumps(arguments or {})
    if api == "responses":
        return [
            {"type": "function_call", "call_id": call_id, "name": tool, "arguments": as_json},
            {"type": "function_call_output", "call_id": call_id, "output": output},
        ]
    if api == "anthropic":
        return [
            assistant(
                [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments or {}}]
            ),
            user([{"type": "tool_result", "tool_use_id": call_id, "content": output}]),
        ]
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": as_json}}
    result = {"role": "tool", "tool_call_id": call_id, "content": output}
    return [assistant(None) | {"tool_calls": [call]}, result]


APIS = ("chat", "responses", "anthropic")
every_api = pytest.mark.parametrize("api", APIS)


def request_of(api, messages, **more):
    return {"input" if api == "responses" else "messages": list(messages), **more}
