"""Keep the record of past injections in Redis, so that it outlives a deploy."""

import logging
import time
from collections.abc import Sequence

from promptkit.conversation.state import State
from promptkit.conversation.stores import MemoryStore
from promptkit.errors import ConfigError, needs_extra

with needs_extra("redis"):
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

_PREFIX = "promptkit:conversation:"
_TIMEOUT_SECONDS = 0.5
# After a failure Redis is left alone for this long, so that not every request waits for it.
RETRY_SECONDS = 5.0
_logger = logging.getLogger("promptkit")


class RedisStore:
    """While Redis is down, this process's own memory and plain replay carry on."""

    def __init__(self, url: str, expiry_seconds: int) -> None:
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

    def first(self, keys: Sequence[str]) -> tuple[str, State] | None:
        local = self._local.first(keys)
        if not keys or time.monotonic() < self._down_until:
            return local
        try:
            for key in keys:
                if state := _parse(self._redis.getex(_PREFIX + key, ex=self._expiry)):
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
                self._redis.set(_PREFIX + key, state.to_json(), ex=self._expiry)
        except redis.RedisError as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._down_until = time.monotonic() + RETRY_SECONDS
        _logger.warning("Redis is not available (%s), so conversations use plain replay.", error)


def _parse(stored: object) -> State | None:
    try:
        return State.from_json(stored) if isinstance(stored, bytes | str) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        _logger.warning("A conversation's record in Redis is damaged, so it is replayed instead.")
        return None
