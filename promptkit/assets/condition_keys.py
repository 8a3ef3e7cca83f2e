"""Read `when` and `paths` from frontmatter, where other hosts use the words for other things."""

import re
from collections.abc import Mapping
from typing import Any

from promptkit.assets.conditions import When, as_when
from promptkit.assets.files import Note
from promptkit.assets.patterns import as_patterns, pattern_fault
from promptkit.assets.values import Entry, RepeatedKeys, as_text, unquote
from promptkit.errors import ConfigError
from promptkit.lazy import regex

# A key that allows no value. Refusing the file instead would keep its last good version in use,
# which may be the one from before the limit was added.
NEVER: When = {"when": ()}

_KEY_FIRST = regex(r"""[\s\[-]*+["']?+[\w.-]++["']?+ *+[:：](?!//)(.*)""", re.S)
_COMPARISON = regex(r"[\w.-]++ *+(?:[=!]?=|in \[)")
_SENTENCE_WORDS = 4


def resembles_condition(value: object) -> bool:
    """Whether the value is a mapping, or an attempt at one rather than prose."""
    if isinstance(value, list | tuple):
        return any(map(resembles_condition, value))
    if not isinstance(value, str):
        return isinstance(value, Mapping)
    if value.lstrip("[- \n").startswith(("{", "｛")):
        return True
    found = _KEY_FIRST.match(value)
    if not found:
        return False
    is_sentence = any(len(part.split()) >= _SENTENCE_WORDS for part in found[1].split(","))
    return not is_sentence or any(mark in found[1] for mark in "[{:：")


def read_when(entries: list[Entry], notes: list[Note]) -> When:
    """The condition among all that a file gives as `when`. One that is unclear never holds."""
    conditions = []
    for _, value, line in entries:
        if resembles_condition(value):
            try:
                conditions.append(_condition(value, line, notes))
                if conditions[-1] != conditions[0]:
                    raise ConfigError("It is given twice.")
            except ConfigError as error:
                message = (
                    f'"when" cannot be understood, so no request gets this file. {error} '
                    'Write it as "when: {plan: [pro, team]}".'
                )
                notes.append(Note("bad-when", line, message))
                return NEVER
        elif isinstance(value, str) and _COMPARISON.match(value):
            message = 'this "when" is text, so it limits nothing. Write "when: {plan: [pro]}".'
            notes.append(Note("bad-value", line, message))
    return conditions[0] if conditions else {}


def _condition(value: Any, line: int, notes: list[Note]) -> When:
    if not isinstance(value, Mapping):
        raise ConfigError("It is not a valid YAML mapping.")
    if isinstance(value, RepeatedKeys):
        raise ConfigError("One of its keys is given twice.")
    when = as_when(value)
    for key, allowed in when.items():
        if not allowed:
            raise ConfigError(f'"{key[:40]}" allows no value.')
        # Splitting "Acme, Inc" would let "Acme" in.
        if isinstance(value[key], str) and re.search("[,，、|]", value[key]):
            message = (
                f'"{value[key][:40]}" counts as one value of "{key[:40]}". '
                'Write several as [a, b], or this one as ["a, b"].'
            )
            notes.append(Note("bad-value", line, message))
    return {key: tuple(map(_without_curly_quotes, allowed)) for key, allowed in when.items()}


def _without_curly_quotes(text: str) -> str:
    return (unquote(text) or text) if text[0] in "“”‘„«" else text


def read_paths(entries: list[Entry], notes: list[Note]) -> tuple[str, ...]:
    patterns: tuple[str, ...] = ()
    for _, value, line in entries:
        own: tuple[str, ...] = ()
        if isinstance(value, str):
            own = as_patterns(value)
        elif isinstance(value, list | tuple):
            own = as_patterns([as_text(item) for item in value if isinstance(item, str)])
            if len(own) < len(value):
                message = (
                    'an item of "paths" is empty or is not text, and was ignored. '
                    'Put quotes around each pattern, above all one that starts with "!" or "#".'
                )
                notes.append(Note("bad-paths", line, message))
        patterns += own
    if patterns and (fault := pattern_fault(patterns)):
        notes.append(Note("bad-paths", entries[0].line, f'"paths" matches no file: {fault}'))
    return patterns
