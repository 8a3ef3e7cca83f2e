"""Look up a file's frontmatter keys in any spelling, and report those that are misspelt."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from promptkit._base.files import Note
from promptkit._base.lazy import regex
from promptkit.errors import nearest
from promptkit.syntax.condition_keys import is_prose
from promptkit.syntax.values import Entry, as_flag, as_text, canonical_key, split_list

_SHARED_KEYS = {"name", "description", "tags", "triggers", "examples", "whentouse"}
_SHARED_KEYS |= {"when", "paths", "template"}
SKILL_KEYS = frozenset(
    _SHARED_KEYS
    | {"version", "author", "prerequisites", "allowedtools", "metadata"}
    | {"disablemodelinvocation", "userinvocable", "always"}
)
AGENT_KEYS = frozenset(
    _SHARED_KEYS
    | {"tools", "allowedtools", "disallowedtools", "model", "permissionmode", "color", "skills"}
    | {"disablemodelinvocation", "permission", "permissions"}
)
_SYNONYMS = {"keywords": "tags", "tag": "tags", "trigger": "triggers", "tool": "tools"}
_SYNONYMS["userinvokable"] = "userinvocable"  # as Copilot once spelt it
_HOSTS_KEYS = {"license", "compatibility", "argumenthint", "context", "agent", "hooks"}
_NESTED_KEYS = {"when", "paths", "permission", "permissions"}
# Other hosts give `always` and `template` prose or a file's name, which this leaves alone.
_ATTEMPT_AT_A_FLAG = regex(r"\w++\W*+|(?:true|yes)\b.*", re.I | re.S)

# These resemble keys of ours, and are right where they come from.
_NO_MISSPELLINGS = {"mode", "modes", "models", "authors", "versions", "templates", "then"}
_NO_MISSPELLINGS |= {"disallowedtools", "toolset", "toolsets", "pools", "maths"}
# The keys that restrict, as a message spells them.
_LIMITS = (
    "when", "paths", "globs", "applyTo", "fileMatchPattern", "inclusion", "template", "tools",
    "allowedTools", "disallowedTools", "permission", "permissions", "disable-model-invocation",
    "user-invocable",
)  # fmt: skip
_LIMIT_SPELLINGS = {canonical_key(key): key for key in _LIMITS}
# A slip in one of these loses a limit or a policy.
_WEIGHTY_KEYS = (*_LIMIT_SPELLINGS, "always", "alwaysapply", "metadata")


@cache
def _spellings(name: str) -> tuple[str, ...]:
    return name, *(synonym for synonym, meant in _SYNONYMS.items() if meant == name)


class Header:
    """A file's keys in any spelling. Reading a key takes it out of `unread`."""

    def __init__(self, entries: list[Entry], known: frozenset[str], source: str = "") -> None:
        self.notes: list[Note] = []
        self._source = source
        self._known = known
        self._given = entries
        self._entries: dict[str, Entry] = {}
        self._read: set[str] = set()
        for entry in entries:
            self._add(entry)
        # The keys at the top level and under `metadata`. Most that are asked for are absent.
        self._names = {*self._entries, *map(canonical_key, self._keys_under_metadata())}
        self._check_limits()

    def _keys_under_metadata(self) -> Iterator[str]:
        for entry in self._given:
            if canonical_key(entry.key) == "metadata" and isinstance(entry.value, Mapping):
                yield from entry.value

    def _add(self, entry: Entry) -> None:
        name = canonical_key(entry.key)
        if earlier := self._entries.get(name):
            # "Tools:" beside "tools:" is more likely prose than a correction.
            prose = entry.key[:1].isupper() and not earlier.key[:1].isupper()
            ignored = earlier
            if prose:
                entry, ignored = earlier, entry
            message = f'"{entry.key}" is given twice, and line {entry.line} wins. Remove one.'
            self.notes.append(Note("duplicate-key", ignored.line, message))
        self._entries[name] = entry

    def _check_limits(self) -> None:
        for entry in self._find(self._misspells_limit):
            message = (
                f'the key "{entry.key}" looks like "{_lost_limit(entry, self._known)}", so no '
                "request gets this file. Correct its spelling, or give it another name."
            )
            self.notes.append(Note("misspelt-limit", entry.line, message, "error"))

    def _misspells_limit(self, entry: Entry) -> bool:
        return canonical_key(entry.key) not in _SYNONYMS and bool(_lost_limit(entry, self._known))

    @property
    def lines(self) -> dict[str, int]:
        return {name: entry.line for name, entry in self._entries.items()}

    def get(self, name: str) -> Any:
        self._read.add(name)
        return self._entries[name].value if name in self._entries else None

    def everywhere(self, name: str, *, vendors: bool = False) -> Iterator[Any]:
        """The key's values at the top level, under `metadata`, and under each vendor there."""
        names = _spellings(name)
        for spelling in names:
            if spelling in self._entries:
                yield self.get(spelling)
        metadata = self._entries.get("metadata")
        if metadata and isinstance(metadata.value, Mapping):
            below = [item for item in metadata.value.values() if isinstance(item, Mapping)]
            for level in [metadata.value, *(below if vendors else [])]:
                yield from (item for key, item in level.items() if canonical_key(key) in names)

    def text(self, name: str) -> str:
        # Listed first, so that each spelling counts as read.
        values = list(self.everywhere(name))
        return next(filter(None, map(as_text, values)), "") if values else ""

    def items(self, name: str, *, vendors: bool = False) -> list[str]:
        lists = map(split_list, self.everywhere(name, vendors=vendors))
        return list(dict.fromkeys(item for items in lists for item in items))

    def flag(self, name: str, *, default: bool) -> bool:
        text = self.text(name)
        flag = as_flag(text) if text else default
        if flag is None:
            # Each flag restricts, so a value that is unclear restricts too.
            flag = not default
            message = f'"{text[:40]}" is neither true nor false; it counts as {str(flag).lower()}.'
            self.notes.append(Note("bad-value", self.lines.get(name, 1), message))
        return flag

    def uses(self, name: str) -> list[Entry]:
        """Each use of the key, at the top level and under `metadata`. It stays in `unread`."""
        if name not in self._names:
            return []
        return self._find(lambda entry: canonical_key(entry.key) == name)

    def _find(self, is_wanted: Callable[[Entry], bool]) -> list[Entry]:
        found = []
        for number, entry in enumerate(self._given):
            if is_wanted(entry):
                found.append(self._with_unindented(entry, self._given[number + 1 : number + 2]))
            elif canonical_key(entry.key) == "metadata" and isinstance(entry.value, Mapping):
                inner = (Entry(*pair, entry.line) for pair in entry.value.items())
                found += map(self._at_own_line, filter(is_wanted, inner))
        return found

    def _at_own_line(self, entry: Entry) -> Entry:
        """A nested key comes with the line of the key that it stands under."""
        lines = enumerate(self._source.split("\n")[entry.line - 1 :], entry.line)
        key = re.compile(rf"""(?<![\w-]){re.escape(entry.key)}["']? *:""")
        return entry._replace(line=next((n for n, text in lines if key.search(text)), entry.line))

    def _with_unindented(self, entry: Entry, following: list[Entry]) -> Entry:
        """An empty key right above an unknown one is a mapping that lost its indent."""
        if entry.value is None and following and canonical_key(entry.key) in _NESTED_KEYS:
            name = canonical_key(following[0].key)
            if name not in SKILL_KEYS | AGENT_KEYS | _HOSTS_KEYS and name not in _SYNONYMS:
                return entry._replace(value=[{following[0].key: following[0].value}])
        return entry

    def switch(self, name: str) -> Entry | None:
        """The last at the top level wins, as for any key, and `metadata` comes after it."""
        entry = self._entries.get(name) or next(iter(self.uses(name)), None)
        if entry and as_flag(entry.value) is not None:
            self._read.add(name)
        return entry

    def is_always(self, name: str) -> bool:
        """A slip in the key or in its value must not keep a policy out of the prompt."""
        slips = self._find(lambda entry: _meant_key(canonical_key(entry.key), self._known) == name)
        entry = self.switch(name) or next(iter(slips), None)
        if entry is None or not (as_flag(entry.value) or is_unclear_flag(entry.value)):
            return False
        if entry in slips or is_unclear_flag(entry.value):
            message = f'"{entry.key}: {entry.value!s:.40}" counts as "{name}: true". Correct it.'
            self.notes.append(Note("bad-value", entry.line, message))
        return True

    def misspelling_of(self, name: str) -> Entry | None:
        for key, entry in self._entries.items():
            if _meant_key(key, self._known) == name:
                return entry
        return None

    def mark_read(self, name: str) -> None:
        self._read.add(name)

    def unread(self) -> dict[str, Any]:
        """The keys that no field took, as written. Those that look misspelt get a note."""
        extra = {}
        noted = {note.line for note in self.notes if note.code in ("misspelt-limit", "bad-value")}
        for name, entry in self._entries.items():
            if name not in self._read:
                extra[entry.key] = entry.value
                meant = _meant_key(name, self._known)
                if meant and meant not in self._entries and entry.line not in noted:
                    message = f'the key "{entry.key}" has no effect. Did you mean "{meant}"?'
                    self.notes.append(Note("misspelt-key", entry.line, message))
        return extra


def is_unclear_flag(value: object) -> bool:
    """Whether it looks like an attempt at true or false, and is neither."""
    is_attempt = isinstance(value, str) and _ATTEMPT_AT_A_FLAG.fullmatch(as_text(value))
    return bool(is_attempt) and as_flag(value) is None


@lru_cache(maxsize=1024)
def _meant_key(name: str, known: frozenset[str]) -> str | None:
    """The known key that a canonical one looks like a misspelling of."""
    from rapidfuzz.distance import OSA

    if name in known or name in _NO_MISSPELLINGS:
        return None
    # One slip is too large a share of a short key for it to count as near.
    for key in _WEIGHTY_KEYS:
        if key in known and OSA.distance(name, key, score_cutoff=1) == 1:
            return key
    # Another opening makes another word, as in "is-template" and "enable-model-invocation".
    alike = [key for key in sorted(known) if key not in _WEIGHTY_KEYS or key[0] == name[:1]]
    return nearest(name, alike, cutoff=0.85)


def _lost_limit(entry: Entry, known: frozenset[str]) -> str | None:
    """The key that the entry misspells, if its value would restrict something under that key."""
    name, value = canonical_key(entry.key), entry.value
    meant = "template" if name == "templates" else _meant_key(name, known)
    if meant == "metadata" and isinstance(value, Mapping):
        inner = known.intersection(map(canonical_key, value))
        return meant if inner & _LIMIT_SPELLINGS.keys() else None
    if meant not in _LIMIT_SPELLINGS:
        return None
    if meant == "when":
        restricts = not is_prose(value)
    elif meant == "template":
        restricts = as_flag(value) is True
    elif meant == "disablemodelinvocation":
        restricts = as_flag(value) is not False
    elif meant == "userinvocable":
        restricts = as_flag(value) is not True
    elif meant == "allowedtools":
        # On a skill, which has no `tools`, it only approves tools in advance.
        restricts = "tools" in known
    elif name == "path":
        # Many files say with this key where they lie.
        restricts = "*" in as_text(value)
    else:
        restricts = True
    return _LIMIT_SPELLINGS[meant] if restricts else None
