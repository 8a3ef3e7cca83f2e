"""Read what has happened since the last prompt from a Claude Code or Codex transcript file."""

import json
import mmap
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptkit._base.lazy import regex
from promptkit.formats import FORMATS
from promptkit.formats.transcript import Activity

# Only this much of its end is searched for tool calls, which keeps the hook quick.
_READ_BYTES = 2 * 1024 * 1024
# Quotes inside a transcript's text are escaped, so no message can imitate these. Codex does not
# say where a rollback leads, so that counts as a loss of everything too.
_COMPACTION = regex(
    rb'"(?:subtype": ?"compact_boundary"|isCompactSummary": ?true'
    rb'|type": ?"(?:compacted|thread_rolled_back)")'
)
_BY_THE_USER = regex(rb'"type": ?"user"')
_BY_THE_MODEL = regex(rb'"role": ?"assistant"|"type": ?"\w+_call"')


class News(NamedTuple):
    size: int
    # Whether the transcript was compacted, or replaced by another.
    was_compacted: bool
    activity: Activity
    # The offsets of the parts of the file that a rewind has taken out of the conversation.
    rewound: tuple[range, ...] = ()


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
        rewound = () if seen is None or is_codex else tuple(_rewound(text, seen))
        recent = text[max(seen or 0, size - _READ_BYTES) :]
    # What the model loaded before a compaction is gone.
    lines = _COMPACTION.split(recent)[-1].split(b"\n")
    key = "payload" if is_codex else "message"
    items = [_entry(line).get(key) for line in lines if _BY_THE_MODEL.search(line)]
    form = FORMATS["responses" if is_codex else "anthropic"]
    return News(size, was_compacted, form.activity(items, 0, None), rewound)


def _rewound(text: mmap.mmap, seen: int) -> Iterator[range]:
    """Claude Code keeps what is rewound, and gives the next prompt an earlier parent."""
    for found in _BY_THE_USER.finditer(text, seen):
        start, end = text.rfind(b"\n", 0, found.start()) + 1, text.find(b"\n", found.end())
        # The results of parallel calls have earlier parents too.
        if text.find(b'"tool_result"', start, end) >= 0:
            continue
        entry = _entry(text[start:end])
        kept = _offset_of(text, entry["parentUuid"], start) if "parentUuid" in entry else None
        if kept is not None:
            yield range(kept + 1, text.rfind(b'"uuid"', 0, start) + 1)


def _offset_of(text: mmap.mmap, uuid: object, before: int) -> int | None:
    if uuid is None:
        return -1
    spellings = (b'"uuid":%s%s' % (space, json.dumps(uuid).encode()) for space in (b"", b" "))
    offsets = (text.rfind(each, 0, before) for each in spellings)
    return next((offset for offset in offsets if offset >= 0), None)


def _entry(line: bytes) -> dict[str, Any]:
    """Empty for a damaged line, and for a subagent's."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) and not entry.get("isSidechain") else {}
