"""Turn one `subagent_run` call into a child's execution, and its result into the answer."""

import asyncio
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial

from promptkit import pipeline
from promptkit._base.delimiters import defuse, join, place_block
from promptkit._base.threads import in_thread
from promptkit.errors import ConfigError, NotFoundError, check_text, not_found
from promptkit.formats.content import parse_arguments
from promptkit.formats.transcript import ToolCall
from promptkit.kit import Kit, engine_of
from promptkit.model import Agent
from promptkit.options import AgentChoice, checked
from promptkit.selection.scope import Tools
from promptkit.selection.select import Voice
from promptkit.subagents.delegation import DEFAULT_ITERATIONS, Delegation
from promptkit.subagents.events import SubagentStart
from promptkit.subagents.limits import Allowance, Limits, Refused, Slots, max_turns
from promptkit.subagents.loop import Execution
from promptkit.subagents.models import Model
from promptkit.subagents.tool_selection import ToolSelector
from promptkit.subagents.tools import Outcome, validated
from promptkit.subagents.trace import NO_TEXT, Trace

_NO_TIME = "Too little time is left for a subagent. Answer with what you have."
_NO_TOKENS = "Too few tokens are left for a subagent. Answer with what you have."
MAX_KEPT_TRACES = 200
MAX_FOUND_CHARACTERS = 8_000
_RESULT_CHARACTERS = 2_000
_ARGUMENT_CHARACTERS = 200


def build_prompt(
    kit: Kit, task: str, agent: AgentChoice, system: str = "", voice: Voice = "new"
) -> pipeline.Built:
    """As `Kit.build`, for a model that has tools."""
    given = checked({"agent": agent})
    engine, options = pipeline.resolve(engine_of(kit), given, takes_only_limits=True)
    system = check_text("system", system or "")
    return pipeline.build(engine, options, task, system, Tools(has_any=True), voice)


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

    async def delegate(self, parent: Execution, call: ToolCall) -> Outcome:
        parent_id = parent.trace.execution_id
        with ExitStack() as slot:
            try:
                arguments = parse_arguments(call.arguments) | {"parent_execution_id": parent_id}
                delegation = validated(Delegation, arguments)
                slot.enter_context(self.slots.hold(parent_id))
                child = await self._make(parent, delegation)
            except Refused as refused:
                return parent.refuse(call, refused.reason, str(refused))
            except (ConfigError, NotFoundError) as error:
                return parent.refuse(call, "invalid_call", str(error))
            except Exception as error:  # Such as a template that cannot be rendered.
                return parent.refuse(call, "error", f"{type(error).__name__}: {error}")
            child.trace.call_id = call.id
            parent.trace.children.append(child.trace)
            self.keep(child.trace)
            await self._run(child, delegation)
        text = _report(child.trace, delegation.tool_config.fixed_tools)
        return Outcome(text, is_error=not child.trace.success)

    async def _make(self, parent: Execution, delegation: Delegation) -> Execution:
        # With its own prompt and no name, a child should not get some agent's limits by chance.
        choice = delegation.agent or (False if delegation.system_prompt else None)
        try:
            # The kit's judge may be slow, and that must not cost the parent its answer either.
            async with asyncio.timeout(_left_for_a_child(parent)[0]):
                work = partial(build_prompt, self._kit, delegation.task, choice, voice="task")
                built = await in_thread(work)
        except TimeoutError:
            raise Refused("time_limit", _NO_TIME) from None
        prompt, agent, agents = built.prompt, built.prompt.agent, built.selection.scope.agents
        if agent and not agents.may_select(agent.name):
            raise not_found("agent", agent.name, filter(agents.may_fetch, agents))
        if agent and agent.disable_model_invocation:
            raise ConfigError(f'Only a person may start the agent "{agent.name}". Choose another.')
        # A model may add to the instructions that people wrote, but never take them away.
        base = defuse(join(built.persona or parent.base_prompt, delegation.system_prompt or ""))
        trace = Trace(
            delegation.task,
            parent.trace.execution_id,
            role=delegation.role or (agent.name if agent else "subagent"),
            agent=agent.name if agent else None,
            skills=tuple(skill.name for skill in prompt.skills),
            system_prompt=place_block(base, prompt.block),
            withheld=self._selector.withheld(delegation, agent, list(parent.tools)),
        )

        def may_use(name: str) -> bool:
            return not self._selector.why_withheld(name, delegation, agent, parent.may_use(name))

        return Execution(
            trace,
            parent.model if delegation.inherit_parent_llm else self._own_model(agent, parent.model),
            tools={},
            base_prompt=base,
            allowance=self._allowance(parent, delegation, agent),
            emit=parent.emit,
            may_use=may_use,
            parent=parent,
        )

    def _allowance(
        self, parent: Execution, delegation: Delegation, agent: Agent | None
    ) -> Allowance:
        turns, limits = max_turns(agent), self._limits
        asked = delegation.max_iterations or turns or DEFAULT_ITERATIONS
        seconds, tokens = _left_for_a_child(parent)
        return Allowance(
            int(min(asked, turns or asked, limits.max_iterations)),
            min(delegation.timeout_secs or math.inf, limits.timeout_secs, seconds),
            tokens,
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
                names = await self._selector.choose(trace.task, config, trace.withheld, child.ask)
                child.tools = {name: self._selector.pool[name] for name in names}
                trace.tools = tuple(names)
                for name in self._selector.pool.keys() - child.tools.keys():
                    trace.withheld.setdefault(name, f"not chosen by {config.selection_strategy}")
            finally:
                child.emit(SubagentStart(*child.ids, trace.role, trace.task, trace.tools))

        await child.run(choose_tools)


def _left_for_a_child(parent: Execution) -> tuple[float, float]:
    """The seconds and the token count at which a child must stop. Raises if none are left."""
    seconds, tokens = parent.left_for_children()
    if seconds <= 0:
        raise Refused("time_limit", _NO_TIME)
    if parent.spent_tokens >= tokens:
        raise Refused("token_limit", _NO_TOKENS)
    return seconds, tokens


def _report(trace: Trace, fixed_tools: Iterable[str]) -> str:
    """What a parent is told about a child that has ended."""
    parts = [f"The subagent failed. {trace.error}" if trace.error else "", result_of(trace)]
    lacking = [f"{name} ({trace.withheld[name]})" for name in fixed_tools if name in trace.withheld]
    if lacking:
        parts.append(f"[The subagent did not get: {', '.join(lacking)}.]")
    return "\n\n".join(filter(None, parts))


def result_of(trace: Trace) -> str:
    """Its answer or, if it did not finish, all that it had by then."""
    if trace.success or not (found := _latest(list(_found(trace)))):
        return trace.output
    return "\n\n".join(filter(None, [trace.output, "What it had found before that:", *found]))


def _found(trace: Trace) -> Iterator[str]:
    """Its earlier notes and its tools' results, since many models write nothing until the end."""
    calls: dict[str, ToolCall] = {}
    for message in trace.messages:
        calls |= {call.id: call for call in message.calls}
        text = message.text.strip()
        if message.role == "assistant" and text != NO_TEXT and text not in trace.output:
            yield _clipped(text, _RESULT_CHARACTERS)
        elif message.role == "tool" and not message.is_error:
            call = calls[message.call_id]
            arguments = _clipped(str(call.arguments), _ARGUMENT_CHARACTERS)
            yield f"{call.name} {arguments} returned:\n{_clipped(text, _RESULT_CHARACTERS)}"


def _latest(entries: list[str]) -> list[str]:
    """A child exists to keep bulk out of its parent's history."""
    room = MAX_FOUND_CHARACTERS
    for number in reversed(range(len(entries))):
        room -= len(entries[number])
        if room < 0:
            return [f"[Earlier steps left out: {number + 1}.]", *entries[number + 1 :]]
    return entries


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
