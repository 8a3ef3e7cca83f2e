"""The keys that records are stored under, which are part of the stored format.

A change to any text that is hashed here loses the running conversations at the next deploy.
"""

import os
from collections.abc import Iterable
from hashlib import sha256

from promptkit.formats.transcript import Round, Transcript
from promptkit.model import Agent, Skill, body_of
from promptkit.options import Options
from promptkit.selection.rank import paths_of_app
from promptkit.selection.scope import Scope
from promptkit.syntax.context import Context

# A request is rarely more than a turn ahead of the last one. Further ahead, it is replayed whole.
_POSITIONS_TRIED = 8
_ROUNDS_TRIED = 3
# These options are in a key only when they differ from these values.
_OPTIONAL = {
    "menu": False,
    "forget_after": None,
    "switch_agent": False,
    "match_tool_results": False,
    "eagerness": None,
    "always": (),
    "fallback": (),
    "ignore_patterns": (),
}
_SKILL_FIELDS = (
    *("name", "description", "path", "version", "author", "tags", "triggers", "prerequisites"),
    *("allowed_tools", "examples", "when_to_use", "disable_model_invocation", "user_invocable"),
    "resources",
)
_AGENT_FIELDS = (
    *("name", "description", "path", "tools", "disallowed_tools", "model", "permission_mode"),
    *("color", "skills", "examples", "tags", "triggers"),
)


def link_key(response_id: str) -> str:
    """For what a server holds under an id of its own."""
    return _hashed(f"('link', {response_id!r})")


def own_link_key(scope: Scope) -> str:
    """For what a server holds of the conversation that the app has named."""
    name, audience = str(scope.options.conversation), _audience(scope)
    return _hashed(f"('link', {name!r}, {audience})") if audience else link_key(name)


def latest_key(scope: Scope) -> str:
    """For the latest record of the conversation that the app has named."""
    return _hashed(f"('latest', {scope.options.conversation!r}, {_options(scope)})")


def position_keys(scope: Scope, transcript: Transcript, with_rounds: bool) -> list[str]:
    """One for each of the last points that the conversation has passed, in order."""
    start = (
        f"({_options(scope)}, {scope.options.conversation!r}, "
        f"{transcript.previous!r}, {transcript.lead!r})"
    )
    points = transcript.points
    chain = sha256("".join([start, *points[:-_POSITIONS_TRIED]]).encode(errors="surrogatepass"))
    keys = [chain.hexdigest()[:32]]
    for point in points[-_POSITIONS_TRIED:]:
        chain.update(point.encode(errors="surrogatepass"))
        keys.append(chain.hexdigest()[:32])
    if with_rounds:
        # These hang off the chain, whose keys must not depend on whether tools are read.
        place = len(keys) - transcript.is_unanswered
        rounds = transcript.before(len(transcript.turns) - transcript.is_unanswered).rounds
        keys[place:place] = [
            _round_key(keys[place - 1], number, rounds[number])
            for number in range(len(rounds))[-_ROUNDS_TRIED:]
            if rounds[number].index is not None
        ]
    return keys[1:]


def verdicts_key(position: str) -> str:
    """For the judge's answers, which are all that a rewritten system prompt needs to keep."""
    return _hashed(f"('rewrite', {position!r})")


def agent_digest(options: Options) -> str:
    """Blank when the agent is left to matching."""
    if options.matches_agent:
        return ""
    return sha256(_agent(options).encode(errors="replace")).hexdigest()[:16]


def context_digest(context: Context) -> str:
    return _hashed(repr(sorted(context.items())))[:16] if context else ""


def derived_namespace(assets: Iterable[Skill | Agent]) -> str:
    """For a kit that is defined wholly in code, whose text therefore says whose it is."""
    contents = [(_fields(each, extra={}), body_of(each)) for each in assets]
    return sha256(os.fsencode(repr(contents))).hexdigest()[:16]


def _options(scope: Scope) -> str:
    options, tools = scope.options, scope.tools
    only = options.only[0] if len(options.only) == 1 else options.only or None
    limits = options.top_k, only, options.exclude, options.budget, options.conversation_cap
    parts = [_agent(options), repr(limits), repr(tools.load_tool), repr(tools.read_tool)]
    for name, default in _OPTIONAL.items():
        if (value := getattr(options, name)) != default:
            parts.append(repr((name, value)))
    if audience := _audience(scope):
        parts.append(audience)
    if options.conversation is None:
        parts += _without_an_id(scope)
    return f"({', '.join(parts)})"


def _audience(scope: Scope) -> str:
    """What keeps one user's records from those of another who writes the same words."""
    view, context = scope.options.view, scope.options.context
    if scope.options.conversation is None:
        names = {*view.context, *scope.skills.collection.context_keys}
        names |= scope.agents.collection.context_keys
        if isinstance(agent := scope.options.agent, Agent) and agent.template:
            names |= context.keys()
    else:
        # With an id, the call's context may change from turn to turn, as these two always may.
        names = view.context.keys() - {"paths", "today"}
    values = [(name, context[name]) for name in sorted(names & context.keys())]
    audience = view.only, view.exclude, view.always, values
    return repr(audience) if any(audience) else ""


def _without_an_id(scope: Scope) -> list[str]:
    """What else two strangers may differ in: the skills that their files bring, and their tools."""
    parts = []
    if paths := paths_of_app(scope.options.context):
        for collection in (scope.skills.collection, scope.agents.collection):
            parts += [repr(collection.names[number]) for number in collection.reached(paths)]
    if scope.tools.has_any and not (scope.tools.load_tool or scope.tools.read_tool):
        parts.append("has tools")
    return parts


def _agent(options: Options) -> str:
    agent = options.agent
    if isinstance(agent, Agent):
        return f"({_fields(agent, agent.extra)}, {agent.system_prompt!r})"
    return repr(agent)


def _fields(asset: Skill | Agent, extra: object) -> str:
    if isinstance(asset, Skill):
        kind, names, last = "Skill", list(_SKILL_FIELDS), ["always", "template"]
    else:
        kind, names, last = "Agent", list(_AGENT_FIELDS), ["template", "disable_model_invocation"]
    parts = [f"{name}={getattr(asset, name)!r}" for name in names] + [f"extra={extra!r}"]
    parts += [f"{n}={value!r}" for n in ["when", "paths", *last] if (value := getattr(asset, n))]
    return f"{kind}({', '.join(parts)})"


def _round_key(position: str, number: int, round_: Round) -> str:
    calls = ", ".join(
        f"ToolCall(id={each.id!r}, name={each.name!r}, arguments={each.arguments!r})"
        for each in round_.calls
    )
    results = ", ".join(
        f"ToolResult(call_id={each.call_id!r}, text={each.text!r}, is_error={each.is_error!r})"
        for each in round_.results
    )
    return _hashed(f"({position!r}, {number}, [{calls}], [{results}])")


def _hashed(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
