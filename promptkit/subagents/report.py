"""What a parent is told about a child that has ended."""

from collections.abc import Iterable, Iterator

from promptkit.formats.transcript import ToolCall
from promptkit.subagents.trace import NO_TEXT, Trace

MAX_FOUND_CHARACTERS = 8_000
_RESULT_CHARACTERS = 2_000
_ARGUMENT_CHARACTERS = 200


def report(trace: Trace, fixed_tools: Iterable[str]) -> str:
    parts = [f"The subagent failed. {trace.error}" if trace.error else "", trace.output]
    if not trace.success and (found := _latest(list(_found(trace)))):
        parts += ["What it had found before that:", *found]
    lacking = [f"{name} ({trace.withheld[name]})" for name in fixed_tools if name in trace.withheld]
    if lacking:
        parts.append(f"[The subagent did not get: {', '.join(lacking)}.]")
    return "\n\n".join(filter(None, parts))


def _found(trace: Trace) -> Iterator[str]:
    """Its earlier notes and its tools' results, since many models write nothing until the end."""
    calls: dict[str, ToolCall] = {}
    for message in trace.messages:
        calls |= {call.id: call for call in message.calls}
        text = message.text.strip()
        if message.role == "assistant" and text != NO_TEXT and text not in trace.output:
            yield _clipped(text, _RESULT_CHARACTERS)
        elif message.role == "tool" and not message.is_error:
            call = calls[message.call_id]
            arguments = _clipped(str(call.arguments), _ARGUMENT_CHARACTERS)
            yield f"{call.name} {arguments} returned:\n{_clipped(text, _RESULT_CHARACTERS)}"


def _latest(entries: list[str]) -> list[str]:
    """A child exists to keep bulk out of its parent's history."""
    room = MAX_FOUND_CHARACTERS
    for number in reversed(range(len(entries))):
        room -= len(entries[number])
        if room < 0:
            return [f"[Earlier steps left out: {number + 1}.]", *entries[number + 1 :]]
    return entries


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
