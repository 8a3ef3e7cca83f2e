"""Time `promptkit proxy` beside direct calls, and check many slow streams at once.

The upstream is a loopback server in another process. Nothing leaves the machine.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import random
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

import aiohttp
from report import duration, environment, print_table
from wrap_overhead import SYSTEM, TURNS

REPOSITORY = Path(__file__).parent.parent
_PATH = "/v1/chat/completions"
_JSON = {"content-type": "application/json"}
_REPLY = "Here is what I would try first, and how to tell whether it has helped. " * 8
_WARM_UP = 3
_EVENTS, _EVENT_SECONDS = 50, 0.1
_STREAM_ROUNDS = 3
_TIMEOUT_SECONDS = 60


def _event(stream: int, number: int) -> bytes:
    return b'data: {"stream": %d, "number": %d}\n\n' % (stream, number)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Reply at once, or slowly to a request that has a stream's number in a header."""
    whole = json.dumps({"id": "chat", "choices": [{"message": {"content": _REPLY}}]}).encode()
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while not reader.at_eof():
            lines = (await reader.readuntil(b"\r\n\r\n")).lower().split(b"\r\n")
            headers = dict(line.partition(b": ")[::2] for line in lines)
            await reader.readexactly(int(headers[b"content-length"]))
            if b"x-stream" not in headers:
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % len(whole) + whole)
                continue
            writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
            for number in range(_EVENTS):
                event = _event(int(headers[b"x-stream"]), number)
                writer.write(b"%x\r\n%s\r\n" % (len(event), event))
                await asyncio.sleep(_EVENT_SECONDS)
            writer.write(b"0\r\n\r\n")


def _serve(listener: socket.socket) -> None:
    async def serve() -> None:
        await (await asyncio.start_server(_answer, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())


@contextmanager
def running_upstream() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=_serve, args=(listener,), daemon=True)
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()


@contextmanager
def running_proxy(upstream: int, workers: int) -> Iterator[tuple[int, int]]:
    """Gives its port and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "promptkit", "proxy", "--no-cache", f"--workers={workers}"]
    command += [f"--upstream=http://127.0.0.1:{upstream}", f"--port={port}"]
    with subprocess.Popen(command, cwd=REPOSITORY) as process:
        try:
            _wait_until_healthy(port)
            yield port, process.pid
        finally:
            process.terminate()


def _connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_TIMEOUT_SECONDS))


def _wait_until_healthy(port: int) -> None:
    for _ in range(10 * _TIMEOUT_SECONDS):
        with suppress(ConnectionError), _connect(port) as connection:
            connection.request("GET", "/promptkit/health")
            connection.getresponse().read()
            return
        time.sleep(0.1)
    raise SystemExit("The proxy did not start.")


def _conversation(number: int) -> Iterator[bytes]:
    """No two messages are the same, so every turn is matched anew."""
    history = [{"role": "system", "content": SYSTEM}]
    for text in TURNS:
        history.append({"role": "user", "content": f"{text} (#{number})"})
        yield json.dumps({"model": "m", "messages": history}).encode()
        history.append({"role": "assistant", "content": _REPLY})


def _latencies(upstream: int, proxy: int, conversations: int) -> dict[str, dict[str, str]]:
    samples: dict[str, list[float]] = defaultdict(list)
    shuffler = random.Random(0)
    with _connect(upstream) as direct, _connect(proxy) as proxied:
        ways = [("direct", direct), ("proxied", proxied)]
        for number in range(-_WARM_UP, conversations):
            for body in _conversation(number):
                shuffler.shuffle(ways)
                for way, connection in ways:
                    started = time.perf_counter()
                    connection.request("POST", _PATH, body, _JSON)
                    response = connection.getresponse()
                    response.read()
                    if number >= 0:
                        samples[way].append(time.perf_counter() - started)
                    if way == "proxied" and not response.getheader("x-promptkit-skills"):
                        raise SystemExit(f"No skills were added (status {response.status}).")
    rows, count = {}, len(TURNS)
    for label, first, step in (("All turns", 0, 1), ("Turn 1", 0, count), ("Turn 20", 19, count)):
        before, after = (samples[way][first::step] for way in ("direct", "proxied"))
        added = [through - plain for plain, through in zip(before, after, strict=True)]
        rows[label] = {
            "Direct": duration(median(before)),
            "Through the proxy": duration(median(after)),
            "Added": duration(median(added)),
            "Added, 95th percentile": duration(quantiles(added, n=20, method="inclusive")[-1]),
        }
    return rows


async def _streams(port: int, count: int, offset: int) -> list[tuple[bool, float, float]]:
    """For each stream: whether it was intact, and the seconds to its first event and its end."""

    async def read(number: int) -> tuple[bool, float, float]:
        url, headers = f"http://127.0.0.1:{port}{_PATH}", _JSON | {"x-stream": str(number)}
        request = json.loads(next(_conversation(number))) | {"stream": True}
        try:
            async with session.post(url, json=request, headers=headers) as response:
                received = await response.content.readany()
                first = time.perf_counter() - started
                received += await response.read()
        except (aiohttp.ClientError, TimeoutError):
            return False, _TIMEOUT_SECONDS, _TIMEOUT_SECONDS
        expected = b"".join(_event(number, each) for each in range(_EVENTS))
        return received == expected, first, time.perf_counter() - started

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
    ) as session:
        started = time.perf_counter()
        return await asyncio.gather(*map(read, range(offset, offset + count)))


def _compare_streams(upstream: int, proxy: int, count: int) -> bool:
    """Whether nothing was lost."""
    results: dict[str, list[tuple[bool, float, float]]] = defaultdict(list)
    for number in range(_STREAM_ROUNDS):
        for way, port in (("Direct", upstream), ("Through the proxy", proxy)):
            results[way] += asyncio.run(_streams(port, count, 1_000_000 + number * count))
    rows = {}
    for way, streams in results.items():
        intact, firsts, ends = zip(*streams, strict=True)
        rows[way] = {
            "Intact": f"{sum(intact)} of {len(intact)}",
            "First event": duration(median(firsts)),
            "Slowest first event": duration(max(firsts)),
            "Whole stream": duration(median(ends)),
        }
    print_table(f"{count} streams at once", rows)
    return all(stream[0] for streams in results.values() for stream in streams)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100, help="default: 100")
    parser.add_argument("--streams", type=int, default=200, help="default: 200")
    parser.add_argument("--workers", type=int, default=1, help="default: 1")
    arguments = parser.parse_args()
    if arguments.conversations < 2 or min(arguments.streams, arguments.workers) < 1:
        parser.error("it takes two conversations, one stream and one worker at least")
    print(environment("aiohttp", "uvicorn", "httptools", "uvloop"), flush=True)
    with running_upstream() as upstream, running_proxy(upstream, arguments.workers) as (proxy, _):
        print_table("One request", _latencies(upstream, proxy, arguments.conversations))
        if not _compare_streams(upstream, proxy, arguments.streams):
            raise SystemExit("Some streams were lost or changed.")


if __name__ == "__main__":
    main()
