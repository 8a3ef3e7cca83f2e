"""What users see of the engine."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, Unpack

from promptkit.assets.conditions import Context, plain_context
from promptkit.assets.model import Agent, Skill
from promptkit.assets.sources import AgentSources, PathLike, SkillSources
from promptkit.catalog.catalog import Catalog
from promptkit.catalog.filters import Fence, selectors
from promptkit.catalog.library import Library, Names
from promptkit.catalog.selection import AgentChoice
from promptkit.conversation.formats import Api, fitting_format
from promptkit.conversation.options import RequestOptions, checked, overridden
from promptkit.discovery import discover_arguments
from promptkit.engine import Engine
from promptkit.errors import ConfigError, Diagnostic, check_text
from promptkit.rendering.prompt import Prompt
from promptkit.settings import Options, make_settings


class Kit:
    """Skills and agents, loaded once and safe to share between threads.

    Make one with `Kit.load` or `Kit.discover`.
    """

    def __init__(
        self, skills: SkillSources = None, agents: AgentSources = None, **options: Unpack[Options]
    ) -> None:
        self._engine = Engine(skills, agents, make_settings(options))

    @classmethod
    def load(
        cls, skills: SkillSources = None, agents: AgentSources = None, **options: Unpack[Options]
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
        **options: Unpack[Options],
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
        return self._engine.skills

    @property
    def agents(self) -> Library[Agent]:
        """The agents as they are now. A reload makes a new `Library`, and leaves this one alone."""
        return self._engine.agents

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """What the last load found wrong with the files, each with its cause and fix."""
        return self._engine.catalog.diagnostics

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
        """Make a kit that shares this one's files, index and store, and that shows fewer skills.

        Nothing gets past a view: no argument, override, command, pin, prerequisite, menu, judge or
        skill tool. A view of a view can only narrow it further.

        Args:
            only: The view has only these names, and tags written as "tag:NAME".
            exclude: The view does not have these.
            context: Values for every request, which a call can add to but not replace.
            always: More skills for every prompt: names, tags, or "*" for all that the view has.

        Raises:
            ConfigError: An argument cannot be used.
            NotFoundError: A name or tag is not loaded.
        """
        fence = Fence(
            () if only is None else (selectors("only", only),),
            () if exclude is None else selectors("exclude", exclude),
            () if always is None else selectors("always", always),
            plain_context(context),
        )
        view = copy.copy(self)
        view._engine = self._engine.view(fence)
        return view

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
    ) -> Prompt:
        """Make a system prompt: `system`, then the agent's prompt, then the skills that fit.

        Args:
            query: The user's words. One that starts with "/name" calls that skill.
            system: The app's own system prompt.
            agent: A name or an `Agent`; False for none; None for the best fit, if any fits.
            top_k: The most skills that matching may select. The default is the kit's setting.
            budget: The most tokens that the skills may take. The default is the kit's setting.
            only: Select only from these names, and tags written as "tag:NAME".
            exclude: Never include these names or tags.
            context: What the app knows about the request, for `when`, `paths` and templates.

        Returns:
            The prompt's text, with what went into it and why.

        Raises:
            ConfigError: An argument cannot be used.
            NotFoundError: `agent`, `only` or `exclude` names nothing that is loaded.
            TemplateError: A template needs a value that `context` lacks.
        """
        given = {"agent": agent, "top_k": top_k, "budget": budget, "only": only, "exclude": exclude}
        engine, overriding = self._engine.overridden({})
        given["context"] = overriding.get("context", context)
        return engine.build(query, check_text("system", system or ""), checked(given))

    async def build_async(self, query: str, system: str = "", **options: Any) -> Prompt:
        """`build`, for async code. Waiting for a judge or a model leaves the event loop free.

        The arguments, result and errors are those of `build`.
        """
        return await self._engine.beside_loop(lambda: self.build(query, system, **options), query)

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
    ) -> str:
        """Add the skills that fit to a system prompt, with no agent.

        The arguments and errors are those of `build`.

        Returns:
            `system` with the block of skills, which replaces any block that it had. With no
            `system` that is the block alone, or "" when nothing fits.
        """
        limits: dict[str, Any] = {"top_k": top_k, "budget": budget, "context": context}
        return self.build(query, system, agent=False, only=only, exclude=exclude, **limits).text

    def prepare(
        self, request: Mapping[str, Any], api: Api = "chat", **options: Unpack[RequestOptions]
    ) -> dict[str, Any]:
        """Add to an LLM request the agent and skills that its conversation needs.

        The first turn's choice goes in the system prompt, and a later skill is attached to the
        turn that needed it, so that the provider's prompt cache holds.

        Args:
            request: The keyword arguments or JSON body of the call. It is left unchanged.
            api: The request's format: "chat", "responses", "anthropic", "gemini" or "converse".
            **options: `agent`, `top_k`, `budget`, `only`, `exclude` and `context` as for `build`;
                `placement="rewrite"` to choose afresh on each turn, or `"user"` for a model that
                takes no system message; `conversation`, the app's id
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
        engine, given = self._engine.overridden(checked(options))
        if given.get("only") or given.get("exclude"):
            engine.check(given)
        return engine.prepare(request, fitting_format(request, api), given).request

    async def prepare_async(
        self, request: Mapping[str, Any], api: Api = "chat", **options: Unpack[RequestOptions]
    ) -> dict[str, Any]:
        """`prepare`, for async code. Waiting for a judge or a store leaves the event loop free.

        The arguments, result and errors are those of `prepare`.
        """
        return await self._engine.beside_loop(
            lambda: self.prepare(request, api, **options), request
        )

    def __repr__(self) -> str:
        return f"<Kit of {len(self.skills)} skills and {len(self.agents)} agents>"


@contextmanager
def overrides(*, kit: Kit | None = None, **options: Unpack[RequestOptions]) -> Iterator[None]:
    """Change the options of the calls made inside a `with` block, in this thread or task only.

    Args:
        kit: The kit or view that wrapped clients, adapters and skill tools use in place of their
            own. If their own is a view, its fence still holds.
        **options: Any option of `Kit.prepare`. Each replaces the one that the call or the wrapped
            client has. `enabled=False` lets requests through unchanged. `build`, `inject` and the
            skill tools take only `context`.

    Raises:
        ConfigError: An option is unknown, or its value cannot be used.
    """
    with overridden(checked(options) | ({} if kit is None else {"kit": engine_of(kit)})):
        yield


def engine_of(kit: Kit) -> Engine:
    """For promptkit's own layers, which need more than users see."""
    if not isinstance(kit, Kit):
        raise ConfigError(f"Expected a Kit, such as Kit.discover(), not {type(kit).__name__}.")
    return kit._engine


def trial_of(kit: Kit, catalog: Catalog | None = None, with_judge: bool = True) -> Kit:
    """The kit over `Engine.trial`."""
    trial = copy.copy(kit)
    trial._engine = engine_of(kit).trial(catalog, with_judge)
    return trial
