"""A reverse proxy to one upstream that prepares LLM requests and passes all else through."""

import asyncio
import json
import logging
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from promptkit._base.threads import in_thread
from promptkit.errors import ConfigError, needs_extra
from promptkit.formats import Route, route_for
from promptkit.integrations.follow import Follower, IdReader, fail_async
from promptkit.integrations.intercept import Injector
from promptkit.kit import Kit, overrides
from promptkit.pipeline import Prepared
from promptkit.proxy import bodies
from promptkit.proxy.bodies import Memory, Refusal, Relay, Share, Upload
from promptkit.serving import is_local_url, is_token
from promptkit.syntax.context import Context, plain_context

with needs_extra("server"):
    import aiohttp
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import JSONResponse
    from starlette.types import Message, Receive, Scope, Send
    from yarl import URL

HEALTH_PATH = "/promptkit/health"
_CONNECT_SECONDS = 10
MAX_HEADER_BYTES = 128 * 1024
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade host expect".split()
)
_CONTEXT_HEADER = b"x-promptkit-context"
# Not Authorization, which carries the provider's key.
_TOKEN_HEADER = b"x-promptkit-token"
_logger = logging.getLogger("promptkit")

Headers = list[tuple[bytes, bytes]]


class Proxy:
    """An ASGI app. `defaults` holds the options of every request."""

    def __init__(
        self,
        kit: Kit,
        defaults: Mapping[str, Any],
        upstream: str,
        *,
        max_open: int,
        max_held_mib: int,
        takes_context: bool = False,
        token: str | None = None,
    ) -> None:
        self.kit, self._injector = kit, Injector(kit, strict=False, options=defaults)
        self._token, self._takes_context = token, takes_context
        self._max_open, self._open = max_open, 0
        self._memory = Memory(max_held_mib * 2**20)
        url = URL(upstream)
        self._upstream = str(url).rstrip("/")
        is_direct = url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(str(url.host))
        self._via = None if is_direct else getproxies().get(url.scheme)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        request = Request(scope, receive)
        try:
            self._check_caller(request)
            if scope["path"] == HEALTH_PATH:
                return await self._health()(scope, receive, send)
            self._admit(scope)
        except Refusal as refusal:
            return await _refuse(request, send, refusal)
        self._open += 1
        share = Share(self._memory)
        try:
            await self._exchange(request, send, share)
        except Refusal as refusal:
            await _refuse(request, send, refusal)
        except ClientDisconnect:
            pass
        finally:
            self._open -= 1
            share.release()

    def _health(self) -> JSONResponse:
        status, code = ("full", 503) if self._open >= self._max_open else ("ok", 200)
        health = {"status": status, "skills": len(self.kit.skills), "open": self._open}
        return JSONResponse(health, code)

    def _check_caller(self, request: Request) -> None:
        if self._token:
            if not is_token(dict(request.headers.raw).get(_TOKEN_HEADER, b""), self._token):
                raise Refusal(401, "Send the proxy's token in the header X-Promptkit-Token.")
        elif not is_local_url(f"//{request.headers.get('host', 'localhost')}"):
            raise Refusal(403, "Call the proxy as localhost or 127.0.0.1, or give it a token.")
        elif _is_from_another_site(request):
            raise Refusal(403, "The proxy does not answer pages of other web sites.")

    def _admit(self, scope: Scope) -> None:
        # Anything but a path could change the host once it is joined to the upstream.
        if not scope["raw_path"].startswith(b"/"):
            raise Refusal(400, "The request's target must be a path.")
        if name := _with_control_byte(scope["headers"]):
            raise Refusal(400, f"The header {name} holds a control character.")
        if self._open >= self._max_open:
            raise Refusal(503, f"The proxy has {self._max_open} requests open, which is its limit.")

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        # Streams wait this long for their turn whenever a thread prepares a large request.
        sys.setswitchinterval(0.001)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            # One caller's cookies must never reach another's request.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        async with self._session:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def _exchange(self, request: Request, send: Send, share: Share) -> None:
        """Forward the request for as long as its client stays."""
        route = route_for(request.method, request.scope["path"])
        relay, has_started = None, False

        async def send_and_note(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        if route:
            work = self._forward_prepared(
                request, send_and_note, route, await bodies.read_whole(request, share), share
            )
        else:
            if "content-length" in request.headers or "transfer-encoding" in request.headers:
                relay = Relay(request, share)
            headers = _end_to_end(request.scope["headers"])
            work = self._forward(request, send_and_note, headers, relay.pieces() if relay else None)
        forwarding = asyncio.create_task(work)
        watching = asyncio.create_task(_until_disconnected(request, relay))
        try:
            await asyncio.wait([forwarding, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            forwarding.cancel()
            watching.cancel()
            outcomes = await asyncio.gather(forwarding, watching, return_exceptions=True)
        for outcome in outcomes:
            # A response that has begun can only be broken off.
            is_too_late = has_started and isinstance(outcome, Refusal)
            if isinstance(outcome, Exception) and not is_too_late:
                raise outcome

    async def _forward_prepared(
        self, request: Request, send: Send, route: Route, original: bytearray, share: Share
    ) -> None:
        context = _context_in(request.scope["headers"]) if self._takes_context else None
        with overrides(context=context) if context else nullcontext():
            body, prepared = await self._prepare(original, route)
        dropped = [b"content-length", b"content-encoding"]
        if prepared and prepared.wants_id:
            # The response's id is read from its first bytes.
            dropped.append(b"accept-encoding")
        headers = [pair for pair in _end_to_end(request.scope["headers"]) if pair[0] not in dropped]
        headers.append((b"content-length", b"%d" % len(body)))
        pieces = bodies.pieces_of(body, share)
        # From here only the upload holds the body, and lets go of it once it is sent.
        del original, body
        try:
            await self._forward(request, send, headers, pieces, prepared)
        except BaseException:
            if prepared:
                await fail_async(prepared)
            raise

    async def _prepare(self, body: bytearray, route: Route) -> tuple[bytearray, Prepared | None]:
        is_large = len(body) > bodies.LARGE_BYTES
        parsed = await _compute(partial(bodies.parse, body), in_a_thread=is_large)
        if not isinstance(parsed, dict):
            if self._injector.has_policy():
                raise Refusal(400, "The request's body must be a JSON object.")
            return body, None
        try:
            prepared = await self._injector.prepare_async(parsed, route)
        except Exception as error:
            # The cause may name a skill or a file, so the caller is not told it.
            _logger.exception("A request was refused, since it would have lost its policy.")
            raise Refusal(500, "The proxy could not prepare the request. See its log.") from error
        if prepared.request == parsed:
            return body, _for_later(prepared)
        body.clear()
        written = await _compute(partial(bodies.serialise, prepared.request), in_a_thread=is_large)
        return written, _for_later(prepared)

    async def _forward(
        self,
        request: Request,
        send: Send,
        headers: Headers,
        body: AsyncIterator[bytes] | None,
        prepared: Prepared | None = None,
    ) -> None:
        path, query = request.scope["raw_path"], request.scope["query_string"]
        target = b"%s?%s" % (path, query) if query else path
        try:
            response = await self._session.request(
                request.method,
                URL(self._upstream + target.decode("latin-1"), encoded=True),
                headers=[
                    (name.decode("latin-1"), value.decode(errors="replace"))
                    for name, value in headers
                ],
                data=Upload(body) if body else None,
                allow_redirects=False,
                proxy=self._via,
            )
        except aiohttp.ClientResponseError:
            limit = f"{MAX_HEADER_BYTES:,} bytes"
            raise self._bad_gateway(f"sent invalid HTTP, or a header over {limit}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the error's type: its text may quote the request.
            raise self._bad_gateway(f"did not answer ({type(error).__name__})") from None
        async with response:
            if name := _with_control_byte(response.raw_headers):
                raise self._bad_gateway(f"sent a control character in the header {name}")
            await self._relay(response, send, prepared)

    def _bad_gateway(self, what: str) -> Refusal:
        _logger.warning("%s", message := f"The upstream {self._upstream} {what}.")
        return Refusal(502, message)

    async def _relay(
        self, response: aiohttp.ClientResponse, send: Send, prepared: Prepared | None
    ) -> None:
        headers = _end_to_end(response.raw_headers) + _injected_headers(prepared)
        if prepared and prepared.link and prepared.link.needs_output:
            # The client then waits for the end, which comes once the link is stored.
            headers = [pair for pair in headers if pair[0] != b"content-length"]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        chunks: AsyncIterator[bytes] = response.content.iter_any()
        if prepared and prepared.wants_id and response.ok:
            chunks = Follower(prepared, IdReader(prepared.form)).through_async(chunks)
        elif prepared and not response.ok:
            await fail_async(prepared)
        try:
            async for chunk in chunks:
                async with asyncio.timeout(bodies.UNREAD_SECONDS):
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except aiohttp.ClientError as error:
            # Leaving the response unfinished breaks the connection, as the upstream did.
            _logger.warning("The upstream broke off its response (%s).", type(error).__name__)
            return
        except TimeoutError:
            _logger.warning("A client stopped reading its response, which was broken off.")
            return
        await send({"type": "http.response.body"})


async def _compute(work: Callable[[], Any], *, in_a_thread: bool) -> Any:
    return await in_thread(work, only_computes=True) if in_a_thread else work()


async def _until_disconnected(request: Request, relay: Relay | None) -> None:
    if relay:
        await relay.read()
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _is_from_another_site(request: Request) -> bool:
    if origin := request.headers.get("origin"):
        return not is_local_url(origin)
    # A browser names no origin when it follows a link or loads an image.
    return request.headers.get("sec-fetch-site") == "cross-site"


def _with_control_byte(headers: Iterable[tuple[bytes, bytes]]) -> str | None:
    found = (name for name, value in headers if _CONTROL_BYTE.search(value))
    return next((name.decode("ascii", "replace") for name in found), None)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = {*_HOP_BY_HOP, _CONTEXT_HEADER, _TOKEN_HEADER, *map(bytes.strip, listed.split(b","))}
    return [pair for pair in lowered if pair[0] not in dropped]


def _context_in(headers: Headers) -> Context:
    values = [value for name, value in headers if name.lower() == _CONTEXT_HEADER]
    if len(values) > 1:
        # One may be the gateway's and the other its caller's.
        raise Refusal(400, "A request may have only one X-Promptkit-Context header.")
    try:
        return plain_context(json.loads(values[0].decode()) if values else None)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ConfigError) else "It is not JSON in UTF-8."
        raise Refusal(400, f"X-Promptkit-Context must hold a JSON object. {cause}") from error


def _injected_headers(prepared: Prepared | None) -> Headers:
    if prepared is None:
        return []
    named = {b"x-promptkit-skills": prepared.record.skills}
    named |= {b"x-promptkit-agent": (prepared.record.agent,)} if prepared.record.agent else {}
    return [
        (header, ",".join(quote(name, safe="", errors="replace") for name in names).encode())
        for header, names in named.items()
    ]


async def _refuse(request: Request, send: Send, refusal: Refusal) -> None:
    """In a shape that the clients of both providers show as an error."""
    status, message = refusal.status, str(refusal)
    body = {"type": "error", "error": {"type": "promptkit_proxy_error", "message": message}}
    headers = {503: {"retry-after": "1"}, 408: {"connection": "close"}}.get(status)
    await JSONResponse(body, status, headers)(request.scope, request.receive, send)


def _for_later(prepared: Prepared) -> Prepared:
    """The response may take minutes, and a large request must not be held for all that time."""
    return prepared._replace(request={}, selection=None)
