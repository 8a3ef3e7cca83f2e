"""Answer the UserPromptSubmit hook of Claude Code and Codex."""

from collections.abc import Mapping
from typing import Any

from promptkit import pipeline
from promptkit.conversation.record import Addition
from promptkit.conversation.retract import retract
from promptkit.conversation.turns import Turns
from promptkit.engine import Engine
from promptkit.formats.transcript import Transcript, Turn
from promptkit.hook.hosts import ClaudeCode, Codex, Host
from promptkit.hook.session import Session
from promptkit.kit import Kit, engine_of
from promptkit.matching.ignored import without_ignored
from promptkit.model import Skill, full_name
from promptkit.options import Options, checked
from promptkit.rendering.budget import Renderer
from promptkit.selection.commands import Call, calls_in
from promptkit.selection.scope import Subset, Tools

# Past these, a host swaps the output for a file's name. Codex counts four bytes to a token.
CLAUDE_CODE_CHARACTERS = 10_000
CODEX_BYTES = 9_600
_TURNS_OF_SKILLS = 20


def hook_context(
    kit: Kit, event: Mapping[str, Any], options: Mapping[str, Any], project: str = "."
) -> str:
    """The block that this prompt needs and its session lacks."""
    is_codex = "turn_id" in event
    engine, host = engine_of(kit), Codex(project) if is_codex else ClaudeCode(project)
    prompt = without_ignored(event["prompt"], engine.options.ignore_patterns)
    skills = Subset(engine.catalog.skills, engine.options, is_context_whole=False)
    calls = calls_in(prompt, skills)
    expanded = [call.skill for call in calls if host.expands(call)]
    cap = CODEX_BYTES if is_codex else CLAUDE_CODE_CHARACTERS
    resolved = _options(engine, options, cap).narrowed(_host_limits(skills, host, calls, expanded))
    scope = pipeline.make_scope(engine, resolved, Tools(has_any=True))

    session = Session(event, is_codex)
    record, activity = session.record, session.news.activity
    transcript = Transcript([Turn(0, prompt)], read_activity=lambda start, end: activity)
    turns = Turns(transcript, scope, _renderer(engine, cap, is_codex), engine.new_hearing())
    record = retract(record, scope, turns.renderer, transcript)
    record, selection = pipeline.advance(record, turns)
    unseen = [skill for skill in expanded if skill.name not in record.loaded]
    record = record.adding(Addition.of_loaded(0, 0, unseen))
    session.save(record, has_new_topic=bool(selection and selection.asked))
    return "".join(each.text for each in record.attached)


def _options(engine: Engine, given: Mapping[str, Any], cap: int) -> Options:
    # The host holds the history, so nothing can be taken out of it or added to a tool's result.
    return engine.options.narrowed(checked(given))._replace(
        agent=False,
        budget=cap,
        conversation_budget=_TURNS_OF_SKILLS * cap,
        forget_after=0,
        match_tool_results=False,
        is_lenient=True,
    )


def _host_limits(
    skills: Subset[Skill], host: Host, calls: list[Call], expanded: list[Skill]
) -> dict[str, Any]:
    """Leave out what the host has switched off, must run itself, or has just added."""
    called = {call.skill.name for call in calls}
    left_out = [full_name(skill) for skill in expanded]
    for skill in skills.collection.listings:
        state = host.state_of(skill)
        is_barred = state == "off" or (state == "manual" and skill.name not in called)
        if is_barred or skill.needs_host:
            left_out.append(full_name(skill))
    limits = checked({"exclude": left_out or None})
    # As with any call, the words after it choose no further skills.
    return limits | {"top_k": 0, "fallback": ()} if calls else limits


def _renderer(engine: Engine, cap: int, is_codex: bool) -> Renderer:
    """Measures text in the host's unit, scaled so that the token budget holds as well."""
    budget, count_tokens = engine.options.budget, engine.settings.count_tokens
    tokens = min(budget, cap // 4) if is_codex else budget

    def measure(text: str) -> int:
        # Claude Code is JavaScript, and counts UTF-16 units.
        encoded = text.encode("utf-8" if is_codex else "utf-16-le", "replace")
        length = len(encoded) if is_codex else len(encoded) // 2
        return max(length, -(-count_tokens(text) * cap // max(tokens, 1)))

    return Renderer(engine.renderer.template, measure)
