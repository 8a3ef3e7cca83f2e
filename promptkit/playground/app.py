"""The playground's routes. The page is in static/, and every decision in it is the kit's."""

import json
import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptkit.errors import ConfigError, PromptkitError, needs_extra
from promptkit.kit import Kit
from promptkit.playground.cases_view import Cases
from promptkit.playground.changes import Project
from promptkit.playground.library_view import asset_view, file_view
from promptkit.playground.match_view import match_view
from promptkit.playground.review_view import Review
from promptkit.playground.runs import MAX_KEPT_RUNS, Runs
from promptkit.serving import is_local_url, is_token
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

MAX_BODY_BYTES = 4 * 1024 * 1024
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class _TooLarge(PromptkitError):
    pass


def make_playground(
    kit: Kit,
    token: str | None = None,
    runtime: "Runtime | None" = None,
    model: str | None = None,
    context: Context | None = None,
    boundary: Boundary | None = None,
    review: Review | None = None,
) -> ASGIApp:
    """`context` has the values for the keys that a request or a case leaves out."""
    defaults = plain_context(context)
    project, all_cases = Project(kit), Cases(defaults, boundary or Boundary.around("."))

    def version(_: Request) -> Response:
        snapshot, of_cases = project.current()
        return _json({"version": snapshot.version, "cases": of_cases})

    def library(_: Request) -> Response:
        flags = {"model": model, "context": defaults, "has_log": review is not None}
        return _json(project.current()[0].library() | flags)

    def asset(request: Request) -> Response:
        kind, name = (request.query_params.get(key, "") for key in ("kind", "name"))
        if kind == "file":
            return _json(file_view(project.current()[0].library()["findings"], name))
        return _json(asset_view(kit, kind, name))

    def cases(_: Request) -> Response:
        snapshot, version = project.current()
        return _json(all_cases.view(snapshot.kit, version))

    async def match(request: Request) -> Response:
        asked = await _read_json(request, "query")
        return _json(await run_in_threadpool(match_view, kit, asked, defaults))

    async def compare(request: Request) -> Response:
        embeddings = (await _read_json(request, "embeddings"))["embeddings"]
        if embeddings not in ("cached", "download"):
            raise ConfigError('"embeddings" must be "cached" or "download".')
        return _json(await run_in_threadpool(all_cases.comparison, kit, embeddings))

    routes = [
        *(Route(f"/api/{view.__name__}", view) for view in (version, library, asset, cases)),
        *(Route(f"/api/{view.__name__}", view, methods=["POST"]) for view in (match, compare)),
        *_run_routes(runtime),
        *(_review_routes(review) if review else ()),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return _guarded(Starlette(routes=routes, exception_handlers={PromptkitError: _refusal}), token)


def _review_routes(review: Review) -> list[Route]:
    def current(request: Request) -> Response:
        return _json(review.current(checks_model="model" in request.query_params))

    def progress(request: Request) -> Response:
        return _json(review.progress(rereads_log="reread" in request.query_params))

    async def label(request: Request) -> Response:
        asked = await _read_json(request, "text")
        await run_in_threadpool(review.label, asked["text"], asked.get("names"))
        return _json({})

    async def undo(request: Request) -> Response:
        await run_in_threadpool(review.undo, (await _read_json(request, "text"))["text"])
        return _json({})

    return [
        *(Route(f"/api/review/{view.__name__}", view) for view in (current, progress)),
        *(Route(f"/api/review/{view.__name__}", view, methods=["POST"]) for view in (label, undo)),
    ]


def _run_routes(runtime: "Runtime | None") -> list[Route]:
    # Every route is async, so that only the event loop touches the runs.
    runs = Runs()

    async def start(request: Request) -> Response:
        if runtime is None:
            raise ConfigError("No model is configured. Start the playground with --model NAME.")
        task = (await _read_json(request, "task"))["task"]
        if not task.strip():
            raise ConfigError("The task is blank.")
        return _json({"id": runs.start(runtime, task).id})

    async def history(_: Request) -> Response:
        return _json({"runs": runs.summaries(), "limit": MAX_KEPT_RUNS})

    async def updates(request: Request) -> Response:
        position = request.query_params.get("from", "0")
        if not re.fullmatch(r"[0-9]{1,12}", position):
            raise ConfigError('"from" must be a whole number, 0 or more.')
        return _json(runs.get(request.path_params["id"]).journal.since(int(position)))

    async def stop(request: Request) -> Response:
        await runs.get((await _read_json(request, "id"))["id"]).stop()
        return _json({})

    return [
        Route("/api/runs", start, methods=["POST"]),
        Route("/api/runs", history),
        Route("/api/runs/stop", stop, methods=["POST"]),
        Route("/api/runs/{id}", updates),
    ]


async def _read_json(request: Request, text_key: str) -> dict[str, Any]:
    # No form on another site can send this type without asking first.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise ConfigError("The body must be sent as application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise _TooLarge(f"The request's body is over the limit of {MAX_BODY_BYTES:,} bytes.")
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        asked = None
    if not (isinstance(asked, dict) and isinstance(asked.get(text_key), str)):
        raise ConfigError(f'The body must be a JSON object with the text "{text_key}".')
    return asked


def _json(value: object, status: int = 200) -> Response:
    # Unlike Starlette's own response, this escapes half of a surrogate pair.
    return Response(json.dumps(value), status, media_type="application/json")


def _refusal(_: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 413 if isinstance(error, _TooLarge) else 400)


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
