"""The parts of a Kit, and the two ways through them: `build` a prompt, or `prepare` a request.

`Kit` shows users some of this. The hook, the servers and the adapters use the engine itself.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, fields_dict, frozen

from promptkit.assets.fields import AGENT, SKILL
from promptkit.assets.loader import Loader
from promptkit.assets.permissions import ToolAliases, permits
from promptkit.assets.sources import AgentSources, SkillSources, resolve_sources
from promptkit.cache import DiskCache, default_folder
from promptkit.catalog.builder import Builder
from promptkit.catalog.catalog import Catalog, LiveCatalog
from promptkit.catalog.selection import Rules, Selector, Step, Tools, by_matching
from promptkit.conversation.formats import Api, format_for
from promptkit.conversation.formats.base import Format, Request, Transcript
from promptkit.conversation.replay import Replay, link
from promptkit.conversation.state import IN_SYSTEM, State
from promptkit.conversation.stores import MemoryStore, Store
from promptkit.conversation.turns import TurnPlanner
from promptkit.errors import ConfigError
from promptkit.matching.embeddings import Embedder
from promptkit.matching.matcher import AGENT_PRIOR, Tuning
from promptkit.matching.onnx_model import load_model
from promptkit.rendering.block import Template
from promptkit.rendering.budget import Renderer, estimate_tokens
from promptkit.rendering.prompt import Prompt, make_prompt, prompt_usage
from promptkit.settings import Settings
from promptkit.usage.record import Observers, Usage

SEARCH_TOOL, LOAD_TOOL, READ_TOOL = "search_skills", "load_skill", "read_skill_file"
_RULE_NAMES = frozenset(fields_dict(Rules))
# Unless it is set, a whole conversation may spend this many budgets.
_BUDGETS_IN_A_CONVERSATION = 3


@frozen
class Prepared:
    request: Request
    state: State
    transcript: Transcript
    store: Store
    form: Format
    # Whether the server will hold the exchange, so that its id is worth remembering.
    will_be_held: bool = False

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.name for s in self.state.sent if s.form != "dropped"))

    def remember(self, identifier: str | None) -> None:
        """Call with the response's id, so that a request which continues it can be followed."""
        name = self.transcript.held_as or identifier
        if name and self.state.started:
            link(self.store, name, self.state, self.transcript.keeps_system)


class Engine:
    def __init__(self, skills: SkillSources, agents: AgentSources, settings: Settings) -> None:
        self.settings = settings
        skill_loader = Loader(SKILL, resolve_sources(SKILL, skills))
        agent_loader = Loader(AGENT, resolve_sources(AGENT, agents))
        self.renderer = Renderer(Template(settings.template), settings.count_tokens)
        cache = _disk_cache(settings)
        embedder = _embedder(settings, cache)
        tuning = Tuning(settings.eagerness, settings.trigger_weight, settings.tag_weight)
        self.live = LiveCatalog(
            Builder(skill_loader, tuning, settings.top_k, cache, embedder),
            Builder(agent_loader, evolve(tuning, prior=AGENT_PRIOR), 1, cache, embedder),
            watch=settings.reload,
        )
        self.steps: tuple[Step, ...] = (by_matching,)
        self.store = _store(settings)
        self.observers = Observers(settings.observers)
        # These run the app's code, a model or I/O, none of which belongs on an event loop.
        has_own_counter = settings.count_tokens is not estimate_tokens
        self.may_block = bool(embedder or settings.observers or settings.store or has_own_counter)

    @property
    def catalog(self) -> Catalog:
        return self.live.current

    def selector(self, options: Mapping[str, Any], tools: frozenset[str] = frozenset()) -> Selector:
        """The current catalog under a request's options, with the settings as their defaults."""
        given = {name: value for name, value in options.items() if name in _RULE_NAMES}
        if given.get("budget") is None:
            given["budget"] = self.settings.budget
        cap = given.get("conversation_budget", self.settings.conversation_budget)
        given["conversation_budget"] = (
            _BUDGETS_IN_A_CONVERSATION * given["budget"] if cap is None else cap
        )
        if tools:
            given["offered"] = Tools(*(n if n in tools else None for n in (LOAD_TOOL, READ_TOOL)))
        return Selector(self.catalog, Rules(**given), self.steps)

    def check(self, options: Mapping[str, Any]) -> None:
        """Raise for a name that is not loaded, and do now what would slow the first request."""
        self.selector(options).check()
        self.renderer.template.warm_up()

    def build(self, query: str, system: str, options: Mapping[str, Any]) -> Prompt:
        started, selector = time.perf_counter(), self.selector(options)
        selector.check()
        choice = selector.choose(query, selector.rules.agent)
        block = self.renderer.render(choice.picks, query, selector.rules.budget)
        prompt = make_prompt(system, choice, block, selector.rules.budget)
        if self.observers:
            self.observers.notify(prompt_usage(prompt, query, started))
        return prompt

    def prepare(
        self, request: Mapping[str, Any], api: Api, options: Mapping[str, Any], observe: bool = True
    ) -> Prepared:
        """Read the request, replay its conversation, and write the result into a copy."""
        started, form = time.perf_counter(), format_for(api)
        if not isinstance(request, Mapping):
            raise ConfigError(f"The request must be a dict, not {type(request).__name__}.")
        if options.get("enabled") is not None and not options["enabled"]:
            return Prepared(dict(request), State(), Transcript(), self.store, form)
        transcript = form.read(request)
        if transcript.turns and options.get("query") is not None:
            transcript.turns[transcript.latest].query = options["query"]
        planner = TurnPlanner(self.selector(options, transcript.tools), self.renderer)
        conversation = options.get("conversation")
        attached: dict[int, str] = {}
        if options.get("placement") == "rewrite" and planner.can_rewrite(transcript):
            state = planner.latest(transcript)
        else:
            state, attached = Replay(self.store, planner, conversation).run(transcript)
        result = form.write(request, state.persona, state.system_block, attached)
        if state.agent:
            _apply_agent(form, result, state, options.get("models"), options.get("tools"))
        will_be_held = observe and form.will_be_held(request)
        prepared = Prepared(result, state, transcript, self.store, form, will_be_held)
        if conversation and form.can_hold and observe:
            link(self.store, conversation, state, transcript.keeps_system)
        if observe and self.observers:
            self.observers.notify(_usage(prepared, api, options, started))
        return prepared


def _apply_agent(
    form: Format,
    request: Request,
    state: State,
    models: Mapping[str, str] | None,
    aliases: ToolAliases | None,
) -> None:
    if models and state.agent_model in models:
        request["model"] = models[state.agent_model or ""]
    if aliases is not None:
        # The skill tools only read skills, and the block may already have pointed to them.
        form.keep_tools(
            request,
            lambda name: (
                name in (SEARCH_TOOL, LOAD_TOOL, READ_TOOL)
                or permits(name, state.agent_tools, state.agent_denied, aliases)
            ),
        )


def _usage(prepared: Prepared, api: str, options: Mapping[str, Any], started: float) -> Usage:
    state, transcript = prepared.state, prepared.transcript
    turns = transcript.turns
    this_turn = last = transcript.latest
    is_opening = not transcript.is_held and all(turn.is_from_host for turn in turns[:last])
    if is_opening or options.get("placement") == "rewrite":
        this_turn = IN_SYSTEM
    is_new_turn = bool(turns) and turns[-1].reply is None
    added = [s for s in state.sent if is_new_turn and s.turn == this_turn and s.form != "dropped"]
    latest = {sent.name: sent for sent in state.sent}
    return Usage(
        source=api,
        query=turns[last].words if turns else "",
        agent=state.agent,
        skills=prepared.skills,
        added=tuple(sent.name for sent in added),
        scores={name: sent.score for name, sent in latest.items() if sent.score is not None},
        reductions={name: sent.form for name, sent in latest.items() if sent.form != "whole"},
        tokens=state.tokens,
        duration_ms=round(1000 * (time.perf_counter() - started), 3),
    )


def _disk_cache(settings: Settings) -> DiskCache | None:
    if not settings.cache:
        return None
    return DiskCache(
        default_folder() if settings.cache is True else Path(settings.cache).expanduser()
    )


def _embedder(settings: Settings, cache: DiskCache | None) -> Embedder | None:
    model = settings.semantic
    if not model:
        return None
    return Embedder(model if callable(model) else load_model(model), cache, settings.progress)


def _store(settings: Settings) -> Store:
    if not settings.store:
        return MemoryStore()
    from promptkit.conversation.redis_store import RedisStore

    return RedisStore(settings.store, settings.store_expiry)
