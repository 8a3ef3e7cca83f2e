"""What the playground's Match view shows, as plain values."""

import time
from collections.abc import Mapping
from typing import Any

from promptkit._base.delimiters import split_trailing_block
from promptkit.authoring.json_values import plain_match
from promptkit.authoring.routing import Messages, Routing, Turn, route
from promptkit.cases import Case, case_text
from promptkit.errors import ConfigError, PromptkitError, not_found
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.matching.explain import Explanation
from promptkit.model import Agent, Skill
from promptkit.playground.library_view import finding_view
from promptkit.rendering.prompt import Prompt
from promptkit.selection.rank import Match, Search
from promptkit.selection.scope import Subset
from promptkit.selection.select import Selection
from promptkit.syntax.context import Context, holds, plain_context

MAX_EARLIER_MESSAGES = 200
_RANKED = 6
_UNASKED = ("always", "pin", "prerequisite", "fallback")


def match_view(kit: Kit, asked: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """A judge costs money, so only a body with `"judge": true` gets it."""
    messages = [*_earlier(asked.get("earlier", [])), ("user", asked["query"])]
    context = {**context, **plain_context(asked.get("context"))}
    if not isinstance(wanted := asked.get("why") or "", str):
        raise ConfigError('"why" must be the name of a skill or an agent.')
    options = {name: asked.get(name) for name in ("agent", "top_k", "budget")}
    kit, started = trial_of(kit, with_judge=asked.get("judge") is True), time.perf_counter()
    routing = route(kit, messages, context=context, **options)
    milliseconds = 1000 * (time.perf_counter() - started)
    skills, below = _in_the_prompt(routing), _below(routing)
    return {
        **(_of_prompt(routing.prompt) if routing.prompt else _of_conversation(routing)),
        "agent_row": _agent(routing),
        "skills": skills,
        "below": below,
        "explained": _explained(routing, wanted) if wanted else None,
        "turns": [_turn(routing, turn) for turn in routing.turns],
        **_as_case(kit, routing, messages, context),
        "judged": routing.judged,
        "judge_ms": routing.judge_ms,
        "milliseconds": milliseconds,
    }


def _earlier(given: Any) -> Messages:
    def is_message(each: Any) -> bool:
        is_pair = isinstance(each, list) and [*map(type, each)] == [str, str]
        return is_pair and each[0] in ("user", "assistant")

    if not (isinstance(given, list) and all(map(is_message, given))):
        raise ConfigError('"earlier" must be a list of ["user" or "assistant", text] pairs.')
    if len(given) > MAX_EARLIER_MESSAGES:
        raise ConfigError(f"A conversation may have {MAX_EARLIER_MESSAGES} earlier messages here.")
    return [(role, text) for role, text in given]


def _of_prompt(prompt: Prompt) -> dict[str, Any]:
    opening = prompt.text.removesuffix(prompt.block)
    return {
        "reductions": [{"form": each.form, "text": str(each)} for each in prompt.reductions],
        "text": prompt.text,
        "tokens": prompt.tokens,
        "budget": prompt.budget,
        "messages": [{"role": "system", "text": opening, "block": prompt.block}],
    }


def _of_conversation(routing: Routing) -> dict[str, Any]:
    assert routing.prepared is not None
    listed = routing.prepared.request["messages"]
    parts = [(each["role"], *split_trailing_block(each["content"])) for each in listed]
    return {
        "text": "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in listed),
        "tokens": routing.last.tokens,
        "budget": routing.last.selection.scope.options.conversation_cap,
        "messages": [{"role": role, "text": text, "block": block} for role, text, block in parts],
    }


def _in_the_prompt(routing: Routing) -> list[dict[str, Any]]:
    rows = []
    for name in routing.last.skills:
        turn = routing.bringing(name)
        match = next((m for m in turn.selection.matches if m.name == name), None)
        row = _row(routing, routing.catalog.skills[name], routing.why(name), match)
        rows.append(row | {"form": turn.added.get(name, "whole"), "turn": turn.number})
    return sorted(rows, key=lambda row: (row["turn"], row["cause"] in _UNASKED, -row["score"]))


def _below(routing: Routing) -> list[dict[str, Any]]:
    """What the budget dropped, and then the nearest misses of the last turn."""
    turn, skills = routing.last, routing.catalog.skills
    selection = turn.selection
    near = selection.search.ranked(len(selection.picks) + len(turn.skills) + _RANKED)
    near = sorted([*near, *_hidden_by_when(selection)], key=lambda match: -match.score)
    matches = {match.name: match for match in (*near, *selection.matches)}
    dropped = [pick.skill.name for pick in selection.picks if pick.skill.name not in turn.skills]
    misses = [m.name for m in near if m.name not in turn.skills and m.name not in dropped]
    return [
        _row(routing, skills[name], routing.why_at(turn, name), matches.get(name))
        for name in [*dropped, *misses[:_RANKED]]
    ]


def _hidden_by_when(selection: Selection) -> list[Match[Skill]]:
    """Those that would be among the nearest in another context."""
    options, collection = selection.scope.options, selection.scope.skills.collection
    if not collection.when_keys:
        return []
    in_any_context = Subset(collection, options._replace(context={}), is_context_whole=False)
    near = Search(in_any_context, selection.search.query, _RANKED).ranked(_RANKED)
    return [match for match in near if not holds(match.asset.when, options.context)]


def _agent(routing: Routing) -> dict[str, Any] | None:
    """The agent, or else the one that came nearest."""
    name, selection = routing.last.agent, routing.agent_turn.agent_selection
    match = selection.agent_match
    if not name and selection.agent_search:
        match = next(iter(selection.agent_search.ranked(1)), None)
    if not (name := name or (match.name if match else None)):
        return None
    agent = routing.catalog.agents[name]
    return _row(routing, agent, routing.why_agent(name), match) | {"model": agent.model}


def _explained(routing: Routing, name: str) -> dict[str, Any]:
    skills, agents = routing.catalog.skills, routing.catalog.agents
    rows = [_row(routing, skills[name], routing.why(name))] if name in skills else []
    rows += [_row(routing, agents[name], routing.why_agent(name))] if name in agents else []
    unknown = None if rows else str(not_found("skill or agent", name, [*skills, *agents]))
    return {"rows": rows, "unknown": unknown}


def _row(
    routing: Routing, asset: Skill | Agent, said: Explanation, match: Match[Any] | None = None
) -> dict[str, Any]:
    errors = (d for d in routing.catalog.diagnostics if d.severity == "error")
    # An asset whose file has an error is the last version that had none.
    error = next((each for each in errors if asset.path and each.path == asset.path), None)
    return {
        "name": asset.name,
        "score": 0.0,
        "confidence": 0.0,
        "evidence": [],
        **(plain_match(match, said.is_selected) if match else {}),
        "kind": "skill" if isinstance(asset, Skill) else "agent",
        "selected": said.is_selected,
        "why": str(said),
        "cause": said.cause,
        "clause": said.clause,
        "details": said.details,
        "part": said.part,
        "error": error and finding_view(error),
    }


def _turn(routing: Routing, turn: Turn) -> dict[str, Any]:
    before = routing.turns[turn.number - 2].agent if turn.number > 1 else None
    reasons = (routing.why_at(turn, name) for name in turn.added)
    return {
        "index": turn.index,
        "agent": turn.agent if turn.agent != before else None,
        "added": [{"name": said.name, "part": said.part} for said in reasons],
    }


def _as_case(kit: Kit, shown: Routing, messages: Messages, context: Context) -> dict[str, Any]:
    """A case holds no options, so it expects what the request gets with the project's own."""
    used, own = shown.last.selection.scope, engine_of(kit)
    is_agent_matched, routing = used.options.matches_agent, shown
    is_changed = (used.top_k, used.options.budget) != (own.settings.top_k, own.options.budget)
    if is_changed or shown.judged or not is_agent_matched:
        try:
            routing = route(trial_of(kit, with_judge=False), messages, context=context)
        except PromptkitError:
            return {"case": ""}
    unasked = ("always", "prerequisite", "fallback")
    names = tuple(row["name"] for row in _in_the_prompt(routing) if row["cause"] not in unasked)
    agent = routing.last.agent if is_agent_matched else None
    case = Case(tuple(messages), skills=names, nothing=not names, agent=agent, context=context)
    return {"case": case_text(case), "case_differs": {*routing.last.skills} != {*shown.last.skills}}
