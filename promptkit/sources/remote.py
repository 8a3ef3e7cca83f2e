"""A source at a URL, which is read from a local copy."""

from abc import abstractmethod
from pathlib import Path

from promptkit._base.disk_cache import digest
from promptkit.errors import ConfigError
from promptkit.sources import polled
from promptkit.sources.mirror import Copy, Mirror
from promptkit.sources.origins import Origin
from promptkit.sources.polled import Fetch, Polled, cause_of
from promptkit.sources.urls import check_url, redacted, shown, stable_name
from promptkit.sources.walk import Found, Walk


class Remote(Polled[Copy]):
    """A subclass says how to `download` a copy, and how to `locate` the named files in it."""

    # The version that the URL itself names, such as a commit. Its contents can never change.
    pin = ""

    def __init__(self, url: str) -> None:
        check_url(url)
        super().__init__(shown(url))
        self.url, self.key = url, digest(ascii(url).encode()).hex()
        self.mirror = self.mirror_in(None)
        self._is_started = False
        self._first: Fetch | None = None
        self._files: tuple[Copy | None, list[Found]] = None, []

    @property
    def cache_name(self) -> str:
        return stable_name(self.url)

    def mirror_in(self, cache: Path | None) -> Mirror:
        # The token in a URL may decide whose skills it gives, so each has its own latest copy.
        return Mirror(cache, self.cache_name, self.url)

    @abstractmethod
    def download(self, current: Copy | None) -> Copy:
        """The copy of what is there now, which is `current` if nothing has changed."""

    @abstractmethod
    def locate(self, copy: Copy) -> tuple[Origin, Path]:
        """Where the copy is from, and the folder or file in it that was named."""

    def check(self) -> None:
        """Raise ConfigError if something must be installed first."""

    @property
    def has_copy(self) -> bool:
        return self._state[0] is not None

    def resume(self, cache: Path | None) -> None:
        """Start from what an earlier fetch left, with no call to the network."""
        self.mirror, self._is_started = self.mirror_in(cache), True
        latest = self.mirror.latest()
        copy = self.mirror.open(self.pin or latest.copy)
        if copy and latest.commit:
            copy.details["commit"] = latest.commit
        self._change(copy, "" if copy and self.pin else latest.problem)

    def start(self, cache: Path | None) -> None:
        if not self._is_started:
            self.check()
            self.resume(cache)
            patience = polled.START_SECONDS if self.has_copy else polled.FETCH_SECONDS
            self._first = self._begin(patience)

    def wait_for_start(self) -> None:
        if self._first:
            self._finish(self._first)
            if not self.has_copy:
                raise ConfigError(f"{self.name}: {self.problem}")

    def fetch(self) -> Copy:
        current = self._state[0]
        copy = self.download(current if current and current.is_whole() else None)
        self.mirror.set_latest(copy.version, commit=copy.details.get("commit", ""))
        return copy

    def describe(self, error: BaseException) -> str:
        return redacted(cause_of(error), self.url)

    def items(self, result: Copy, walk: Walk) -> list[Found]:
        origin, root = self.locate(result)
        walk.origins.append(origin)
        walk.diagnostics += origin.notes()
        # If someone empties the cache folder, what is in memory serves until the next fetch.
        if self._files[0] is not result or root.exists():
            self._files = result, walk.files(root)
        return self._files[1]
