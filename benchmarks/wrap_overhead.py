"""Time what `wrap` adds to a 20-turn conversation, beside the SDK's own time.

Each turn is sent three ways, in shuffled order, to an instant server in another process: as the
app wrote it, with the injected text already in it, and through `wrap`.
"""

import argparse
import json
import multiprocessing
import random
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from anthropic import Anthropic
from openai import OpenAI
from report import duration, environment, print_table

from promptkit import Kit, wrap
from promptkit.formats import Api

REPOSITORY = Path(__file__).parent.parent
SYSTEM = "You are the engineering assistant of a small web shop. Answer briefly."
TURNS = (
    "why is this postgres query so slow? It joins orders to customers",
    "yes, do that",
    "what would it cost on writes?",
    "my Docker image is huge, shrink the Dockerfile",
    "thanks, go on",
    "undo my last git commit but keep the changes",
    "and if I have pushed it already?",
    "write unit tests for the discount function",
    "good, add one for an empty basket",
    "the postgres query is slow again",
    "show me the second option",
    "design a REST API endpoint with pagination for orders",
    "make the names shorter",
    "is this login handler open to SQL injection?",
    "explain that last point",
    "rename a column without downtime",
    "how long will it take?",
    "rebase my branch on main",
    "that worked",
    "sum up what we changed today",
)
_REPLY = "Here is what I would try first, and how to tell whether it has helped. " * 8
_WARM_UP = 3
_TEXT = {"type": "output_text", "text": _REPLY, "annotations": []}
_MESSAGE = {"id": "msg", "type": "message", "role": "assistant"}
_CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": _REPLY}}
_ANSWERS: dict[bytes, dict[str, Any]] = {
    b"/v1/chat/completions": {"id": "chat", "object": "chat.completion", "choices": [_CHOICE]},
    b"/v1/responses": {
        "id": "resp",
        "object": "response",
        "output": [{**_MESSAGE, "status": "completed", "content": [_TEXT]}],
    },
    b"/v1/messages": {
        **_MESSAGE,
        "content": [{"type": "text", "text": _REPLY}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
}


def _answer(connection: socket.socket) -> None:
    """Read each request and reply from a table, without parsing the body."""
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
    bodies = {path: json.dumps(answer).encode() for path, answer in _ANSWERS.items()}
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream:
        while line := stream.readline():
            body, length = bodies[line.split()[1]], 0
            while header := stream.readline().strip().lower():
                length = int(header[15:]) if header.startswith(b"content-length:") else length
            stream.read(length)
            connection.sendall(head % (len(body), body))


def _serve(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=_answer, args=(listener.accept()[0],), daemon=True).start()


def _request(api: Api, history: list[dict[str, str]]) -> dict[str, Any]:
    if api == "chat":
        return {"model": "m", "messages": [{"role": "system", "content": SYSTEM}, *history]}
    if api == "responses":
        return {"model": "m", "instructions": SYSTEM, "input": list(history)}
    return {"model": "m", "max_tokens": 100, "system": SYSTEM, "messages": list(history)}


def _create(api: Api, client: Any) -> Callable[..., object]:
    name = {"chat": "completions", "responses": "responses", "anthropic": "messages"}[api]
    create: Callable[..., object] = getattr(client.chat if api == "chat" else client, name).create
    return create


def starter_kit() -> Kit:
    return Kit.load(REPOSITORY / "skills", REPOSITORY / "agents", cache=False)


def _measure(api: Api, url: str, conversations: int) -> dict[str, list[float]]:
    """For each way of sending, the median seconds of each turn."""
    client = (
        Anthropic(base_url=url, api_key="unused")
        if api == "anthropic"
        else OpenAI(base_url=f"{url}/v1", api_key="unused")
    )
    plain, wrapped = _create(api, client), _create(api, wrap(client, starter_kit(), strict=True))
    twin, shuffler = starter_kit(), random.Random(0)
    samples: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in TURNS])
    for number in range(_WARM_UP + conversations):
        # No two messages are the same, so every turn is matched anew.
        history: list[dict[str, str]] = []
        requests = []
        for text in TURNS:
            history.append({"role": "user", "content": f"{text} (#{number})"})
            requests.append(_request(api, history))
            history.append({"role": "assistant", "content": _REPLY})
        injected = [twin.prepare(request, api) for request in requests]
        for turn, request in enumerate(requests):
            ways = [("plain", plain, request), ("wrapped", wrapped, request)]
            ways.append(("injected", plain, injected[turn]))
            shuffler.shuffle(ways)
            for way, create, body in ways:
                started = time.perf_counter()
                create(**body)
                samples[way][turn].append(time.perf_counter() - started)
    return {way: [median(turn[_WARM_UP:]) for turn in turns] for way, turns in samples.items()}


def _row(times: dict[str, list[float]], turns: slice) -> dict[str, str]:
    plain, injected, wrapped = (
        sum(times[way][turns]) / len(TURNS[turns]) for way in ("plain", "injected", "wrapped")
    )
    return {
        "SDK alone": duration(plain),
        "promptkit's own time": f"{duration(wrapped - injected)} "
        f"({(wrapped - injected) / plain:.1%})",
        "With the larger body": f"{duration(wrapped - plain)} ({(wrapped - plain) / plain:.1%})",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=60)
    conversations = parser.parse_args().conversations
    apis: tuple[Api, ...] = ("chat", "responses", "anthropic")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=_serve, args=(listener,), daemon=True)
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            times = {api: _measure(api, url, conversations) for api in apis}
        finally:
            server.terminate()
    print(environment("openai", "anthropic"))
    for title, turns in (("Mean of turns 1 to 20", slice(None)), ("Turn 20", slice(-1, None))):
        print_table(title, {api: _row(each, turns) for api, each in times.items()})


if __name__ == "__main__":
    main()
