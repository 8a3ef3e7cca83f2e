"""The facade. It wires the parts together and holds no algorithm."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, Unpack

from promptkit.assets.loader import Loader
from promptkit.assets.model import Agent, Skill
from promptkit.assets.parsing import AGENT, SKILL
from promptkit.assets.sources import AgentSources, PathLike, SkillSources, resolve_sources
from promptkit.cache import DiskCache, default_folder
from promptkit.catalog.choosing import AgentChoice, choose
from promptkit.catalog.library import Library, Names
from promptkit.catalog.live import LiveCatalog
from promptkit.catalog.shelf import Shelf
from promptkit.conversation.formats import Api
from promptkit.conversation.options import RequestOptions, checked, with_overrides
from promptkit.conversation.preparing import Prepared, Preparer
from promptkit.conversation.state import MemoryStore, Store
from promptkit.discovery import discover_arguments
from promptkit.errors import Diagnostic, check_count
from promptkit.matching.matcher import Tuning
from promptkit.matching.meaning import Embedder
from promptkit.matching.onnx_model import DEFAULT_MODEL, OnnxModel
from promptkit.rendering.block import Renderer
from promptkit.rendering.prompt import Prompt, make_prompt, prompt_usage
from promptkit.rendering.template import Template
from promptkit.settings import Options, Settings, make_settings
from promptkit.usage.record import Observers


class Kit:
    """Skills and agents, loaded once and safe to share between threads."""

    def __init__(
        self, skills: SkillSources = None, agents: AgentSources = None, **options: Unpack[Options]
    ) -> None:
        self._settings = settings = make_settings(options)
        skill_loader = Loader(SKILL, resolve_sources(SKILL, skills))
        agent_loader = Loader(AGENT, resolve_sources(AGENT, agents))
        self._renderer = Renderer(Template(settings.template), settings.count_tokens)
        cache = _disk_cache(settings)
        embedder = _embedder(settings, cache)
        tuning = Tuning(settings.eagerness, settings.trigger_weight, settings.tag_weight)
        self._live = LiveCatalog(
            Shelf(skill_loader, tuning, settings.top_k, cache, embedder),
            Shelf(agent_loader, tuning, 1, cache, embedder),
            watch=settings.reload,
        )
        self._observers = Observers(settings.observers)
        self._preparer = Preparer(
            self._renderer,
            _store(settings),
            self._observers,
            settings.budget,
            settings.conversation_budget,
        )
        # These run the app's code, a model or I/O, none of which belongs on an event loop.
        self._may_block = bool(
            embedder or settings.observers or settings.store or "count_tokens" in options
        )

    @classmethod
    def load(
        cls, skills: SkillSources = None, agents: AgentSources = None, **options: Unpack[Options]
    ) -> Self:
        """Load from folders, files and values made in code. The first of a name wins."""
        return cls(skills, agents, **options)

    @classmethod
    def discover(
        cls,
        project_root: PathLike = ".",
        user_home: PathLike | None = None,
        enable_user: bool | None = None,
        *,
        skills: SkillSources = None,
        agents: AgentSources = None,
        **options: Unpack[Options],
    ) -> Self:
        """Load a project's folders, then `skills` and `agents`, then the user's if enabled."""
        found = discover_arguments(project_root, user_home, enable_user, skills, agents)
        return cls(**{**found, **options})

    @property
    def skills(self) -> Library[Skill]:
        return self._live.current.skills

    @property
    def agents(self) -> Library[Agent]:
        return self._live.current.agents

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self._live.current.diagnostics

    def reload(self) -> None:
        """Read changed files now. Requests in other threads go on with the earlier snapshot."""
        self._live.reload()

    def build(
        self,
        query: str,
        system: str = "",
        *,
        agent: AgentChoice = None,
        top_k: int | None = None,
        budget: int | None = None,
        only: Names = None,
        exclude: Names = None,
    ) -> Prompt:
        """`system`, then the agent's prompt, then the skills. `agent=False` uses no agent."""
        started = time.perf_counter()
        budget = self._settings.budget if budget is None else check_count("budget", budget)
        choice = choose(self._live.current, query, agent, top_k, only, exclude)
        block = self._renderer.render(choice.picks, query, budget)
        prompt = make_prompt(system or "", choice, block, budget)
        if self._observers:
            self._observers.notify(prompt_usage(prompt, query, started))
        return prompt

    def inject(
        self,
        query: str,
        system: str = "",
        *,
        top_k: int | None = None,
        budget: int | None = None,
        only: Names = None,
        exclude: Names = None,
    ) -> str:
        """`system` with the skills that fit the query; without it, the block alone."""
        return self.build(
            query, system, agent=False, top_k=top_k, budget=budget, only=only, exclude=exclude
        ).text

    def prepare(
        self, request: Mapping[str, Any], api: Api = "chat", **options: Unpack[RequestOptions]
    ) -> dict[str, Any]:
        """A copy of an LLM request with the agent and skills that its conversation needs."""
        given = with_overrides(checked(options))
        if given.get("only") or given.get("exclude"):
            self._check(given)
        return self._prepare(request, api, given).request

    def _prepare(
        self, request: Mapping[str, Any], api: Api, options: Mapping[str, Any], observe: bool = True
    ) -> Prepared:
        return self._preparer.prepare(self._live.current, request, api, options, observe)

    def _check(self, options: Mapping[str, Any]) -> None:
        """Raise for a name that is not loaded, and do now what would slow the first request."""
        only, exclude = options.get("only"), options.get("exclude")
        choose(self._live.current, "", options.get("agent"), 0, only, exclude)
        self._renderer.template.warm_up()

    def __repr__(self) -> str:
        return f"<Kit of {len(self.skills)} skills and {len(self.agents)} agents>"


def _disk_cache(settings: Settings) -> DiskCache | None:
    if not settings.cache:
        return None
    return DiskCache(
        default_folder() if settings.cache is True else Path(settings.cache).expanduser()
    )


def _embedder(settings: Settings, cache: DiskCache | None) -> Embedder | None:
    model = DEFAULT_MODEL if settings.semantic is True else settings.semantic
    if not model:
        return None
    return Embedder(model if callable(model) else OnnxModel(model), cache, settings.progress)


def _store(settings: Settings) -> Store:
    if not settings.store:
        return MemoryStore()
    from promptkit.conversation.redis_store import RedisStore

    return RedisStore(settings.store, settings.store_expiry)
