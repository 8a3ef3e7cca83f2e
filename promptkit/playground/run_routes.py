"""The routes of the playground's Run view."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TYPE_CHECKING

from promptkit.errors import ConfigError, needs_extra
from promptkit.playground.runs import MAX_KEPT_RUNS, Runs
from promptkit.serving import json_response, read_json

with needs_extra("server"):
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse
    from starlette.routing import Route

if TYPE_CHECKING:
    from promptkit.subagents import Runtime


def run_routes(runtime: "Runtime | None") -> list[Route]:
    # Every route is async, so that only the event loop touches the runs.
    runs = Runs()

    async def read_task(request: Request) -> tuple["Runtime", str]:
        if runtime is None:
            raise ConfigError("No model is configured. Start the playground with --model NAME.")
        task = (await read_json(request, "task"))["task"]
        if not task.strip():
            raise ConfigError("The task is blank.")
        return runtime, task

    async def stream(request: Request) -> Response:
        """For scripts: the run's own events. It is not kept, and ends with the connection."""
        events = _events(*await read_task(request))
        return StreamingResponse(events, media_type="application/x-ndjson")

    async def start(request: Request) -> Response:
        return json_response(runs.start(*await read_task(request)).summary())

    async def history(_: Request) -> Response:
        return json_response({"runs": runs.summaries(), "limit": MAX_KEPT_RUNS})

    async def updates(request: Request) -> Response:
        position = request.query_params.get("from", "0")
        if not re.fullmatch(r"[0-9]{1,12}", position):
            raise ConfigError('"from" must be a whole number, 0 or more.')
        return json_response(runs.get(request.path_params["id"]).journal.since(int(position)))

    async def stop(request: Request) -> Response:
        run = runs.get((await read_json(request, "id"))["id"])
        await run.stop()
        return json_response(run.summary())

    return [
        Route("/api/run", stream, methods=["POST"]),
        Route("/api/runs", start, methods=["POST"]),
        Route("/api/runs", history),
        Route("/api/runs/stop", stop, methods=["POST"]),
        Route("/api/runs/{id}", updates),
    ]


async def _events(runtime: "Runtime", task: str) -> AsyncIterator[str]:
    async with aclosing(runtime.stream(task)) as events:
        async for event in events:
            row = event.to_dict()
            if event.type == "subagent:start" and (trace := runtime.traces.get(event.execution_id)):
                row |= {"system_prompt": trace.system_prompt, "withheld": trace.withheld}
            yield json.dumps(row, default=str) + "\n"
