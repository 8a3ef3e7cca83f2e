"""What the proxy's and the playground's servers share: listening, and who may call them."""

import asyncio
import logging
import socket
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from promptkit.errors import ConfigError, needs_extra

with needs_extra("server"):
    import uvicorn
    from uvicorn.protocols.http.auto import AutoHTTPProtocol


class UndelayedHttp(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """With workers, older uvicorns leave Nagle's algorithm on, which costs a response 40 ms."""

    def connection_made(self, transport: Any) -> None:
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)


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
