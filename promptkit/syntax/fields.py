"""Work out the fields of a skill or an agent from its frontmatter keys."""

from collections.abc import Iterator, Mapping
from typing import Any

from promptkit._base.files import FileProblem, Note
from promptkit.syntax.condition_keys import read_paths, read_when
from promptkit.syntax.header import Header, is_unclear_flag
from promptkit.syntax.permission_blocks import within_block
from promptkit.syntax.values import (
    as_flag,
    as_text,
    canonical_key,
    split_list,
    split_tools,
    user_lines,
)

_EXAMPLE_KEYS = ("user", "query", "prompt", "input", "request")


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
        tools, denied = within_block(tools, denied, entry, header.notes)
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
