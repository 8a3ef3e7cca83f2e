"""A source at a URL, which is read from a local copy."""

from abc import abstractmethod
from pathlib import Path

from promptkit._base.disk_cache import digest
from promptkit.sources.mirror import Copies, Copy
from promptkit.sources.origins import Origin
from promptkit.sources.polled import Polled, cause_of
from promptkit.sources.urls import check_url, redacted, shown
from promptkit.sources.walk import Found, Walk


class Remote(Polled[Copy]):
    # Whether its contents can never change.
    is_pinned = False

    def __init__(self, url: str) -> None:
        check_url(url)
        super().__init__(shown(url))
        self.url, self.key = url, digest(ascii(url).encode()).hex()
        self.copies = self.copies_in(None)
        self._is_started = False
        self._files: tuple[Copy | None, list[Found]] = None, []

    @abstractmethod
    def copies_in(self, cache: Path | None) -> Copies: ...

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
        self.copies, self._is_started = self.copies_in(cache), True
        latest = self.copies.latest()
        copy = self.copies.open(self.stored_version(latest.copy))
        self._change(copy, "" if copy and self.is_pinned else latest.problem)

    def stored_version(self, latest: str) -> str:
        return latest

    def start(self, cache: Path | None) -> None:
        if not self._is_started:
            self.check()
            self.resume(cache)
            super().start(cache)

    def fetch(self) -> Copy:
        current = self._state[0]
        copy = self.download(current if current and current.is_whole() else None)
        self.copies.set_latest(copy.version)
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
