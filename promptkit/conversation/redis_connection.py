"""One Redis server, reached in single round trips that no request waits long for."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from promptkit._base.threads import DeadlineThreads, after_fork
from promptkit.errors import ConfigError, needs_extra

with needs_extra("redis"):
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

Command = tuple[Any, ...]
# After a failure Redis is left alone for this long, so that not every request waits for it.
RETRY_SECONDS = 5.0
_WARNING_SECONDS = 60.0
_SOCKET_SECONDS = 1.0
_MOST_CONNECTIONS = 64
_NO_CLUSTER = "Redis Cluster is not supported. Point store at a single Redis server."
_logger = logging.getLogger("promptkit")
_by_url: "WeakValueDictionary[str, RedisConnection]" = WeakValueDictionary()


def connection_to(url: str) -> "RedisConnection":
    """All kits share it, so that a kit for each tenant does not take a socket for each."""
    return _by_url.get(url) or _by_url.setdefault(url, RedisConnection(url))


class RedisConnection:
    def __init__(self, url: str) -> None:
        self._client, self._down_until = _client(url), 0.0
        self._quiet_until = 0.0
        # No daemons, so that a record which was sent without waiting is written before an exit.
        self._threads = DeadlineThreads("redis", most_hung=_MOST_CONNECTIONS, daemon=False)
        self._free_connections()
        after_fork(self, RedisConnection._free_connections)
        # One that is down now may come up later, and an ACL may forbid the question.
        with suppress(redis.RedisError):
            about: Any = self._client.info("cluster")
            if about.get("cluster_enabled"):
                raise ConfigError(_NO_CLUSTER)

    def send(self, commands: Sequence[Command]) -> "Future[list[Any]] | None":
        """Start one round trip. None while Redis is being left alone."""
        if not commands or self._is_down or self._threads.is_stuck:
            return None
        try:
            return self._threads.start(lambda: self._execute(commands))
        except RuntimeError:  # The interpreter is shutting down.
            return None

    def replies(self, sent: "Future[list[Any]] | None", seconds: float) -> list[Any]:
        """Empty if the round trip fails or is late. A socket's timeout would hold for each read."""
        if sent is None:
            return []
        if self._threads.wait(sent, seconds):
            return sent.result()
        self._fail("it was too slow to answer")
        return []

    def copy_all(self, prefix: str, pattern: str, new_prefix: str) -> int:
        """Copy the matching keys to another prefix where it lacks them, and count the copies."""
        client, copies = self._client, 0
        try:
            for name in client.scan_iter(match=prefix + pattern, count=1000):
                key = (name.decode() if isinstance(name, bytes) else name).removeprefix(prefix)
                copies += bool(client.copy(name, new_prefix + key))
        except redis.RedisError as error:
            raise ConfigError(f"Redis is not available ({error}). Run this again.") from error
        return copies

    def _execute(self, commands: Sequence[Command]) -> list[Any]:
        pipeline: Any = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            with self._connections:
                replies = [] if self._is_down else list(pipeline.execute(raise_on_error=False))
        except Exception as error:  # An option in the URL can raise anything once it is used.
            self._fail(str(error))
            return []
        refusal = next((each for each in replies if isinstance(each, Exception)), None)
        if isinstance(refusal, redis.exceptions.AskError | redis.exceptions.ClusterError):
            self._fail(f"{type(refusal).__name__}. {_NO_CLUSTER}")
        elif refusal and time.monotonic() >= self._quiet_until:
            # A Redis that is full, or only a replica, refuses writes and still answers reads.
            self._quiet_until = time.monotonic() + _WARNING_SECONDS
            _logger.warning("Redis refused a command (%s), so a record is not shared.", refusal)
        return [] if refusal else replies

    def _fail(self, cause: str) -> None:
        was_down = self._is_down
        self._down_until = time.monotonic() + RETRY_SECONDS
        if not was_down:
            _logger.warning(
                "Redis is not available (%s), so conversations use plain replay.", cause
            )

    @property
    def _is_down(self) -> bool:
        return time.monotonic() < self._down_until

    def _free_connections(self) -> None:
        self._connections = threading.Semaphore(_MOST_CONNECTIONS)


def _client(url: str) -> "redis.Redis":
    # Each greeting that a new connection makes is a round trip of its own.
    unnamed = ("driver_info",) if hasattr(redis, "DriverInfo") else ("lib_name", "lib_version")
    # The URL may hold a password, so no message repeats it.
    try:
        client = redis.Redis.from_url(
            url,
            protocol=2,
            socket_timeout=_SOCKET_SECONDS,
            socket_connect_timeout=_SOCKET_SECONDS,
            # One more try renews a connection that went stale in the pool.
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            **dict.fromkeys(unnamed),
        )
        scheme, _, database, *_ = urlsplit(url)
    except (ValueError, TypeError, redis.RedisError) as error:
        cause = f" {error}" if "Invalid value for" in str(error) else ""
        raise ConfigError(f"store must be a URL such as redis://localhost:6379/0.{cause}") from None
    if scheme != "unix" and database.strip("/") and not database.strip("/").isdecimal():
        raise ConfigError("The path in the store's URL must be a database's number, such as /0.")
    pool = client.connection_pool
    try:
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError) as error:
        cause = str(error).rpartition("() got ")[2]
        raise ConfigError(
            f"The store's URL has an option that Redis cannot use: {cause}."
        ) from None
    return client
