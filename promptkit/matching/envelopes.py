"""Take a person's words out of the tags that an editor or an app has put around and beside them.

Every host has tags of its own, but all name them with the same few words. So an element is judged
by the words of its name and by what stands beside it. In doubt, it stays.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from promptkit._base.lazy import regex
from promptkit.matching.reliance import lacks_subject, points_away

_OPENING = regex(r"^```|`[^`\n]++`|<([A-Za-z][\w-]{0,60}+)(?:\s[^<>]{0,500}+)?(?<!/)>", re.M)
_CLOSING = regex(r"</[\w-]{1,61}+>")
_NAME_WORD = regex(r"[A-Z]?[a-z]+|[A-Z]+")
_ASK = regex(
    r"(?:(?:user|human|customer|my|current|latest|original) )*"
    r"(?:user|human|task|query|question|request|message|input|prompt|feedback|answer)"
)
# Only a host writes these. Codex's <skill> is the text of a skill that it has expanded.
_NOTE = regex(
    r"skill|user instructions|turn aborted|local command .+"
    r"|(?=.* ).*\b(?:reminders?|environment|ide|editor|workspace|notification)\b.*"
)
# Hosts attach these, and now and then a person does.
_ATTACHMENT = regex(
    r"(?!my ).*\b(?:context|attach\w+|documents?|docs?|sources?|passages?|chunks?|snippets?"
    r"|knowledge|retrieved|references|memory|memories|history|metadata)\b.*"
    r"|(?!my |task )(?=.* ).*\b(?:system|session|project|repo|git|terminal|cursor|tabs|files"
    r"|open|current|recent\w*|additional|info|state|status|rules|instructions|results)\b.*"
)
_PERSONAL = regex(r"[?？]|\b(?:I|[Mm]y)\b")
_CODEX_HEADING = "# AGENTS.md instructions for "
_LONGEST_HEADING = 1000
_DEEPEST_ASK = 3

Role = Literal["loose", "ask", "note", "attachment", "other"]


class _Part(NamedTuple):
    role: Role
    # The words of its tag's name, in lower case with spaces between them.
    name: str
    # An ask is without its tags.
    text: str


def without_host_text(text: str, depth: int = _DEEPEST_ASK) -> str:
    """Nothing is left of a message that is only a host's note. An unclosed tag is text."""
    if "</" in text and depth:
        parts = list(_parts(text))
        kept = _persons_parts(parts)
        if len(kept) < len(parts) or any(part.role == "ask" for part in kept):
            texts = (
                without_host_text(p.text, depth - 1) if p.role == "ask" else p.text for p in kept
            )
            text = "\n".join(filter(None, map(str.strip, texts)))
    return "" if text.startswith(_CODEX_HEADING) else text


def _persons_parts(parts: list[_Part]) -> list[_Part]:
    roles = {part.role for part in parts}
    has_ask = "ask" in roles
    is_envelope = has_ask and not roles.isdisjoint(("note", "attachment"))
    if is_envelope:
        parts = _without_template(parts)
    said = "\n".join(part.text for part in parts if part.role in ("ask", "loose")).strip()
    parts = [part for part in parts if part.role != "note"]
    if roles.isdisjoint(("attachment", "other")):
        return parts
    if not said:
        # A lone <context> is a person's, and a lone <git_status> a host's.
        return [part for part in parts if part.role != "attachment" or " " not in part.name]

    # Beside an ask, "this" is as likely to mean something in the editor.
    is_pasted = not has_ask and points_away(said)
    needs_context = is_pasted or lacks_subject(said, enough_terms=1)
    needs_others = not has_ask or points_away(said) or lacks_subject(said, enough_terms=2)

    def is_kept(part: _Part) -> bool:
        # People name their tags with one word, and programs more often with several.
        is_compound = " " in part.name
        if part.role == "attachment":
            return is_pasted if is_compound else needs_context
        if part.role == "other":
            return needs_others or not (is_envelope or is_compound)
        return True

    return list(filter(is_kept, parts))


def _without_template(parts: list[_Part]) -> list[_Part]:
    """An app's own sentences speak of its tags: "Answer the question from the context"."""
    tagged = {word for part in parts if part.role != "other" for word in part.name.split()}
    return [
        part
        for part in parts
        if part.role != "loose"
        or _PERSONAL.search(part.text.strip().partition("\n")[0])
        or tagged.isdisjoint(_NAME_WORD.findall(part.text.lower()))
    ]


def _parts(text: str) -> Iterator[_Part]:
    """The outermost elements that are not in code, and the loose text between them."""
    # Without this, each unclosed tag would cost a search to the end of the text.
    last_closing = {found[0]: found.start() for found in _CLOSING.finditer(text)}
    last_closing["\n```"] = text.rfind("\n```")
    start = position = 0
    while found := _OPENING.search(text, position):
        opening, position = found.span()
        closing = "\n```" if found[0] == "```" else f"</{found[1]}>"
        if last_closing.get(closing, -1) < position:
            continue
        if not found[1]:
            position = text.find(closing, position) + len(closing)
            continue
        name = " ".join(_NAME_WORD.findall(found[1])).lower()
        role = _role(found[1], name)
        near = max(opening - _LONGEST_HEADING, start)
        if (
            found[1] == "INSTRUCTIONS"
            and (heading := text.rfind(_CODEX_HEADING, near, opening)) >= 0
        ):
            role, opening = "note", heading
        # A tag in the middle of a sentence is something that the sentence is about.
        if role != "note" and text[near:opening].rpartition("\n")[2].strip():
            continue
        end = text.find(closing, position)
        position = end + len(closing)
        yield _Part("loose", "", text[start:opening])
        yield _Part(
            role, name, text[found.end() : end] if role == "ask" else text[opening:position]
        )
        start = position
    yield _Part("loose", "", text[start:])


def _role(tag: str, name: str) -> Role:
    if _ASK.fullmatch(name):
        return "ask"
    # <EditorPane> is a component in somebody's code.
    if tag[0].isupper() and not tag.isupper() and " " in name:
        return "other"
    if _NOTE.fullmatch(name):
        return "note"
    return "attachment" if _ATTACHMENT.fullmatch(name) else "other"
