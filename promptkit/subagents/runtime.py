"""Run a main agent that can delegate, or serve delegation to an app's own loop."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from promptkit import pipeline
from promptkit._base.delimiters import place_block
from promptkit._base.threads import in_thread
from promptkit.errors import ConfigError, check_list, not_found
from promptkit.formats import Api, format_for
from promptkit.kit import Kit, engine_of
from promptkit.model import Agent
from promptkit.options import AgentChoice
from promptkit.selection.rank import Search
from promptkit.subagents import delegation
from promptkit.subagents.children import Children, build_prompt
from promptkit.subagents.delegation import SUBAGENT_RUN
from promptkit.subagents.events import Event
from promptkit.subagents.limits import Allowance, Limits
from promptkit.subagents.loop import Emit, Execution
from promptkit.subagents.models import Model
from promptkit.subagents.tool_selection import ToolSelector
from promptkit.subagents.tools import Tool, as_pool
from promptkit.subagents.trace import Trace
from promptkit.syntax.permissions import ToolAliases

_LISTED_AGENTS = 20
_logger = logging.getLogger("promptkit")


class Runtime:
    """Runs a main agent that can hand tasks to children through the tool `subagent_run`.

    Each child has its own history, tools and limits, and cannot delegate in turn. Use `run` or
    `stream` for a whole run, or `schema` and `answer` to add delegation to your own loop.

    Args:
        kit: The skills and agents to choose from.
        model: The main agent's model, which children inherit by default.
        tools: The pool of tools: typed functions, sync or async, each described by its docstring.
        limits: The bounds on concurrency, model calls, time and tokens. `None` means
            `Limits()`.
        models: A map from the model names in agent files to a `Model`, or to another model name of
            the same provider. It applies to a child that does not inherit its parent's model.
        tool_aliases: A map from the tool names in agent files to names or globs in the pool.
        abilities: Named groups of the pool's tools, for the `Ability` selection strategy.
        on_event: A plain function that is called with each `Event`. An exception in it is logged
            and does not end the run.
        confine_children: Whether a child can have only tools that its parent has. With `False`, a
            parent with few tools can reach the whole pool through a child.

    Raises:
        ConfigError: `model` is not a `Model`, `limits` is not a `Limits`, `on_event` is async, a
            function cannot serve as a tool, two tools share a name, or one is named `subagent_run`.
        NotFoundError: An ability names a tool that is not in the pool.
    """

    def __init__(
        self,
        kit: Kit,
        model: Model,
        tools: Iterable[Callable[..., Any]] = (),
        *,
        limits: Limits | None = None,
        models: Mapping[str, Model | str] | None = None,
        tool_aliases: ToolAliases | None = None,
        abilities: Mapping[str, Sequence[str]] | None = None,
        on_event: Callable[[Event], object] | None = None,
        confine_children: bool = True,
    ) -> None:
        if not hasattr(model, "respond"):
            raise ConfigError("Pass the client in a model: OpenAIModel(client, name), for example.")
        if inspect.iscoroutinefunction(on_event):
            raise ConfigError("on_event must be a plain function. To await, iterate over stream().")
        self._kit, self._model, self._on_event = kit, model, on_event
        self._limits = limits or Limits()
        if not isinstance(self._limits, Limits):
            raise ConfigError(f"limits must be a Limits, not {type(limits).__name__}.")
        pool = as_pool(check_list("tools", tools))
        if SUBAGENT_RUN in pool:
            raise ConfigError(f'"{SUBAGENT_RUN}" is built in. Give your tool another name.')
        self._selector = ToolSelector(
            pool, abilities or {}, tool_aliases, confines=confine_children
        )
        self._children = Children(kit, self._selector, self._limits, models or {})

    @property
    def traces(self) -> Mapping[str, Trace]:
        """The latest 200 traces of main agents and children, running or ended, by execution id."""
        return dict(self._children.traces)

    async def run(
        self,
        task: str,
        system: str = "",
        *,
        agent: AgentChoice = None,
        tools: Iterable[str] | None = None,
    ) -> Trace:
        """Run a main agent to its end. Cancelling the call cancels its children too.

        Args:
            task: The user's message. It also selects the agent and the skills.
            system: Your own system prompt, which the agent's prompt and the skills follow.
            agent: A name, an `Agent`, `False` for none, or `None` for the best fit.
            tools: The names of the pool's tools that the main agent gets, as far as its agent file
                allows. `None` means all. Its children get no others.

        Returns:
            The main agent's trace. A failure of the model or a timeout is in its `error`, and is
            not raised.

        Raises:
            NotFoundError: `agent` names no loaded agent, or a name in `tools` is not in the pool.
        """
        return await self._run(task, system, agent, tools, self._emit)

    async def stream(
        self,
        task: str,
        system: str = "",
        *,
        agent: AgentChoice = None,
        tools: Iterable[str] | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Run a main agent as `run` does, and yield its events as they happen.

        The arguments and errors are those of `run`. Closing the generator cancels the run.

        Yields:
            The events of the main agent and its children, ending in `AgentDone` or `AgentError`.
            `on_event` gets the same events.
        """
        queue: asyncio.Queue[Event | None] = asyncio.Queue()

        def emit(event: Event) -> None:
            self._emit(event)
            queue.put_nowait(event)

        running = asyncio.create_task(self._run(task, system, agent, tools, emit))
        running.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            running.result()
        finally:
            running.cancel()
            await asyncio.wait([running])

    def schema(self, api: Api = "chat") -> dict[str, Any]:
        """Describe the `subagent_run` tool, for a request of your own loop.

        Args:
            api: The format of the request, as for `Kit.prepare`.

        Returns:
            An entry for the request's `tools`. Pass the model's calls of it to `answer`.

        Raises:
            ConfigError: `api` is unknown.
        """
        return format_for(api).tool_schema(
            SUBAGENT_RUN, self._describe("", self._selector.pool), delegation.parameters()
        )

    async def answer(
        self,
        call: Any,
        api: Api = "chat",
        *,
        parent_execution_id: str,
        system: str = "",
        agent: str | Agent | None = None,
        tools: Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """Run the child that a `subagent_run` call in your own loop asks for.

        Args:
            call: The model's tool call, as a dict or an SDK object.
            api: The format of the call, as for `Kit.prepare`.
            parent_execution_id: Your id for the calling agent. Events carry it, and
                `Limits.max_per_parent` counts by it.
            system: The calling agent's system prompt, for a child that gets no other.
            agent: The calling agent, if it has a file. Its limits on tools hold for the child.
            tools: The names of the pool's tools that the calling agent has. The child gets no
                others. `None` means all.

        Returns:
            The tool result in that format: a message, an input item or a content block. Bad
            arguments, a limit that was reached and a child's failure are reported in it.

        Raises:
            ConfigError: `api` is unknown, or the call is of another tool.
            NotFoundError: `agent` names no loaded agent, or a name in `tools` is not in the pool.
        """
        form = format_for(api)
        asked = form.tool_call(call)
        identifier, name, _ = asked
        if name != SUBAGENT_RUN:
            raise ConfigError(f'answer() takes calls of "{SUBAGENT_RUN}", not of "{name}".')
        caller = self._kit.agents[agent] if isinstance(agent, str) else agent
        trace = Trace("", execution_id=parent_execution_id)
        parent = self._parent(trace, system, tools, self._emit, caller)
        return form.tool_result(identifier, *await self._children.delegate(parent, asked), name)

    async def _run(
        self, task: str, system: str, choice: AgentChoice, tools: Iterable[str] | None, emit: Emit
    ) -> Trace:
        main = await self._main(task, system, choice, tools, emit)
        await main.run()
        return main.trace

    async def _main(
        self, task: str, system: str, choice: AgentChoice, tools: Iterable[str] | None, emit: Emit
    ) -> Execution:
        prompt = (await in_thread(lambda: build_prompt(self._kit, task, choice, system))).prompt
        agent, skills = prompt.agent, tuple(skill.name for skill in prompt.skills)
        name = agent.name if agent else None
        trace = Trace(task, agent=name, skills=skills, system_prompt=prompt.text)
        main = self._parent(trace, prompt.text, tools, emit, agent)
        if not (agent and self._selector.is_named(SUBAGENT_RUN, agent.disallowed_tools)):
            for_children = main.tools if self._selector.confines else self._selector.pool
            description = await in_thread(lambda: self._describe(task, for_children))
            run = partial(self._children.delegate, main)
            main.tools[SUBAGENT_RUN] = Tool(SUBAGENT_RUN, description, delegation.parameters(), run)
        trace.tools = tuple(main.tools)
        self._children.keep(trace)
        return main

    def _parent(
        self,
        trace: Trace,
        system: str,
        names: Iterable[str] | None,
        emit: Emit,
        agent: Agent | None,
    ) -> Execution:
        pool = self._selector.pool
        wanted = [name for name in (pool if names is None else names) if name != SUBAGENT_RUN]
        for name in wanted:
            if name not in pool:
                raise not_found("tool in the pool", name, pool)
        may_use = partial(self._selector.allows, agent)
        tools = {name: pool[name] for name in wanted if may_use(name)}
        trace.withheld = dict.fromkeys(set(wanted) - set(tools), "not allowed by the agent's file")
        allowance, base = Allowance.for_main(self._limits, agent), place_block(system, "")
        return Execution(trace, self._model, tools, base, allowance, emit, may_use)

    def _describe(self, task: str, tools: Iterable[str]) -> str:
        engine, options = pipeline.resolve(engine_of(self._kit), {}, takes_only_limits=True)
        agents = pipeline.make_scope(engine, options).agents
        fitting = [m.name for m in Search(agents, task, 1).ranked(_LISTED_AGENTS)] if task else []
        # A workflow's stage is never matched, but a model may hand it a task by name.
        allowed = filter(agents.may_select, agents)
        offered = (name for name in allowed if not agents[name].disable_model_invocation)
        listed = sorted(islice(dict.fromkeys([*fitting, *offered]), _LISTED_AGENTS))
        at_once = min(self._limits.max_concurrent, self._limits.max_per_parent)
        return delegation.description(
            map(agents.get, listed), tools, self._selector.abilities, at_once
        )

    def _emit(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:
            _logger.warning("The on_event callback failed on %s.", event.type, exc_info=True)


async def main_agent(runtime: Runtime, task: str, emit: Emit) -> Execution:
    """A main agent that has yet to run. The playground shows its trace before any event."""
    return await runtime._main(task, "", None, None, emit)
