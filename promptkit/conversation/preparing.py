"""Prepare one request: read it, replay its conversation, write the result into a copy."""

import time
from collections.abc import Mapping
from typing import Any

from attrs import frozen

from promptkit.assets.tool_rules import ToolAliases, permits
from promptkit.catalog.snapshot import Catalog
from promptkit.conversation.formats import Request, format_for, keep_tools
from promptkit.conversation.replay import Replayer
from promptkit.conversation.state import IN_SYSTEM, State, Store
from promptkit.conversation.steps import Rules, Stepper
from promptkit.conversation.transcript import Transcript
from promptkit.errors import ConfigError
from promptkit.rendering.block import Renderer
from promptkit.rendering.template import Tools
from promptkit.usage.record import Observers, Usage

SEARCH_TOOL, LOAD_TOOL, READ_TOOL = "search_skills", "load_skill", "read_skill_file"


@frozen
class Prepared:
    request: Request
    state: State
    transcript: Transcript
    replayer: Replayer

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.name for s in self.state.sent if s.form != "dropped"))

    def remember(self, identifier: str | None) -> None:
        """Call with the response's id, so that a request which continues it can be followed."""
        name = self.transcript.held_as or identifier
        if name and self.state.started:
            self.replayer.link(name, self.state, self.transcript.keeps_system)


class Preparer:
    def __init__(
        self,
        renderer: Renderer,
        store: Store,
        observers: Observers,
        budget: int,
        conversation_budget: int | None,
    ) -> None:
        self._renderer, self._replayer, self._observers = renderer, Replayer(store), observers
        self._budget, self._conversation_budget = budget, conversation_budget

    def prepare(
        self,
        catalog: Catalog,
        request: Mapping[str, Any],
        api: str,
        options: Mapping[str, Any],
        observe: bool = True,
    ) -> Prepared:
        started, form = time.perf_counter(), format_for(api)
        if not isinstance(request, Mapping):
            raise ConfigError(f"The request must be a dict, not {type(request).__name__}.")
        if options.get("enabled") is not None and not options["enabled"]:
            return Prepared(dict(request), State(), Transcript(), self._replayer)
        transcript = form.read(request)
        stepper = Stepper(catalog, self._renderer, self.rules(options, transcript.tools))
        conversation = options.get("conversation")
        attached: dict[int, str] = {}
        if options.get("placement") == "rewrite" and _can_rewrite(stepper, transcript):
            state = stepper.latest(transcript)
        else:
            state, attached = self._replayer.replay(stepper, transcript, conversation)
        result = form.write(request, state.persona, state.system_block, attached)
        if state.agent:
            _apply_agent(result, state, options.get("models"), options.get("tools"))
        prepared = Prepared(result, state, transcript, self._replayer)
        if conversation and api != "chat" and observe:
            self._replayer.link(conversation, state, transcript.keeps_system)
        if observe and self._observers:
            self._observers.notify(_usage(prepared, api, options, started))
        return prepared

    def rules(self, options: Mapping[str, Any], offered: frozenset[str]) -> Rules:
        budget = self._budget if options.get("budget") is None else options["budget"]
        cap = self._conversation_budget
        return Rules(
            agent=options.get("agent"),
            top_k=options.get("top_k"),
            only=options.get("only"),
            exclude=options.get("exclude"),
            budget=budget,
            conversation_budget=3 * budget if cap is None else cap,
            tools=Tools(*(name if name in offered else None for name in (LOAD_TOOL, READ_TOOL))),
        )


def _can_rewrite(stepper: Stepper, transcript: Transcript) -> bool:
    """A thread's system prompt is fixed, and on held history the topic may be in an unseen turn."""
    if not (transcript.previous or transcript.held_as):
        return True
    return not transcript.keeps_system and stepper.asks(transcript)


def _apply_agent(
    request: Request, state: State, models: Mapping[str, str] | None, aliases: ToolAliases | None
) -> None:
    if models and state.agent_model in models:
        request["model"] = models[state.agent_model or ""]
    if aliases is not None and request.get("tools"):
        # The skill tools only read skills, and the block may already have pointed to them.
        keep_tools(
            request,
            lambda name: (
                name in (SEARCH_TOOL, LOAD_TOOL, READ_TOOL)
                or permits(name, state.agent_tools, state.agent_denied, aliases)
            ),
        )


def _usage(prepared: Prepared, api: str, options: Mapping[str, Any], started: float) -> Usage:
    state, transcript = prepared.state, prepared.transcript
    turns = transcript.turns
    is_opening = len(turns) == 1 and not (transcript.previous or transcript.held_as)
    this_turn = IN_SYSTEM if is_opening or options.get("placement") == "rewrite" else len(turns) - 1
    is_new_turn = bool(turns) and turns[-1].reply is None
    added = [s for s in state.sent if is_new_turn and s.turn == this_turn and s.form != "dropped"]
    latest = {sent.name: sent for sent in state.sent}
    return Usage(
        source=api,
        query=turns[-1].text if turns else "",
        agent=state.agent,
        skills=prepared.skills,
        added=tuple(sent.name for sent in added),
        scores={name: sent.score for name, sent in latest.items() if sent.score is not None},
        reductions={name: sent.form for name, sent in latest.items() if sent.form != "whole"},
        tokens=state.tokens,
        duration_ms=round(1000 * (time.perf_counter() - started), 3),
    )
