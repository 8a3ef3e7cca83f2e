"""Split text into words, give each a stable number, and correct slips in spelling."""

import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

import Stemmer
from rapidfuzz.distance import OSA

from promptkit.matching.wordlists import EVERYDAY_WORDS, STOP_WORDS

# Thai, kana, Han and Hangul: scripts whose words cannot be found by spaces alone.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Python's \w leaves out the vowel signs of Indic scripts. The signs of C++, C# and F# count.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|c\+\+|[cf]#|{_LETTER}++")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LATIN_EXTENDED = re.compile("[\u00c0-\u024f\u0300-\u036f\u1e00-\u1eff]+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_LETTER_OR_ACCENT = re.compile(r"[\w\u0300-\u036f]")
_ASCII = bytes(range(128))
_ONLY_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256))
_MAX_REMEMBERED_WORDS = 200_000
_MAX_WORD_LENGTH = 48
_stemmers = threading.local()

_SHORTEST_CORRECTED = 5


def _is_plain(text: str) -> bool:
    """Whether every letter is ASCII. Most English files have only a few dashes and arrows more."""
    if text.isascii():
        return True
    rest = text.encode(errors="replace").translate(None, _ASCII).decode()
    return not _LETTER_OR_ACCENT.search(rest)


def fold(text: str) -> str:
    """Lower case, with one spelling for accented and full-width letters."""
    if _is_plain(text):
        return text.lower()
    return _LATIN_EXTENDED.sub(_without_accents, unicodedata.normalize("NFKC", text).casefold())


def _without_accents(letters: re.Match[str]) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", letters[0]))


def is_unspaced(word: str) -> bool:
    return word >= "\u0e00" and _UNSPACED_RUN.match(word) is not None


def words(folded: str) -> list[str]:
    """The words of folded text, in order. Unspaced scripts give overlapping character pairs."""
    if _is_plain(folded) and "c++" not in folded and "c#" not in folded and "f#" not in folded:
        # The same words as below, found five times faster.
        return folded.encode("ascii", "replace").translate(_ONLY_ASCII_WORDS).decode().split()
    found: list[str] = []
    for word in _WORD.findall(folded):
        if len(word) > 2 and is_unspaced(word):
            found += map(str.__add__, word, word[1:])
        else:
            found.append(word)
    return found


def characters(text: str) -> list[str]:
    """The single characters of unspaced text, many of which are words too."""
    return [] if _is_plain(text) else list("".join(_UNSPACED_RUN.findall(text)))


def _stem(word: str) -> str:
    # A stemmer has state, so threads cannot share one.
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return str(_stemmers.english.stemWord(word))


def term_of(word: str) -> int:
    """A hash of the word's stem, the same in every process. Stop words are 0."""
    if word in STOP_WORDS or len(word) > _MAX_WORD_LENGTH:
        return 0
    return int.from_bytes(blake2b(_stem(word).encode(), digest_size=8).digest()) or 1


class _Terms(dict[str, int]):
    """`term_of`, remembered."""

    def __missing__(self, word: str) -> int:
        term = term_of(word)
        if len(self) > _MAX_REMEMBERED_WORDS:
            self.clear()
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = term
        return term


TERMS = _Terms()
EVERYDAY_TERMS = frozenset(TERMS[word] for word in EVERYDAY_WORDS)


def terms(text: str) -> list[int]:
    """The terms of any text, in order, without stop words."""
    return list(filter(None, map(TERMS.__getitem__, words(fold(text)))))


class Speller:
    def __init__(self, spellings: Iterable[str]) -> None:
        # People rarely miss a word's first letter, and other real words often differ only there.
        self._by_start: dict[tuple[str, int], list[str]] = defaultdict(list)
        for word in spellings:
            self._by_start[word[0], len(word)].append(word)

    def corrections(self, word: str) -> list[str]:
        if len(word) < _SHORTEST_CORRECTED or not word.isalpha():
            return []
        return [
            known
            for length in (len(word), len(word) + 1, len(word) - 1)
            for known in self._by_start.get((word[0], length), ())
            # One slip leaves the second letter or the last in place.
            if (known[1] == word[1] or known[-1] == word[-1])
            and OSA.distance(word, known, score_cutoff=1) == 1
        ]
