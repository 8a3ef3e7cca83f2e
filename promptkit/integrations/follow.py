"""Follow a response that is still on its way to the app, for its id and its tool calls."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from promptkit._base.threads import in_thread
from promptkit.conversation.stores import MemoryStore
from promptkit.formats.base import Format
from promptkit.pipeline import Prepared

_ID_WITHIN_BYTES = 256 * 1024
_OUTPUT_WITHIN_BYTES = 8 * 1024 * 1024
_MOST_IDS_TRIED = 64
_ANY_ID = re.compile(rb'"(?:id|responseId)"\s*:\s*"[^"\\]{1,1000}"')


async def finish_async(
    prepared: Prepared, response_id: str | None, events: Iterable[Any] = ()
) -> None:
    link = prepared.link
    is_slow_to_link = link and (link.needs_output or not isinstance(link.store, MemoryStore))
    if not (prepared.report or is_slow_to_link):
        return prepared.finish(response_id, events)
    try:
        await in_thread(lambda: prepared.finish(response_id, events))
    finally:
        # A cancelled task starts no thread.
        prepared.tell_observers(response_id)


async def fail_async(prepared: Prepared) -> None:
    await finish_async(prepared._replace(link=None), None)


class Follower:
    """Finishes a request at the first piece of its response that has the id, or else at the end.

    A piece is some bytes of the body, or one event. If the link needs the model's output, the
    request is finished once more at the end.
    """

    def __init__(self, prepared: Prepared, id_in: Callable[[Any], str | None]) -> None:
        # A stream may last minutes, and a large request must not be held for all that time.
        self._prepared = prepared._replace(request={}, selection=None)
        self._needs_output = bool(prepared.link and prepared.link.needs_output)
        self._id_in, self._is_done = id_in, False
        self._id: str | None = None
        self._body, self._last_event = bytearray(), None

    def see(self, piece: Any) -> None:
        if self._brings_id(piece):
            self._prepared.finish(self._id)

    async def see_async(self, piece: Any) -> None:
        if self._brings_id(piece):
            await finish_async(self._prepared, self._id)

    def end(self) -> None:
        if not self._is_done:
            self._is_done = True
            self._prepared.finish(self._id, self._events())

    async def end_async(self) -> None:
        if not self._is_done:
            self._is_done = True
            await finish_async(self._prepared, self._id, self._events())

    def _brings_id(self, piece: Any) -> bool:
        if self._is_done:
            return False
        if self._needs_output and isinstance(piece, bytes):
            self._body += piece[: _OUTPUT_WITHIN_BYTES - len(self._body)]
        elif self._needs_output:
            self._last_event = piece  # A stream of Responses ends with the whole response.
        if self._id or not (found := self._id_in(piece)):
            return False
        self._id, self._is_done = found, not self._needs_output
        return True

    def _events(self) -> Iterator[Any]:
        lines = [line[5:] for line in self._body.splitlines() if line.startswith(b"data:")]
        yield self._last_event
        yield from map(json_in, lines or [self._body])

    def through(self, pieces: Iterator[Any]) -> Iterator[Any]:
        try:
            for piece in pieces:
                self.see(piece)
                yield piece
        finally:
            self.end()

    async def through_async(self, pieces: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for piece in pieces:
                await self.see_async(piece)
                yield piece
            await self.end_async()
        finally:
            self.end()


class IdReader:
    """Finds a response's id in the first bytes of its body, which is JSON or a stream of events."""

    def __init__(self, form: Format) -> None:
        self._form, self._opening = form, bytearray()
        self._searched, self._tries_left = 0, _MOST_IDS_TRIED

    def __call__(self, chunk: bytes) -> str | None:
        if len(self._opening) >= _ID_WITHIN_BYTES:
            return None
        opening = self._opening
        opening += chunk[:_ID_WITHIN_BYTES]
        while self._tries_left and (found := _ANY_ID.search(opening, self._searched)):
            self._searched, self._tries_left = found.end(), self._tries_left - 1
            start = opening.find(b"{", max(opening.rfind(b"\ndata:", 0, found.end()), 0))
            # The text so far closes as an object only if this id is no tool call's, deep inside.
            for closing in (b"}", b"}}"):
                head = json_in(opening[start : found.end()] + closing)
                if response_id := self._form.response_id(head):
                    return response_id
        # An id may be cut in two by the end of this chunk.
        self._searched = max(self._searched, len(opening) - 2000)
        return None


def follow_http(response: Any, prepared: Prepared) -> Any:
    """The httpx response, whose methods for reading are now watched. None if it has been read."""
    if getattr(response, "is_closed", True):
        return None
    follower = Follower(prepared, IdReader(prepared.form))
    read, read_async = response.iter_bytes, response.aiter_bytes
    close, close_async = response.close, response.aclose

    def close_and_end() -> None:
        close()
        follower.end()

    async def close_and_end_async() -> None:
        await close_async()
        await follower.end_async()

    response.iter_bytes = lambda *size, **named: follower.through(read(*size, **named))
    response.aiter_bytes = lambda *size, **named: follower.through_async(read_async(*size, **named))
    response.close, response.aclose = close_and_end, close_and_end_async
    return response


def json_in(body: str | bytes | bytearray | None) -> Any:
    """None for a body that is no JSON. The error for that is the SDK's to raise."""
    try:
        return json.loads(body or "")
    except (ValueError, RecursionError):
        return None
