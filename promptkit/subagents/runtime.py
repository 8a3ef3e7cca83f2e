"""The facade: run a main agent that can delegate, or serve delegation to an app's own loop."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from promptkit.assets.permissions import ToolAliases, permits
from promptkit.catalog.selection import AgentChoice
from promptkit.conversation.formats import Api, format_for
from promptkit.errors import ConfigError, not_found
from promptkit.kit import Kit
from promptkit.rendering.block import place_block
from promptkit.subagents import delegation
from promptkit.subagents.children import Children
from promptkit.subagents.delegation import SUBAGENT_RUN
from promptkit.subagents.events import AgentDone, AgentError, Event
from promptkit.subagents.limits import Limits
from promptkit.subagents.loop import Emit, Execution
from promptkit.subagents.models import Model
from promptkit.subagents.tool_selection import ToolSelector
from promptkit.subagents.tools import Tool, as_pool
from promptkit.subagents.trace import Trace

_LISTED_AGENTS = 20
_logger = logging.getLogger("promptkit")


class Runtime:
    """`tools` is the pool. `models` and `tool_aliases` translate the names in agent files."""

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
    ) -> None:
        if not hasattr(model, "respond"):
            raise ConfigError("Pass the client in a model: OpenAIModel(client, name), for example.")
        if inspect.iscoroutinefunction(on_event):
            raise ConfigError("on_event must be a plain function. To await, iterate over stream().")
        self._kit, self._model, self._on_event = kit, model, on_event
        self._limits = limits or Limits()
        pool = as_pool(tools)
        if SUBAGENT_RUN in pool:
            raise ConfigError(f'"{SUBAGENT_RUN}" is built in. Give your tool another name.')
        self._selector = ToolSelector(pool, abilities or {}, tool_aliases)
        self._children = Children(kit, self._selector, self._limits, models or {})

    @property
    def traces(self) -> Mapping[str, Trace]:
        """The latest executions, by id."""
        return dict(self._children.traces)

    async def run(
        self,
        task: str,
        system: str = "",
        *,
        agent: AgentChoice = None,
        tools: Iterable[str] | None = None,
    ) -> Trace:
        """Run a main agent to its end. A failure is in the trace's `error`, not raised."""
        return await self._run(task, system, agent, tools, self._emit)

    async def stream(
        self,
        task: str,
        system: str = "",
        *,
        agent: AgentChoice = None,
        tools: Iterable[str] | None = None,
    ) -> AsyncGenerator[Event, None]:
        """The same as events, ending in agent:done or agent:error. Closing it cancels the run."""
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
        """The `subagent_run` tool, for a request of an app's own loop."""
        return format_for(api).tool_schema(
            SUBAGENT_RUN, self._describe(""), delegation.parameters()
        )

    async def answer(
        self,
        call: Any,
        api: Api = "chat",
        *,
        parent_execution_id: str,
        system: str = "",
        tools: Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """Run the child that a call asks for. `system` and `tools` are the calling agent's."""
        form = format_for(api)
        identifier, name, arguments = form.tool_call(call)
        if name != SUBAGENT_RUN:
            raise ConfigError(f'answer() takes calls of "{SUBAGENT_RUN}", not of "{name}".')
        parent = self._parent(
            Trace("", execution_id=parent_execution_id), system, tools, self._emit
        )
        return form.tool_result(identifier, *await self._delegating(parent, "").call(arguments))

    async def _run(
        self, task: str, system: str, choice: AgentChoice, tools: Iterable[str] | None, emit: Emit
    ) -> Trace:
        prompt = await asyncio.to_thread(self._kit.build, task, system, agent=choice)
        trace = Trace(task, system_prompt=prompt.text, skills=tuple(s.name for s in prompt.skills))
        trace.agent = prompt.agent.name if prompt.agent else None
        main = self._parent(trace, prompt.text, tools, emit)
        agent, selector = prompt.agent, self._selector
        own = {name: tool for name, tool in main.tools.items() if selector.allows(agent, name)}
        trace.withheld = dict.fromkeys(main.tools.keys() - own, "not allowed by the agent's file")
        if permits(SUBAGENT_RUN, None, agent.disallowed_tools if agent else (), selector.aliases):
            own[SUBAGENT_RUN] = await asyncio.to_thread(self._delegating, main, task)
        main.tools, trace.tools = own, tuple(own)
        self._children.keep(trace)
        try:
            await main.run()
        finally:
            done = AgentDone(*main.ids, trace.success, trace.output)
            emit(done if trace.error is None else AgentError(*main.ids, trace.error))
        return trace

    def _parent(
        self, trace: Trace, system: str, names: Iterable[str] | None, emit: Emit
    ) -> Execution:
        pool = self._selector.pool
        wanted = [name for name in (pool if names is None else names) if name != SUBAGENT_RUN]
        for name in wanted:
            if name not in pool:
                raise not_found("tool in the pool", name, pool)
        tools, limits = {name: pool[name] for name in wanted}, self._limits
        base = place_block(system, "")
        return Execution(
            trace, self._model, tools, base, limits.max_iterations, limits.timeout_secs, emit
        )

    def _delegating(self, parent: Execution, task: str) -> Tool:
        run = partial(self._children.delegate, parent)
        return Tool(SUBAGENT_RUN, self._describe(task), delegation.parameters(), run)

    def _describe(self, task: str) -> str:
        agents = self._kit.agents
        fitting = [match.name for match in agents.rank(task, _LISTED_AGENTS)] if task else []
        listed = sorted(islice(dict.fromkeys([*fitting, *agents]), _LISTED_AGENTS))
        at_once = min(self._limits.max_concurrent, self._limits.max_per_parent)
        selector = self._selector
        return delegation.description(
            map(agents.get, listed), selector.pool, selector.abilities, at_once
        )

    def _emit(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:
            _logger.warning("The on_event callback failed on %s.", event.type, exc_info=True)
