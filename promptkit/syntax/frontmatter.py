"""Find a file's frontmatter, parse it as YAML, and recover it key by key when it is not."""

import re
import textwrap
import unicodedata
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from promptkit._base.files import FileProblem, Note
from promptkit._base.lazy import regex
from promptkit.syntax.condition_keys import is_prose, resembles_condition
from promptkit.syntax.values import Entry, canonical_key, closed_examples
from promptkit.syntax.yaml import YamlSyntaxError, parse_yaml

MAX_FRONTMATTER_CHARACTERS = 256 * 1024

_OPENING = regex(r"(?:[\s\ufeff\u200b]|<!--.*?-->)*+-{3,}[^\S\n]*+(?:\n|\Z)", re.S)
_DASHES = regex(r"^([^\S\n]*+)-{3,}+[^\S\n]*+$", re.M)
_BODY_FOLLOWS = regex(r"\s*+(?:\Z|(?<=\n)(?!(?:#.*+\n)*+[\"']?[\w-]++[\"']?:|---|<example))")
_DIALOGUE = regex(r"<example>(?:\s|\\n)*+(?:<|\**+\w++\**+ *+:)", re.I)

_PROSE_KEYS = {"description", "whentouse"}
_HASH_IS_TEXT = _PROSE_KEYS | {"tags", "triggers"}
_TOOL_KEYS = {"tools", "allowedtools", "disallowedtools", "permission"}
# A guess at one of these could drop a limit.
_NEVER_GUESSED = {"when", "permission", "permissions"}
# Keys that also start sentences.
_EVERYDAY_KEYS = {"when", "always", "template", "paths"}
# A limit with its colon forgotten, or with "=" for it. An everyday word must not open a sentence.
_BARE_LIMIT = regex(
    r"()((?i:(?:dis)?allowed[-_]?tools|disable[-_]?model[-_]?invocation|user[-_]?invocable)\b"
    r"|(?:when|tools|paths|permission|template|always)(?= *+(?:[={\[]|true$|$))|tools(?= [A-Z]))"
    r" *+=?+ *+(.*)"
)
_RUN_ON_WHEN = regex(r"when *+[:：={]", re.I)
_DIALOGUE_KEYS = {"user", "assistant", "context", "commentary", "example"}
_KEY_LINE = regex(r"""([ \t]*+)["']?+([^\W\d][\w.-]*+(?: \w++){0,2}+)["']?+ *+[:：](.*)""")
_COMMENT = regex(r"(?:^|(?<=\s))#(?:\s.*)?$")
_HASH_WORD = regex(r"[ \t]#\S")
_BLOCK_SCALAR = regex(r"[|>][-+\d]{0,2}(?:\s|$)")
_ODD_SPACE = regex("[\u00a0\u2007\u202f\u3000\x85\u2028\u2029]")


class Fenced(NamedTuple):
    header: str
    first_line: int
    body_start: int


def find_frontmatter(text: str) -> Fenced | None:
    """The text between the fences, or None for plain Markdown."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    start = opening.end()
    first_line = text.count("\n", 0, start) + 1
    opening_is_indented = text[: start - 1].rpartition("\n")[2][:1] in (" ", "\t")
    examples = _example_spans(text, start)
    for dashes in _DASHES.finditer(text, start):
        if dashes.start() - start > MAX_FRONTMATTER_CHARACTERS:
            raise FileProblem(
                "too-large",
                f"the frontmatter is over the limit of {MAX_FRONTMATTER_CHARACTERS:,} characters. "
                "Move long text into the body.",
            )
        while examples and examples[-1][1] < dashes.start():
            examples.pop()
        if examples and examples[-1][0] < dashes.start():
            continue
        # Indented dashes are part of a value, unless the body plainly starts after them.
        if not dashes[1] or opening_is_indented or _BODY_FOLLOWS.match(text, dashes.end()):
            return Fenced(text[start : dashes.start()], first_line, dashes.end())
    message = 'the frontmatter never closes. Add a line "---" after its last key.'
    raise FileProblem("unclosed-frontmatter", message, max(1, first_line - 1))


def _example_spans(text: str, start: int) -> list[tuple[int, int]]:
    """Closed <example> blocks that a later fence follows, last first. Dashes in them are text."""
    end = start + MAX_FRONTMATTER_CHARACTERS
    if text.find("<example>", start, end) < 0:
        return []
    last_fence = max((dashes.start() for dashes in _DASHES.finditer(text, start, end)), default=0)
    # A stray tag in a value and another in the body would swallow the real fence and keys.
    spans = closed_examples(text, start, last_fence)
    return [span for span in reversed(spans) if _DIALOGUE.match(text, span[0])]


def parse_frontmatter(
    header: str, first_line: int, known_keys: Container[str]
) -> tuple[list[Entry], list[Note]]:
    if not header.isascii():
        header = _ODD_SPACE.sub(" ", unicodedata.normalize("NFC", header))
        header = header.replace("\ufeff", "").replace("\u200b", "")
    if header[:1] in " \t\n":
        header = textwrap.dedent(header)
    try:
        entries = _as_yaml(header, first_line)
    except YamlSyntaxError as error:
        entries, notes = _recover(header, first_line, known_keys)
        if not entries:
            raise FileProblem(
                "unusable-frontmatter",
                'the frontmatter has no "key: value" lines. Add "name:" and "description:".',
                first_line,
            ) from error
        message = (
            f"the frontmatter is not valid YAML ({error}), so it was read key by key. "
            'Put quotes around the value, or write it as an indented block after "|".'
        )
        return entries, [Note("invalid-yaml", error.line, message), *notes]
    if _HASH_WORD.search(header):
        entries = _keep_hash_words(entries, header, first_line)
    return entries, []


def _as_yaml(header: str, first_line: int) -> list[Entry]:
    parsed = parse_yaml(header, first_line)
    if not parsed.pairs:
        raise YamlSyntaxError("invalid-yaml", "no keys", first_line)
    entries = [Entry(*pair, line) for pair, line in zip(parsed.pairs, parsed.places, strict=True)]
    for entry in entries:
        # YAML reads "when:{plan: pro}" as the key "when:{plan", which would limit nothing.
        if _RUN_ON_WHEN.match(entry.key):
            raise YamlSyntaxError("invalid-yaml", 'no ": " after "when"', entry.line)
    if "<<" in header:
        entries = _with_merge_keys(entries)
    if "</example>" in header:
        # Unindented dialogue can be valid YAML by accident, and would turn into keys.
        dialogue = _lines_inside_examples(header)
        for entry in entries:
            if entry.line - first_line in dialogue:
                raise YamlSyntaxError("invalid-yaml", "an unindented <example>", entry.line)
    return entries


def _with_merge_keys(entries: list[Entry]) -> list[Entry]:
    """Replace `<<: *defaults` by the keys that it stands for."""
    own = {entry.key: entry for entry in entries if entry.key != "<<"}
    merged: dict[str, Entry] = {}
    for _, value, line in (entry for entry in entries if entry.key == "<<"):
        for keys in value if isinstance(value, list) else [value]:
            for key, item in keys.items() if isinstance(keys, dict) else ():
                if key not in own:
                    merged.setdefault(key, Entry(key, item, line))
    kept = [entry for entry in entries if entry.key != "<<"]
    return sorted([*kept, *merged.values()], key=lambda entry: entry.line)


def _keep_hash_words(entries: list[Entry], header: str, first_line: int) -> list[Entry]:
    """YAML takes "the #garden channel" for a comment, and would cut the value silently."""
    lines = header.split("\n")
    ends = [entry.line for entry in entries[1:]] + [first_line + len(lines)]
    kept = []
    for entry, end in zip(entries, ends, strict=True):
        own = lines[entry.line - first_line : end - first_line]
        is_text = not isinstance(entry.value, list | dict)
        if own and is_text and canonical_key(entry.key) in _HASH_IS_TEXT:
            rest = own[0].partition(":")[2]
            value = [rest, *(line for line in own[1:] if not line.startswith("#"))]
            text = "\n".join(value)
            if _HASH_WORD.search(text) and text.lstrip()[0] not in "\"'|>&*!":
                entry = entry._replace(value=" ".join(_plain_text(value).split()))
        kept.append(entry)
    return kept


def _lines_inside_examples(header: str) -> set[int]:
    inside: set[int] = set()
    line = position = 0
    for start, end in closed_examples(header):
        first = line + header.count("\n", position, start)
        line, position = first + header.count("\n", start, end), end
        inside.update(range(first + 1, line + 1))
    return inside


def _recover(
    header: str, first_line: int, known_keys: Container[str]
) -> tuple[list[Entry], list[Note]]:
    entries, notes = [], []
    for key, offset, lines in _chunks(header, known_keys):
        line = first_line + offset
        if canonical_key(key) in _NEVER_GUESSED:
            entries.append(Entry(key, _recover_condition(lines, line), line))
            continue
        holds_prose = canonical_key(key) in _PROSE_KEYS
        stray = [] if holds_prose else _stray_lines(lines, has_key=bool(key))
        if stray:
            message = (
                f'the text "{lines[stray[0]].strip()[:40]}" belongs to no key and was ignored. '
                'Indent it under its key, or put the closing "---" above it.'
            )
            notes.append(Note("stray-text", line + stray[0], message))
            ignored = set(stray)
            lines = [text for number, text in enumerate(lines) if number not in ignored]
        if key:
            entries.append(Entry(key, _recover_value(lines, line, holds_prose), line))
    return entries, notes


def _stray_lines(lines: list[str], has_key: bool) -> list[int]:
    if has_key and lines[0].strip().endswith((",", "[")):
        return []
    return [
        number
        for number, text in enumerate(lines)
        if text.strip()
        and not text.lstrip().startswith("#")
        and not (has_key and (number == 0 or text[0] in " \t-]}"))
    ]


def _chunks(header: str, known_keys: Container[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Each key, its line offset and its value's lines. Text before any key has the key ""."""
    dialogue = _lines_inside_examples(header)
    key, offset, lines = "", 0, list[str]()
    for number, line in enumerate(header.split("\n")):
        found = None if number in dialogue else _KEY_LINE.match(line) or _BARE_LIMIT.match(line)
        if found and _starts_key(found, key, lines[0] if lines else "", known_keys):
            yield key, offset, lines
            key, offset, lines = found[2], number, [found[3]]
        else:
            lines.append(line)
    yield key, offset, lines


def _starts_key(found: re.Match[str], current: str, opening: str, known: Container[str]) -> bool:
    indent, key, rest = found.groups()
    name = canonical_key(key)
    if indent:
        # A key that slipped under a finished value: losing it could widen an agent's tools.
        opening = opening.strip()
        if not opening or _BLOCK_SCALAR.match(opening):
            return not current
        if name == "when":
            return resembles_condition(rest) or (key == "when" and not is_prose(rest))
        if name in _EVERYDAY_KEYS:
            return False
        return name in known and (name in _TOOL_KEYS or (key[0].islower() and len(indent) == 1))
    if name in _EVERYDAY_KEYS and key[0].isupper() and canonical_key(current) in _PROSE_KEYS:
        return rest.strip().lower() in ("", "true") or resembles_condition(rest)
    if name in known:
        return True
    if rest[:1] not in ("", " ", "\t") or " " in key:
        return False
    in_prose = canonical_key(current) in _PROSE_KEYS
    return not in_prose or (key[0].islower() and name not in _DIALOGUE_KEYS)


def _own_yaml(lines: list[str], line: int) -> list[tuple[str, Any]]:
    """The pairs that one key's lines give when they are parsed alone, or none."""
    indented = [re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), text) for text in lines[1:]]
    try:
        return parse_yaml("\n".join([f"key: {lines[0].strip()}", *indented]), line).pairs
    except YamlSyntaxError:
        return []


def _recover_condition(lines: list[str], line: int) -> Any:
    """A guess could drop part of a condition, so what is not valid by itself stays text."""
    pairs = _own_yaml(lines, line)
    return pairs[0][1] if len(pairs) == 1 else _plain_text(lines)


def _recover_value(lines: list[str], line: int, holds_prose: bool) -> Any:
    opening = lines[0].strip()
    if not holds_prose or opening[:1] in ("'", '"', "|", ">"):
        pairs = _own_yaml(lines, line)
        if len(pairs) == 1 and not (opening and isinstance(pairs[0][1], dict) and holds_prose):
            return pairs[0][1]
    if _BLOCK_SCALAR.match(opening):
        return "\n".join(text.strip() for text in lines[1:]).strip()
    if not holds_prose and not opening and (nested := _recover_nested(lines[1:])):
        return nested
    text = _plain_text(lines)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    return None if text in ("~", "null") else text


def _recover_nested(lines: list[str]) -> dict[str, str] | list[str]:
    """One level of a map or list, with each value as plain text."""
    filled = [text.strip() for text in lines if text.strip() and not _COMMENT.match(text.strip())]
    if filled and filled[0].startswith("-"):
        return [_plain_text([text.removeprefix("-")]) for text in filled]
    values: dict[str, list[str]] = {}
    current: list[str] = []
    for number, text in enumerate(filled):
        if found := _KEY_LINE.match(text):
            current = values[found[2]] = [found[3]]
            if canonical_key(found[2]) == "when" and not _plain_text(current):
                # Its keys are flattened here, and it must still be seen to be a condition.
                current += filled[number + 1 : number + 2]
        else:
            current.append(text)
    return {key: _plain_text(value) for key, value in values.items()}


def _plain_text(lines: list[str]) -> str:
    return "\n".join(_COMMENT.sub("", text).strip() for text in lines).strip()
