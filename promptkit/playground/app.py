"""The playground's routes. The page is in static/, and every decision in it is the kit's."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from promptkit.errors import ConfigError, PromptkitError, needs_extra
from promptkit.kit import Kit
from promptkit.playground.cases_view import Cases
from promptkit.playground.library_view import asset_view, file_view
from promptkit.playground.match_view import match_view
from promptkit.playground.project import Project
from promptkit.playground.run_routes import run_routes
from promptkit.serving import TooLarge, is_local_url, is_token, json_response, read_json
from promptkit.syntax.context import Context, plain_context
from promptkit.trust import Boundary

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
    kit: Kit,
    token: str | None = None,
    runtime: "Runtime | None" = None,
    model: str | None = None,
    context: Context | None = None,
    boundary: Boundary | None = None,
) -> ASGIApp:
    """`context` has the values for the keys that a request or a case leaves out."""
    defaults = plain_context(context)
    project, all_cases = Project(kit), Cases(defaults, boundary or Boundary.around("."))

    def version(_: Request) -> Response:
        snapshot, of_cases = project.current()
        return json_response({"version": snapshot.version, "cases": of_cases})

    def library(_: Request) -> Response:
        return json_response(project.current()[0].library() | {"model": model, "context": defaults})

    def asset(request: Request) -> Response:
        kind, name = (request.query_params.get(key, "") for key in ("kind", "name"))
        if kind == "file":
            return json_response(file_view(project.current()[0].library()["findings"], name))
        return json_response(asset_view(kit, kind, name))

    def cases(_: Request) -> Response:
        snapshot, version = project.current()
        return json_response(all_cases.view(snapshot.kit, version))

    async def match(request: Request) -> Response:
        asked = await read_json(request, "query")
        return json_response(await run_in_threadpool(match_view, kit, asked, defaults))

    async def compare(request: Request) -> Response:
        embeddings = (await read_json(request, "embeddings"))["embeddings"]
        if embeddings not in ("cached", "download"):
            raise ConfigError('"embeddings" must be "cached" or "download".')
        return json_response(await run_in_threadpool(all_cases.comparison, kit, embeddings))

    routes = [
        *(Route(f"/api/{view.__name__}", view) for view in (version, library, asset, cases)),
        *(Route(f"/api/{view.__name__}", view, methods=["POST"]) for view in (match, compare)),
        *run_routes(runtime),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return _guarded(Starlette(routes=routes, exception_handlers={PromptkitError: _refusal}), token)


def _refusal(_: Request, error: Exception) -> Response:
    return json_response({"error": str(error)}, 413 if isinstance(error, TooLarge) else 400)


def _guarded(app: ASGIApp, token: str | None) -> Callable[[Scope, Receive, Send], Awaitable[None]]:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        denial = _denial(Request(scope), token) if scope["type"] == "http" else None
        await (denial or app)(scope, receive, send_with_headers)

    return guard


def _denial(request: Request, token: str | None) -> Response | None:
    # Without a token, only the Host header tells our page from one whose name now leads here.
    is_known_host = token or is_local_url(f"//{request.headers.get('host', '')}")
    if not (is_known_host and _is_our_page(request)):
        return PlainTextResponse("The playground answers only its own page.", 403)
    if token and not is_token(_password(request), token):
        # A browser keeps this login for one port, whereas it would send a cookie to all of them.
        login = {"www-authenticate": 'Basic realm="promptkit", charset="UTF-8"'}
        return PlainTextResponse("Log in with any name, and the token as password.", 401, login)
    return None


def _is_our_page(request: Request) -> bool:
    host, origin = request.headers.get("host"), request.headers.get("origin")
    if origin not in (None, f"http://{host}", f"https://{host}"):
        return False
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not (is_foreign and request.scope["path"].startswith("/api/"))


def _password(request: Request) -> bytes:
    try:
        login = b64decode(request.headers.get("authorization", "").partition(" ")[2])
    except ValueError:
        return b""
    return login.partition(b":")[2]
