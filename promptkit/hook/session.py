"""What the model of one coding session has been sent, kept from one prompt to the next."""

import json
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from attrs import evolve

from promptkit._base.disk_cache import DiskCache, default_folder
from promptkit.conversation.record import Addition, Record
from promptkit.hook.transcript import read_news

# No skill has this name.
_TOPIC = ""


class Session:
    def __init__(self, event: Mapping[str, Any], is_codex: bool) -> None:
        # A subagent has a history of its own, under its parent's session.
        ids = [str(event[key]) for key in ("session_id", "agent_id") if event.get(key)]
        self._name = " ".join(ids) if event.get("session_id") else None
        self._cache = DiskCache(default_folder() / "sessions")
        stored = self._cache.read(self._name) if self._name else None
        self._seen = int(stored["size"]) if stored else None
        self.news = read_news(event.get("transcript_path"), self._seen, is_codex)
        record = (stored and Record.from_json(stored["state"].tobytes())) or Record(started=True)
        # How long the transcript was when each skill came, and when the topic was set.
        self._offsets: dict[str, int] = {}
        if stored and "offsets" in stored:
            self._offsets = json.loads(stored["offsets"].tobytes())
        offsets, rewound = self._offsets, self.news.rewound
        record = _without(record, {n for n in offsets if any(offsets[n] in r for r in rewound)})
        self.record = record.compacted() if self.news.was_compacted else record

    def save(self, record: Record, has_new_topic: bool) -> None:
        if not self._name or (self._seen is None and not record.additions):
            return
        for each in record.additions:
            if each.turn >= 0:
                # The model loads skills during the turn before this one.
                offset = (self._seen or 0) if each.round else self.news.size
                names = [*(sent.name for sent in each.sent), *each.loaded, *each.listed]
                self._offsets |= dict.fromkeys(names, offset)
        if has_new_topic:
            self._offsets[_TOPIC] = self.news.size
        texts = {
            "state": record.as_held(keeps_system=True).to_json(),
            "offsets": json.dumps(self._offsets),
        }
        arrays = {key: np.frombuffer(text.encode(), np.uint8) for key, text in texts.items()}
        self._cache.write(self._name, {**arrays, "size": np.array(self.news.size)})


def _without(record: Record, gone: Set[str]) -> Record:
    def narrowed(each: Addition) -> Addition:
        return evolve(
            each,
            tokens=max(each.tokens - sum(s.tokens for s in each.sent if s.name in gone), 0),
            sent=tuple(sent for sent in each.sent if sent.name not in gone),
            listed=tuple(name for name in each.listed if name not in gone),
            loaded=tuple(name for name in each.loaded if name not in gone),
        )

    topic = () if _TOPIC in gone else record.topic
    return evolve(record, additions=tuple(map(narrowed, record.additions)), topic=topic)
