"""Find the skills that a message calls by name, as "/name" or "$name"."""

from typing import NamedTuple

from promptkit._base.lazy import regex
from promptkit.matching.envelopes import without_host_text
from promptkit.matching.query import read_query
from promptkit.model import Skill
from promptkit.selection.scope import Subset

MAX_CALLS = 6
MAX_ARGUMENT_CHARACTERS = 4000
_LONG_ARGUMENTS = '"(the text after the command in the user\'s message)"'
_MAX_MENTIONS = 1000
_CALL = regex(r"\s*+([/$])(\S{1,200}+)(?:\s++|\Z)")
_JOINT = regex(r"(?:(?:and then|and|then|[+&])\s++)?(?=[/$])")
_PUNCTUATION = ",;:.!?，、。"
# After a variable in a shell or in PHP comes an operator, a bracket or a path.
_MENTION = regex(
    r"(?<![^\s(，、。\u3040-\u9fff])\$([^\W\d](?:[\w:-]{0,200}\w)?+)"
    r"(?![/\[(\"'`$]|\.\w|;(?! \w)|[ \t]*+(?:[-+.]?=|->))"
)
_CODE_SPAN = regex(r"`[^`\n]*+`")


class Call(NamedTuple):
    skill: Skill
    # As it was typed: "/" or "$", and what followed.
    sign: str
    word: str
    arguments: str


def commands_in(query: str, skills: Subset[Skill]) -> dict[str, str]:
    """The names of the skills that the query calls and may call, each with its arguments."""
    return {
        skill.name: arguments if len(arguments) <= MAX_ARGUMENT_CHARACTERS else _LONG_ARGUMENTS
        for skill, _, _, arguments in calls_in(query, skills)
        if skill.user_invocable and skills.may_select(skill.name)
    }


def calls_in(query: str, skills: Subset[Skill]) -> list[Call]:
    """Those at the start share the text after the last of them. "$name" may stand anywhere."""
    text = without_host_text(query)
    calls = _leading(text, skills)
    if "$" in text:
        calls += _mentioned(text, skills)
    first = {call.skill.name: call for call in reversed(calls)}
    return [call for call in calls if first[call.skill.name] is call][:MAX_CALLS]


def _leading(text: str, skills: Subset[Skill]) -> list[Call]:
    called: list[tuple[Skill, str, str]] = []
    start = end = 0
    for _ in range(MAX_CALLS):
        if not (found := _CALL.match(text, start)):
            break
        sign, word = found.groups()
        if sign == "$" and not _MENTION.match(text, found.start(1)):
            break
        word = word if word in skills else word.rstrip(_PUNCTUATION)
        # A hidden skill must not spoil the calls after it, and an unknown one must look the same.
        if skill := _named(skills, sign, word):
            called.append((skill, sign, word))
            end = found.end()
        elif called or "/" in word:
            break
        if not (joint := _JOINT.match(text, found.end())):
            break
        start = joint.end()
    return [Call(*each, text[end:].strip()) for each in called]


def _mentioned(text: str, skills: Subset[Skill]) -> list[Call]:
    mentions = zip(_MENTION.finditer(text), range(_MAX_MENTIONS), strict=False)
    named = [(found, skill) for found, _ in mentions if (skill := _named(skills, "$", found[1]))]
    if not named:
        return []
    # Code, pasted text and "do not use $name" call nothing.
    own = set(_MENTION.findall(_CODE_SPAN.sub(" ", read_query(text).letter)))
    named = [(found, skill) for found, skill in named if found[1] in own]
    rest = text[named[-1][0].end() :].lstrip(_PUNCTUATION).strip() if named else ""
    return [Call(skill, "$", found[1], rest) for found, skill in named]


def _named(skills: Subset[Skill], sign: str, word: str) -> Skill | None:
    """Hosts also call a skill by its folder. "$HOME" is a variable, so there case counts."""
    for spelling in (word, word.lower()) if sign == "/" else (word,):
        if spelling in skills:
            return skills[spelling]
    names = skills.collection.by_folder.get(word, ())
    return next((skills[name] for name in names if name in skills), None)
