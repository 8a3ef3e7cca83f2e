"""What users see of the engine."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, Unpack

from promptkit import pipeline
from promptkit._base.threads import beside_loop
from promptkit.catalog.collection import Collection
from promptkit.catalog.snapshot import Catalog
from promptkit.discovery import discover_arguments
from promptkit.engine import Engine, start_engine
from promptkit.errors import ConfigError, Diagnostic, check_text
from promptkit.formats import Api, fitting_format
from promptkit.model import Agent, Asset, Skill
from promptkit.options import AgentChoice, Names, RequestOptions, View, as_selectors, checked
from promptkit.rendering.prompt import Prompt
from promptkit.selection.library import Library
from promptkit.settings import SettingKeywords, make_settings
from promptkit.sources.base import PathLike
from promptkit.sources.resolve import AgentSources, SkillSources
from promptkit.syntax.context import Context

# These are about two files, and so may name one that a view hides.
_CROSS_REFERENCES = ("shadowed", "prerequisite-cycle", "unknown-skill")


class Kit:
    """Skills and agents, loaded once and safe to share between threads.

    Make one with `Kit.load` or `Kit.discover`.
    """

    def __init__(
        self,
        skills: SkillSources = None,
        agents: AgentSources = None,
        **options: Unpack[SettingKeywords],
    ) -> None:
        self._start(start_engine(skills, agents, make_settings(options)))
        if self._engine.options.policies or self._engine.options.fallback:
            pipeline.make_scope(self._engine, self._engine.options)

    def _start(self, engine: Engine) -> Self:
        self._engine = engine
        self._libraries: dict[str, Library[Any]] = {}
        return self

    @classmethod
    def load(
        cls,
        skills: SkillSources = None,
        agents: AgentSources = None,
        **options: Unpack[SettingKeywords],
    ) -> Self:
        """Load skills and agents. A bad file never raises: it becomes one of `diagnostics`.

        Args:
            skills: A folder, a `SKILL.md`, an archive, a git or fsspec URL, a `Skill`, a function
                that returns skills, or a list of them. The first of a name wins.
            agents: The same for agents. A mapping holds definitions, as in Claude Code's JSON.
            **options: The settings, such as `top_k`, `budget`, `semantic` and `reload`.

        Raises:
            ConfigError: A path does not exist, a URL or a function fails with nothing to fall back
                on, a setting cannot be used, or an extra is missing.
            NotFoundError: `always` or `fallback` names nothing that is loaded.
        """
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
        **options: Unpack[SettingKeywords],
    ) -> Self:
        """Load a project's usual folders, with the settings in its pyproject.toml.

        Args:
            project_root: The folder that holds `skills/`, `agents/` or `.claude/`.
            user_home: Where the user's own folders are. The default is the home folder.
            enable_user: Whether to load the user's folders too, last. The default is not to.
            skills: More skills, as for `load`, which rank below the project's.
            agents: More agents, likewise.
            **options: Settings, which replace those in pyproject.toml.

        Raises:
            ConfigError: As for `load`, or pyproject.toml cannot be used.
        """
        found = discover_arguments(project_root, user_home, enable_user, skills, agents)
        return cls(**{**found, **options})

    @property
    def skills(self) -> Library[Skill]:
        """The skills as they are now. A reload makes a new `Library`, and leaves this one alone."""
        return self._library(self._engine.catalog.skills)

    @property
    def agents(self) -> Library[Agent]:
        """The agents as they are now. A reload makes a new `Library`, and leaves this one alone."""
        return self._library(self._engine.catalog.agents)

    def _library(self, collection: Collection[Asset]) -> Library[Asset]:
        options = self._engine.options
        if any(options.view):
            # Thousands of idle views must not each keep an old snapshot alive.
            return Library(collection, options)
        library = self._libraries.get(collection.kind)
        if library is None or library._collection is not collection:
            library = self._libraries[collection.kind] = Library(collection, options)
        return library

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """What the last load found wrong with the files, each with its cause and fix.

        A view has only those about its own skills and agents.
        """
        diagnostics = self._engine.catalog.diagnostics
        if not any(self._engine.options.view):
            return diagnostics
        assets: list[Skill | Agent] = [*self.skills.values(), *self.agents.values()]
        own = {each.path for each in assets if each.path}
        return tuple(d for d in diagnostics if d.path in own and d.code not in _CROSS_REFERENCES)

    def reload(self) -> None:
        """Read changed files, and fetch URLs and functions, now.

        Requests in other threads go on with the earlier snapshot. A source that fails keeps its
        last good version, and adds to `diagnostics`.
        """
        self._engine.live.refresh()

    def view(
        self,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
        always: Names = None,
    ) -> Self:
        """Make a kit that shares this one's files, index and store, and that shows less of them.

        Nothing gets past a view: no argument, override, command, pin, prerequisite, menu, judge or
        skill tool. A view of a view can only narrow it further.

        Args:
            only: The view has only these skills and agents: names, and tags written as "tag:NAME".
            exclude: The view does not have these.
            context: Values for every request, which a call can add to but not replace.
            always: More skills for every prompt: names, tags, or "*" for all that the view has.

        Raises:
            ConfigError: An argument cannot be used.
            NotFoundError: A name or tag is not loaded.
        """
        given = checked({"only": only, "exclude": exclude, "context": context})
        inner = View(
            only=(given["only"],) if "only" in given else (),
            exclude=given.get("exclude", ()),
            always=() if always is None else as_selectors("always", always),
            context=given.get("context", {}),
        )
        engine, options = self._engine, self._engine.options
        options = options.within(options.view.narrowed(inner))
        named = given.get("only", ()) + inner.exclude
        pipeline.make_scope(engine, options._replace(unchecked=named))
        return copy.copy(self)._start(engine._replace(options=options))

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
        context: Context | None = None,
        eagerness: float | None = None,
        always: Names = None,
        fallback: Names = None,
    ) -> Prompt:
        """Make a system prompt: `system`, then the agent's prompt, then the skills that fit.

        Args:
            query: The user's words. One that starts with "/name" calls that skill.
            system: The app's own system prompt.
            agent: A name or an `Agent`; False for none; None for the best fit, if any fits.
            top_k: The most skills that matching may select. The default is the kit's setting.
            budget: The most tokens that the skills may take. The default is the kit's setting.
            only: Select only from these skills and agents: names, and tags written as "tag:NAME".
            exclude: Never include these names or tags.
            context: What the app knows about the request, for `when`, `paths` and templates.
            eagerness: From 0, cautious, to 1. The default is the kit's setting.
            always: Skills to send whatever the query, beside the kit's: names, tags or "*".
            fallback: Skills to add if matching is unsure, in place of the kit's. `[]` adds none.

        Returns:
            The prompt's text, with what went into it and why.

        Raises:
            ConfigError: An argument cannot be used.
            NotFoundError: An argument names nothing that is loaded.
            TemplateError: A template needs a value that `context` lacks.
        """
        given: dict[str, Any] = {"agent": agent, "top_k": top_k, "budget": budget}
        given |= {"eagerness": eagerness, "always": always, "fallback": fallback}
        given = checked(given | {"only": only, "exclude": exclude, "context": context})
        engine, options = pipeline.resolve(self._engine, given, takes_only_limits=True)
        return pipeline.build(engine, options, query, check_text("system", system or "")).prompt

    async def build_async(self, query: str, system: str = "", **options: Any) -> Prompt:
        """`build`, for async code. Waiting for a judge or a model leaves the event loop free.

        The arguments, result and errors are those of `build`.
        """
        work = partial(self.build, query, system, **options)
        return await beside_loop(work, query, self._engine.may_block)

    def inject(
        self,
        query: str,
        system: str = "",
        *,
        top_k: int | None = None,
        budget: int | None = None,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
        eagerness: float | None = None,
        always: Names = None,
        fallback: Names = None,
    ) -> str:
        """Add the skills that fit to a system prompt, with no agent.

        The arguments and errors are those of `build`.

        Returns:
            `system` with the block of skills, which replaces any block that it had. With no
            `system` that is the block alone, or "" when nothing fits.
        """
        limits: dict[str, Any] = {"top_k": top_k, "budget": budget, "context": context}
        limits |= {"eagerness": eagerness, "always": always, "fallback": fallback}
        return self.build(query, system, agent=False, only=only, exclude=exclude, **limits).text

    def prepare(
        self, request: Mapping[str, Any], api: Api = "chat", **options: Unpack[RequestOptions]
    ) -> dict[str, Any]:
        """Add to an LLM request the agent and skills that its conversation needs.

        The first turn's choice goes in the system prompt, and a later skill is attached to the
        turn that needed it, so that the provider's prompt cache holds.

        Args:
            request: The keyword arguments or JSON body of the call. It is left unchanged.
            api: The request's format: "chat", "responses", "anthropic", "gemini", "interactions"
                or "converse".
            **options: `agent`, `top_k`, `budget`, `only`, `exclude`, `context`, `eagerness`,
                `always` and `fallback` as for `build`; `placement="rewrite"` to choose afresh on
                each turn, or `"user"` for a model with no system message; `conversation`, an id
                for it; `models` and `tools`, which map the names in agent files to the app's;
                `query`, the words to match in place of the last user turn; `enabled=False` to
                change nothing; `menu`, `forget_after`, `switch_agent` and `match_tool_results`
                in place of the kit's settings.

        Returns:
            A new request.

        Raises:
            ConfigError: The request does not fit `api`, or an option cannot be used.
            NotFoundError: An option names nothing that is loaded.
            TemplateError: A template needs a value that `context` lacks.
        """
        engine, resolved = pipeline.resolve(self._engine, checked(options))
        form = fitting_format(request, api)
        return pipeline.prepare(engine, resolved, form.with_lists(request), form).request

    async def prepare_async(
        self, request: Mapping[str, Any], api: Api = "chat", **options: Unpack[RequestOptions]
    ) -> dict[str, Any]:
        """`prepare`, for async code. Waiting for a judge or a store leaves the event loop free.

        The arguments, result and errors are those of `prepare`.
        """
        work = partial(self.prepare, request, api, **options)
        return await beside_loop(work, request, self._engine.may_block)

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy whatever their agents hold, and a kit is made to be shared.
        return self

    def __repr__(self) -> str:
        return f"<Kit of {len(self.skills)} skills and {len(self.agents)} agents>"


@contextmanager
def overrides(*, kit: Kit | None = None, **options: Unpack[RequestOptions]) -> Iterator[None]:
    """Change the options of the calls made inside a `with` block, in this thread or task only.

    Args:
        kit: The kit or view that wrapped clients, adapters and skill tools use in place of their
            own. If their own is a view, its limits still hold.
        **options: Any option of `Kit.prepare`. `only` and `exclude` narrow those that the call or
            the wrapped client has, and `context` and `always` add to its own. Any other option
            replaces theirs. `build`, `inject`, the skill tools and subagents take only those four.

    Raises:
        ConfigError: An option is unknown, or its value cannot be used.
    """
    override = pipeline.Override(None if kit is None else engine_of(kit), checked(options))
    token = pipeline.active_overrides.set((*pipeline.active_overrides.get(), override))
    try:
        yield
    finally:
        pipeline.active_overrides.reset(token)


def engine_of(kit: Kit) -> Engine:
    """For promptkit's own layers, which need more than users see."""
    if not isinstance(kit, Kit):
        raise ConfigError(f"Expected a Kit, such as Kit.discover(), not {type(kit).__name__}.")
    return kit._engine


def trial_of(kit: Kit, catalog: Catalog | None = None, with_judge: bool = True) -> Kit:
    """The kit over `Engine.trial`."""
    return copy.copy(kit)._start(engine_of(kit).trial(catalog, with_judge))
