"""Map frontmatter keys to the fields of a Skill or an Agent."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from promptkit.assets.entries import Entry, Note
from promptkit.assets.examples import user_lines
from promptkit.assets.reading import FileProblem
from promptkit.assets.values import as_flag, as_text, canonical_key, split_list, split_tools
from promptkit.errors import nearest

_SHARED_KEYS = {"name", "description", "tags", "triggers", "examples", "whentouse"}
SKILL_KEYS = frozenset(
    _SHARED_KEYS
    | {"version", "author", "prerequisites", "allowedtools", "metadata"}
    | {"disablemodelinvocation", "userinvocable"}
)
AGENT_KEYS = frozenset(
    _SHARED_KEYS
    | {"tools", "allowedtools", "disallowedtools", "model", "permissionmode", "color", "skills"}
)
_SYNONYMS = {"keywords": "tags", "tag": "tags", "trigger": "triggers", "tool": "tools"}
_EXAMPLE_KEYS = ("user", "query", "prompt", "input", "request")


class Header:
    """A file's keys in any spelling. Reading a key takes it out of `unread`."""

    def __init__(self, entries: list[Entry], known: frozenset[str]) -> None:
        self.notes: list[Note] = []
        self._known = known
        self._entries: dict[str, Entry] = {}
        self._read: set[str] = set()
        for entry in entries:
            self._add(entry)

    def _add(self, entry: Entry) -> None:
        name = canonical_key(entry.key)
        if earlier := self._entries.get(name):
            # "Tools:" beside "tools:" is more likely prose than a correction.
            prose = entry.key[:1].isupper() and not earlier.key[:1].isupper()
            entry, ignored = (earlier, entry) if prose else (entry, earlier)
            message = f'"{entry.key}" is given twice, and line {entry.line} wins. Remove one.'
            self.notes.append(Note("duplicate-key", ignored.line, message))
        self._entries[name] = entry

    @property
    def lines(self) -> dict[str, int]:
        return {name: entry.line for name, entry in self._entries.items()}

    def get(self, name: str) -> Any:
        self._read.add(name)
        return self._entries[name].value if name in self._entries else None

    def everywhere(self, name: str, vendors: bool = False) -> Iterator[Any]:
        """The key's values at the top level, under `metadata`, and under each vendor there."""
        names = [name, *(synonym for synonym, meant in _SYNONYMS.items() if meant == name)]
        yield from (self.get(spelling) for spelling in names if spelling in self._entries)
        metadata = self._entries.get("metadata")
        if metadata and isinstance(metadata.value, Mapping):
            below = [item for item in metadata.value.values() if isinstance(item, Mapping)]
            for level in [metadata.value, *(below if vendors else [])]:
                yield from (item for key, item in level.items() if canonical_key(key) in names)

    def text(self, name: str) -> str:
        return next(filter(None, map(as_text, list(self.everywhere(name)))), "")

    def items(self, name: str, vendors: bool = False) -> list[str]:
        lists = map(split_list, self.everywhere(name, vendors))
        return list(dict.fromkeys(item for items in lists for item in items))

    def flag(self, name: str, default: bool) -> bool:
        text = self.text(name)
        flag = as_flag(text) if text else default
        if flag is None:
            # Both flags restrict a skill, so a value that is unclear restricts it too.
            flag = not default
            message = f'"{text[:40]}" is neither true nor false; it counts as {str(flag).lower()}.'
            self.notes.append(Note("bad-value", self.lines.get(name, 1), message))
        return flag

    def unread(self) -> dict[str, Any]:
        extra = {}
        for name, entry in self._entries.items():
            if name not in self._read:
                extra[entry.key] = entry.value
                if (meant := _near_key(name[:40], self._known)) and meant not in self._entries:
                    message = f'the key "{entry.key}" has no effect. Did you mean "{meant}"?'
                    self.notes.append(Note("misspelt-key", entry.line, message))
        return extra


@lru_cache(maxsize=1024)
def _near_key(name: str, known: frozenset[str]) -> str | None:
    return None if name in known else nearest(name, sorted(known), cutoff=0.85)


def skill_fields(header: Header, body: str) -> dict[str, Any]:
    fields: dict[str, Any] = _shared_fields(header) | {
        "version": header.text("version") or None,
        "author": _author(header),
        "prerequisites": header.items("prerequisites"),
        "allowed_tools": split_tools(header.get("allowedtools")),
        "when_to_use": header.text("whentouse"),
        "disable_model_invocation": header.flag("disablemodelinvocation", False),
        "user_invocable": header.flag("userinvocable", True),
    }
    fields["examples"] += user_lines(fields["description"])
    return fields | {"extra": header.unread()}


def agent_fields(header: Header, body: str) -> dict[str, Any]:
    fields: dict[str, Any] = _shared_fields(header) | {
        "tools": _agent_tools(header),
        "disallowed_tools": _denied_tools(header),
        "model": as_text(header.get("model")).partition("\n")[0] or None,
        "permission_mode": as_text(header.get("permissionmode")) or None,
        "color": as_text(header.get("color")) or None,
        "skills": split_list(header.get("skills")),
    }
    if when := header.text("whentouse"):
        fields["description"] += f"\n{when}"
    dialogues = user_lines(fields["description"]) + user_lines(body)
    fields["examples"] = list(dict.fromkeys(fields["examples"] + dialogues))
    return fields | {"extra": header.unread()}


def _shared_fields(header: Header) -> dict[str, Any]:
    description = header.text("description")
    if not description:
        raise FileProblem(
            "no-description",
            'no description. Add "description:" to the frontmatter; '
            "promptkit matches queries against it.",
            header.lines.get("description", 1),
        )
    return {
        "name": " ".join(header.text("name").split()),
        "description": description,
        "tags": header.items("tags", vendors=True),
        "triggers": header.items("triggers", vendors=True),
        "examples": [text for value in header.everywhere("examples") for text in _examples(value)],
    }


def _author(header: Header) -> str | None:
    for value in list(header.everywhere("author")):
        named = value.get("name", value) if isinstance(value, Mapping) else value
        if text := as_text(named):
            return ", ".join(text.splitlines())
    return None


def _examples(value: object) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _examples(item)
    elif isinstance(value, Mapping):
        by_name = {canonical_key(key): item for key, item in value.items()}
        said = next((by_name[key] for key in _EXAMPLE_KEYS if key in by_name), value)
        yield from filter(None, [as_text(said)])
    elif text := as_text(value):
        yield from user_lines(text) or (
            line.removeprefix("- ") for line in text.split("\n") if line
        )


def _agent_tools(header: Header) -> tuple[str, ...] | None:
    """None inherits every tool. A key that is present but unclear grants none."""
    given = [*header.everywhere("tools"), *header.everywhere("allowedtools")]
    limits = [tools for tools in map(split_tools, given) if tools != ("*",)]
    if not limits:
        return None
    if not limits[0] and given[0] != []:
        message = 'the tool list names no tool, so the agent gets none. Write "tools: []" if meant.'
        header.notes.append(Note("no-tools", header.lines.get("tools", 1), message))
    return limits[0]


def _denied_tools(header: Header) -> tuple[str, ...]:
    # A map denies each of its keys, whatever the values say.
    listed = (
        list(v) if isinstance(v, Mapping) else v for v in header.everywhere("disallowedtools")
    )
    denied = tuple(tool for value in listed for tool in split_tools(value))
    switches = header.get("tools")
    if isinstance(switches, Mapping):
        denied += tuple(name for name, on in switches.items() if not as_flag(on) and name != "*")
    return denied
