"""Turn an opencode agent's `permission` block into tools that it may and may not have.

Nobody can be asked here, and a tool's arguments are not checked. So a tool stays only when every
use of it is allowed.
"""

import re
from collections.abc import Mapping
from typing import Any

from promptkit._base.files import Note
from promptkit.syntax.permissions import ToolLimit
from promptkit.syntax.values import Entry, RepeatedKeys, as_flag, as_text, split_tools

Tools = tuple[str, ...]
_EFFECTS = ("allow", "ask", "deny")
_EDITING = (
    "edit", "write", "patch", "apply_patch", "multiedit", "notebookedit", "edit_file", "write_file",
)  # fmt: skip
_SHELL = ("bash", "shell")
_DELEGATING = ("task", "subagent", "subagent_run")
_TOOLS_OF: dict[str, Tools] = {
    "edit": _EDITING,
    "read": ("read", "read_file"),
    "webfetch": ("webfetch", "web_fetch"),
    "websearch": ("websearch", "web_search"),
    **dict.fromkeys(_SHELL, _SHELL),
    **dict.fromkeys(_DELEGATING, _DELEGATING),
}


def within_block(
    tools: Tools | None, denied: Tools, entry: Entry, notes: list[Note]
) -> tuple[Tools | None, Tools]:
    """The agent's `tools` and `disallowed_tools`, narrowed by the block."""
    rules = _rules(entry.value)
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
            allowed = allowed if is_allowed else []
        elif not is_allowed:
            denied += names
        elif allowed is not None and is_whole:
            allowed += names
    if allowed is not None:
        own = allowed if tools is None else list(filter(ToolLimit(allowed).permits, tools))
        tools = tuple(dict.fromkeys(own))
    return tools, tuple(dict.fromkeys(denied))


def _rules(value: Any) -> list[tuple[str, bool, bool]] | None:
    """In order: an action, whether it is allowed, and whether that covers all of its uses."""
    if value is None or isinstance(value, RepeatedKeys):
        return [] if value is None else None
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
