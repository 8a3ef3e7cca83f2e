"""Read `when` and `paths` from frontmatter, where other hosts use the words for other things."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from promptkit._base.files import Note
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.syntax.context import When, as_when
from promptkit.syntax.globs import as_patterns, pattern_fault
from promptkit.syntax.values import Entry, RepeatedKeys, as_text, unquote

_KEY_FIRST = regex(r"""[\s\[-]*+["']?+[\w.-]++["']?+ *+[:：](?!//)(.*)""", re.S)
_COMPARISON = regex(r"[\w.-]++ *+(?:[=!]?=|in \[)")
_SENTENCE_WORDS = 4
_CLAUSE_END = regex(r"[,，、;\n=<>|&]")
_CONNECTIVES = {"and", "or", "not", "is", "in", "if", "only", "equals"}
# Thai, Japanese and Chinese put no spaces between words.
_UNSPACED_SENTENCE = regex("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{6}")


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


def is_prose(value: object) -> bool:
    """Whether it says in a sentence when to use the file, unlike "pro" or "plan is pro"."""
    text = as_text(value)
    if resembles_condition(value) or _COMPARISON.match(text):
        return False
    return bool(_UNSPACED_SENTENCE.search(text)) or any(map(_is_clause, _CLAUSE_END.split(text)))


def _is_clause(text: str) -> bool:
    """It has three words besides those that join a condition, and two of them side by side."""
    is_word = [word not in _CONNECTIVES for word in text.lower().split() if re.search(r"\w", word)]
    return sum(is_word) >= 3 and any(map(all, pairwise(is_word)))


def read_when(entries: list[Entry], notes: list[Note]) -> When:
    """The condition among all that a file gives as `when`. One that is unclear is an error."""
    conditions = []
    for _, value, line in entries:
        if value in (None, "", []) or is_prose(value):
            continue
        try:
            conditions.append(_condition(value, line, notes))
            if conditions[-1] != conditions[0]:
                raise ConfigError("It is given twice.")
        except ConfigError as error:
            message = (
                f'"when" cannot be understood, so no request gets this file. {error} '
                'Write it as "when: {plan: [pro, team]}", or put prose under "when_to_use".'
            )
            notes.append(Note("bad-when", line, message, "error"))
            return {}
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
                    'an item of "paths" is empty or is not text. '
                    'Put quotes around each pattern, above all one that starts with "!" or "#".'
                )
                # The other patterns would hold without what may be an exclusion.
                notes.append(Note("bad-paths", line, message, "error" if own else "warning"))
        patterns += own
    if patterns and (fault := pattern_fault(patterns)):
        notes.append(Note("bad-paths", entries[0].line, f'"paths" matches no file: {fault}'))
    return patterns
