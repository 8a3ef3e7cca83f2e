"""The bodies of requests on their way through the proxy, within one bound on the bytes held."""

import asyncio
import json
import zlib
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from attrs import define

from promptkit._base.threads import give_way
from promptkit.errors import PromptkitError, needs_extra

with needs_extra("server"):
    import aiohttp
    import msgspec
    from starlette.requests import Request

# Above the providers' own limits for requests with images.
MAX_BODY_BYTES = 128 * 1024 * 1024
# A client that has gone is noticed only while it is read, so reading runs ahead of the upstream.
READ_AHEAD_BYTES = 32 * 1024 * 1024
STALL_SECONDS = 15.0
# An upload may fall behind this rate by `STALL_SECONDS`. A byte now and then keeps no place open.
_LEAST_BYTES_A_SECOND = 1000
# How long a client may take none of its response, once the socket's buffers are full.
UNREAD_SECONDS = 60.0
# A larger body is parsed and written beside the event loop.
LARGE_BYTES = 256 * 1024
_PIECE_BYTES = 256 * 1024
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# A number goes out as it came in: 1e999 is JSON, and as a float it is not.
_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)
_ENCODER = msgspec.json.Encoder()


class Refusal(PromptkitError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@define
class Memory:
    """The bytes of all open requests' bodies."""

    limit: int
    held: int = 0


@define
class Share:
    """What one request holds of the memory."""

    memory: Memory
    held: int = 0

    def add(self, count: int) -> None:
        self.held += count
        self.memory.held += count

    def release(self) -> None:
        self.add(-self.held)

    def check(self, more: int) -> None:
        if self.held + more > (most := min(MAX_BODY_BYTES, self.memory.limit)):
            raise Refusal(413, f"The request's body is over the limit of {most:,} bytes.")
        if self.memory.held + more > self.memory.limit:
            limit = f"{self.memory.limit:,} bytes"
            raise Refusal(503, f"The proxy holds too many large requests for its limit of {limit}.")


async def read_whole(request: Request, share: Share) -> bytearray:
    share.check(int(request.headers.get("content-length") or 0))
    chunks: AsyncIterator[bytes] = _arriving(request)
    encoding = ", ".join(request.headers.getlist("content-encoding")).lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        chunks = _unpacked(chunks)
    elif encoding not in ("", "identity"):
        raise Refusal(415, f'The proxy cannot unpack "{encoding}". Use gzip, or no compression.')
    body = bytearray()
    async for chunk in chunks:
        share.check(len(chunk))
        share.add(len(chunk))
        body += chunk
    return body


async def _arriving(request: Request) -> AsyncIterator[bytes]:
    """The body's chunks. Only the time spent waiting for the client counts against it."""
    chunks, clock, allowed = request.stream(), asyncio.get_running_loop().time, STALL_SECONDS
    while True:
        deadline = clock() + allowed
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Refusal(408, "The request's body stalled, or came too slowly.") from None
        if chunk is None:
            return
        allowed = min(deadline - clock() + len(chunk) / _LEAST_BYTES_A_SECOND, STALL_SECONDS)
        yield chunk


async def _unpacked(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A piece at a time, since a small body can unpack to a thousand times its size."""
    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
    damaged = Refusal(400, "The request's body is not one whole gzip or deflate stream.")
    try:
        async for chunk in chunks:
            while piece := unpacker.decompress(chunk, _PIECE_BYTES):
                yield piece
                chunk = unpacker.unconsumed_tail
                await asyncio.sleep(0)
            if unpacker.unused_data:
                raise damaged
    except zlib.error:
        raise damaged from None
    if not unpacker.eof:
        raise damaged


def parse(body: bytearray) -> Any:
    """None for what is no JSON. The upstream's own error is then the one that the app expects."""
    try:
        try:
            return _decoded(body) if len(body) > LARGE_BYTES else _DECODER.decode(body)
        except msgspec.DecodeError:
            # JavaScript cuts text inside an emoji, and Python writes NaN. Many servers take both.
            return json.loads(body, parse_float=msgspec.Raw, parse_constant=msgspec.Raw)
    except ValueError:
        return None
    except RecursionError:
        # The upstream may well understand it, and would then answer without the skills.
        raise Refusal(400, "The request's JSON is nested too deeply.") from None


def _decoded(body: bytearray) -> dict[str, Any]:
    """One message at a time, since no other thread runs during a call of the decoder."""
    fields: dict[str, Any] = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    for key, text in fields.items():
        give_way()
        if memoryview(text)[0] != ord("["):
            fields[key] = _DECODER.decode(text)
            continue
        fields[key] = []
        for item in msgspec.json.decode(text, type=list[msgspec.Raw]):
            give_way()
            fields[key].append(_DECODER.decode(item))
    return fields


def serialise(request: dict[str, Any]) -> bytearray:
    """Likewise one message at a time, and into one buffer."""
    body = bytearray(b"{")
    for number, (key, value) in enumerate(request.items()):
        _append(body, b"," if number else b"", key)
        if not (value and isinstance(value, list)):
            _append(body, b":", value)
            continue
        for place, item in enumerate(value):
            _append(body, b"," if place else b":[", item)
        body += b"]"
    body += b"}"
    return body


def _append(body: bytearray, before: bytes, value: Any) -> None:
    give_way()
    body += before
    start = len(body)
    try:
        _ENCODER.encode_into(value, body, start)
    except UnicodeEncodeError:
        _ENCODER.encode_into(_with_escaped_halves(value), body, start)


def _with_escaped_halves(value: Any) -> Any:
    """Half of a surrogate pair has no UTF-8, so it alone goes out as an escape."""
    if isinstance(value, str):
        return msgspec.Raw(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"))
    if isinstance(value, dict):
        keys = (key.encode(errors="replace").decode() for key in value)
        return dict(zip(keys, map(_with_escaped_halves, value.values()), strict=True))
    return [*map(_with_escaped_halves, value)] if isinstance(value, list) else value


async def pieces_of(body: bytearray, share: Share) -> AsyncIterator[bytes]:
    """A socket's buffer would copy a whole body, and hold it for as long as the response lasts."""
    for start in range(0, len(body), _PIECE_BYTES):
        yield bytes(body[start : start + _PIECE_BYTES])
    share.release()


class Relay:
    """A body that is passed on as it arrives."""

    def __init__(self, request: Request, share: Share) -> None:
        self._request, self._share = request, share
        self._chunks: deque[bytes] = deque()
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    async def read(self) -> None:
        share, memory = self._share, self._share.memory
        async for chunk in _arriving(self._request):
            # Starlette ends the stream with an empty chunk.
            self._chunks.append(chunk)
            share.add(len(chunk))
            self._arrived.set()
            # Half of the memory is kept for the bodies that must be read whole.
            while share.held and (share.held > READ_AHEAD_BYTES or memory.held > memory.limit / 2):
                self._taken.clear()
                try:
                    await asyncio.wait_for(self._taken.wait(), STALL_SECONDS)
                except TimeoutError:
                    message = f"The upstream has taken none of the request for {STALL_SECONDS:g} s."
                    raise Refusal(504, message) from None

    async def pieces(self) -> AsyncIterator[bytes]:
        while True:
            while not self._chunks:
                self._arrived.clear()
                await self._arrived.wait()
            if not (chunk := self._chunks.popleft()):
                return
            self._share.add(-min(len(chunk), self._share.held))
            self._taken.set()
            yield chunk


class Upload(aiohttp.Payload):
    """Drops its connection when cancelled. A plain close would wait for the upstream to read."""

    async def write(self, writer: Any) -> None:
        try:
            async for piece in self._value:
                await writer.write(piece)
        except asyncio.CancelledError:
            if writer.transport:
                writer.transport.abort()
            raise

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A stream is no text.")
