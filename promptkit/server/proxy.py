"""A reverse proxy to one upstream that prepares LLM requests and passes all else through."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import nullcontext
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from promptkit.assets.conditions import Context, plain_context
from promptkit.conversation.formats import Route, route_for
from promptkit.conversation.prepared import Prepared
from promptkit.errors import ConfigError, needs_extra
from promptkit.integrations.injector import Injector
from promptkit.kit import Kit, overrides
from promptkit.server.serving import TooLarge, read_body

with needs_extra("server"):
    import aiohttp
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import JSONResponse
    from starlette.types import Receive, Scope, Send
    from yarl import URL

HEALTH_PATH = "/promptkit/health"
# Above the providers' own limits for requests with images.
MAX_BODY_BYTES = 128 * 1024 * 1024
# Each holds two sockets, and many systems allow a process 1,024.
MAX_OPEN_REQUESTS = 480
_CONNECT_SECONDS = 10
_QUICK_BODY_BYTES = 1024 * 1024
_ID_WITHIN_BYTES = 16 * 1024
_FIRST_ID = re.compile(rb'"id"\s*:\s*"([^"\\]{1,200})"')
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade host expect".split()
)
_CONTEXT_HEADER = b"x-promptkit-context"
_logger = logging.getLogger("promptkit")

Headers = list[tuple[bytes, bytes]]


class Proxy:
    """An ASGI app."""

    def __init__(
        self,
        kit: Kit,
        injector: Injector,
        upstream: str,
        max_open: int,
        takes_context: bool = False,
    ) -> None:
        self._takes_context = takes_context
        self._kit, self._injector, self._upstream = kit, injector, str(URL(upstream)).rstrip("/")
        self._max_open, self._open = max_open, 0
        target = URL(self._upstream)
        is_direct = target.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(
            str(target.host)
        )
        self._via = None if is_direct else getproxies().get(target.scheme)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        request = Request(scope, receive)
        if scope["path"] == HEALTH_PATH:
            health = {"status": "ok", "skills": len(self._kit.skills), "open": self._open}
            return await JSONResponse(health)(scope, receive, send)
        # Anything but a path could change the host once it is joined to the upstream.
        if not scope["raw_path"].startswith(b"/"):
            return await _refuse(request, send, 400, "The request's target must be a path.")
        if self._open >= self._max_open:
            message = f"The proxy has {self._max_open} requests open, which is its limit."
            return await _refuse(request, send, 503, message)
        self._open += 1
        try:
            await self._until_disconnected(request, send)
        finally:
            self._open -= 1

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            # One caller's cookies must never reach another's request.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        async with self._session:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def _until_disconnected(self, request: Request, send: Send) -> None:
        body_is_read = asyncio.Event()

        async def disconnection() -> None:
            await body_is_read.wait()
            while (await request.receive())["type"] != "http.disconnect":
                pass

        forwarding = asyncio.create_task(self._forward(request, send, body_is_read))
        watching = asyncio.create_task(disconnection())
        watching.add_done_callback(lambda _: forwarding.cancel())
        try:
            await asyncio.wait([forwarding])
        finally:
            watching.cancel()
        if not forwarding.cancelled() and not isinstance(forwarding.exception(), ClientDisconnect):
            forwarding.result()

    async def _forward(self, request: Request, send: Send, body_is_read: asyncio.Event) -> None:
        scope, headers = request.scope, _end_to_end(request.scope["headers"])
        route, prepared, is_held = route_for(request.method, scope["path"]), None, False
        body: bytes | AsyncIterator[bytes] | None = None
        if route and "content-encoding" not in request.headers:
            try:
                original = await read_body(request, MAX_BODY_BYTES)
                context = _context_in(scope["headers"]) if self._takes_context else None
            except TooLarge as error:
                return await _refuse(request, send, 413, str(error))
            except ConfigError as error:
                return await _refuse(request, send, 400, str(error))
            with overrides(context=context) if context else nullcontext():
                body, prepared = await self._prepare(original, route)
            is_held = prepared is not None and prepared.will_be_held
            # The id of a response that may be continued is read from its first bytes.
            dropped = (b"content-length", b"accept-encoding") if is_held else (b"content-length",)
            headers = [pair for pair in headers if pair[0] not in dropped]
        elif "content-length" in request.headers or "transfer-encoding" in request.headers:
            body = _streamed(request, body_is_read)
        if body is None or isinstance(body, bytes):
            body_is_read.set()
        target = scope["raw_path"] + (
            b"?" + scope["query_string"] if scope["query_string"] else b""
        )
        try:
            response = await self._session.request(
                request.method,
                URL(self._upstream + target.decode("latin-1"), encoded=True),
                headers=[
                    (name.decode("latin-1"), value.decode(errors="replace"))
                    for name, value in headers
                ],
                data=body,
                allow_redirects=False,
                proxy=self._via,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the error's type: its text may quote the request.
            message = f"The upstream {self._upstream} did not answer ({type(error).__name__})."
            _logger.warning("%s", message)
            return await _refuse(request, send, 502, message)
        async with response:
            await self._relay(response, send, prepared, is_held)

    async def _prepare(self, body: bytes, route: Route) -> tuple[bytes, Prepared | None]:
        is_large = len(body) > _QUICK_BODY_BYTES
        try:
            parsed = await asyncio.to_thread(json.loads, body) if is_large else json.loads(body)
        except (ValueError, RecursionError):
            return body, None  # The upstream's own error is the one that the app expects.
        prepared = (
            await self._injector.prepare_async(parsed, route) if isinstance(parsed, dict) else None
        )
        if prepared is None or prepared.request == parsed:
            return body, prepared
        text = (
            await asyncio.to_thread(json.dumps, prepared.request)
            if is_large
            else json.dumps(prepared.request)
        )
        return text.encode(), prepared

    async def _relay(
        self, response: aiohttp.ClientResponse, send: Send, prepared: Prepared | None, is_held: bool
    ) -> None:
        headers = _end_to_end(response.raw_headers) + _injected_headers(prepared)
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        opening = b"" if is_held and response.ok else None
        try:
            async for chunk in response.content.iter_any():
                if prepared and opening is not None:
                    opening += chunk[:_ID_WITHIN_BYTES]
                    if found := _FIRST_ID.search(opening):
                        await self._injector.remember_async(
                            prepared, found[1].decode(errors="replace")
                        )
                    opening = None if found or len(opening) >= _ID_WITHIN_BYTES else opening
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except aiohttp.ClientError as error:
            # Leaving the response unfinished breaks the connection, as the upstream did.
            _logger.warning("The upstream broke off its response (%s).", type(error).__name__)
            return
        await send({"type": "http.response.body"})


async def _streamed(request: Request, finished: asyncio.Event) -> AsyncIterator[bytes]:
    try:
        async for chunk in request.stream():
            yield chunk
    finally:
        finished.set()


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = _HOP_BY_HOP | {_CONTEXT_HEADER} | {name.strip() for name in listed.split(b",")}
    return [pair for pair in lowered if pair[0] not in dropped]


def _context_in(headers: Headers) -> Context:
    values = [value for name, value in headers if name.lower() == _CONTEXT_HEADER]
    if len(values) > 1:
        # One may be the gateway's and the other its caller's.
        raise ConfigError("A request may have only one X-Promptkit-Context header.")
    try:
        return plain_context(json.loads(values[0].decode()) if values else None)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ConfigError) else "It is not JSON in UTF-8."
        raise ConfigError(f"X-Promptkit-Context must hold a JSON object. {cause}") from error


def _injected_headers(prepared: Prepared | None) -> Headers:
    if prepared is None:
        return []
    named = {b"x-promptkit-skills": prepared.skills}
    named |= {b"x-promptkit-agent": (prepared.state.agent,)} if prepared.state.agent else {}
    return [
        (header, ",".join(quote(name, safe="", errors="replace") for name in names).encode())
        for header, names in named.items()
    ]


async def _refuse(request: Request, send: Send, status: int, message: str) -> None:
    """In a shape that the clients of both providers show as an error."""
    body = {"type": "error", "error": {"type": "promptkit_proxy_error", "message": message}}
    headers = {"retry-after": "1"} if status == 503 else None
    await JSONResponse(body, status, headers)(request.scope, request.receive, send)
