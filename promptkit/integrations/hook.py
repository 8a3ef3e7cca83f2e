"""Answer the UserPromptSubmit hook of Claude Code and Codex."""

import mmap
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from promptkit.cache import DiskCache, default_folder
from promptkit.conversation.formats.base import Transcript, Turn
from promptkit.conversation.replay import as_held
from promptkit.conversation.state import State
from promptkit.conversation.turns import TurnPlanner
from promptkit.engine import Engine
from promptkit.kit import Kit, engine_of
from promptkit.rendering.budget import Renderer

# Past these, a host swaps the output for a file's name. Codex counts four bytes to a token.
CLAUDE_CODE_CHARACTERS = 10_000
CODEX_BYTES = 9_600
_TURNS_OF_SKILLS = 20
# Quotes inside a transcript's text are escaped, so no message can imitate these.
_COMPACTION = re.compile(
    rb'"(?:subtype": ?"compact_boundary"|isCompactSummary": ?true|type": ?"compacted")'
)


def hook_context(kit: Kit, event: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """The block that this prompt needs and its session lacks."""
    prompt, session = event["prompt"], event.get("session_id")
    is_codex = "turn_id" in event
    command = kit.skills.get(prompt.split(maxsplit=1)[0][1:]) if prompt.startswith("/") else None
    if command and command.path and ".claude" in command.path.parts and not is_codex:
        return ""  # Claude Code expands its own skills' commands.
    sessions = DiskCache(default_folder() / "sessions")
    stored = sessions.read(str(session)) if session else None
    state = (stored and State.from_json(stored["state"].tobytes())) or State(started=True)
    size, compacted = _look_at(
        event.get("transcript_path"), int(stored["size"]) if stored else None
    )
    turn = Turn(0, prompt, follows_compaction=compacted)
    after = _planner(engine_of(kit), is_codex, options).advance(state, Transcript([turn]))
    if session and (after.sent or stored):
        record = as_held(after, keeps_system=True).to_json().encode()
        sessions.write(
            str(session), {"state": np.frombuffer(record, np.uint8), "size": np.array(size)}
        )
    return "".join(block for _, block in after.attached)


def _planner(engine: Engine, is_codex: bool, options: Mapping[str, Any]) -> TurnPlanner:
    """Measures text in the host's unit, scaled so that the token budget holds as well."""
    cap, settings = CODEX_BYTES if is_codex else CLAUDE_CODE_CHARACTERS, engine.settings
    tokens = min(settings.budget, cap // 4) if is_codex else settings.budget
    count_tokens: Callable[[str], int] = settings.count_tokens

    def measure(text: str) -> int:
        # Claude Code is JavaScript, and counts UTF-16 units.
        encoded = text.encode("utf-8" if is_codex else "utf-16-le", "replace")
        length = len(encoded) if is_codex else len(encoded) // 2
        return max(length, -(-count_tokens(text) * cap // max(tokens, 1)))

    limits = {"agent": False, "budget": cap, "conversation_budget": _TURNS_OF_SKILLS * cap}
    selector = engine.selector({**options, **limits})
    return TurnPlanner(selector, Renderer(engine.renderer.template, measure))


def _look_at(transcript: object, seen: int | None) -> tuple[int, bool]:
    """The transcript's size, and whether it was compacted or replaced after `seen` bytes."""
    if not isinstance(transcript, str) or not os.path.isfile(transcript):
        return seen or 0, False
    size = os.path.getsize(transcript)
    if seen is None or size <= seen:
        return size, seen is not None and size < seen
    with (
        open(transcript, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        return size, _COMPACTION.search(text, seen) is not None
