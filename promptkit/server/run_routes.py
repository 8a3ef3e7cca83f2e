"""The routes of the playground's Run view."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TYPE_CHECKING

from promptkit.errors import ConfigError, needs_extra
from promptkit.server.serving import read_json

with needs_extra("server"):
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse
    from starlette.routing import Route

if TYPE_CHECKING:
    from promptkit.subagents import Runtime


def run_routes(runtime: "Runtime | None") -> list[Route]:
    async def run(request: Request) -> Response:
        if runtime is None:
            raise ConfigError("No model is configured. Start the playground with --model NAME.")
        events = _events(runtime, (await read_json(request, "task"))["task"])
        return StreamingResponse(events, media_type="application/x-ndjson")

    return [Route("/api/run", run, methods=["POST"])]


async def _events(runtime: "Runtime", task: str) -> AsyncIterator[str]:
    async with aclosing(runtime.stream(task)) as events:
        async for event in events:
            row = event.to_dict()
            if event.type == "subagent:start" and (trace := runtime.traces.get(event.execution_id)):
                row |= {"system_prompt": trace.system_prompt, "withheld": trace.withheld}
            yield json.dumps(row, default=str) + "\n"
