"""The parts of a Kit, and the two ways through them: `build` a prompt, or `prepare` a request.

`Kit` shows users some of this. The hook, the servers and the adapters use the engine itself.
"""

import copy
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve, fields_dict

from promptkit.assets.fields import AGENT, SKILL
from promptkit.assets.loader import Loader
from promptkit.assets.model import Agent, Skill
from promptkit.assets.permissions import ToolAliases, permits
from promptkit.assets.sources import AgentSources, SkillSources, Source, resolve_sources
from promptkit.cache import DiskCache, default_folder
from promptkit.callbacks import in_thread
from promptkit.catalog.builder import Builder
from promptkit.catalog.catalog import Catalog, LiveCatalog
from promptkit.catalog.filters import EVERY_SKILL, Fence, Filters
from promptkit.catalog.judge import JudgeStep, is_judging
from promptkit.catalog.library import Library, narrowed
from promptkit.catalog.selection import Rules, Selector, Tools
from promptkit.conversation.formats.base import Format, Request
from promptkit.conversation.loading import LOAD_TOOL, READ_TOOL, SKILL_TOOLS
from promptkit.conversation.options import current_overrides
from promptkit.conversation.prepared import Prepared
from promptkit.conversation.replay import Replay
from promptkit.conversation.state import State
from promptkit.conversation.stores import MemoryStore, Store
from promptkit.conversation.transcript import Transcript
from promptkit.conversation.turns import TurnPlanner
from promptkit.matching.embeddings import Embedder
from promptkit.matching.matcher import AGENT_PRIOR, Tuning
from promptkit.rendering.assembly import Assembler
from promptkit.rendering.block import Template
from promptkit.rendering.budget import Renderer, estimate_tokens
from promptkit.rendering.prompt import Prompt, make_prompt, prompt_usage
from promptkit.settings import Settings
from promptkit.usage.record import Observers

Result = TypeVar("Result")
_RULE_NAMES = frozenset(fields_dict(Rules))
# The rules whose defaults are settings of the same name.
_SET_RULES = ("budget", "menu", "forget_after", "switch_agent", "match_tool_results")
# Unless it is set, a whole conversation may spend this many budgets.
_BUDGETS_IN_A_CONVERSATION = 3
# Matching this much text holds an event loop for a few milliseconds at most.
_QUICK_CHARACTERS, _CHARACTERS_OF_AN_ITEM = 12_000, 40
_logger = logging.getLogger("promptkit")


class Engine:
    """A view's engine is a copy with another fence, so all else is shared."""

    _snapshot: Catalog | None = None

    def __init__(
        self, skills: SkillSources, agents: AgentSources, settings: Settings, is_hook: bool = False
    ) -> None:
        self.settings, self.fence, self._filters = settings, Fence(), Filters()
        self._defaults = {name: getattr(settings, name) for name in _SET_RULES}
        skill_loader = Loader(SKILL, resolve_sources(SKILL, skills, settings.allow_sources))
        agent_loader = Loader(AGENT, resolve_sources(AGENT, agents, settings.allow_sources))
        self.renderer = Renderer(Template(settings.template), settings.count_tokens)
        cache = _disk_cache(settings, is_brief=is_hook)
        # The hook's host reads a skill's files after the hook has ended, whatever `cache` says.
        copies = default_folder() if is_hook else None
        embedder = _embedder(settings, cache)
        tuning = Tuning(settings.eagerness, settings.trigger_weight, settings.tag_weight)
        self.live = LiveCatalog(
            Builder(skill_loader, tuning, settings.top_k, cache, embedder, copies),
            Builder(agent_loader, tuning._replace(prior=AGENT_PRIOR), 1, cache, embedder),
            watch=settings.reload,
            poll_interval=settings.poll_interval,
        )
        sources = [*skill_loader.sources, *agent_loader.sources]
        self.store = _store(settings, sources, self.live, self.renderer)
        self.observers = Observers(settings.observers)
        # These run the app's code, a model or I/O, none of which belongs on an event loop.
        has_own_counter = settings.count_tokens is not estimate_tokens
        self.may_block = bool(
            embedder or settings.observers or settings.store or settings.judge or has_own_counter
        )
        if settings.always:
            self.check({})

    @property
    def catalog(self) -> Catalog:
        """All that is loaded, whatever the fence."""
        return self._snapshot or self.live.current

    @property
    def skills(self) -> Library[Skill]:
        skills = self.catalog.skills
        return self.fence.skills(skills, self._filters) if self.fence else skills

    @property
    def agents(self) -> Library[Agent]:
        agents = self.catalog.agents
        return narrowed(agents, None, self.fence.context) if self.fence.context else agents

    def view(self, fence: Fence) -> "Engine":
        """Raises for a name in the fence that is not loaded."""
        named = [*fence.exclude, *(name for names in fence.only for name in names)]
        named += [name for name in fence.always if name != EVERY_SKILL]
        self._filters.check(self.skills, named)
        return self._fenced(self.fence.around(fence))

    def trial(self, catalog: Catalog | None = None, with_judge: bool = True) -> "Engine":
        """A copy that stays on one snapshot, and that knows no earlier conversation."""
        engine = copy.copy(self)
        engine._snapshot, engine.store = catalog or self.catalog, MemoryStore()
        if self.settings.judge and not with_judge:
            engine.settings = evolve(self.settings, judge=None)
        return engine

    def overridden(
        self, options: Mapping[str, Any], takes_any_kit: bool = False
    ) -> tuple["Engine", Mapping[str, Any]]:
        """The engine and options of a call inside `overrides`, which never gets past this fence.

        A call on a kit itself follows only a view of that kit.
        """
        if not (values := current_overrides()):
            return self, options
        other: Engine | None = values.get("kit")
        if other is None or not (takes_any_kit or other.live is self.live):
            return self, {**options, **values}
        engine = other._fenced(self.fence.around(other.fence)) if self.fence else other
        return engine, {**options, **values}

    def selector(self, options: Mapping[str, Any], tools: frozenset[str] = frozenset()) -> Selector:
        """The current catalog under a request's options, with the settings as their defaults."""
        settings, fence, catalog = self.settings, self.fence, self.catalog
        given = self._defaults | {
            name: value
            for name, value in options.items()
            if value is not None and name in _RULE_NAMES
        }
        cap = given.get("conversation_budget", settings.conversation_budget)
        given["conversation_budget"] = (
            _BUDGETS_IN_A_CONVERSATION * given["budget"] if cap is None else cap
        )
        if fence.context:
            given["context"] = {**given.get("context", {}), **fence.context}
        if tools:
            given["offered"] = Tools(*(n if n in tools else None for n in (LOAD_TOOL, READ_TOOL)))
        judge = None
        if settings.judge and not is_judging.get():
            judge = JudgeStep(settings.judge, settings.judge_always, settings.judge_timeout)
        libraries, always = (catalog.skills, catalog.agents), settings.always + fence.always
        rules, decisions = Rules(**given), options.get("decisions")
        return Selector(
            *libraries, rules, settings.top_k, fence, self._filters, always, judge, decisions
        )

    def check(self, options: Mapping[str, Any]) -> None:
        """Raise for a name that is not loaded now."""
        if named := [*(options.get("only") or ()), *(options.get("exclude") or ())]:
            self._filters.check(self.skills, named)
        if isinstance(agent := options.get("agent"), str):
            self.agents[agent]
        if self.settings.always:
            self._filters.names(self.catalog.skills, self.settings.always, "always")

    def build(self, query: str, system: str, options: Mapping[str, Any]) -> Prompt:
        started = time.perf_counter()
        self.check(options)
        selector = self.selector(options)
        choice = selector.choose(query, selector.rules.agent, "new")
        prompt = make_prompt(system, query, choice, Assembler(selector, self.renderer))
        if self.observers:
            self.observers.notify(prompt_usage(prompt, query, selector.rules.context, started))
        return prompt

    def prepare(
        self,
        request: Mapping[str, Any],
        form: Format,
        options: Mapping[str, Any],
        observe: bool = True,
        is_lenient: bool = False,
    ) -> Prepared:
        """Read the request, replay its conversation, and write the result into a copy."""
        started = time.perf_counter()
        is_off = options.get("enabled") is not None and not options["enabled"]
        if is_off or is_judging.get() or not form.is_for_a_model(request):
            return Prepared(dict(request), State(), Transcript(), self.store, form)
        transcript = form.read(request)
        transcript.takes_system &= options.get("placement") != "user"
        # A server that holds a user's turn holds the block on it too.
        transcript.keeps_system |= not transcript.takes_system
        if transcript.turns and options.get("query") is not None:
            transcript.turns[transcript.latest].query = options["query"]
        selector, conversation = (
            self.selector(options, transcript.tools),
            options.get("conversation"),
        )
        planner = TurnPlanner(Assembler(selector, self.renderer, is_lenient))
        is_rewritten = options.get("placement") == "rewrite" and transcript.takes_system
        attached: dict[int, str] = {}
        with self.store.session() as records:
            replay = Replay(records, planner, conversation)
            state = replay.rewrite(transcript) if is_rewritten else None
            if state is None:
                state, attached = replay.run(transcript)
            if conversation and form.can_hold and observe:
                replay.link(state, transcript)
        opening = (state.persona, state.system_block) if transcript.takes_system else ("", "")
        result = form.write(request, *opening, attached)
        if state.agent:
            _apply_agent(form, result, state, options.get("models"), options.get("tools"))
        will_be_held = observe and form.will_be_held(request)
        prepared = Prepared(
            result, state, transcript, self.store, form, will_be_held, selector.judge
        )
        if observe and self.observers:
            self.observers.notify(prepared.usage(selector.rules.context, conversation, started))
        return prepared

    async def beside_loop(self, work: Callable[[], Result], text: object) -> Result:
        """Do the work on this text in a thread, unless it is sure to take only a moment."""
        if self.may_block or _is_long(text):
            return await in_thread(work, only_computes=not self.may_block)
        return work()

    def _fenced(self, fence: Fence) -> "Engine":
        engine = copy.copy(self)
        engine.fence = fence
        return engine


def _is_long(text: object) -> bool:
    """Whether the strings in a request may take milliseconds to match. It looks at few of them."""
    left, pending = _QUICK_CHARACTERS, [text]
    while pending and left >= 0:
        value = pending.pop()
        if isinstance(value, str):
            left -= len(value)
        elif isinstance(value, list | tuple | dict):
            left -= _CHARACTERS_OF_AN_ITEM * len(value)
            pending += () if left < 0 else value.values() if isinstance(value, dict) else value
        elif hasattr(value, "__dict__"):
            pending.append(dict(vars(value)))
    return left < 0


def _apply_agent(
    form: Format,
    request: Request,
    state: State,
    models: Mapping[str, str] | None,
    aliases: ToolAliases | None,
) -> None:
    if models and state.agent_model in models:
        request[form.model_key] = models[state.agent_model or ""]
    if aliases is not None:
        # The skill tools only read skills, and the block may already have pointed to them.
        form.keep_tools(
            request,
            lambda name: (
                name in SKILL_TOOLS or permits(name, state.agent_tools, state.agent_denied, aliases)
            ),
        )


def _disk_cache(settings: Settings, is_brief: bool = False) -> DiskCache | None:
    if not settings.cache:
        return None
    folder = default_folder() if settings.cache is True else Path(settings.cache).expanduser()
    return DiskCache(folder, is_brief)


def _embedder(settings: Settings, cache: DiskCache | None) -> Embedder | None:
    model = settings.semantic
    if not model:
        return None
    from promptkit.matching.onnx_model import load_model

    return Embedder(model if callable(model) else load_model(model), cache, settings.progress)


def default_embedder(settings: Settings) -> Embedder | None:
    """What `semantic=True` would give a kit with these settings."""
    return _embedder(evolve(settings, semantic=True), _disk_cache(settings))


def _store(
    settings: Settings, sources: list[Source], live: LiveCatalog, renderer: Renderer
) -> Store:
    if not settings.store:
        return MemoryStore()
    from promptkit.conversation.namespaces import default_namespace, is_own_text, names_are_known
    from promptkit.conversation.redis_store import RedisStore

    store = RedisStore(
        settings.store,
        settings.store_expiry,
        settings.namespace or default_namespace(sources),
        # Two apps may keep different skills at one path, each on its own machine.
        may_use=lambda state: bool(settings.namespace) or names_are_known(state, live.current),
        may_adopt=lambda state: is_own_text(state, live.current, renderer),
    )
    if not settings.namespace:
        _logger.warning(
            "The store has no namespace, so this kit's records are kept by where its skills are. "
            "Set namespace, or --namespace, to keep them when they move and apart from another "
            "app's that uses the same paths."
        )
    return store
