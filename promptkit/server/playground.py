"""The playground's routes. The page is in static/, and every decision in it is the kit's."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from promptkit.errors import PromptkitError, needs_extra
from promptkit.kit import Kit, engine_of
from promptkit.server.run_routes import run_routes
from promptkit.server.serving import TooLarge, json_response, read_json
from promptkit.server.views import asset_view, library_view, match_view

with needs_extra("server"):
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.datastructures import MutableHeaders
    from starlette.requests import Request
    from starlette.responses import PlainTextResponse, Response
    from starlette.routing import Mount, Route
    from starlette.staticfiles import StaticFiles
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

if TYPE_CHECKING:
    from promptkit.subagents import Runtime

_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def make_playground(
    kit: Kit, host: str = "127.0.0.1", runtime: "Runtime | None" = None, model: str | None = None
) -> ASGIApp:
    engine = engine_of(kit)
    engine.renderer.template.warm_up()
    # Both are keyed by the snapshot, so each is worked out once for each change of the files.
    version_of = lru_cache(maxsize=1)(lambda _: uuid4().hex)
    library_of = lru_cache(maxsize=1)(lambda _: library_view(kit) | {"model": model})

    def version(_: Request) -> Response:
        return json_response({"version": version_of(engine.catalog)})

    def library(_: Request) -> Response:
        return json_response(library_of(engine.catalog))

    def asset(request: Request) -> Response:
        asked = request.query_params
        return json_response(asset_view(kit, asked.get("kind", ""), asked.get("name", "")))

    async def match(request: Request) -> Response:
        asked = await read_json(request, "query")
        limits = asked.get("top_k"), asked.get("budget")
        return json_response(
            await run_in_threadpool(match_view, kit, asked["query"], asked.get("agent"), *limits)
        )

    routes = [
        *(Route(f"/api/{view.__name__}", view) for view in (version, library, asset)),
        Route("/api/match", match, methods=["POST"]),
        *run_routes(runtime),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return _guarded(Starlette(routes=routes, exception_handlers={PromptkitError: _refusal}), host)


def _refusal(_: Request, error: Exception) -> Response:
    return json_response({"error": str(error)}, 413 if isinstance(error, TooLarge) else 400)


def _guarded(app: ASGIApp, host: str) -> Callable[[Scope, Receive, Send], Awaitable[None]]:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_allowed = scope["type"] != "http" or _is_our_page(Request(scope), host)
        refusal = PlainTextResponse("The playground answers only its own page.", 403)
        await (app if is_allowed else refusal)(scope, receive, send_with_headers)

    return guard


def _is_our_page(request: Request, host: str) -> bool:
    named = request.headers.get("host", "")
    if request.headers.get("origin", f"http://{named}") != f"http://{named}":
        return False
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_foreign and request.scope["path"].startswith("/api/"):
        return False
    name = named[1:].partition("]")[0] if named.startswith("[") else named.partition(":")[0]
    try:
        # Another site can point its own name at this machine, but it cannot own an address.
        return ip_address(name).is_loopback or host not in ("127.0.0.1", "::1", "localhost")
    except ValueError:
        return name.lower() in ("localhost", host.lower())
