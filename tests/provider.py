"""A loopback server that answers each LLM API, and keeps the requests that it gets."""

import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from zlib import crc32

# A field of Anthropic's blocks, how it starts in a stream, and the type and key of its deltas.
_DELTAS = [
    ("input", {}, "input_json_delta", "partial_json"),
    ("text", "", "text_delta", "text"),
    ("content", None, "compaction_delta", "content"),
]


class Provider(ThreadingHTTPServer):
    """`script` holds the next answers: text, a list of (tool, arguments), or an HTTP status."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.paths, self.headers, self.script = [], [], [], []
        self.numbers = count(1)

    def answer(self, request):
        return self.script.pop(0) if self.script else "Done."

    def handle_error(self, request, client_address):
        """Tests hang up on purpose."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(request)
        server.paths.append(self.path)
        server.headers.append(self.headers)
        answer = server.answer(request)
        if isinstance(answer, int):
            return self._send(answer, json.dumps({"error": {"message": "Scripted failure."}}))
        number = next(server.numbers)
        text, calls = _text_and_calls(answer, number)
        if ":" in path or "/model/" in path or path.startswith("/api/"):
            shape = _converse if "/model/" in path else _gemini if ":" in path else _ollama
            return self._send(200, *shape(path, request, text, calls))
        if request.get("stream"):
            return self._send(200, "".join(events_of(path, answer, number)), "text/event-stream")
        whole, _ = _shape(path)(number, text, calls)
        counted = {"input_tokens": 1, "object": "response.input_tokens"}
        self._send(200, json.dumps(counted if path.endswith("_tokens") else whole))

    def _send(self, status, text, content_type="application/json"):
        body = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.send_header("x-amzn-requestid", "aws_1")
        self.end_headers()
        self.wfile.write(body)


def events_of(path, answer, number=1):
    """The server-sent events that stream an answer on a route of OpenAI's or Anthropic's."""
    for event in _shape(path)(number, *_text_and_calls(answer, number))[1]:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"


def _text_and_calls(answer, number):
    if isinstance(answer, str):
        return answer, []
    return "", [(f"call_{number}_{n}", *call) for n, call in enumerate(answer)]


def _shape(path):
    if path.endswith("/interactions"):
        return _interactions
    return _chat if "chat/" in path else _responses if "/responses" in path else _anthropic


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _chat(number, text, calls):
    head = {"id": f"chat_{number}", "created": 1, "model": "m"}
    made = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
        for key, name, arguments in calls
    ]
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text or None} | (
        {"tool_calls": made} if made else {}
    )
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(text) if half)]
    for index, call in enumerate(made):
        first, second = _halves(call["function"]["arguments"])
        opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
        deltas.append({"tool_calls": [opening]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    chunks = [head | {"object": "chat.completion.chunk", "choices": [each]} for each in choices]
    return head | {"object": "chat.completion", "choices": [choice]}, chunks


def _responses(number, text, calls):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    output = [
        {"type": "function_call", "call_id": key, "name": name, "arguments": _json(arguments)}
        for key, name, arguments in calls
    ] or [message | {"status": "completed"}]
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "m"}
    whole |= {"status": "completed", "output": output}
    events = [{"type": "response.created", "response": whole | {"output": []}}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item.get("id", "")}
        empty = item | ({"arguments": ""} if calls else {"content": [content[0] | {"text": ""}]})
        events.append({"type": "response.output_item.added", **at, "item": empty})
        kind = "function_call_arguments" if calls else "output_text"
        for half in _halves(item["arguments"] if calls else text):
            delta = {"content_index": 0, "delta": half, "logprobs": []}
            events.append({"type": f"response.{kind}.delta", **at, **delta})
        events.append({"type": "response.output_item.done", **at, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _anthropic(number, text, calls):
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m"}
    # A call whose name is a block's type stands for such a block, with these fields.
    blocks = [
        {"type": name, **arguments}
        if name in ("compaction", "server_tool_use")
        else {"type": "tool_use", "id": key, "name": name, "input": arguments}
        for key, name, arguments in calls
    ] or [{"type": "text", "text": text}]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        field, empty, kind, key = next(each for each in _DELTAS if each[0] in block)
        start = block | {field: empty}
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        for half in _halves(_json(block[field])):
            delta = {"type": kind, key: half}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events


def _interactions(number, text, calls):
    steps = [
        {"type": "function_call", "id": key, "name": name, "arguments": arguments}
        for key, name, arguments in calls
    ] or [{"type": "model_output", "content": [{"type": "text", "text": text}]}]
    head = {"id": f"int_{number}", "status": "requires_action" if calls else "completed"}
    events = [{"event_type": "interaction.created", "interaction": head}]
    for index, step in enumerate(steps):
        empty = step | {"arguments": {}} if calls else step
        events.append({"event_type": "step.start", "index": index, "step": empty})
        for half in _halves(_json(step["arguments"])) if calls else ():
            delta = {"type": "arguments_delta", "arguments": half}
            events.append({"event_type": "step.delta", "index": index, "delta": delta})
    events.append({"event_type": "interaction.completed", "interaction": head})
    return head | {"steps": steps}, events


def _gemini(path, request, text, calls):
    called = [{"functionCall": {"name": name, "args": given}} for _, name, given in calls]
    parts = [each | {"thoughtSignature": "c2ln"} for each in called] or [{"text": text}]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    answered = {"candidates": [candidate], "responseId": "gemini_1"}
    whole = json.dumps({"totalTokens": 1} if "count" in path else answered)
    return (f"data: {whole}\n\n", "text/event-stream") if ":stream" in path else (whole,)


def _converse(path, request, text, calls):
    used = [{"toolUse": {"toolUseId": k, "name": name, "input": given}} for k, name, given in calls]
    if path.endswith("-stream"):
        event = {"contentBlockIndex": 0, "delta": {"text": text}}
        return _aws_event("contentBlockDelta", event), "application/vnd.amazon.eventstream"
    message = {"role": "assistant", "content": used or [{"text": text}]}
    stop = "tool_use" if calls else "end_turn"
    return (json.dumps({"output": {"message": message}, "stopReason": stop, "inputTokens": 1}),)


def _aws_event(kind, event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event"))
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


def _ollama(path, request, text, calls):
    made = [{"function": {"name": name, "arguments": given}} for _, name, given in calls]
    message = {"role": "assistant", "content": text, "tool_calls": made}
    whole = {"message": message, "response": text, "embeddings": [[1.0]], "done": True}
    return json.dumps(whole) + "\n", "application/x-ndjson"
