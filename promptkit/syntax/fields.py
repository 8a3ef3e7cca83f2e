"""Map frontmatter keys to the fields of a Skill or an Agent, and check their values."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Generic, NamedTuple
from unicodedata import normalize

from promptkit._base.files import FileProblem, Note
from promptkit._base.layouts import HOST_FOLDERS
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError, suggest
from promptkit.model import Agent, Asset, Skill
from promptkit.syntax.condition_keys import read_paths, read_when
from promptkit.syntax.misspellings import lost_limit, meant_key
from promptkit.syntax.permission_blocks import within_block
from promptkit.syntax.values import (
    Entry,
    as_flag,
    as_text,
    canonical_key,
    split_list,
    split_tools,
    user_lines,
)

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
_EXAMPLE_KEYS = ("user", "query", "prompt", "input", "request")

MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "inherit")
PERMISSION_MODES = (
    "default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan",
)  # fmt: skip
_KEBAB_CASE = regex(r"[^\W_]++(?:-[^\W_]++)*+")
# An ID, or a name as an editor shows it, such as "Large 2.5 (preview)".
_MODEL_ID = regex(r"(?=.*[\d/])[\w.:/@\[\]() -]+")
# Other hosts give `always` and `template` prose or a file's name, which this leaves alone.
_ATTEMPT_AT_A_FLAG = regex(r"\w++\W*+|(?:true|yes)\b.*", re.I | re.S)
_OTHER_HOSTS_AGENT_KEYS = {"mode", "permission", "handoffs", "target", "infer", "temperature"}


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
        self._check_limits()

    def _add(self, entry: Entry) -> None:
        name = canonical_key(entry.key)
        if earlier := self._entries.get(name):
            # "Tools:" beside "tools:" is more likely prose than a correction.
            prose = entry.key[:1].isupper() and not earlier.key[:1].isupper()
            entry, ignored = (earlier, entry) if prose else (entry, earlier)
            message = f'"{entry.key}" is given twice, and line {entry.line} wins. Remove one.'
            self.notes.append(Note("duplicate-key", ignored.line, message))
        self._entries[name] = entry

    def _check_limits(self) -> None:
        for entry in self._uses(self._misspells_limit):
            message = (
                f'the key "{entry.key}" looks like "{lost_limit(entry, self._known)}", so no '
                "request gets this file. Correct its spelling, or give it another name."
            )
            self.notes.append(Note("misspelt-limit", entry.line, message, "error"))

    def _misspells_limit(self, entry: Entry) -> bool:
        return canonical_key(entry.key) not in _SYNONYMS and bool(lost_limit(entry, self._known))

    @property
    def lines(self) -> dict[str, int]:
        return {name: entry.line for name, entry in self._entries.items()}

    def get(self, name: str) -> Any:
        self._read.add(name)
        return self._entries[name].value if name in self._entries else None

    def everywhere(self, name: str, vendors: bool = False) -> Iterator[Any]:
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
        return next(filter(None, map(as_text, list(self.everywhere(name)))), "")

    def items(self, name: str, vendors: bool = False) -> list[str]:
        lists = map(split_list, self.everywhere(name, vendors))
        return list(dict.fromkeys(item for items in lists for item in items))

    def flag(self, name: str, default: bool, keep: bool = False) -> bool:
        """With `keep`, the key stays in `unread`."""
        text = self.text(name)
        if keep:
            self._read.discard(name)
        flag = as_flag(text) if text else default
        if flag is None:
            # Each flag restricts, so a value that is unclear restricts too.
            flag = not default
            message = f'"{text[:40]}" is neither true nor false; it counts as {str(flag).lower()}.'
            self.notes.append(Note("bad-value", self.lines.get(name, 1), message))
        return flag

    def kept(self, name: str) -> list[Entry]:
        """Each use of the key, at the top level and under `metadata`. It stays in `unread`."""
        return self._uses(lambda entry: canonical_key(entry.key) == name)

    def _uses(self, is_wanted: Callable[[Entry], bool]) -> list[Entry]:
        found = []
        for number, entry in enumerate(self._given):
            if is_wanted(entry):
                found.append(self._with_unindented(entry, self._given[number + 1 : number + 2]))
            elif isinstance(entry.value, Mapping) and canonical_key(entry.key) == "metadata":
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
        return self._entries.get(name) or next(iter(self.kept(name)), None)

    def is_always(self, name: str) -> bool:
        """A slip in the key or in its value must not keep a policy out of the prompt."""
        slips = self._uses(lambda entry: meant_key(canonical_key(entry.key), self._known) == name)
        entry = self.switch(name) or next(iter(slips), None)
        if entry is None or not (as_flag(entry.value) or _is_unclear(entry.value)):
            return False
        if entry in slips or _is_unclear(entry.value):
            message = f'"{entry.key}: {entry.value!s:.40}" counts as "{name}: true". Correct it.'
            self.notes.append(Note("bad-value", entry.line, message))
        return True

    def misspelling_of(self, name: str) -> Entry | None:
        unknown = (pair for pair in self._entries.items() if pair[0] not in self._known)
        return next((e for key, e in unknown if meant_key(key, self._known) == name), None)

    def unread(self) -> dict[str, Any]:
        extra = {}
        noted = {note.line for note in self.notes if note.code in ("misspelt-limit", "bad-value")}
        for name, entry in self._entries.items():
            if name not in self._read:
                extra[entry.key] = entry.value
                meant = meant_key(name, self._known)
                if meant and meant not in self._entries and entry.line not in noted:
                    message = f'the key "{entry.key}" has no effect. Did you mean "{meant}"?'
                    self.notes.append(Note("misspelt-key", entry.line, message))
        return extra


def skill_fields(header: Header, body: str, description: str = "") -> dict[str, Any]:
    """`description` serves where the file gives none."""
    fields: dict[str, Any] = _shared_fields(header, body, description) | {
        "version": header.text("version") or None,
        "author": _author(header),
        "prerequisites": header.items("prerequisites"),
        "allowed_tools": split_tools(header.get("allowedtools")),
        "when_to_use": header.text("whentouse"),
        "disable_model_invocation": header.flag("disablemodelinvocation", False),
        "user_invocable": header.flag("userinvocable", True),
        "always": header.is_always("always"),
    }
    fields["examples"] += user_lines(fields["description"])
    return fields | {"extra": header.unread()}


def agent_fields(header: Header, body: str) -> dict[str, Any]:
    fields: dict[str, Any] = _shared_fields(header, body) | {
        "tools": _agent_tools(header),
        "disallowed_tools": _denied_tools(header),
        "model": as_text(header.get("model")).partition("\n")[0] or None,
        "permission_mode": as_text(header.get("permissionmode")) or None,
        "color": as_text(header.get("color")) or None,
        "skills": split_list(header.get("skills")),
        "disable_model_invocation": _is_manual(header),
    }
    for entry in (*header.kept("permission"), *header.kept("permissions")):
        limits = fields["tools"], fields["disallowed_tools"]
        fields["tools"], fields["disallowed_tools"] = within_block(*limits, entry, header.notes)
    if when := header.text("whentouse"):
        fields["description"] += f"\n{when}"
    dialogues = user_lines(fields["description"]) + user_lines(body)
    fields["examples"] = list(dict.fromkeys(fields["examples"] + dialogues))
    return fields | {"extra": header.unread()}


def _is_manual(header: Header) -> bool:
    """Copilot's older spelling is `infer: false`, and opencode switches off with `disable`."""
    said = [as_flag(entry.value) is False for entry in header.kept("infer")]
    said += [as_flag(e.value) is True for key in ("disable", "disabled") for e in header.kept(key)]
    return header.flag("disablemodelinvocation", False, keep=True) or any(said)


def _shared_fields(header: Header, body: str, default_description: str = "") -> dict[str, Any]:
    description = header.text("description") or default_description
    if not description and (typo := header.misspelling_of("description")):
        message = f'no description, since the key "{typo.key}" is misspelt. Write "description".'
        raise FileProblem("no-description", message, typo.line)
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
        "when": read_when(header.kept("when"), header.notes),
        "paths": read_paths(header.kept("paths"), header.notes),
        "template": _is_template(header, body),
    }


def _is_template(header: Header, body: str) -> bool:
    entry = header.switch("template")
    # Sent as it stands, the body would show each user the branches that are meant for others.
    if entry and _is_unclear(entry.value) and "{%" in body:
        message = f'"{entry.key}" is neither true nor false, so no request gets this file.'
        header.notes.append(Note("bad-value", entry.line, message, "error"))
    return bool(entry and as_flag(entry.value))


def _is_unclear(value: object) -> bool:
    is_attempt = isinstance(value, str) and _ATTEMPT_AT_A_FLAG.fullmatch(as_text(value))
    return bool(is_attempt) and as_flag(value) is None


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
    if not limits[0] and isinstance(given[0], Mapping) and given[0]:
        message = "no tool is switched on, so the agent gets none. Switch on those that it needs."
        header.notes.append(Note("no-tools", header.lines.get("tools", 1), message))
    elif not limits[0] and given[0] != []:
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


class Kind(NamedTuple, Generic[Asset]):
    """All that differs between loading skills and loading agents."""

    label: str
    build: type[Asset]
    keys: frozenset[str]
    read_fields: Callable[[Header, str], dict[str, Any]]


SKILL = Kind("skill", Skill, SKILL_KEYS, skill_fields)
AGENT = Kind("agent", Agent, AGENT_KEYS, agent_fields)


def agents_from_definitions(definitions: Mapping[str, Any]) -> list[Agent]:
    """Agents from Claude Code's `--agents` JSON: names mapped to keys, `prompt` as the body."""
    agents = []
    for name, keys in definitions.items():
        if not isinstance(keys, Mapping):
            raise ConfigError(
                f'The agent "{name}" must be an object, such as '
                '{"description": "When to use it", "prompt": "Its system prompt"}.'
            )
        entries = [Entry(key, value, 1) for key, value in keys.items() if value is not None]
        header = Header(entries, AGENT_KEYS)
        prompt = header.text("prompt") or header.text("systemprompt")
        try:
            fields = agent_fields(header, prompt)
        except FileProblem as problem:
            raise ConfigError(f'The agent "{name}" needs a "description".') from problem
        for note in header.notes:
            if note.severity == "error" or note.code == "bad-paths":
                raise ConfigError(f'In the agent "{name}", {note.message}')
        fields.update(name=name, system_prompt=prompt)
        agents.append(Agent(**fields))
    return agents


def is_kebab_case(name: str) -> bool:
    return bool(_KEBAB_CASE.fullmatch(name)) and name == name.lower()


def kebab_case(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower())) or "my-name"


def check_asset(asset: Skill | Agent, lines: Mapping[str, int]) -> Iterator[Note]:
    """Warnings about values that load as written, but that other hosts may refuse."""
    is_foreign = isinstance(asset, Agent) and is_another_hosts(asset)
    if not is_foreign and not all(map(is_kebab_case, asset.name.split(":"))):
        message = f'the name "{asset.name}" is not kebab-case. Write "{kebab_case(asset.name)}".'
        yield Note("name-style", lines.get("name", 1), message)
    if isinstance(asset, Agent):
        yield from () if is_foreign else _check_agent(asset, lines)
    elif asset.path and "name" in lines and not _matches_folder(asset.name, asset.path.parts[-2]):
        message = f'the name "{asset.name}" differs from its folder. Rename one of them.'
        yield Note("name-folder", lines["name"], message)


def _matches_folder(name: str, folder: str) -> bool:
    return normalize("NFC", folder) in (name, name.rpartition(":")[2], name.replace(":", "-"))


def is_another_hosts(agent: Agent) -> bool:
    """Whether it was written for a host with its own kinds of name, model, colour and tool."""
    if not _OTHER_HOSTS_AGENT_KEYS.isdisjoint(map(canonical_key, agent.extra)):
        return True
    if agent.path is None:
        return False
    hosts = HOST_FOLDERS.intersection(agent.path.parts[-4:]) - {".claude", ".agents"}
    return bool(hosts) or agent.path.name.lower().endswith((".agent.md", ".chatmode.md"))


def _check_agent(agent: Agent, lines: Mapping[str, int]) -> Iterator[Note]:
    if agent.model and agent.model not in MODEL_ALIASES and not _MODEL_ID.fullmatch(agent.model):
        message = (
            f'the model "{agent.model}" is neither a model ID nor one of '
            f"{', '.join(MODEL_ALIASES)}.{suggest(agent.model, MODEL_ALIASES)}"
        )
        yield Note("unknown-model", lines.get("model", 1), message)
    if agent.permission_mode and agent.permission_mode not in PERMISSION_MODES:
        message = (
            f'the permission mode "{agent.permission_mode}" is not one of '
            f"{', '.join(PERMISSION_MODES)}.{suggest(agent.permission_mode, PERMISSION_MODES)}"
        )
        yield Note("unknown-permission-mode", lines.get("permissionmode", 1), message)
