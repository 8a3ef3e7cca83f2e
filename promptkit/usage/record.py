"""The record of one request, and how it reaches observers."""

import logging
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextvars import copy_context
from typing import Any

from attrs import evolve, field, frozen

_logger = logging.getLogger("promptkit")


@frozen(kw_only=True)
class Usage:
    """What promptkit put into one request. A kit's observers get one for each request.

    Attributes:
        source: `"build"` for `build` and `inject`, or else the request's format, such as
            `"chat"`.
        query: The latest user text in the request.
        is_new_turn: Whether the user has just written it. It is false inside a tool loop and for a
            subagent, and then `matched`, `unsure` and `rejected` keep their defaults.
        agent: The agent's name, or `None`.
        skills: The names of all the skills that the conversation has, pointers included.
        added: Those that this turn brought. It is empty inside a tool loop; with
            `placement="rewrite"`, it has the whole block's on each user turn.
        fallback: Those of `skills` that were sent because matching was unsure.
        matched: The skills that this turn's own words selected or called, new or not. Where the
            judge decided, they are its verdict.
        unsure: Whether matching was unsure of this turn, as it must be for a fallback to come.
        rejected: The best skill that matching left out, of those that the request may get, or
            `None`.
        rejected_confidence: From 0 to 1, how likely it was that the turn needed that skill.
        scores: The score of each skill that matching selected, by name.
        reductions: What became of each skill that did not fit whole, by name: `"sections"`,
            `"pointer"` or `"dropped"`.
        tokens: The size of all the conversation's blocks, without the agent's prompt.
        duration_ms: The milliseconds spent preparing the request, without the model call.
        time: When the record was made, in seconds since the epoch.
        conversation: The app's id for the conversation, or `None`.
        response_id: The provider's id for its response, or `None` where promptkit saw none.
        listed: The names in the conversation's menus.
        versions: The `version` that each skill had when it was sent, by name.
        hashes: For each skill, 16 digits of the SHA-256 of its text as it was sent.
        judged: What the judge decided in this request, of `"skill"` and `"agent"`.
        judge_ms: The milliseconds of `duration_ms` spent waiting for the judge.
        context: The request's context. `repr`, the span and by default the log leave it out.
    """

    source: str
    query: str
    is_new_turn: bool = True
    agent: str | None
    skills: tuple[str, ...]
    added: tuple[str, ...]
    fallback: tuple[str, ...] = ()
    matched: tuple[str, ...] = ()
    unsure: bool = False
    rejected: str | None = None
    rejected_confidence: float = 0.0
    scores: Mapping[str, float] = field(hash=False)
    reductions: Mapping[str, str] = field(hash=False)
    tokens: int
    duration_ms: float
    time: float = field(factory=time.time)
    conversation: str | None = None
    response_id: str | None = None
    listed: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(factory=dict, hash=False)
    hashes: Mapping[str, str] = field(factory=dict, hash=False)
    judged: tuple[str, ...] = ()
    judge_ms: float = 0.0
    context: Mapping[str, Any] = field(factory=dict, hash=False, repr=False)


Observer = Callable[[Usage], object]


class Observers:
    def __init__(self, observers: Iterable[Observer]) -> None:
        self.listed = tuple(observers)

    def __bool__(self) -> bool:
        return bool(self.listed) or _is_tracing()

    def notify(self, usage: Usage) -> None:
        for observer in self.listed + ((_record_span,) if _is_tracing() else ()):
            try:
                observer(usage)
            except Exception:
                _logger.warning("The observer %r failed.", observer, exc_info=True)


class Report:
    """A record on its way to the observers, which get it exactly once.

    If nobody sends it, as when an app drops a stream unread, it goes when it is collected.
    """

    def __init__(self, observers: Observers, usage: Usage) -> None:
        self._observers, self._usage = observers, usage
        # Observers and spans see the request's context variables, whoever reads the response.
        self._context = copy_context()
        self._unsent = weakref.finalize(self, self._context.run, observers.notify, usage)

    def send(self, response_id: str | None = None) -> None:
        if self._unsent.detach():
            self._context.run(self._observers.notify, evolve(self._usage, response_id=response_id))


def _is_tracing() -> bool:
    # An app that traces has imported the API. Importing it for one that does not only costs time.
    get_provider = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)
    # The SDKs import it too, and until the app sets a provider it hands out a proxy.
    return get_provider is not None and type(get_provider()).__name__ != "ProxyTracerProvider"


def _record_span(usage: Usage) -> None:
    from opentelemetry import trace

    end = int(usage.time * 1e9)
    span = trace.get_tracer("promptkit").start_span(
        "promptkit.inject", start_time=end - int(usage.duration_ms * 1e6)
    )
    if span.is_recording():
        optional: dict[str, Any] = {
            "gen_ai.agent.name": usage.agent,
            "gen_ai.conversation.id": usage.conversation,
            "gen_ai.response.id": usage.response_id,
            "promptkit.fallback": usage.fallback,
            "promptkit.matched": usage.matched,
            "promptkit.rejected": usage.rejected,
            "promptkit.rejected_confidence": usage.rejected_confidence,
            "promptkit.judged": usage.judged,
            "promptkit.judge_ms": usage.judge_ms,
        }
        span.set_attributes({
            "promptkit.source": usage.source,
            "promptkit.is_new_turn": usage.is_new_turn,
            "promptkit.unsure": usage.unsure,
            "promptkit.skills": usage.skills,
            "promptkit.added": usage.added,
            "promptkit.scores": [usage.scores.get(name, 0.0) for name in usage.skills],
            "promptkit.reduced": list(usage.reductions),
            "promptkit.tokens": usage.tokens,
            "promptkit.versions": [usage.versions.get(name, "") for name in usage.skills],
            "promptkit.hashes": [usage.hashes.get(name, "") for name in usage.skills],
            **{name: value for name, value in optional.items() if value},
        })  # fmt: skip
    span.end(end)
