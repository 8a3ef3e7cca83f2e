"""Tell which language a text is in, and turn its words into terms: numbers for their stems."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property
from hashlib import blake2b

import Stemmer

from promptkit._base.lazy import regex
from promptkit.matching.text import characters, fold, is_grammar, is_plain, is_unspaced, runs, words
from promptkit.matching.wordlists import (
    CONVERSATION_WORDS,
    COURTESIES,
    ENGLISH_MARKERS,
    EVERYDAY_WORDS,
    STOP_WORDS,
    listed_words,
)

# Languages that share the Latin script, and are told apart by their stop words.
LATIN = ("es", "de", "fr", "pt", "it", "nl", "sv", "da", "no", "fi", "tr", "id", "ro", "hu")
# Any other script names the language of each word by itself.
_SCRIPTS = regex(
    "(?P<el>[\u0370-\u03ff])|(?P<ru>[\u0400-\u04ff])|(?P<ar>[\u0600-\u06ff])|(?P<hi>[\u0900-\u097f])"
)
# A term with this bit stands for an everyday word. The tables keep the bits above it and below.
EVERYDAY = 1 << 40
# The lists mix grammar with common nouns, such as "cuenta" and "деньги". The short entries are
# nearly all grammar, and are dropped; the others are everyday words.
_LONGEST_LATIN_STOP_WORD, _LONGEST_OTHER_STOP_WORD = 4, 3
# Words are folded before they are stemmed, and these stemmers need an ending's accents.
_ACCENTED_ENDINGS = {
    "fr": {"ee": "ée", "ees": "ées", "ite": "ité", "ites": "ités"},
    "pt": {"cao": "ção", "coes": "ções", "avel": "ável", "ivel": "ível", "encia": "ência"},
}
_SAMPLE_CHARACTERS, _SAMPLE_WORDS = 600, 100
_LONGEST_MARKER = 4
_FEWEST_VOTES = 2
_LEAST_VOTE_SHARE = 1 / 8
_MAX_REMEMBERED_WORDS = 200_000
_MAX_WORD_LENGTH = 48
TERM_BYTES = 8
_STEMMER_PROBES = "added emergency evening geologist interval organization pasted skis university"


class _PackedTerms(dict[str, bytes]):
    """The terms of documents' words as bytes, which join into an array far faster than numbers."""

    def __init__(self, term_of: Callable[[str], int]) -> None:
        self._term_of = term_of

    def __missing__(self, word: str) -> bytes:
        term = self._term_of(word)
        if len(self) > _MAX_REMEMBERED_WORDS:
            self.clear()
        packed = term.to_bytes(TERM_BYTES, sys.byteorder) if term else b""
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = packed
        return packed


class Language(dict[str, int]):
    """One language's term for each folded word, worked out when it is first asked for.

    A term is a hash of the word's stem, the same in every process. A stop word's is 0. English
    stop words and everyday words are so in every language, since people mix English in.
    """

    def __init__(self, code: str) -> None:
        self.code, self.packed = code, _PackedTerms(self.term_of)
        # A stemmer has state, so threads cannot share one.
        self._own = threading.local()

    def __missing__(self, word: str) -> int:
        term = self.term_of(word)
        if len(self) > _MAX_REMEMBERED_WORDS:
            self.clear()
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = term
        return term

    def term_of(self, word: str) -> int:
        """The word's term, without remembering it."""
        if packed := self.packed.get(word):
            return int.from_bytes(packed, sys.byteorder)
        if word in self._stop_words or len(word) > _MAX_WORD_LENGTH:
            return 0
        if word.isascii():
            stem = self._stem(word)
        elif is_unspaced(word):
            stem = word
        elif (script := _SCRIPTS.match(word)) and script.lastgroup != self.code:
            return language(script.lastgroup).term_of(word)
        else:
            stem = self._stem(word)
        term = int.from_bytes(blake2b(stem.encode(), digest_size=8).digest()) | EVERYDAY | 1
        is_everyday = stem in self._everyday_stems or (stem > "\u3040" and is_grammar(stem))
        return term if is_everyday else term ^ EVERYDAY

    def terms(self, folded_words: Iterable[str]) -> list[int]:
        """The terms of some words, in order, without stop words."""
        return list(filter(None, map(self.__getitem__, folded_words)))

    @cached_property
    def listed(self) -> frozenset[str]:
        if self.code == "en":
            return frozenset()
        return frozenset(map(fold, listed_words(self.code) | COURTESIES.get(self.code, set())))

    @cached_property
    def markers(self) -> frozenset[str]:
        """The words that suggest this language and not English."""
        short = (
            word for word in self.listed if 1 < len(word) <= _LONGEST_MARKER and word.isalpha()
        )
        return frozenset(short) - STOP_WORDS - EVERYDAY_WORDS

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        longest = _LONGEST_LATIN_STOP_WORD if self.code in LATIN else _LONGEST_OTHER_STOP_WORD
        short = {word for word in self.listed if len(word) <= longest and not word.isdigit()}
        return STOP_WORDS | short | set(map(fold, COURTESIES.get(self.code, ())))

    @cached_property
    def _everyday_stems(self) -> frozenset[str]:
        common = {*(self.listed - self._stop_words), *EVERYDAY_WORDS}
        common.update(map(fold, CONVERSATION_WORDS.get(self.code, ())))
        return frozenset(self._stem(word) for word in common if not word.isdigit())

    def _stem(self, word: str) -> str:
        try:
            stemmer = self._own.stemmer
        except AttributeError:
            stemmer = self._own.stemmer = Stemmer.Stemmer(self.code, 0)
        if self.code not in _ACCENTED_ENDINGS:
            return str(stemmer.stemWord(word))
        for plain, accented in _ACCENTED_ENDINGS[self.code].items():
            if word.endswith(plain):
                word = word.removesuffix(plain) + accented
        return fold(stemmer.stemWord(word))


@cache
def language(code: str) -> Language:
    return Language(code)


ENGLISH = language("en")


def stemmer_fingerprint() -> str:
    """Some builds call the system's Snowball, which can change beneath them."""
    stems = Stemmer.Stemmer("en", 0).stemWords(_STEMMER_PROBES.split())
    return " ".join([Stemmer.version(), *stems])


@cache
def _languages_by_marker() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for code in LATIN:
        for word in language(code).markers:
            found.setdefault(word, []).append(code)
    return found


def detect(text: str, default: Language = ENGLISH, its_words: list[str] | None = None) -> Language:
    """The language of the Latin words that start a text, or `default` when they show none."""
    sample = text[:_SAMPLE_CHARACTERS]
    found = runs(fold(sample)) if its_words is None else its_words[:_SAMPLE_WORDS]
    english = len(ENGLISH_MARKERS.intersection(found))
    if english >= _FEWEST_VOTES and is_plain(sample):
        return ENGLISH
    english = sum(map(ENGLISH_MARKERS.__contains__, found))
    if english >= max(_FEWEST_VOTES, _LEAST_VOTE_SHARE * len(found)):
        return ENGLISH
    by_marker = _languages_by_marker()
    # "AI" and "OS" are no French and Portuguese.
    marked = [word for word in found if word in by_marker and word.upper() not in sample]
    if len(set(marked)) < _FEWEST_VOTES:
        return ENGLISH if english else default
    votes = Counter(code for word in marked for code in by_marker[word])
    for code, count in votes.most_common(1):
        if count > english and count >= max(_FEWEST_VOTES, _LEAST_VOTE_SHARE * len(found)):
            return language(code)
    return ENGLISH if english else default


def likeliest(folded_words: Collection[str], among: Iterable[Language]) -> Language:
    """The language with the most markers among the words. A tie goes to the first."""

    def votes(candidate: Language) -> int:
        markers = ENGLISH_MARKERS if candidate is ENGLISH else candidate.markers
        return len(markers.intersection(folded_words))

    return max(among, key=votes)


def terms(text: str, written_in: Language = ENGLISH) -> list[int]:
    """The terms of any text, in order, without stop words."""
    return written_in.terms(words(fold(text)))


def all_terms(text: str, written_in: Language = ENGLISH) -> list[int]:
    """Those, and the terms of its single Han characters."""
    return terms(text, written_in) + written_in.terms(characters(text))
