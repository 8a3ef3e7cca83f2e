"""Remove what the setting `ignore_patterns` matches, in bounded time.

A project's patterns run in the hook of whoever opens the project. So they run on `regex`, whose
searches take a time limit where those of `re` do not. It is imported only if there are patterns.
"""

import logging
import math
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from promptkit._base.lazy import regex as lazy_regex
from promptkit.errors import ConfigError

if TYPE_CHECKING:
    from regex import Pattern

_SECONDS_FOR_A_MESSAGE = 0.25
_MOST_PATTERNS = 50
_LONGEST_UNROLLED = 20_000
# The least count of a repeat, after the class that it repeats if that is all that it does.
_REPEAT = lazy_regex(r"(\]|\\[dsw])?\{\s*+(\d[\d\s]*+)|\)\s*+\+")
_logger = logging.getLogger("promptkit")


def check_patterns(name: str, patterns: tuple[str, ...]) -> tuple[str, ...]:
    if len(patterns) > _MOST_PATTERNS:
        raise ConfigError(f"{name} may have at most {_MOST_PATTERNS} patterns.")
    for pattern in patterns:
        try:
            _compiled(pattern)
        except Exception as error:  # Some bad patterns raise other errors than `regex.error`.
            raise ConfigError(f"{name} has a bad pattern, {pattern!r:.80}: {error}.") from error
    return patterns


def without_ignored(text: str, patterns: tuple[str, ...]) -> str:
    if not patterns:
        return text
    deadline = time.thread_time() + _SECONDS_FOR_A_MESSAGE
    for pattern in patterns:
        try:
            left = max(deadline - time.thread_time(), 0.001)
            text = _compiled(pattern).sub("", text, timeout=left)
        except (TimeoutError, MemoryError):
            _logger.warning(
                "ignore_patterns: %r was too slow on a message and was skipped.", pattern
            )
    return text.strip()


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "Pattern[str]":
    import regex

    # Compiling takes no time limit, and it copies what a count repeats. Nested counts multiply.
    of_classes, of_groups = [1], [1]
    for repeated_class, digits in _REPEAT.findall(pattern):
        count = int("".join(digits.split())) if digits else 2
        (of_classes if repeated_class else of_groups).append(max(count, 1))
    if len(pattern) * max(of_classes) * math.prod(of_groups) > _LONGEST_UNROLLED:
        raise ValueError("it is too long or repeats too much. Use * in place of a count")
    return regex.compile(pattern, regex.MULTILINE)
