"""Keep the record of past injections in Redis, so that it outlives a deploy."""

import logging
import time
from collections.abc import Callable, Sequence
from urllib.parse import quote

from promptkit.conversation.state import State
from promptkit.conversation.stores import MemoryStore
from promptkit.errors import ConfigError, needs_extra

with needs_extra("redis"):
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

Check = Callable[[State], bool]
_PREFIX = "promptkit:conversation:"
_TIMEOUT_SECONDS = 0.5
# After a failure Redis is left alone for this long, so that not every request waits for it.
RETRY_SECONDS = 5.0
_logger = logging.getLogger("promptkit")


class RedisStore:
    """While Redis is down, this process's own memory and plain replay carry on.

    Args:
        may_use: Whether a record in the namespace is one of this kit's.
        may_adopt: The same for a record from before there were namespaces.
    """

    def __init__(
        self, url: str, expiry_seconds: int, namespace: str, may_use: Check, may_adopt: Check
    ) -> None:
        try:
            self._redis = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                # One more try renews a connection that went stale in the pool.
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            )
        except ValueError as error:
            # The URL may hold a password, so it is not repeated.
            raise ConfigError("store must be a URL such as redis://localhost:6379/0.") from error
        self._expiry, self._local, self._down_until = expiry_seconds, MemoryStore(), 0.0
        self._prefix = f"{_PREFIX}{quote(namespace, safe='', errors='surrogatepass')}:"
        self._may_use, self._may_adopt = may_use, may_adopt

    def first(self, keys: Sequence[str]) -> tuple[str, State] | None:
        local = self._local.first(keys)
        if not keys or time.monotonic() < self._down_until:
            return local
        try:
            for key in keys:
                if state := self._read(key):
                    return key, state
                if local and key == local[0]:
                    break
        except redis.RedisError as error:
            self._fail(error)
        return local

    def put(self, key: str, state: State) -> None:
        self._local.put(key, state)
        try:
            if time.monotonic() >= self._down_until:
                self._redis.set(self._prefix + key, state.to_json(), ex=self._expiry)
        except redis.RedisError as error:
            self._fail(error)

    def adopt_all(self) -> int:
        """Copy every record that has no namespace into this one, and count the copies."""
        copies = 0
        try:
            for name in self._redis.scan_iter(match=_PREFIX + "[0-9a-f]" * 32, count=1000):
                key = name.decode().removeprefix(_PREFIX)
                copies += bool(self._redis.copy(name, self._prefix + key))
        except redis.RedisError as error:
            raise ConfigError(f"Redis is not available ({error}). Run this again.") from error
        return copies

    def _read(self, key: str) -> State | None:
        both = self._redis.pipeline(transaction=False)
        both.getex(self._prefix + key, ex=self._expiry)
        both.get(_PREFIX + key)
        own, unclaimed = both.execute()
        if (state := _parse(own)) and self._may_use(state):
            return state
        return state if (state := _parse(unclaimed)) and self._may_adopt(state) else None

    def _fail(self, error: Exception) -> None:
        self._down_until = time.monotonic() + RETRY_SECONDS
        _logger.warning("Redis is not available (%s), so conversations use plain replay.", error)


def _parse(stored: object) -> State | None:
    try:
        return State.from_json(stored) if isinstance(stored, bytes | str) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        _logger.warning("A conversation's record in Redis is damaged, so it is replayed instead.")
        return None
