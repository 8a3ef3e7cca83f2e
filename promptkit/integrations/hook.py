"""Answer the UserPromptSubmit hook of Claude Code and Codex."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import evolve

from promptkit.assets.model import Skill, full_name
from promptkit.cache import DiskCache, default_folder
from promptkit.catalog.calls import Call, calls_in
from promptkit.catalog.library import masks_of
from promptkit.conversation.options import checked
from promptkit.conversation.state import Addition, State
from promptkit.conversation.transcript import Transcript, Turn
from promptkit.conversation.turns import TurnPlanner
from promptkit.engine import Engine
from promptkit.integrations.host_transcript import read_news
from promptkit.integrations.hosts import ClaudeCode, Codex, Host
from promptkit.kit import Kit, engine_of
from promptkit.rendering.assembly import Assembler
from promptkit.rendering.budget import Renderer

# Past these, a host swaps the output for a file's name. Codex counts four bytes to a token.
CLAUDE_CODE_CHARACTERS = 10_000
CODEX_BYTES = 9_600
_TURNS_OF_SKILLS = 20


def hook_context(
    kit: Kit, event: Mapping[str, Any], options: Mapping[str, Any], project: str = "."
) -> str:
    """The block that this prompt needs and its session lacks."""
    prompt, session = event["prompt"], event.get("session_id")
    is_codex = "turn_id" in event
    engine, options = engine_of(kit), checked(options)
    host = Codex(project) if is_codex else ClaudeCode(project)
    calls = calls_in(prompt, kit.skills)
    expanded = [call.skill for call in calls if host.expands(call)]
    options = _within_host(options, kit, host, calls, expanded)
    sessions = DiskCache(default_folder() / "sessions")
    stored = sessions.read(str(session)) if session else None
    state = (stored and State.from_json(stored["state"].tobytes())) or State(started=True)
    news = read_news(
        event.get("transcript_path"), int(stored["size"]) if stored else None, is_codex
    )
    planner = _planner(engine, is_codex, options)
    if news.was_compacted:
        state = state.compacted()
    transcript = Transcript([Turn(0, prompt)], read_activity=lambda start, end: news.activity)
    after = planner.advance(state, transcript)
    if names := tuple(skill.name for skill in expanded if skill.name not in after.loaded):
        after = evolve(after, additions=(*after.additions, Addition(0, loaded=names)))
    if session and (after.additions or stored):
        record = after.as_held(keeps_system=True).to_json().encode()
        sessions.write(
            str(session), {"state": np.frombuffer(record, np.uint8), "size": np.array(news.size)}
        )
    return "".join(each.text for each in after.attached)


def _within_host(
    options: Mapping[str, Any], kit: Kit, host: Host, calls: list[Call], expanded: list[Skill]
) -> dict[str, Any]:
    """The options, without what the host has switched off, must run itself, or has just added."""
    called = {call.skill.name for call in calls}
    left = [full_name(skill) for skill in expanded]
    skills = kit.skills
    for skill in masks_of(skills).listings:
        state = host.state_of(skill)
        is_barred = state == "off" or (state == "manual" and skill.name not in called)
        if (is_barred or skill.needs_host) and skill.name in skills:
            left.append(full_name(skill))
    # As with any call, the words after it choose no further skills.
    limits = {"top_k": 0} if calls else {}
    return {**options, **limits, "exclude": (*(options.get("exclude") or ()), *left) or None}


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
    # The host holds the history, so nothing can be taken out of it or added to a tool's result.
    selector = engine.selector(
        {**options, **limits, "forget_after": 0, "match_tool_results": False}
    )
    renderer = Renderer(engine.renderer.template, measure)
    return TurnPlanner(Assembler(selector, renderer, is_lenient=True))
