"""What the index needs to know of one document. It depends on no other, so it can be cached."""

import re
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from promptkit.matching.exclusions import split_exclusions, without_referrals
from promptkit.matching.text import TERMS, characters, fold, terms, words

FIELDS = ("name", "tag", "summary", "opening", "text", "excluded")
NAME, TAG, SUMMARY, OPENING, TEXT, EXCLUDED = range(len(FIELDS))
# A pair is the top bits of its first term, then the top bits of its second.
FIRST_BITS = 22
_FIRST_MASK = np.uint64(2**64 - 2 ** (64 - FIRST_BITS))
_OPENING_CHARACTERS = 1000
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")


@frozen
class Document:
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


def spaced_name(name: str) -> str:
    humps = _CAMEL_HUMP.sub(" ", name)
    return name if humps == name else f"{name} {humps}"


def make_profile(document: Document) -> Profile:
    wanted, excluded = split_exclusions(document.description, document.name)
    name = spaced_name(document.name)
    summary = "\n".join([name, *document.tags, wanted, *document.triggers, *document.examples])
    body = without_referrals(document.body)
    summary_words = words(fold(summary))
    summary_terms = list(filter(None, map(TERMS.__getitem__, summary_words)))
    sequence = np.array(summary_terms + terms(body), dtype=np.uint64)
    in_summary = summary_terms + _characters(summary)
    described = set(in_summary)
    by_field = [
        all_terms(name),
        all_terms(" ".join(document.tags)),
        in_summary,
        all_terms(body[:_OPENING_CHARACTERS]),
        np.concatenate([sequence, np.array(_characters(summary + body), np.uint64)]),
        [term for term in terms(excluded) if term not in described],
    ]
    arrays = [np.asarray(field, dtype=np.uint64) for field in by_field]
    distinct, rows = np.unique(np.concatenate(arrays), return_inverse=True)
    columns = np.repeat(np.arange(len(FIELDS)), [len(array) for array in arrays])
    counts = np.bincount(rows * len(FIELDS) + columns, minlength=len(distinct) * len(FIELDS))
    spellings = {word for word in summary_words if len(word) > 3 and word.isalpha()}
    return Profile(
        distinct,
        counts.clip(max=255).astype(np.uint8).reshape(-1, len(FIELDS)),
        _distinct(sequence[:-1] & _FIRST_MASK | sequence[1:] >> np.uint64(FIRST_BITS)),
        " ".join(sorted(spellings)),
    )


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _characters(text: str) -> list[int]:
    return list(filter(None, map(TERMS.__getitem__, characters(text))))


def all_terms(text: str) -> list[int]:
    return terms(text) + _characters(text)
