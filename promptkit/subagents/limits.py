"""The app's limits, each agent's share of them, and the slots that hold children to them."""

import logging
import math
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from attrs import Attribute, field, frozen
from attrs.validators import optional

from promptkit.errors import ConfigError, PromptkitError
from promptkit.model import Agent
from promptkit.subagents.events import RefusalReason
from promptkit.syntax.values import canonical_key

LIMIT_REACHED = "Subagent concurrency limit reached"
# The end of a parent's time and tokens is not for its children, so that it can still answer.
_RESERVED_SHARE = 0.2
_MAX_RESERVED_SECS = 120
_logger = logging.getLogger("promptkit")


def _is_positive(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0


def _count(_: object, attribute: "Attribute[Any]", value: Any) -> None:
    if not (_is_positive(value) and value % 1 == 0):
        raise ConfigError(f"{attribute.name} must be a whole number above 0, not {value!r}.")


def _count_or_infinity(limits: object, attribute: "Attribute[Any]", value: Any) -> None:
    if value != math.inf:
        _count(limits, attribute, value)


def _seconds(_: object, attribute: "Attribute[Any]", value: Any) -> None:
    if not _is_positive(value) or sys.float_info.max < value < math.inf:
        raise ConfigError(f"{attribute.name} must be a number above 0, not {value!r}.")


@frozen(kw_only=True)
class Limits:
    """The bounds that a `Runtime` keeps, whatever a model asks for.

    A delegation over either concurrency limit does not wait: the model gets an error at once.

    Attributes:
        max_concurrent: The most children that run at once, over all runs of the runtime.
        max_per_parent: The most children of one parent that run at once.
        max_iterations: The most model calls of the main agent, and the most that a child can be
            given. An agent file's `maxTurns` can lower it.
        timeout_secs: The main agent's time limit in seconds, and the most that a child can be
            given. Children time out before the last fifth of it, or its last two minutes if that
            is less.
        max_total_tokens: The input and output tokens of one run, children included, after which no
            model call starts. Children stop at four fifths of it. `None` means no limit.

    Raises:
        ConfigError: `timeout_secs` is not a number above 0, or another value is not a whole number
            above 0.
    """

    max_concurrent: int = field(default=3, validator=_count_or_infinity)
    max_per_parent: int = field(default=2, validator=_count_or_infinity)
    max_iterations: int = field(default=20, validator=_count)
    timeout_secs: float = field(default=600.0, validator=_seconds)
    max_total_tokens: int | None = field(default=None, validator=optional(_count))


@frozen
class Allowance:
    """One agent's share of the limits."""

    iterations: int
    seconds: float
    # Counted over the whole run.
    tokens: float

    @classmethod
    def for_main(cls, limits: Limits, agent: Agent | None) -> "Allowance":
        iterations = min(limits.max_iterations, max_turns(agent) or math.inf)
        return cls(int(iterations), limits.timeout_secs, limits.max_total_tokens or math.inf)

    @property
    def seconds_for_children(self) -> float:
        return self.seconds - min(self.seconds * _RESERVED_SHARE, _MAX_RESERVED_SECS)

    @property
    def tokens_for_children(self) -> float:
        return self.tokens * (1 - _RESERVED_SHARE)


def max_turns(agent: Agent | None) -> int | None:
    if agent is None:
        return None
    for key, value in agent.extra.items():
        if canonical_key(str(key)) == "maxturns" and value is not None:
            is_digits = isinstance(value, str) and value.isdecimal()
            turns: Any = float(value) if is_digits else value
            if _is_positive(turns) and turns % 1 == 0:
                return int(turns)
            message = 'The agent "%s" has %s: %r, which is ignored. Give a whole number above 0.'
            _logger.warning(message, agent.name, key, value)
    return None


class Refused(PromptkitError):
    """A limit lets no child start. The message is worded for the model."""

    def __init__(self, reason: RefusalReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Slots:
    """Counts under a thread lock, since one runtime may serve several event loops."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._by_parent: Counter[str] = Counter()

    @contextmanager
    def hold(self, parent: str) -> Iterator[None]:
        with self._lock:
            if (
                self._by_parent.total() >= self._limits.max_concurrent
                or self._by_parent[parent] >= self._limits.max_per_parent
            ):
                raise Refused("concurrency_limit", LIMIT_REACHED)
            self._by_parent[parent] += 1
        try:
            yield
        finally:
            with self._lock:
                self._by_parent -= Counter([parent])
