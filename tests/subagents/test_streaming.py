"""Streaming, parallel calls, rate limits and cancellation, through each API's real SDK."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import anthropic
import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from provider import events_of

from promptkit import Kit
from promptkit.cli.models import make_runtime
from promptkit.subagents import AnthropicModel, OpenAIModel, OpenAIResponsesModel, Runtime

KIT = Kit.load(cache=False)
MODELS = {
    "chat": (openai.AsyncOpenAI, OpenAIModel),
    "responses": (openai.AsyncOpenAI, OpenAIResponsesModel),
    "anthropic": (anthropic.AsyncAnthropic, AnthropicModel),
}
DELEGATIONS = [("subagent_run", {"task": task}) for task in ("one", "two")]
pytestmark = pytest.mark.parametrize("api", MODELS)


class Server:
    """An answer is text, a list of calls, or the seconds in a 429's `Retry-After`.

    A stream halts after the text "WAIT" until `release` is set.
    """

    def __init__(self, answers):
        self.answers, self.requests, self.times = list(answers), [], []
        self.release, self.hung_up = asyncio.Event(), asyncio.Queue()

    async def answer(self, request):
        self.requests.append(await request.json())
        self.times.append(time.monotonic())
        answer = self.answers.pop(0)
        if isinstance(answer, float):
            error, headers = {"error": {"message": "Slow down."}}, {"retry-after": str(answer)}
            return web.json_response(error, status=429, headers=headers)
        stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await stream.prepare(request)
        try:
            for event in events_of(request.path, answer):
                await stream.write(event.encode())
                if '"WAIT"' in event:
                    await self.release.wait()
        except asyncio.CancelledError:
            self.hung_up.put_nowait(True)
            raise
        return stream


@asynccontextmanager
async def serving(api, *answers, tools=()):
    server, app, (sdk, kind) = Server(answers), web.Application(), MODELS[api]
    app.router.add_post("/{path:.*}", server.answer)
    async with (
        asyncio.timeout(60),
        TestServer(app, host="127.0.0.1") as listening,
        sdk(base_url=f"http://127.0.0.1:{listening.port}", api_key="dummy") as client,
    ):
        server.url = f"http://127.0.0.1:{listening.port}"
        yield Runtime(KIT, kind(client, "m"), tools), server


def test_text_arrives_while_the_reply_is_still_open(api):
    async def main():
        async with serving(api, "WAITdone") as (runtime, server):
            events = runtime.stream("main")
            first = await anext(events)
            server.release.set()
            return [first, *[event async for event in events]]

    *chunks, end = asyncio.run(main())
    assert ([chunk.text for chunk in chunks], end.output) == (["WAIT", "done"], "WAITdone")


def test_calls_run_together_and_each_result_goes_back_under_its_id(api):
    async def main():
        both = asyncio.Barrier(2)

        async def shout(word: str) -> str:
            """Wait for the other call."""
            await both.wait()
            return word.upper()

        calls = [("shout", {"word": word}) for word in ("left", "right")]
        async with serving(api, calls, "Done.", tools=[shout]) as (runtime, server):
            return await runtime.run("main"), server.requests[1]

    trace, request = asyncio.run(main())
    if api == "chat":
        results = [(each["tool_call_id"], each["content"]) for each in request["messages"][2:]]
    elif api == "responses":
        results = [(each["call_id"], each["output"]) for each in request["input"][3:]]
    else:
        blocks = request["messages"][2]["content"]
        results = [(each["tool_use_id"], each["content"]) for each in blocks]
    assert (trace.output, results) == ("Done.", [("call_1_0", "LEFT"), ("call_1_1", "RIGHT")])


def test_a_429_is_tried_again_no_sooner_than_it_asks(api):
    async def main():
        async with serving(api, 0.7, "Done.") as (runtime, server):
            return await runtime.run("main"), server

    trace, server = asyncio.run(main())
    assert (trace.output, server.requests[0]) == ("Done.", server.requests[1])
    # Left to themselves, the SDKs wait for half a second at most.
    assert server.times[1] - server.times[0] > 0.65


def test_the_commands_runtime_says_why_it_waits_until_the_answer_begins(api):
    async def main():
        async with serving(api, 0.5, "WAITmore") as (_, server):
            runtime = make_runtime(KIT, "m", api, server.url)
            running = asyncio.create_task(runtime.run("main"))
            while not (delays := [each.delay for each in runtime.traces.values() if each.delay]):
                await asyncio.sleep(0.01)
            [trace] = runtime.traces.values()
            while trace.delay:
                await asyncio.sleep(0.01)
            server.release.set()
            return delays, (await running).output

    assert asyncio.run(main()) == (["The server answered 429. It will be asked again."], "WAITmore")


def test_a_429_that_lasts_fails_the_child_and_not_its_parent(api):
    async def main():
        async with serving(api, DELEGATIONS[:1], 0.01, 0.01, 0.01, "Done.") as (runtime, server):
            return await runtime.run("main"), server.requests[-1]

    trace, last = asyncio.run(main())
    assert (trace.output, "429" in trace.children[0].error) == ("Done.", True)
    assert "Slow down." in json.dumps(last)


def test_cancelling_hangs_up_on_every_stream_and_keeps_the_text(api):
    async def main():
        async with serving(api, DELEGATIONS, "WAITmore", "WAITmore") as (runtime, server):
            events, chunks = runtime.stream("main"), 0
            while chunks < 2:
                chunks += (await anext(events)).type == "agent:chunk"
            await events.aclose()
            for _ in DELEGATIONS:
                await server.hung_up.get()
            return runtime.traces.values()

    ends = [(trace.stopped_by, trace.output) for trace in asyncio.run(main())]
    assert ends == [("cancellation", output) for output in ("", "WAIT", "WAIT")]


def test_cancelling_ends_the_wait_after_a_429(api):
    async def main():
        async with serving(api, 59.0, "Too late.") as (runtime, server):
            running = asyncio.create_task(runtime.run("main"))
            while not server.requests:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.1)
            running.cancel()
            await asyncio.wait([running])
            return runtime.traces.values(), server.requests

    [trace], requests = asyncio.run(main())
    assert (trace.stopped_by, len(requests)) == ("cancellation", 1)
