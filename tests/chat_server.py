"""A loopback Chat Completions server that streams a reply piece by piece, and can pause in it."""

import json
import threading
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from provider import Provider


class Finish(NamedTuple):
    reason: str


class RateLimit(NamedTuple):
    seconds: int


class ChatServer(Provider):
    """`replies` maps a task to its replies in turn. Any other task is answered with "Done."

    A reply is an HTTP status, a `RateLimit`, or a list of pieces: text, a (tool, arguments) call, a
    `threading.Event` to wait for, or a `Finish`. Each reply costs 100 tokens.
    """

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.replies = {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        task = next(each["content"] for each in request["messages"] if each["role"] == "user")
        turn = sum(each["role"] == "assistant" for each in request["messages"])
        reply = self.server.replies.get(task, [["Done."]])[turn]
        if isinstance(reply, RateLimit):
            self.send_response(429)
            self.send_header("retry-after", str(reply.seconds))
            self.end_headers()
            return
        self.send_response(reply if isinstance(reply, int) else 200)
        self.end_headers()
        if isinstance(reply, int):
            self.wfile.write(json.dumps({"error": {"message": "Why. " * 80 + "LAST"}}).encode())
            return
        finish = "stop"
        for index, piece in enumerate(reply):
            if isinstance(piece, threading.Event):
                piece.wait(120)
            elif isinstance(piece, Finish):
                finish = piece.reason
            elif isinstance(piece, str):
                self._send({"content": piece})
            else:
                function = {"name": piece[0], "arguments": json.dumps(piece[1])}
                # Some servers number the calls of every reply from the start.
                call = {"index": index, "id": f"call_{index}", "function": function}
                self._send({"tool_calls": [call]})
        self._send({}, finish, usage={"prompt_tokens": 90, "completion_tokens": 10})

    def _send(self, delta, finish=None, **more):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
