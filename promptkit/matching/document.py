"""A document, and its profile: what the index needs of it, which depends on no other document."""

import re
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.languages import ENGLISH, TERM_BYTES, Language, detect
from promptkit.matching.text import ascii_if_plain, characters, fold, is_plain, words

FIELDS = ("name", "tag", "summary", "opening", "text", "excluded")
NAME, TAG, SUMMARY, OPENING, TEXT, EXCLUDED = range(len(FIELDS))
# A pair is the top bits of its first term, then the top bits of its second.
FIRST_BITS = 22
_FIRST_MASK = np.uint64(2**64 - 2 ** (64 - FIRST_BITS))
# A profile's terms lack this many low bits.
FIELD_BITS = 3
_FIELD_MASK, _FIELD_NUMBERS = np.uint64(2**FIELD_BITS - 1), np.arange(len(FIELDS), dtype=np.uint64)
_OPENING_CHARACTERS, _LONGEST_WORD = 1000, 50
# Up to this many characters a body is a policy, all of which says what the document is for.
SHORT_BODY = 1500
_CAMEL_HUMP = regex(r"(?<=[a-z])(?=[A-Z][a-z])")

_SENTENCE_END = regex(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n\s*\n|\n(?=[A-Z])")
_VERBS = "use|used|trigger|invoke|apply|activate|load|select|cover|handle"
_REFUSAL = regex(
    rf"\b(?:(?:do|does|should|must)(?: not|n['’]t)|never) (?:be )?(?:{_VERBS})\b"
    r"|(?:^|(?<=[,;(—–-])\s?|\b(?:but|is) )not (?:for|when|to be used"
    r"|(?:intended|meant|suitable|designed|used) (?:for|to))\b"
    r"|^(?:skip|avoid)(?: this| it| using)?(?: skill| agent)? (?:for|when|if)\b|^out of scope\b"
    r"|不适用|不适合|不用于|不要用于|不要使用|不要在|请勿|不负责|不处理",
    re.I,
)
# "For X, see other-skill" and "use other-skill instead". A hyphen or backtick marks a name.
_OTHER = r"(?!this\b)(?:the )?(?:`|[\w:]+-\w|[\w:]+ (?:skill|agent)\b)"
_REFERRAL = regex(
    rf"^(?:for|if|when|to)\b.{{0,300}}?(?:(?<!to )(?<!you )\bsee |\bdefer to |\buse {_OTHER})"
    rf"|^see {_OTHER}|^(?:(?:for|if|when|to)\b.{{0,300}}?\b)?use (?!this |it )\S+ instead\b(?! of)"
    r"|请改用|请参见|请参阅",
    re.I | re.S,
)
# A quick look for anything that either pattern needs. Most descriptions have none of it.
_MAY_EXCLUDE = regex(
    r"not |n['’]t |never |s(?:kip|ee )|avoid|out of scope|defer to |instead"
    r"|use (?:the )?(?:`|[\w:]+-\w|[\w:]+ (?:skill|agent)\b)"
)
_HEADING = regex(r"\n#[^\n]*")
_ELSEWHERE = ("when not", "not for", "out of scope", "see also", "related ", "不适用", "相关技能")
_ELSEWHERE_SECTION = regex(
    r"\n#{1,6} [^\n]{0,40}?(?:when not to|not for\b|out of scope|see also|related (?:skills|agents)"
    r"|不适用|相关技能)[^\n]*+(?:\n(?!#{1,6} )[^\n]*+)*+",
    re.I,
)


class Document(NamedTuple):
    """Anything that can be matched: a skill, an agent or a tool."""

    name: str
    description: str
    body: str = ""
    triggers: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()


class Profile(NamedTuple):
    terms: NDArray[np.uint64]
    counts: NDArray[np.uint8]  # a row for each term, a column for each of FIELDS
    pairs: NDArray[np.uint64]
    spellings: str  # the words that a typo may be corrected to
    languages: str  # the codes of those that its parts are written in


def spaced_name(name: str) -> str:
    humps = _CAMEL_HUMP.sub(" ", name)
    return name if humps == name else f"{name} {humps}"


def summary_of(document: Document) -> str:
    """What the author says that the document is for, as one text."""
    name = re.sub("[-_]", " ", spaced_name(document.name))
    wanted = split_exclusions(document.description, document.name)[0]
    return ", ".join([f"{name}: {wanted}", *document.triggers])


def _terms(folded_words: list[str], written_in: Language) -> bytes:
    return b"".join(map(written_in.packed.__getitem__, folded_words))


def make_profile(document: Document) -> Profile:
    wanted, excluded = split_exclusions(document.description, document.name)
    name, tags = spaced_name(document.name), " ".join(document.tags)
    body = without_referrals(ascii_if_plain(document.body))
    # The opening is a field of its own, and no text is cut into words twice.
    cut = body.find(" ", _OPENING_CHARACTERS, _OPENING_CHARACTERS + _LONGEST_WORD)
    opening = body[: max(cut, _OPENING_CHARACTERS)]
    opening_words, wanted_words = words(fold(opening)), words(fold(wanted))
    described_in = detect(wanted, ENGLISH, wanted_words)
    body_in = detect(opening, described_in, opening_words)
    name_words, tag_words = words(fold(name)), words(fold(tags))
    summary_words = name_words + tag_words + wanted_words
    summary_terms = _terms(summary_words, described_in)
    hints = _hints(document, described_in)
    for text, written_in in hints:
        found = words(fold(text))
        summary_words += found
        summary_terms += _terms(found, written_in)
    opening_terms = _terms(opening_words, body_in)
    in_order = summary_terms + opening_terms + _terms(words(fold(body[len(opening) :])), body_in)
    summary = "\n".join([name, tags, wanted, *document.triggers, *document.examples])
    summary_characters = _characters(summary)
    in_summary = summary_terms + summary_characters
    by_field = [
        _terms(name_words, described_in) + _characters(name),
        _terms(tag_words, described_in) + _characters(tags),
        in_summary,
        opening_terms + _characters(opening),
        in_order + summary_characters + _characters(body),
        _without(_terms(words(fold(excluded)), described_in), in_summary) if excluded else b"",
    ]
    sequence = np.frombuffer(in_order, np.uint64)
    # A long body has so many words that almost any typo would be near one of them.
    spelt = summary_words + opening_words if len(body) <= SHORT_BODY else summary_words
    spellings = {word for word in spelt if len(word) > 3 and word.isalpha()}
    return Profile(
        *_counted(by_field),
        _distinct(sequence[:-1] & _FIRST_MASK | sequence[1:] >> np.uint64(FIRST_BITS)),
        " ".join(sorted(spellings)),
        " ".join(sorted({described_in.code, body_in.code, *(each.code for _, each in hints)})),
    )


def pair_of(first: int, second: int) -> int:
    """Two terms in a row, as a profile has them."""
    return first & int(_FIRST_MASK) | second >> FIRST_BITS


def _without(terms: bytes, others: bytes) -> bytes:
    unwanted = set(array("Q", others))
    return array("Q", [term for term in array("Q", terms) if term not in unwanted]).tobytes()


def _counted(by_field: list[bytes]) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
    """The distinct terms, and how often each is in each field."""
    # Carrying the field in a term's low bits allows a plain sort, which is quicker than argsort.
    keys = np.frombuffer(b"".join(by_field), np.uint64) & ~_FIELD_MASK
    keys |= _FIELD_NUMBERS.repeat([len(field) // TERM_BYTES for field in by_field])
    keys.sort()
    terms = keys & ~_FIELD_MASK
    is_first = _is_first(terms)
    distinct = terms[is_first]
    rows = is_first.astype(np.intp).cumsum() - 1
    cells = rows * len(FIELDS) + (keys & _FIELD_MASK).view(np.int64)
    counts = np.bincount(cells, minlength=len(distinct) * len(FIELDS))
    return distinct, np.minimum(counts, 255).astype(np.uint8).reshape(-1, len(FIELDS))


def _hints(document: Document, described_in: Language) -> list[tuple[str, Language]]:
    """The triggers and examples. Each may be in its own language, or too short to show one."""
    hints = [*document.triggers, *document.examples]
    if not hints:
        return []
    together = detect("\n".join([*document.examples, *document.triggers]), described_in)
    return [(text, detect(text, together) if text.count(" ") > 1 else together) for text in hints]


def _characters(text: str) -> bytes:
    return b"" if text.isascii() else _terms(characters(text), ENGLISH)


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values.sort()
    return values[_is_first(values)]


def _is_first(ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    is_first = np.empty(len(ordered), np.bool_)
    is_first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first


def without_referrals(body: str) -> str:
    """The body, less its sections about what other documents are for."""
    body = "\n" + body
    # A quick look first, since the pattern is slow and few bodies have such a section.
    headings = "".join(_HEADING.findall(body)).lower()
    has_one = any(phrase in headings for phrase in _ELSEWHERE)
    return _ELSEWHERE_SECTION.sub("", body) if has_one else body


def split_exclusions(description: str, name: str) -> tuple[str, str]:
    """The text that should attract queries, and the text that should repel them."""
    if description.isascii() and not _may_exclude(description):
        return description, ""
    wanted, excluded = [], []
    for number, sentence in enumerate(_SENTENCE_END.split(description)):
        cut = len(sentence)
        if number and _REFERRAL.search(sentence) and not _refers_to(sentence, name):
            cut = 0
        elif _may_exclude(sentence) and (refusal := _REFUSAL.search(sentence)):
            cut = refusal.start()
        wanted.append(sentence[:cut])
        excluded.append(sentence[cut:])
    return " ".join(wanted), " ".join(excluded).strip()


def _may_exclude(text: str) -> bool:
    return not is_plain(text) or _MAY_EXCLUDE.search(text.lower()) is not None


def _refers_to(sentence: str, name: str) -> bool:
    """Whether "for X, use NAME" names the document itself."""
    return name in re.findall(r"\b(?:use|see) (?:the )?`?([\w:-]+)", sentence)
