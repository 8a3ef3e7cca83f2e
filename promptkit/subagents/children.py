"""Turn one `subagent_run` call into a child's execution, and its result into the answer."""

from collections.abc import Mapping
from typing import Any

from promptkit.assets.model import Agent
from promptkit.callbacks import in_thread
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.rendering.block import defuse, place_block
from promptkit.rendering.prompt import persona_of
from promptkit.subagents.delegation import Delegation
from promptkit.subagents.events import SubagentDone, SubagentError, SubagentStart
from promptkit.subagents.limits import Limits, Slots
from promptkit.subagents.loop import Execution
from promptkit.subagents.models import Model
from promptkit.subagents.tool_selection import ToolSelector
from promptkit.subagents.tools import Outcome, validated
from promptkit.subagents.trace import Trace

MAX_KEPT_TRACES = 200


class Children:
    def __init__(
        self, kit: Kit, selector: ToolSelector, limits: Limits, models: Mapping[str, Model | str]
    ) -> None:
        self._kit, self._selector, self._limits, self._models = kit, selector, limits, models
        self.slots = Slots(limits)
        self.traces: dict[str, Trace] = {}

    def keep(self, trace: Trace) -> None:
        self.traces[trace.execution_id] = trace
        while len(self.traces) > MAX_KEPT_TRACES:
            self.traces.pop(next(iter(self.traces.copy())), None)

    async def delegate(self, parent: Execution, arguments: dict[str, Any]) -> Outcome:
        parent_id = parent.trace.execution_id
        delegation = validated(Delegation, arguments | {"parent_execution_id": parent_id})
        with self.slots.hold(parent_id):
            child = await self._make(parent, delegation)
            parent.trace.children.append(child.trace)
            self.keep(child.trace)
            await self._run(child, delegation)
        trace = child.trace
        text = f"The subagent failed. {trace.error}" if trace.error else trace.output
        asked = delegation.tool_config.fixed_tools
        lacking = [f"{name} ({trace.withheld[name]})" for name in asked if name in trace.withheld]
        note = f"\n\n[The subagent did not get: {', '.join(lacking)}.]" if lacking else ""
        return Outcome((text or "(no output)") + note, not trace.success)

    async def _make(self, parent: Execution, delegation: Delegation) -> Execution:
        # With its own prompt and no name, a child should not get some agent's limits by chance.
        choice = delegation.agent or (False if delegation.system_prompt else None)
        prompt = await in_thread(lambda: self._kit.build(delegation.task, agent=choice))
        agent = prompt.agent
        if agent and agent.disable_model_invocation:
            raise ConfigError(f'Only a person may start the agent "{agent.name}". Choose another.')
        base = defuse(delegation.system_prompt or persona_of(prompt) or parent.base_prompt)
        trace = Trace(
            delegation.task,
            parent.trace.execution_id,
            role=delegation.role or (agent.name if agent else "subagent"),
            agent=agent.name if agent else None,
            skills=tuple(skill.name for skill in prompt.skills),
            system_prompt=place_block(base, prompt.block),
            withheld=self._selector.ceilings(delegation, agent, list(parent.tools)),
        )
        return Execution(
            trace,
            parent.model if delegation.inherit_parent_llm else self._own_model(agent, parent.model),
            tools={},
            base_prompt=base,
            max_iterations=min(delegation.max_iterations, self._limits.max_iterations),
            timeout_secs=min(
                delegation.timeout_secs or parent.timeout_secs, self._limits.timeout_secs
            ),
            emit=parent.emit,
        )

    def _own_model(self, agent: Agent | None, inherited: Model) -> Model:
        alias = agent.model if agent else None
        if alias and (model := self._models.get(alias)):
            return inherited.named(model) if isinstance(model, str) else model
        if alias == "inherit":
            return inherited
        cause = f'the app maps no model to "{alias}"' if alias else "no agent file names a model"
        raise ConfigError(f"inherit_parent_llm is false, but {cause}. Leave it true.")

    async def _run(self, child: Execution, delegation: Delegation) -> None:
        trace, config = child.trace, delegation.tool_config

        async def choose_tools() -> None:
            try:
                names = await self._selector.choose(trace.task, config, trace.withheld, child.model)
                child.tools = {name: self._selector.pool[name] for name in names}
                trace.tools = tuple(names)
                for name in self._selector.pool.keys() - child.tools.keys():
                    trace.withheld.setdefault(name, f"not chosen by {config.selection_strategy}")
            finally:
                child.emit(SubagentStart(*child.ids, trace.role, trace.task, trace.tools))

        try:
            await child.run(choose_tools)
        finally:
            if trace.error is None:
                child.emit(SubagentDone(*child.ids, trace.success, trace.output))
            else:
                child.emit(SubagentError(*child.ids, trace.error))
