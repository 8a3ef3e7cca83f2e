"""Separate what a description says it is for from what it says it is not for."""

import re

_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n|\n(?=[A-Z])")
_VERBS = "use|used|trigger|invoke|apply|activate|load|select|cover|handle"
_REFUSAL = re.compile(
    rf"\b(?:(?:do|does|should|must)(?: not|n['’]t)|never) (?:be )?(?:{_VERBS})\b"
    r"|(?:^|(?<=[,;(—–-])\s?|\b(?:but|is) )not (?:for|when|to be used"
    r"|(?:intended|meant|suitable|designed|used) (?:for|to))\b"
    r"|^(?:skip|avoid)(?: this| it| using)?(?: skill| agent)? (?:for|when|if)\b|^out of scope\b"
    r"|不适用|不适合|不用于|不要用于|不要使用|不要在|请勿|不负责|不处理",
    re.I,
)
# "For X, see other-skill" and "use other-skill instead". A hyphen or backtick marks a name.
_OTHER = r"(?!this\b)(?:the )?(?:`|[\w:]+-\w|[\w:]+ (?:skill|agent)\b)"
_REFERRAL = re.compile(
    rf"^(?:for|if|when|to)\b.{{0,300}}?(?:(?<!to )(?<!you )\bsee |\bdefer to |\buse {_OTHER})"
    rf"|^see {_OTHER}|^(?:(?:for|if|when|to)\b.{{0,300}}?\b)?use (?!this |it )\S+ instead\b(?! of)"
    r"|请改用|请参见|请参阅",
    re.I | re.S,
)
_ELSEWHERE_SECTION = re.compile(
    r"\n#{1,6} [^\n]{0,40}?(?:when not to|not for\b|out of scope|see also|related (?:skills|agents)"
    r"|不适用|相关技能)[^\n]*+(?:\n(?!#{1,6} )[^\n]*+)*+",
    re.I,
)


def without_referrals(body: str) -> str:
    """The body, less its sections about what other documents are for."""
    return _ELSEWHERE_SECTION.sub("", "\n" + body)


def split_exclusions(description: str, name: str) -> tuple[str, str]:
    """The text that should attract queries, and the text that should repel them."""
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
