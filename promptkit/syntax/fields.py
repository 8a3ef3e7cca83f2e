"""Work out the fields of a skill, an agent, a rule or a command from its frontmatter keys."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from promptkit._base.files import FileProblem, Note
from promptkit._base.layouts import Dialect
from promptkit._base.lazy import regex
from promptkit.syntax.condition_keys import read_paths, read_when
from promptkit.syntax.header import SKILL_KEYS, Header, is_unclear_flag
from promptkit.syntax.permissions import ToolLimit
from promptkit.syntax.values import (
    Entry,
    RepeatedKeys,
    as_flag,
    as_text,
    canonical_key,
    is_kebab_case,
    split_list,
    split_tools,
    user_lines,
)

_EXAMPLE_KEYS = ("user", "query", "prompt", "input", "request")

_PATTERN_KEYS = ("globs", "applyto", "filematchpattern")
RULE_KEYS = SKILL_KEYS | {*_PATTERN_KEYS, "alwaysapply", "trigger", "inclusion"}
OPENS_WITH_A_KEY = regex(r"\W*+(?:description|globs|alwaysApply|applyTo|paths|trigger|inclusion):")
# Windsurf's `trigger` and Kiro's `inclusion`.
_MODES = {
    "always": "always",
    "alwayson": "always",
    "glob": "paths",
    "filematch": "paths",
    "auto": "description",
    "modeldecision": "description",
    "manual": "manual",
}
_EVERY_FILE = {"*", "**", "**/*"}
_FIRST_WORDS = regex(r"^[#>* \t-]*+(\w.*)", re.M)
_DESCRIPTION_CHARACTERS = 200

Tools = tuple[str, ...]
_EFFECTS = ("allow", "ask", "deny")
_EDITING = (
    "edit", "write", "patch", "apply_patch", "multiedit", "notebookedit", "edit_file", "write_file",
)  # fmt: skip
_SHELL = ("bash", "shell")
_DELEGATING = ("task", "subagent", "subagent_run")
# The tools that each action of a `permission` block stands for.
_TOOLS_OF: dict[str, Tools] = {
    "edit": _EDITING,
    "read": ("read", "read_file"),
    "webfetch": ("webfetch", "web_fetch"),
    "websearch": ("websearch", "web_search"),
    **dict.fromkeys(_SHELL, _SHELL),
    **dict.fromkeys(_DELEGATING, _DELEGATING),
}


def skill_fields(header: Header, body: str, description: str = "") -> dict[str, Any]:
    """`description` serves where the file gives none."""
    fields: dict[str, Any] = _shared_fields(header, body, description) | {
        "version": header.text("version") or None,
        "author": _author(header),
        "prerequisites": header.items("prerequisites"),
        "allowed_tools": split_tools(header.get("allowedtools")),
        "when_to_use": header.text("whentouse"),
        "disable_model_invocation": header.flag("disablemodelinvocation", default=False),
        "user_invocable": header.flag("userinvocable", default=True),
        "always": header.is_always("always"),
    }
    fields["examples"] += user_lines(fields["description"])
    return fields | {"extra": header.unread()}


def agent_fields(header: Header, body: str) -> dict[str, Any]:
    fields = _shared_fields(header, body)
    tools, denied = _agent_tools(header), _denied_tools(header)
    fields |= {
        "model": as_text(header.get("model")).partition("\n")[0] or None,
        "permission_mode": as_text(header.get("permissionmode")) or None,
        "color": as_text(header.get("color")) or None,
        "skills": split_list(header.get("skills")),
        "disable_model_invocation": _is_manual(header),
    }
    for entry in (*header.uses("permission"), *header.uses("permissions")):
        tools, denied = _within_permissions(tools, denied, entry, header.notes)
    fields |= {"tools": tools, "disallowed_tools": denied}
    if when := header.text("whentouse"):
        fields["description"] += f"\n{when}"
    dialogues = user_lines(fields["description"]) + user_lines(body)
    fields["examples"] = list(dict.fromkeys(fields["examples"] + dialogues))
    return fields | {"extra": header.unread()}


def _is_manual(header: Header) -> bool:
    """Copilot's older spelling is `infer: false`, and opencode switches off with `disable`."""
    said = [as_flag(entry.value) is False for entry in header.uses("infer")]
    said += [as_flag(e.value) is True for key in ("disable", "disabled") for e in header.uses(key)]
    return header.flag("disablemodelinvocation", default=False) or any(said)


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
    fields = {
        "name": " ".join(header.text("name").split()),
        "description": description,
        "tags": header.items("tags", vendors=True),
        "triggers": header.items("triggers", vendors=True),
        "examples": [text for value in header.everywhere("examples") for text in _examples(value)],
        "when": read_when(header.uses("when"), header.notes),
        "paths": read_paths(header.uses("paths"), header.notes),
        "template": _is_template(header, body),
    }
    # What is no condition, such as a sentence under `when`, is kept like an unknown key.
    for name in ("when", "paths"):
        if fields[name]:
            header.mark_read(name)
    return fields


def _is_template(header: Header, body: str) -> bool:
    entry = header.switch("template")
    # Sent as it stands, the body would show each user the branches that are meant for others.
    if entry and is_unclear_flag(entry.value) and "{%" in body:
        message = f'"{entry.key}" is neither true nor false, so no request gets this file.'
        header.notes.append(Note("bad-value", entry.line, message, "error"))
    return bool(entry and as_flag(entry.value))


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
        lines = [line.removeprefix("- ") for line in text.split("\n") if line]
        yield from user_lines(text) or lines


def _agent_tools(header: Header) -> Tools | None:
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


def _denied_tools(header: Header) -> Tools:
    denied: Tools = ()
    for value in header.everywhere("disallowedtools"):
        # A map denies each of its keys, whatever the values say.
        denied += split_tools(list(value) if isinstance(value, Mapping) else value)
    switches = header.get("tools")
    if isinstance(switches, Mapping):
        denied += tuple(name for name, on in switches.items() if not as_flag(on) and name != "*")
    return denied


def _within_permissions(
    tools: Tools | None, denied: Tools, entry: Entry, notes: list[Note]
) -> tuple[Tools | None, Tools]:
    """The agent's `tools` and `disallowed_tools`, narrowed by opencode's `permission` block.

    Nobody can be asked here, and a tool's arguments are not checked. So a tool stays only when
    every use of it is allowed.
    """
    rules = _permission_rules(entry.value)
    # Other programs give the plural their own meanings.
    is_plural = entry.key.lower().endswith("s")
    if is_plural and not re.search(r"\b(?:ask|deny)\b", str(entry.value), re.I):
        return tools, denied
    if rules is None:
        message = (
            f'"{entry.key}" cannot be understood, so the agent gets no tools. Write indented '
            'lines such as "edit: deny", and put quotes around "*".'
        )
        notes.append(Note("no-tools", entry.line, message))
        return (), denied
    allowed: list[str] | None = None
    for action, is_allowed, is_whole in rules:
        names = _TOOLS_OF.get(action.lower(), (action,))
        if action == "*":
            if not is_allowed:
                allowed = []
        elif not is_allowed:
            denied += names
        elif allowed is not None and is_whole:
            allowed += names
    if allowed is not None:
        own = allowed if tools is None else list(filter(ToolLimit(allowed).permits, tools))
        tools = tuple(dict.fromkeys(own))
    return tools, tuple(dict.fromkeys(denied))


def _permission_rules(value: Any) -> list[tuple[str, bool, bool]] | None:
    """In order: an action, whether it is allowed, and whether that covers all of its uses."""
    if value is None:
        return []
    if isinstance(value, RepeatedKeys):
        return None
    if isinstance(value, str | bool):
        word = as_text(value).lower()
        return [("*", word == "allow", True)] if word in _EFFECTS else None
    if isinstance(value, Mapping):
        return [rule for action, uses in value.items() for rule in _of_action(str(action), uses)]
    if isinstance(value, list) and all(isinstance(e, Mapping) and "action" in e for e in value):
        return [
            (as_text(e["action"]), _allows(e.get("effect")), e.get("resource", "*") == "*")
            for e in value
        ]
    return None


def _of_action(action: str, uses: Any) -> list[tuple[str, bool, bool]]:
    if action.lower() in _EFFECTS:  # Claude Code's form: "deny: [Bash]"
        return [(tool, action.lower() == "allow", True) for tool in split_tools(uses)]
    if isinstance(uses, Mapping) and not isinstance(uses, RepeatedKeys):
        return [(action, _allows(effect), pattern == "*") for pattern, effect in uses.items()]
    return [(action, _allows(uses), True)]


def _allows(effect: object) -> bool:
    return as_flag(effect) is True


def rule_fields(header: Header, body: str, dialect: Dialect) -> dict[str, Any]:
    """Another host's rule or command as a skill, with its way of being chosen as one of ours."""
    is_described = bool(header.text("description"))
    opening = _FIRST_WORDS.search(body) or re.search(r"(\S.*)", body)
    if not (is_described or opening):
        raise FileProblem("no-description", "the file is empty. Write its text, or remove it.")
    said = None if dialect == "command" else _stated_mode(header)
    first_words = opening[1][:_DESCRIPTION_CHARACTERS].strip() if opening else ""
    fields = skill_fields(header, body, description=first_words)
    # Their hosts go by the file's name. This one is a label, such as "Python Standards".
    if fields["name"] and not is_kebab_case(fields["name"]):
        fields["extra"]["name"] = fields.pop("name")
    entries = [entry for key in _PATTERN_KEYS for entry in header.uses(key)]
    fields["paths"] += read_paths(entries, header.notes)
    fields["triggers"] = [each for each in fields["triggers"] if canonical_key(each) not in _MODES]
    mode = said or _implied_mode(header, fields, dialect, is_described)
    is_manual = fields["disable_model_invocation"] or mode == "manual"
    is_manual = is_manual or (mode == "paths" and not fields["paths"])
    return fields | {
        "always": fields["always"] or (mode == "always" and not is_manual),
        "disable_model_invocation": is_manual,
        "paths": fields["paths"] if mode == "paths" else (),
    }


def _stated_mode(header: Header) -> str | None:
    for entry in (*header.uses("trigger"), *header.uses("inclusion")):
        word = as_text(entry.value)
        if mode := _MODES.get(canonical_key(word)):
            return mode
        if word:
            message = f'"{word[:40]}" is no known {entry.key}, so this comes only when called.'
            header.notes.append(Note("bad-value", entry.line, message))
            return "manual"
    return "always" if header.is_always("alwaysapply") else None


def _implied_mode(
    header: Header, fields: dict[str, Any], dialect: Dialect, is_described: bool
) -> str:
    keys = header.lines
    if dialect == "command" and "disablemodelinvocation" not in keys:
        return "manual"
    if fields["paths"]:
        is_for_all = "applyto" in keys and _EVERY_FILE.issuperset(fields["paths"])
        return "always" if is_for_all else "paths"
    # Patterns that could not be read must not turn into "every prompt".
    if dialect == "standing" and keys.keys().isdisjoint({"paths", "alwaysapply", *_PATTERN_KEYS}):
        return "always"
    return "description" if is_described or dialect == "command" else "manual"
