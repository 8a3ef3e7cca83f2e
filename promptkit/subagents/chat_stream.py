"""Assemble a reply from the chunks of a Chat Completions stream, in any server's dialect."""

import json
from collections.abc import Mapping
from typing import Any

from attrs import define, field, frozen

from promptkit.formats.content import get, identifier, parts_of
from promptkit.formats.transcript import ToolCall
from promptkit.subagents.replies import Reply, TokenUsage, is_complete, reported

# Where Gemini's thought signatures travel: at Google, and through LiteLLM.
_CALL_EXTRAS = ("extra_content", "provider_specific_fields")
# The keys of an OpenRouter reasoning detail that arrive in pieces.
_DETAIL_TEXTS = ("text", "summary")


@frozen
class Echo:
    """The keys that a server put on its message and on each call, and needs to see again."""

    message: dict[str, Any]
    calls: tuple[dict[str, Any], ...]

    def add_to(self, message: dict[str, Any]) -> None:
        message.update(self.message)
        for call, extras in zip(message.get("tool_calls", ()), self.calls, strict=False):
            call.update(extras)


@define
class _Call:
    index: Any
    id: str = ""
    name: str = ""
    arguments: str = ""
    extras: dict[str, Any] = field(factory=dict)
    # Only its name told it from the call before, and a closing chunk may repeat a name too.
    is_doubtful: bool = False

    @property
    def is_whole(self) -> bool:
        if not self.arguments.rstrip().endswith("}"):
            return False
        try:
            json.loads(self.arguments)
        except (ValueError, RecursionError):
            return False
        return True


class ChatStream:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._details: list[dict[str, Any]] = []
        self._extras: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._finish = ""
        self._has_refused = False
        self._usage: TokenUsage | None = None

    def add(self, chunk: Mapping[str, Any]) -> str:
        """Take in one chunk, and return the text that it adds to the answer."""
        self._usage = _usage(chunk.get("usage")) or self._usage
        choices = (each for each in parts_of(chunk.get("choices")) if not get(each, "index"))
        choice = next(choices, None)
        # A closing "stop" must not hide an earlier "length".
        if not self._finish or is_complete(self._finish):
            self._finish = str(get(choice, "finish_reason") or self._finish)
        delta = get(choice, "delta")
        self._add_reasoning(delta)
        for part in parts_of(get(delta, "tool_calls")):
            self._add_call_part(part)
        refusal = _text(get(delta, "refusal"))
        self._has_refused |= bool(refusal)
        self._text.append(_text(get(delta, "content")) + refusal)
        return self._text[-1]

    def reply(self, position: int) -> Reply:
        """`position` is the reply's place in its history, which keeps made-up ids apart."""
        if not self._finish:
            raise ConnectionError("the stream ended before the answer did")
        kept = [c for c in self._calls if c.arguments.strip() or (c.name and not c.is_doubtful)]
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(kept):
            key = call.id if call.id and call.id not in calls else f"call_{position}_{number}"
            calls[key] = ToolCall(key, call.name, call.arguments.strip() or "{}")
        extras = dict(self._extras)
        if self._reasoning:
            extras["reasoning_content"] = "".join(self._reasoning)
        if self._details:
            extras["reasoning_details"] = self._details
        has_extras = extras or any(call.extras for call in kept)
        reason = "refusal" if self._has_refused else self._finish
        return Reply(
            "assistant",
            "".join(self._text),
            tuple(calls.values()),
            is_error=not is_complete(reason),
            raw=Echo(extras, tuple(call.extras for call in kept)) if has_extras else None,
            stop_reason=reason,
            usage=self._usage,
        )

    def _add_reasoning(self, delta: Any) -> None:
        # DeepSeek wants the key back even when it was empty.
        if isinstance(reasoning := get(delta, "reasoning_content"), str):
            self._reasoning.append(reasoning)
        if extra := get(delta, "extra_content"):
            self._extras["extra_content"] = extra
        for detail in parts_of(get(delta, "reasoning_details")):
            if isinstance(detail, Mapping):
                self._add_detail(detail)

    def _add_detail(self, detail: Mapping[str, Any]) -> None:
        last = self._details[-1] if self._details else None
        is_same = last and all(last.get(key) == detail.get(key) for key in ("type", "index"))
        # Encrypted data comes whole, and a signature closes the text that it signs.
        if not last or not is_same or last.get("data") or last.get("signature"):
            self._details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = _text(last.get(key)) + _text(value) if key in _DETAIL_TEXTS else value

    def _add_call_part(self, part: Any) -> None:
        function = get(part, "function")
        arguments = get(function, "arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        key, name = identifier(get(part, "id")), identifier(get(function, "name"))
        piece = _Call(get(part, "index"), key or "", name or "", arguments)
        call = self._call_for(piece)
        call.id = call.id or piece.id
        call.name = piece.name or call.name
        call.arguments += piece.arguments
        call.extras |= {extra: get(part, extra) for extra in _CALL_EXTRAS if get(part, extra)}

    def _call_for(self, piece: _Call) -> _Call:
        """Servers repeat an index or omit it, and the same goes for ids and names."""
        candidates = [call for call in self._calls if piece.index in (None, call.index)]
        for call in candidates:
            if piece.id and piece.id == call.id:
                return call
        latest = candidates[-1] if candidates else None
        if latest and _continues(latest, piece):
            return latest
        is_doubtful = latest is not None and not piece.id and piece.name == latest.name
        self._calls.append(_Call(piece.index, is_doubtful=is_doubtful))
        return self._calls[-1]


def _continues(call: _Call, piece: _Call) -> bool:
    if piece.id:
        # A few servers make up a new id for each piece of the arguments.
        return bool(piece.arguments) and not piece.name and not call.is_whole
    if not (piece.name and call.name):
        return True
    return piece.name == call.name and (bool(call.id) or not call.is_whole)


def _text(content: Any) -> str:
    """Mistral sends a list of parts, with its thinking among them."""
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, Mapping) and content.get("type", "text") == "text":
        content = content.get("text")
    return content if isinstance(content, str) else ""


def _usage(usage: Any) -> TokenUsage | None:
    read = reported(get(usage, "prompt_tokens"))
    # Some servers count reasoning only in the total.
    rest = reported(get(usage, "total_tokens")) - read
    written = max(reported(get(usage, "completion_tokens")), rest)
    cached = reported(get(get(usage, "prompt_tokens_details"), "cached_tokens"))
    return TokenUsage(read, written, cached_tokens=cached) if read or written else None
