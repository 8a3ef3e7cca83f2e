"""The path of one request, in six stages.

1. `resolve` the settings, the view, the client, the call and `overrides` into one `Options`.
2. `read` the request into a `Transcript`, which is the same for every API.
3. `make_scope`: what this request may see of the `Catalog`. No later stage looks anywhere else.
4. `recall` the `Record` of what the conversation was sent, and remove what is no longer allowed.
5. `advance` it: for each new turn, make a `Selection` and add its `Block` to the record.
6. `write` the record into a copy of the request, and tell the observers.

`Kit`, `wrap` and the proxy call `resolve`, and then `prepare` for stages 2 to 6. `build` has no
conversation, so it makes a scope, one selection and one block. docs/architecture.md has the terms.
"""

import time
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from attrs import evolve

from promptkit.conversation.link import Link
from promptkit.conversation.record import IN_SYSTEM, Record, addition_of
from promptkit.conversation.replay import Replay
from promptkit.conversation.retract import retract
from promptkit.conversation.turns import Turns, reads_tools
from promptkit.engine import Engine
from promptkit.errors import ConfigError, check_text
from promptkit.formats.base import Format, Request
from promptkit.formats.transcript import Transcript
from promptkit.matching.ignored import without_ignored
from promptkit.options import EVERY_SKILL, Options
from promptkit.rendering.block import persona, render
from promptkit.rendering.menu import choose_menu
from promptkit.rendering.prompt import Prompt, make_prompt
from promptkit.selection.fallback import has_subject, is_unsure, with_fallback
from promptkit.selection.judge import Hearing, is_judging
from promptkit.selection.scope import NO_TOOLS, SKILL_TOOLS, Scope, Tools
from promptkit.selection.select import Selection, Voice, select
from promptkit.syntax.permissions import ToolLimit
from promptkit.usage.record import Report, Usage


class Override(NamedTuple):
    """One `with overrides(...)` block."""

    engine: Engine | None
    given: Mapping[str, Any]


# The blocks that this thread or task is inside, from the outermost in.
active_overrides: ContextVar[tuple[Override, ...]] = ContextVar("promptkit", default=())
_LIMITS = ("only", "exclude", "context", "always")
# With these keys a server may compact the history, or run code that calls the app's tools.
_SERVER_SIDE_WORK = ("context_management", "container")


class Built(NamedTuple):
    prompt: Prompt
    selection: Selection
    # The agent's prompt alone.
    persona: str


class Prepared(NamedTuple):
    """A prepared request, with what its caller needs to follow it up."""

    request: Request
    form: Format
    record: Record = Record()
    # The selection for the last turn that stage 5 added, if it added any.
    selection: Selection | None = None
    # Saves the record under the response's id, if the server will hold the history.
    link: Link | None = None
    # The observers' `Usage`, if it waits for the response's id.
    report: Report | None = None

    @property
    def wants_id(self) -> bool:
        return bool(self.link or self.report)

    def tell_observers(self, response_id: str | None = None) -> None:
        """Call this in place of `finish` if the request fails. Only the first call counts."""
        if self.report:
            self.report.send(response_id)

    def finish(self, response_id: str | None, events: Iterable[Any] = ()) -> None:
        """Call with the response's id and, as far as it is known, the response or its events."""
        if self.link:
            self.link.save(response_id, events)
        self.tell_observers(response_id)


def prepare(
    engine: Engine,
    options: Options,
    request: Mapping[str, Any],
    form: Format,
    *,
    only_counts: bool = False,
    sees_response: bool = False,
) -> Prepared:
    """A copy of the request, with the agent and skills that its conversation needs.

    With `only_counts` the request is for a count of tokens. It gets the same text, but the
    observers are not told, and no later request can continue it. With `sees_response`, the
    observers are told only when the caller calls `Prepared.finish`.
    """
    started = time.perf_counter()
    if not options.enabled or is_judging.get() or not form.is_for_a_model(request):
        return Prepared(dict(request), form)
    transcript = read(request, form, options)
    scope = make_scope(engine, options, Tools.among(transcript.tools))
    turns = Turns(transcript, scope, engine.renderer, engine.new_hearing()).within_window()
    with engine.store.session() as session:
        replay = Replay(session, scope, transcript, turns.hearing)
        if options.placement == "rewrite" and (rewritten := rewrite(replay, turns)):
            record, selection = rewritten
        else:
            record, selection = advance(*recall(replay, turns))
            record = replay.save(record, has_new_turn=selection is not None)
        if options.conversation is not None and form.can_hold and not only_counts:
            replay.link(record)
    prepared = write(request, form, record, transcript, scope)
    report = None
    if engine.observers and not only_counts:
        query, added = transcript.latest_words, record.added_by(transcript)
        usage = usage_of(options, form.name, query, record, added, turns.hearing, started)
        if transcript.turns and transcript.is_new(transcript.latest):
            usage = with_turn(usage, _of_latest_turn(turns, record, selection))
        if sees_response:
            report = Report(engine.observers, usage)
        else:
            engine.observers.notify(usage)
    link = None
    if record.started and form.will_be_held(request) and not only_counts:
        needs_output = reads_tools(scope) or any(map(request.get, _SERVER_SIDE_WORK))
        system = transcript.takes_system, transcript.keeps_system
        link = Link(engine.store, form, record, transcript.held_as, *system, needs_output)
    return Prepared(prepared, form, record, selection, link, report)


def build(
    engine: Engine,
    options: Options,
    query: str,
    system: str = "",
    tools: Tools = NO_TOOLS,
    voice: Voice = "new",
) -> Built:
    """A system prompt for one message."""
    started, renderer, hearing = time.perf_counter(), engine.renderer, engine.new_hearing()
    scope = make_scope(engine, options, tools)
    query = without_ignored(check_text("The query", query), options.ignore_patterns)
    selection = with_fallback(select(scope, query, options.agent, voice, hearing))
    menu = choose_menu(scope, query, selection.needed, options.budget, renderer.remembered_count)
    block = render(renderer, scope, selection.picks, query, options.budget, menu)
    agent_prompt = persona(scope, selection.agent)
    if engine.observers:
        addition = addition_of(block, selection.picks, selection.matches, IN_SYSTEM)
        record = Record(additions=(addition,)).with_agent(selection.agent)
        usage = usage_of(options, "build", query, record, record.skills, hearing, started)
        engine.observers.notify(with_turn(usage, selection) if voice == "new" else usage)
    return Built(make_prompt(system, agent_prompt, block, selection), selection, agent_prompt)


def resolve(
    engine: Engine,
    given: Mapping[str, Any],
    *,
    takes_any_kit: bool = False,
    takes_only_limits: bool = False,
) -> tuple[Engine, Options]:
    """Stage 1. `given` holds the checked keywords of a client or a call.

    With `takes_any_kit`, as for a wrapped client, `overrides(kit=...)` can swap in any kit.
    Without it, only a view of the same kit is accepted. The limits of every view hold either way.
    With `takes_only_limits`, as for `build`, `overrides` can set only the options in `_LIMITS`.
    """
    overrides, options = active_overrides.get(), engine.options
    for other, _ in overrides:
        if other and (takes_any_kit or other.live is engine.live):
            engine, options = other, other.options.within(options.view.narrowed(other.options.view))
    options = options.narrowed(given)
    if takes_any_kit and (options.unchecked or options.fallback):
        # A client's own names were checked when it was made, and another kit may lack them.
        is_known = engine.catalog.skills.has_known
        fallback = tuple(each for each in options.fallback if each == EVERY_SKILL or is_known(each))
        options = options._replace(unchecked=(), fallback=fallback)
    for _, layer in overrides:
        if takes_only_limits:
            layer = {name: layer[name] for name in _LIMITS if name in layer}
        options = options.narrowed(layer)
    return engine, options


def read(request: Mapping[str, Any], form: Format, options: Options) -> Transcript:
    """Stage 2. The options decide where blocks may go, and which words are matched."""
    transcript = form.read(request)
    if options.placement == "user":
        transcript.takes_system = False
    if not transcript.takes_system:
        # A server that holds a user's turn holds the block on it too.
        transcript.keeps_system = True
    if options.ignore_patterns:
        for turn in transcript.turns:
            turn.ignore_patterns = options.ignore_patterns
    if transcript.turns and options.query is not None:
        query = without_ignored(options.query, options.ignore_patterns)
        transcript.turns[transcript.latest].query = query
    return transcript


def make_scope(engine: Engine, options: Options, tools: Tools = NO_TOOLS) -> Scope:
    """Stage 3. Raises for a filter, a fallback or a policy that names nothing."""
    scope = Scope(engine.catalog, options, tools)
    scope.check()
    return scope


def recall(replay: Replay, turns: Turns) -> tuple[Record, Turns]:
    """Stage 4. Text that the scope no longer allows is removed, though that breaks the cache."""
    record = replay.find()
    turns = turns.with_tools_of(record)
    record = retract(record, turns.scope, turns.renderer, turns.transcript, replay.may_be_anothers)
    return record, turns


def advance(record: Record, turns: Turns) -> tuple[Record, Selection | None]:
    """Stage 5. It only adds at the end, since providers cache a prompt by its beginning."""
    transcript, selection = turns.transcript, None
    if not record.started and (transcript.is_held or not transcript.turns):
        # The conversation's opening is not in this request.
        record = turns.resume() if transcript.has_fixed_system else turns.open()
    for number in range(record.turns, len(transcript.turns)):
        is_a_hosts_note = transcript.turns[number].is_from_host and number < transcript.latest
        if record.started or not is_a_hosts_note:
            record = turns.reach(record, number)
            selection = turns.select(record, number)
            record = turns.add(record, number, selection)
    return turns.finish(record), selection


def rewrite(replay: Replay, turns: Turns) -> tuple[Record, Selection | None] | None:
    """Stages 4 and 5 for `placement="rewrite"`: a fresh system prompt for the latest topic.

    None where the system prompt cannot be rewritten, or the server holds the topic.
    """
    transcript = turns.transcript
    if not transcript.takes_system or transcript.has_fixed_system:
        return None
    replay.recall_verdicts()
    topic = turns.latest_topic()
    replay.save_verdicts()
    if topic is None:
        return None if transcript.is_held else (turns.open(), None)
    number, selection = topic
    return turns.open(selection, number), selection


def write(
    request: Mapping[str, Any], form: Format, record: Record, transcript: Transcript, scope: Scope
) -> Request:
    """Stage 6. It also applies the agent's model and its limits on tools."""
    options = scope.options
    has_place = transcript.takes_system or transcript.turns or transcript.is_held
    if not has_place and (scope.always or record.persona):
        raise ConfigError(
            "The request takes no system prompt and has no message from the user, so there is "
            "no place for the agent's prompt or for the skills that are always sent."
        )
    opening = (record.persona, record.system_block) if transcript.takes_system else ("", "")
    prepared = form.write(request, *opening, record.blocks_in(transcript))
    if record.agent:
        # The agent's file may have been corrected since the record was made.
        if agent := record.agent_in(scope):
            record = record.with_agent(agent)
        if options.models and record.agent_model in options.models:
            prepared[form.model_key] = options.models[record.agent_model or ""]
        # The skill tools only read skills, and the block may already have pointed to them.
        limit = ToolLimit(record.agent_tools, record.agent_denied, options.tools, SKILL_TOOLS)
        if applied := limit.among(transcript.tools):
            form.keep_tools(prepared, applied.permits)
    return prepared


def usage_of(
    options: Options,
    source: str,
    query: str,
    record: Record,
    added: tuple[str, ...],
    hearing: Hearing | None,
    started: float,
) -> Usage:
    latest = {sent.name: sent for sent in record.sent}
    return Usage(
        source=source,
        query=query,
        is_new_turn=False,
        agent=record.agent,
        skills=record.skills,
        added=added,
        fallback=record.fallback,
        scores={name: sent.score for name, sent in latest.items() if sent.score is not None},
        reductions={name: sent.form for name, sent in latest.items() if sent.form != "whole"},
        tokens=record.tokens,
        duration_ms=round(1000 * (time.perf_counter() - started), 3),
        conversation=None if options.conversation is None else str(options.conversation),
        listed=tuple(record.listed),
        versions={name: s.version for name, s in latest.items() if s.version and s.digest},
        hashes={name: sent.digest for name, sent in latest.items() if sent.digest},
        judged=tuple(hearing.decided) if hearing else (),
        judge_ms=round(hearing.milliseconds, 3) if hearing else 0.0,
        context=options.context,
    )


def with_turn(usage: Usage, message: Selection) -> Usage:
    """`usage`, with what matching made of the user's new message."""
    matched = *message.commanded, *(match.name for match in message.matches)
    search, rejected = message.search, None
    topic = tuple(name for name in search.present if name not in search.always)
    if has_subject(message):
        taken = {*matched, *topic, *message.needed}
        nearest = (match.name for match in search.nearest(len(taken) + 1))
        rejected = next((name for name in nearest if name not in taken), None)
    return evolve(
        usage,
        is_new_turn=True,
        matched=matched,
        unsure=is_unsure(message, topic),
        rejected=rejected,
        rejected_confidence=round(search.confidence_of(rejected), 4) if rejected else 0.0,
    )


def _of_latest_turn(turns: Turns, record: Record, selection: Selection | None) -> Selection:
    """The selection for the user's new message, which stage 5 has not always made.

    It makes none if another user opened with the same words, since it reuses that record. And
    `rewrite` may have selected for an earlier turn.
    """
    query = turns.transcript.latest_words
    if selection and (selection.of_reply or selection).query == query:
        return selection
    added = () if selection else record.added_by(turns.transcript)
    earlier = tuple(name for name in record.chosen if name not in added)
    # In this voice the judge's recorded verdicts hold, and it is not asked again.
    return select(turns.scope, query, False, "past", turns.hearing, present=earlier)
