"""From the text of one file, or one JSON definition, to the fields of its asset."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple

from attrs import frozen

from promptkit.assets.entries import Entry, Note
from promptkit.assets.fences import find_frontmatter
from promptkit.assets.fields import AGENT_KEYS, SKILL_KEYS, Header, agent_fields, skill_fields
from promptkit.assets.model import Agent, Asset, Skill
from promptkit.assets.reading import FileProblem
from promptkit.errors import ConfigError


@frozen
class Kind(Generic[Asset]):
    """All that differs between loading skills and loading agents."""

    label: str
    build: type[Asset]
    keys: frozenset[str]
    read_fields: Callable[[Header, str], dict[str, Any]]


SKILL = Kind("skill", Skill, SKILL_KEYS, skill_fields)
AGENT = Kind("agent", Agent, AGENT_KEYS, agent_fields)


class ParsedFile(NamedTuple):
    """Depends on the file's text alone and holds only JSON values, so it can be cached."""

    fields: dict[str, Any]
    body_start: int
    key_lines: dict[str, int]
    notes: list[Note]


def parse_file(text: str, kind: Kind[Asset]) -> ParsedFile:
    # Imported late: a start from the disk cache has no YAML to parse.
    from promptkit.assets.frontmatter import parse_frontmatter

    fenced = find_frontmatter(text)
    if fenced is None:
        # Keys on the first lines mean that the fence is mistyped or missing.
        opening = "\n".join(text[:500].strip().split("\n")[:2])
        has_keys = re.search(r"^\W{0,2}(?:name|description)\W?:", opening, re.M | re.I)
        raise FileProblem(
            "missing-fence" if has_keys else "no-frontmatter",
            'no frontmatter, so no description. Start the file with a line "---", '
            'then "description: ...", then another "---".',
        )
    entries, notes = parse_frontmatter(fenced.header, fenced.first_line, kind.keys)
    header = Header(entries, kind.keys)
    fields = kind.read_fields(header, text[fenced.body_start :])
    filled = {key: value for key, value in fields.items() if value or _empty_matters(key, value)}
    return ParsedFile(filled, fenced.body_start, header.lines, notes + header.notes)


def _empty_matters(key: str, value: object) -> bool:
    return key == "user_invocable" or (key == "tools" and value is not None)


def body_of(text: str, parsed: ParsedFile) -> str:
    """The text after the frontmatter. Blank lines around it go; the first line's indent stays."""
    body = text[parsed.body_start :].rstrip()
    blank = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, blank) + 1 :]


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
        fields.update(name=name, system_prompt=prompt)
        agents.append(Agent(**fields))
    return agents
