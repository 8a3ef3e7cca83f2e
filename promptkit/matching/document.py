"""A document, and its profile: what the index needs of it, which depends on no other document."""

import re
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.languages import ENGLISH, Language, detect, terms
from promptkit.matching.text import characters, fold, words

FIELDS = ("name", "tag", "summary", "opening", "text", "excluded")
NAME, TAG, SUMMARY, OPENING, TEXT, EXCLUDED = range(len(FIELDS))
# A pair is the top bits of its first term, then the top bits of its second.
FIRST_BITS = 22
_FIRST_MASK = np.uint64(2**64 - 2 ** (64 - FIRST_BITS))
_OPENING_CHARACTERS, _LONGEST_WORD = 1000, 50
# Up to this many characters a body is a policy, all of which says what the document is for.
SHORT_BODY = 1500
_CAMEL_HUMP = regex(r"(?<=[a-z])(?=[A-Z][a-z])")

_SENTENCE_END = regex(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n|\n(?=[A-Z])")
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
    r"not |n't |never |s(?:kip|ee )|avoid|out of scope|defer to |instead"
    r"|use (?:the )?(?:`|[\w:]+-\w|[\w:]+ (?:skill|agent)\b)"
)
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


def make_profile(document: Document) -> Profile:
    wanted, excluded = split_exclusions(document.description, document.name)
    name, tags = spaced_name(document.name), " ".join(document.tags)
    body = without_referrals(document.body)
    # The opening is a field of its own, and no text is cut into words twice.
    cut = body.find(" ", _OPENING_CHARACTERS, _OPENING_CHARACTERS + _LONGEST_WORD)
    opening = body[: max(cut, _OPENING_CHARACTERS)]
    opening_words, wanted_words = words(fold(opening)), words(fold(wanted))
    described_in = detect(wanted, ENGLISH, wanted_words)
    body_in = detect(opening, described_in, opening_words)
    name_words, tag_words = words(fold(name)), words(fold(tags))
    summary_words = name_words + tag_words + wanted_words
    summary_terms = described_in.terms(summary_words)
    hints = _hints(document, described_in)
    for text, written_in in hints:
        found = words(fold(text))
        summary_words += found
        summary_terms += written_in.terms(found)
    opening_terms = body_in.terms(opening_words)
    in_order = summary_terms + opening_terms + terms(body[len(opening) :], body_in)
    summary = "\n".join([name, tags, wanted, *document.triggers, *document.examples])
    summary_characters = _characters(summary)
    in_summary = summary_terms + summary_characters
    described = set(in_summary)
    by_field = [
        described_in.terms(name_words) + _characters(name),
        described_in.terms(tag_words) + _characters(tags),
        in_summary,
        opening_terms + _characters(opening),
        in_order + summary_characters + _characters(body),
        [term for term in terms(excluded, described_in) if term not in described],
    ]
    # One conversion for all, and an array makes it more quickly than NumPy does.
    listed, sizes = array("Q"), [*map(len, by_field)]
    for field in by_field:
        listed.fromlist(field)
    every = np.frombuffer(listed, np.uint64)
    sequence = every[sum(sizes[:TEXT]) :][: len(in_order)]
    distinct, rows = np.unique(every, return_inverse=True)
    columns = np.arange(len(FIELDS)).repeat(sizes)
    counts = np.bincount(rows * len(FIELDS) + columns, minlength=len(distinct) * len(FIELDS))
    # A long body has so many words that almost any typo would be near one of them.
    spelt = summary_words + opening_words if len(body) <= SHORT_BODY else summary_words
    spellings = {word for word in spelt if len(word) > 3 and word.isalpha()}
    return Profile(
        distinct,
        np.minimum(counts, 255).astype(np.uint8).reshape(-1, len(FIELDS)),
        _distinct(sequence[:-1] & _FIRST_MASK | sequence[1:] >> np.uint64(FIRST_BITS)),
        " ".join(sorted(spellings)),
        " ".join(sorted({described_in.code, body_in.code, *(each.code for _, each in hints)})),
    )


def _hints(document: Document, described_in: Language) -> list[tuple[str, Language]]:
    """The triggers and examples. Each may be in its own language, or too short to show one."""
    hints = [*document.triggers, *document.examples]
    if not hints:
        return []
    together = detect("\n".join([*document.examples, *document.triggers]), described_in)
    return [(text, detect(text, together) if text.count(" ") > 1 else together) for text in hints]


def _characters(text: str) -> list[int]:
    return [] if text.isascii() else ENGLISH.terms(characters(text))


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def without_referrals(body: str) -> str:
    """The body, less its sections about what other documents are for."""
    return _ELSEWHERE_SECTION.sub("", "\n" + body)


def split_exclusions(description: str, name: str) -> tuple[str, str]:
    """The text that should attract queries, and the text that should repel them."""
    if description.isascii() and not _MAY_EXCLUDE.search(description.lower()):
        return description, ""
    wanted, excluded = [], []
    for number, sentence in enumerate(_SENTENCE_END.split(description)):
        cut = len(sentence)
        if number and _REFERRAL.search(sentence) and not _refers_to(sentence, name):
            cut = 0
        elif refusal := _REFUSAL.search(sentence):
            cut = refusal.start()
        wanted.append(sentence[:cut])
        excluded.append(sentence[cut:])
    return " ".join(wanted), " ".join(excluded).strip()


def _refers_to(sentence: str, name: str) -> bool:
    """Whether "for X, use NAME" names the document itself."""
    return name in re.findall(r"\b(?:use|see) (?:the )?`?([\w:-]+)", sentence)
