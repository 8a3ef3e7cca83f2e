"""Short replies that bring no subject of their own: thanks, and a yes to what was offered."""

import re
from functools import cache

from promptkit._base.lazy import regex
from promptkit.matching.languages import language
from promptkit.matching.text import fold, is_grammar, is_unspaced, runs, words
from promptkit.matching.wordlists import COURTESIES, NO_WORDS, PLEASANTRIES, STOP_WORDS, YES_WORDS

_LONGEST_REPLY = 80
_OFFER_WITHIN = 1200
_SENTENCE = regex(r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]*")
# An offer is a question, or a sentence with one of these.
_OFFERS = regex(
    r"[?？]|\b(?:i|we) (?:can|could)\b(?!['’]t| not)|\bif you(?:['’]d| would)? (?:like|want|wish)\b"
    r"|\bhappy to\b|\b(?:puedo|posso|je peux|ich kann|kann ich|могу)\b"
    r"|ましょうか|ますか|까요|ไหม|吗",
    re.I,
)
_LAST_SENTENCES = 3
# Questions that only greet, or ask whether anyone is listening.
_GREETING_QUESTION = regex(
    r"\b(?:how(?: are you(?: doing)?|['’]?s it going)|what['’]?s up"
    r"|(?:is |are )?(?:any(?:one|body)|you) (?:still )?t?here)(?: today)?\s*(?:[?!.]+|$)"
)
# As in "heyyy" and "hahaha".
_DRAWN_OUT = regex(r"([a-z]{1,2}?)\1{2,}")


def is_small_talk(text: str) -> bool:
    """Whether the text only greets, thanks, agrees or declines."""
    if len(text) > _LONGEST_REPLY:
        return False
    text = _GREETING_QUESTION.sub(" hello ", fold(text))
    found = words(_unspaced_answers().sub(" ", _DRAWN_OUT.sub(r"\1", text)))
    if _is_question(text) and not (found and found[0] in _pleasantries() - STOP_WORDS):
        return False
    others = {word for word in found if word not in _pleasantries()}
    rest = {word for word in others if not (is_unspaced(word) and is_grammar(word))} - STOP_WORDS
    if len(others) == len(found) and found:
        # "Where is it?" has only stop words too, but it asks for something.
        return not rest and any(map(is_unspaced, found))
    return not rest or any(rest <= language(code).markers | _plain(code) for code in COURTESIES)


def accepts(text: str) -> bool:
    """Whether the text says yes, and nothing else."""
    if len(text) > _LONGEST_REPLY or _is_question(text):
        return False
    folded = fold(text)
    return _has_any(folded, YES_WORDS) and not _has_any(folded, NO_WORDS) and is_small_talk(text)


def offer_in(answer: str) -> str:
    """What an answer ends by asking or offering, or "" when it does neither."""
    last = _SENTENCE.findall(answer[-_OFFER_WITHIN:])[-_LAST_SENTENCES:]
    return " ".join(sentence.strip() for sentence in last if _OFFERS.search(sentence))


def _is_question(text: str) -> bool:
    return "?" in text or "？" in text


def _has_any(folded: str, listed: frozenset[str]) -> bool:
    spaced, unspaced = _by_spacing(listed)
    return not spaced.isdisjoint(runs(folded)) or any(word in folded for word in unspaced)


@cache
def _by_spacing(listed: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    folded = frozenset(map(fold, listed))
    unspaced = frozenset(word for word in folded if is_unspaced(word) or not runs(word))
    return folded - unspaced, unspaced


@cache
def _unspaced_answers() -> re.Pattern[str]:
    """Only as the start of a phrase: elsewhere these characters are parts of other words."""
    answers = sorted(_by_spacing(YES_WORDS | NO_WORDS)[1], key=lambda word: (-len(word), word))
    return re.compile(rf"(?<!\w)(?:{'|'.join(answers)})+")


@cache
def _pleasantries() -> frozenset[str]:
    return frozenset(map(fold, PLEASANTRIES.union(YES_WORDS, NO_WORDS, *COURTESIES.values())))


@cache
def _plain(code: str) -> frozenset[str]:
    return frozenset(word for word in language(code).listed if len(word) == 1 and word.isalpha())
