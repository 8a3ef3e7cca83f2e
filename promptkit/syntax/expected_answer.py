"""What a case expects of a model's answer, and how a file spells that."""

from collections.abc import Iterable, Mapping

from attrs import field, frozen

from promptkit.errors import ConfigError, nearest, suggest
from promptkit.syntax.values import RepeatedKeys, as_text, canonical_key

ANSWER_KEYS = ("contains", "not_contains", "matches", "rubric")
_BY_SPELLING = {canonical_key(key): key for key in ANSWER_KEYS}


def _texts(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


@frozen(kw_only=True)
class Answer:
    """What a model's answer to a `Case` must be like. Each field takes one text or several.

    Attributes:
        contains: Texts that it must all have. Case, spacing and the style of quotes do not count,
            and a number is not found inside a longer one.
        not_contains: Texts that it must not have, found in the same way.
        matches: Regular expressions that must each match somewhere in it.
        rubric: Statements that a grading model must each find true of it.

    Raises:
        ConfigError: It expects nothing, a text is blank, or a pattern is invalid.
    """

    contains: tuple[str, ...] = field(default=(), converter=_texts)
    not_contains: tuple[str, ...] = field(default=(), converter=_texts)
    matches: tuple[str, ...] = field(default=(), converter=_texts)
    rubric: tuple[str, ...] = field(default=(), converter=_texts)

    def __attrs_post_init__(self) -> None:
        import regex

        texts = self.contains + self.not_contains + self.matches + self.rubric
        if not texts:
            raise ConfigError(f'"answer" needs one of {", ".join(ANSWER_KEYS)}.')
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise ConfigError('"answer" takes texts that are not blank. Put each one in quotes.')
        for pattern in self.matches:
            try:
                regex.compile(pattern)
            except (regex.error, RecursionError) as error:
                raise ConfigError(f'"{pattern[:80]}" is no regular expression: {error}.') from error


def read_answer(value: object) -> Answer:
    if not isinstance(value, Mapping):
        raise ConfigError('"answer" needs keys, as in: answer: {contains: ["449"]}')
    if isinstance(value, RepeatedKeys):
        raise ConfigError('"answer" has a key twice. Give it once, with a list.')
    fields = {}
    for key, given in value.items():
        if (known := _BY_SPELLING.get(canonical_key(key))) is None:
            raise ConfigError(f'unknown key "{key}" in "answer".{suggest(key, ANSWER_KEYS)}')
        items = given if isinstance(given, list) else [given]
        # A pattern's quotes and spaces may be meant.
        fields[known] = [
            e if known == "matches" and isinstance(e, str) else as_text(e) for e in items
        ]
    return Answer(**fields)


def looks_like_an_answer(value: object) -> bool:
    """A data set's column "answer" holds what someone replied, and is no expectation."""
    return isinstance(value, Mapping) and any(nearest(key, ANSWER_KEYS, 0.8) for key in value)
