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
OPENING, CLOSING = "=== RELEVANT SKILLS ===", "=== END RELEVANT SKILLS ==="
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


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
    if api == "gemini":
        result = {"name": tool, "response": {"result": output}}
        return [
            {"role": "model", "parts": [{"functionCall": {"name": tool, "args": arguments or {}}}]},
            {"role": "user", "parts": [{"functionResponse": result}]},
        ]
    if api == "converse":
        return [
            assistant(
                [{"toolUse": {"toolUseId": call_id, "name": tool, "input": arguments or {}}}]
            ),
            user([{"toolResult": {"toolUseId": call_id, "content": [{"text": output}]}}]),
        ]
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": as_json}}
    result = {"role": "tool", "tool_call_id": call_id, "content": output}
    return [assistant(None) | {"tool_calls": [call]}, result]


APIS = ("chat", "responses", "anthropic", "gemini", "converse")
every_api = pytest.mark.parametrize("api", APIS)
_SYSTEM_KEYS = {"responses": "instructions", "gemini": "systemInstruction"}


def request_of(api, messages, system=None, tools=None, **more):
    """A request in any format, from messages whose content may be a plain string."""
    messages = [_in_format(api, message) for message in messages]
    if system and api == "chat":
        messages.insert(0, {"role": "system", "content": system})
    elif system:
        parts = [{"text": system}]
        content = {"gemini": {"parts": parts}, "converse": parts}.get(api, system)
        more[_SYSTEM_KEYS.get(api, "system")] = content
    if tools:
        more |= {"toolConfig": {"tools": tools}} if api == "converse" else {"tools": tools}
    return {{"responses": "input", "gemini": "contents"}.get(api, "messages"): messages, **more}


def _in_format(api, message):
    if api not in ("gemini", "converse") or not isinstance(message.get("content"), str):
        return message
    parts = [{"text": message["content"]}]
    if api == "converse":
        return message | {"content": parts}
    return {"role": message["role"].replace("assistant", "model"), "parts": parts}


def in_order(request):
    """The system prompt and the messages, as a model reads them."""
    head = request.get("system") or request.get("instructions") or request.get("systemInstruction")
    items = request.get("messages") or request.get("contents") or request["input"]
    return [head, *items] if head else items
