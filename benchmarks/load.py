"""Measure how large requests hold up other work, and what they cost the proxy in memory.

The upstream is a loopback server in another process. Memory is read from /proc, so on Linux alone.
"""

import asyncio
import http.client
import itertools
import json
import random
import re
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

import aiohttp
import openai
from proxy_speed import REPOSITORY, running_proxy, running_upstream
from report import duration, environment, print_table

from promptkit import Kit, wrap

RUNS = 5
_TICK_SECONDS = 0.002
_WORDS = " ".join(path.read_text() for path in REPOSITORY.glob("skills/*/SKILL.md")).split()


def history(messages: int, size: int, seed: int) -> list[dict[str, str]]:
    """New to the kit each time, so that every turn is matched."""
    rng, roles = random.Random(seed), itertools.cycle(["assistant", "user"])
    texts = (" ".join(rng.choices(_WORDS, k=size // 5))[:size] for _ in range(messages))
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


async def longest_gap(work: Awaitable[object], tick: Callable[[], Awaitable[object]]) -> float:
    task, longest = asyncio.ensure_future(work), 0.0
    while not task.done():
        started = time.perf_counter()
        await tick()
        longest = max(longest, time.perf_counter() - started)
    await task
    return longest


async def through_wrap(upstream: int) -> list[float]:
    plain = openai.AsyncOpenAI(base_url=f"http://127.0.0.1:{upstream}/v1", api_key="none")
    create = wrap(plain, Kit.discover(REPOSITORY)).chat.completions.create
    await create(model="m", messages=history(100, 1000, -1))
    return [
        await longest_gap(
            create(model="m", messages=history(100, 10_000, seed)),
            lambda: asyncio.sleep(_TICK_SECONDS),
        )
        for seed in range(RUNS)
    ]


async def through_proxy(port: int, bodies: list[bytes]) -> list[float]:
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

        async def tick() -> None:
            async with session.get("/promptkit/health") as response:
                await response.read()
            await asyncio.sleep(_TICK_SECONDS)

        def post(body: bytes) -> None:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("POST", "/v1/chat/completions", body)
            assert connection.getresponse().status == 200

        return [await longest_gap(asyncio.to_thread(post, body), tick) for body in bodies]


def peak_bytes(process: int) -> int:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def main() -> None:
    print(environment("aiohttp", "uvicorn", "openai"), flush=True)
    large = [json.dumps({"messages": history(100, 130_000, n)}).encode() for n in range(RUNS + 1)]
    image = {"type": "image_url", "image_url": {"url": "data:," + "A" * 100_000_000}}
    content = [{"type": "text", "text": "undo my last git commit"}, image]
    with_image = json.dumps({"messages": [{"role": "user", "content": content}]}).encode()
    with running_upstream() as upstream:
        gaps = {"Async wrap, 50 turns of 10 kB": asyncio.run(through_wrap(upstream))}
        with running_proxy(upstream, 1) as (port, _):
            gaps["The proxy, 100 messages of 130 kB"] = asyncio.run(through_proxy(port, large))[1:]
        with running_proxy(upstream, 1) as (port, process):
            idle = peak_bytes(process)
            asyncio.run(through_proxy(port, [with_image]))
            added = peak_bytes(process) - idle
    rows = {
        label: {"Median": duration(median(each)), "Worst": duration(max(each))}
        for label, each in gaps.items()
    }
    print_table(f"Other work's longest wait, in {RUNS} runs", rows)
    print(f"\nA 100 MB image adds {added / 1e6:.0f} MB to the proxy's {idle / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
