"""What the two web servers share: listening, who may call, and reading and writing bodies."""

import asyncio
import json
import logging
import socket
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from promptkit.errors import ConfigError, PromptkitError, needs_extra

with needs_extra("server"):
    import uvicorn
    from starlette.requests import Request
    from starlette.responses import Response
    from uvicorn.protocols.http.auto import AutoHTTPProtocol

MAX_JSON_BYTES = 4 * 1024 * 1024


class TooLarge(PromptkitError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"The request's body is over the limit of {limit:,} bytes.")


class UndelayedHttp(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """With workers, older uvicorns leave Nagle's algorithm on, which costs a response 40 ms."""

    def connection_made(self, transport: Any) -> None:
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)


async def read_body(request: Request, limit: int) -> bytes:
    if int(request.headers.get("content-length") or 0) > limit:
        raise TooLarge(limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLarge(limit)
    return bytes(body)


async def read_json(request: Request, text_key: str) -> dict[str, Any]:
    # No form on another site can send this type without asking first.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise ConfigError("The body must be sent as application/json.")
    body = await read_body(request, MAX_JSON_BYTES)
    try:
        asked: dict[str, Any] = json.loads(body)
        is_valid = isinstance(asked[text_key], str) and isinstance(
            asked.get("agent"), str | bool | None
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        is_valid = False
    if not is_valid:
        raise ConfigError(f'The body must be a JSON object with the text "{text_key}".')
    return asked


def json_response(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


def is_loopback(host: str) -> bool:
    """By its spelling alone, since any site can point a name of its own at this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_local_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def is_token(given: bytes, token: str) -> bool:
    return compare_digest(given, token.encode())


def free_address(host: str, port: int, token: str | None) -> tuple[int, str]:
    """The port, which is chosen here if it is 0, and the URL. Raises if it cannot be had."""
    if not (token or is_loopback(host)):
        raise ConfigError(
            f'Other machines could reach --host "{host}", so it needs a token. '
            "Set PROMPTKIT_TOKEN to a long random text."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {cause}. Try another --port."
        ) from error
    return port, f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: Any, host: str, port: int, **options: Any) -> None:
    # An access log would record query strings, and some providers take their keys there.
    quiet: dict[str, Any] = {"access_log": False, "log_level": "warning", "server_header": False}
    logging.getLogger("uvicorn.error").addFilter(_is_not_cancellation)
    uvicorn.run(app, host=host, port=port, http=UndelayedHttp, ws="none", **quiet, **options)


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """At shutdown uvicorn cancels the responses that are still open, and logs each as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
