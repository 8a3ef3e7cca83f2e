"""Split text into words, in scripts with spaces and without, and correct slips in spelling."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from promptkit._base.lazy import regex
from promptkit.matching.wordlists import KOREAN_ENDINGS, UNSPACED_COURTESIES, listed_words

THAI, HIRAGANA, KATAKANA = "\u0e00-\u0e7f", "\u3040-\u309f", "\u30a1-\u30fa\u30fc"
HAN, HANGUL = "\u3005\u3400-\u9fff", "\uac00-\ud7af"
# Scripts whose words cannot be found by spaces alone.
_UNSPACED = THAI + HIRAGANA + KATAKANA + HAN + HANGUL
# Python's \w leaves out the vowel signs of Indic scripts. The signs of C++, C# and F# count.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_RUN = regex(rf"[{_UNSPACED}]+|c\+\+|[cf]#|{_LETTER}++")
# For plain text, since a class of all those scripts takes milliseconds to compile.
_PLAIN_RUN = regex(r"c\+\+|[cf]#|[A-Za-z0-9]++")
_ACCENTS = regex("[\u0300-\u036f]")
_LATIN_EXTENDED = regex("[\u00c0-\u024f\u0300-\u036f\u1e00-\u1eff]+")
_UNSPACED_RUN = regex(f"[{_UNSPACED}]+")
_HAN_CHARACTER = regex(f"[{HAN}]")
_ONE_SCRIPT = regex(
    f"(?P<han>[{HAN}]+)|(?P<hiragana>[{HIRAGANA}]+)|(?P<katakana>[{KATAKANA}]+)"
    f"|(?P<hangul>[{HANGUL}]+)|(?P<thai>[{THAI}]+)"
)
# A consonant with the vowels and marks around it. No word ends inside one.
_THAI_CLUSTER = regex("[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e]*")
_SHORTEST_THAI_STOP_WORD = 3
_LETTER_OR_ACCENT = regex(r"[\w\u0300-\u036f]")
_ASCII = bytes(range(128))
_ONLY_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256))
_SHORTEST_CORRECTED = 4


def is_plain(text: str) -> bool:
    """Whether every letter is ASCII. Most English files have only a few dashes and arrows more."""
    if text.isascii():
        return True
    rest = text.encode(errors="replace").translate(None, _ASCII).decode()
    return not _LETTER_OR_ACCENT.search(rest)


def ascii_if_plain(text: str) -> str:
    """Text with the same words in the same places, which every later step is quicker on."""
    return text.encode("ascii", "replace").decode() if is_plain(text) else text


def fold(text: str) -> str:
    """Lower case, with one spelling for accented and full-width letters."""
    if text.isascii() or is_plain(text):
        return text.lower()
    return _LATIN_EXTENDED.sub(_without_accents, unicodedata.normalize("NFKC", text).casefold())


def _without_accents(letters: re.Match[str]) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", letters[0]))


def is_unspaced(word: str) -> bool:
    return word >= "\u0e00" and _UNSPACED_RUN.match(word) is not None


def is_grammar(piece: str) -> bool:
    """Japanese writes its grammar in hiragana, and few of its subjects. Chinese has a list."""
    script = _ONE_SCRIPT.match(piece)
    name = script.lastgroup if script else None
    return name == "hiragana" or (name == "han" and piece in _stop_words("zh"))


def runs(folded: str) -> list[str]:
    """The stretches of folded text between its spaces and punctuation."""
    if not (folded.isascii() or is_plain(folded)):
        return _RUN.findall(folded)
    has_signs = ("#" in folded and ("c#" in folded or "f#" in folded)) or (
        "+" in folded and "c++" in folded
    )
    if has_signs:
        return _PLAIN_RUN.findall(folded)
    # The same runs, found five times faster.
    return folded.encode("ascii", "replace").translate(_ONLY_ASCII_WORDS).decode().split()


def words(folded: str) -> list[str]:
    """The words of folded text, in order. Unspaced scripts give overlapping pieces instead."""
    if folded.isascii() or is_plain(folded) or not _UNSPACED_RUN.search(folded):
        return runs(folded)
    found: list[str] = []
    for run in runs(without_courtesies(folded)):
        if is_unspaced(run):
            found += _pieces(run)
        else:
            found.append(run)
    return found


def without_courtesies(folded: str) -> str:
    """Unspaced greetings and thanks must go before their characters pair up with others."""
    return _any_of(UNSPACED_COURTESIES).sub(" ", folded)


def _pieces(run: str) -> Iterator[str]:
    """Japanese changes script between a word and its grammar, so each script is cut apart."""
    for part in _ONE_SCRIPT.finditer(run):
        text, script = part[0], part.lastgroup
        if script == "han":
            yield from overlapping(text, 2)
        elif script == "katakana" or (
            script == "hiragana" and len(text) > 1 and text not in _stop_words("ja")
        ):
            yield from overlapping(text, 3)
        elif script == "hangul" and text not in _stop_words("ko"):
            yield from overlapping(_korean_stem(text), 2)
        elif script == "thai":
            for between in _any_of(_thai_stop_words()).split(text):
                yield from overlapping(_THAI_CLUSTER.findall(between), 2)


def overlapping(units: str | list[str], size: int) -> list[str]:
    """Every `size` units in a row, or all of them together when they are fewer."""
    starts = range(max(len(units) - size + 1, 1) if units else 0)
    return ["".join(units[start : start + size]) for start in starts]


def _korean_stem(word: str) -> str:
    """The word less its particle or verb ending. Many words end in a one-syllable particle's
    sound, so one of those goes only when two syllables stay, or when it can be nothing else."""
    for length in range(min(len(word), 6), 0, -1):
        stem, ending = word[:-length], word[-length:]
        if ending in KOREAN_ENDINGS and (length > 1 or len(stem) > 1 or ending in "을를은는"):
            return stem
    return word


@cache
def _stop_words(language: str) -> frozenset[str]:
    return frozenset(map(fold, listed_words(language)))


@cache
def _thai_stop_words() -> frozenset[str]:
    # A shorter one is too often a part of some other word.
    return frozenset(word for word in _stop_words("th") if len(word) >= _SHORTEST_THAI_STOP_WORD)


@cache
def _any_of(texts: frozenset[str]) -> re.Pattern[str]:
    longest_first = sorted(map(fold, texts), key=lambda text: (-len(text), text))
    return re.compile("|".join(map(re.escape, longest_first)))


def characters(text: str) -> list[str]:
    """The single Han characters of a text, many of which are words too."""
    if is_plain(text) or not _HAN_CHARACTER.search(text):
        return []
    return _HAN_CHARACTER.findall(without_courtesies(text))


class Speller:
    def __init__(self, spellings: str) -> None:
        """`spellings` are in order, with spaces between. A list would take ten times the memory."""
        self._spellings = f" {spellings} "
        # People rarely miss a word's first letter, and other real words often differ only there.
        self._by_start: dict[str, dict[int, list[str]]] = {}

    def corrections(self, word: str) -> list[str]:
        if len(word) < _SHORTEST_CORRECTED or not word.isalpha():
            return []
        by_length = self._starting_with(word[0])
        # One slip leaves all that comes before the middle letter in place, or all that follows.
        head, tail = word[: len(word) // 2], word[len(word) // 2 + 1 :]
        return [
            known
            for length in (len(word), len(word) + 1, len(word) - 1)
            for known in by_length.get(length, ())
            if (known.startswith(head) or known.endswith(tail)) and _is_one_slip(word, known)
        ]

    def _starting_with(self, letter: str) -> dict[int, list[str]]:
        if (by_length := self._by_start.get(letter)) is None:
            spellings, by_length = self._spellings, {}
            first, last = spellings.find(f" {letter}"), spellings.rfind(f" {letter}")
            found = spellings[first : spellings.find(" ", last + 1)] if first >= 0 else ""
            for word in found.split():
                by_length.setdefault(len(word), []).append(word)
            if by_length:
                self._by_start[letter] = by_length
        return by_length


def _is_one_slip(typed: str, known: str) -> bool:
    """Whether one letter is wrong, extra or missing, or two neighbours have changed places."""
    at = 0
    for one, other in zip(typed, known, strict=False):
        if one != other:
            break
        at += 1
    typed, known = typed[at:], known[at:]
    if len(typed) != len(known):
        return typed[1:] == known or typed == known[1:]
    return typed != known and (typed[1:] == known[1:] or typed[1::-1] + typed[2:] == known)
