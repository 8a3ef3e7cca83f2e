"""The app's limits, and the slots that hold children to them."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from attrs import Attribute, field, frozen

from promptkit.errors import ConfigError, PromptkitError

LIMIT_REACHED = "Subagent concurrency limit reached"


def _positive(_: object, attribute: "Attribute[Any]", value: object) -> None:
    if not (isinstance(value, int | float) and value > 0):
        raise ConfigError(f"{attribute.name} must be a number above 0, not {value!r}.")


@frozen(kw_only=True)
class Limits:
    """The bounds that a `Runtime` keeps, whatever a model asks for.

    A delegation over either concurrency limit does not wait: the model gets an error at once.

    Attributes:
        max_concurrent: The most children that run at once, over all runs of the runtime.
        max_per_parent: The most children of one parent that run at once.
        max_iterations: The most model calls of the main agent, and the most that a child can be
            given.
        timeout_secs: The main agent's time limit in seconds, and the most that a child can be
            given.

    Raises:
        ConfigError: A value is not a number above 0.
    """

    max_concurrent: int = field(default=3, validator=_positive)
    max_per_parent: int = field(default=2, validator=_positive)
    max_iterations: int = field(default=20, validator=_positive)
    timeout_secs: float = field(default=600.0, validator=_positive)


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
                raise PromptkitError(LIMIT_REACHED)
            self._by_parent[parent] += 1
        try:
            yield
        finally:
            with self._lock:
                self._by_parent -= Counter([parent])
