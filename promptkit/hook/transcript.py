"""Read what has happened since the last prompt from a Claude Code or Codex transcript file."""

import json
import mmap
import os
from typing import Any, NamedTuple

from promptkit._base.lazy import regex
from promptkit.formats import FORMATS
from promptkit.formats.content import get
from promptkit.formats.transcript import Activity

# Only this much of its end is searched for tool calls, which keeps the hook quick.
_READ_BYTES = 2 * 1024 * 1024
# Quotes inside a transcript's text are escaped, so no message can imitate these.
_COMPACTION = regex(
    rb'"(?:subtype": ?"compact_boundary"|isCompactSummary": ?true|type": ?"compacted")'
)
_BY_THE_MODEL = regex(rb'"role": ?"assistant"|"type": ?"\w+_call"')


class News(NamedTuple):
    size: int
    # Whether the transcript was compacted, or replaced by another.
    was_compacted: bool
    activity: Activity


def read_news(transcript: object, seen: int | None, is_codex: bool) -> News:
    """What the file has gained after `seen` bytes."""
    if not isinstance(transcript, str) or not os.path.isfile(transcript):
        return News(seen or 0, False, Activity())
    size = os.path.getsize(transcript)
    if size <= (seen or 0):
        return News(size, size < (seen or 0), Activity())
    with (
        open(transcript, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        was_compacted = seen is not None and _COMPACTION.search(text, seen) is not None
        recent = text[max(seen or 0, size - _READ_BYTES) :]
    # What the model loaded before a compaction is gone.
    lines = _COMPACTION.split(recent)[-1].split(b"\n")
    items = [_item(line, is_codex) for line in lines if _BY_THE_MODEL.search(line)]
    form = FORMATS["responses" if is_codex else "anthropic"]
    return News(size, was_compacted, form.activity(items, 0, None))


def _item(line: bytes, is_codex: bool) -> Any:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return None if get(entry, "isSidechain") else get(entry, "payload" if is_codex else "message")
