"""Parse the text of a skill, an agent, a rule or a command into plain fields.

The modules that do the work are imported late, since a start from the disk cache parses nothing.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptkit._base.files import FileProblem, Note
from promptkit._base.layouts import Dialect
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.syntax.values import Entry

LOST_POLICY = Note(
    "lost-policy",
    1,
    "this skill is always sent, so requests are refused until it loads or is removed.",
    "error",
)
_ALWAYS = regex(rb"""(?im)^[ \t]*always(?:Apply)?[ \t]*:[ \t]*["']?(?:true|yes|y|on|1)\b""")
_NAME = regex(rb"""(?im)^name[ \t]*:[ \t]*["']?([^"'\r\n]*)""")
_HEAD_BYTES = 8192


class ParsedFile(NamedTuple):
    """Depends on the file's text alone and holds only JSON values, so it can be cached."""

    fields: dict[str, Any]
    body_start: int
    key_lines: dict[str, int]
    notes: list[Note]

    def body_in(self, text: str) -> str:
        """The text after the frontmatter, without blank lines around it. An indent stays."""
        body = text[self.body_start :].rstrip()
        blank = len(body) - len(body.lstrip())
        return body[body.rfind("\n", 0, blank) + 1 :]


def parse_file(text: str, label: str) -> ParsedFile:
    """Parse a file of the kind "skill" or "agent". Raises FileProblem."""
    from promptkit.syntax.fields import agent_fields, skill_fields
    from promptkit.syntax.frontmatter import find_frontmatter, parse_frontmatter
    from promptkit.syntax.header import AGENT_KEYS, SKILL_KEYS, Header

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
    keys = SKILL_KEYS if label == "skill" else AGENT_KEYS
    entries, notes = parse_frontmatter(fenced.header, fenced.first_line, keys)
    header, body = Header(entries, keys, text), text[fenced.body_start :]
    fields = skill_fields(header, body) if label == "skill" else agent_fields(header, body)
    # Leaving out defaults keeps the cache small, and makes each skill quicker to build.
    filled = {key: value for key, value in fields.items() if value or _empty_matters(key, value)}
    return ParsedFile(filled, fenced.body_start, header.lines, notes + header.notes)


def says_always(data: bytes) -> bool:
    """In so many words, whether or not it parses."""
    return bool(_ALWAYS.search(_head(data)))


def stated_name(data: bytes) -> str:
    """The name in a text that may not parse."""
    found = _NAME.search(_head(data))
    return found[1].decode(errors="replace").strip() if found else ""


def _head(data: bytes) -> bytes:
    # UTF-16 has a zero beside each letter.
    return data[:_HEAD_BYTES].replace(b"\0", b"")


def _empty_matters(key: str, value: object) -> bool:
    return key == "user_invocable" or (key == "tools" and value is not None)


def parse_rule(text: str, dialect: Dialect) -> ParsedFile:
    """Parse another host's rule or command, which needs no frontmatter. Raises FileProblem."""
    from promptkit.syntax.fields import OPENS_WITH_A_KEY, RULE_KEYS, rule_fields
    from promptkit.syntax.frontmatter import Fenced, find_frontmatter, parse_frontmatter
    from promptkit.syntax.header import Header

    fenced = find_frontmatter(text) or Fenced("", 1, 0)
    if not fenced.body_start and OPENS_WITH_A_KEY.match(text):
        raise FileProblem("missing-fence", 'its keys need a line "---" above and below them.')
    entries: list[Entry] = []
    notes: list[Note] = []
    if re.search(r"^[ \t]*+[^#\s]", fenced.header, re.M):  # It has more than comments.
        entries, notes = parse_frontmatter(fenced.header, fenced.first_line, RULE_KEYS)
    header = Header(entries, RULE_KEYS, text)
    fields = rule_fields(header, text[fenced.body_start :], dialect)
    # Their hosts write and read "globs: *.ts" and the like, which is no YAML.
    notes = [note for note in notes + header.notes if note.code != "invalid-yaml"]
    return ParsedFile(fields, fenced.body_start, header.lines, notes)


def parse_definition(name: str, keys: object) -> dict[str, Any]:
    """The fields of one agent in Claude Code's `--agents` JSON, where `prompt` is the body."""
    from promptkit.syntax.fields import agent_fields
    from promptkit.syntax.header import AGENT_KEYS, Header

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
    return fields | {"name": name, "system_prompt": prompt}
