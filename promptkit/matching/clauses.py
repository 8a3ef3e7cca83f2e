"""Cut a request into the parts that may each ask for something, and drop those that decline."""

import re

from promptkit._base.lazy import regex

_AND = "and|plus|y|und|et|e|и|а также"
_BOUNDARY = regex(
    rf"[.!?;][\"”')]?\s+|[。！？；\n]| (?:{_AND}|as well as|along with) "
    r"|，(?:另外|还有|同时|并且|然后)|、(?:それと|あと|そして)| 그리고 |และ"
)
_FEWEST_WORDS = 2
# ASCII text has a boundary only with one of these, which are far quicker to look for.
_JOINING_WORDS = frozenset([*_AND.split("|"), "well", "along"])
_INNER_STOP = regex(r"[.!?;\n](?:(?<=\n)|[\"')]?\s)")

# A refusal reaches from its first word to the next punctuation, or to what is wanted instead.
_PIECE = regex(
    r"((?<![.,!?;:])[.,!?;:]++(?:\s++|$)|[。，、！？；\n]|\s[-–—]\s|—| but (?!not )"
    r"| (?:and|y|et|und) (?=just |s[oó]lo |juste |nur ))",
    re.I,
)
_LEAD = r"\s*+(?:(?:please|and|but|just|so|por favor|bitte|пожалуйста)\s++|请){0,3}"
_DO_NOT = r"(?:do not|don['’]?t)"
_IS_NOT = r"(?:(?:i['’]m|i am|we['’]re|we are|it['’]s|it is|this is) not|(?:it|this) isn['’]t|not)"
# These decline what follows them, or in Japanese and Korean what comes before.
_ORDER = regex(
    rf"{_LEAD}(?:{_DO_NOT} (?!forget|hesitate|know|see|understand|have|get|think|remember|like|want"
    r"|need|recogni[sz]e|disturb|let|you|i\b|we\b)|(?:there(?: is|['’]s) )?no need (?:to|for) "
    rf"|(?:never mind|forget) (?:the|about) |{_IS_NOT} "
    r"(?:asking (?:for|about)|interested in|about) "
    r"|no (?:hagas|uses|ejecutes|lances|hace falta) |pas besoin d"
    r"|n['’](?:utilise|ex[ée]cute)z? pas |ne (?:fais|faites|lancez?) pas "
    r"|n[ãa]o (?:fa[çc]a|use|execute|rode) |(?:bitte|mach|mache|nutze|verwende|starte) kein"
    r"|не (?:надо|нужно|\w+[аяу]й(?:те)?) |不要|不用|别|ไม่ต้อง|อย่า(?!ง))"
    r"|.*(?:[はも](?:不要|いらない|要らない|しなくて)|しないで|하지 ?[마말]|필요 ?없)",
    re.I,
)
# These decline when another clause follows. Alone they are often a complaint or a request.
_WISH = regex(
    rf"{_LEAD}(?:(?:i |we )?{_DO_NOT} (?:want|need) |{_IS_NOT} (?:an?|looking for) "
    r"|(?:rather than|instead of) |leave .{1,60} (?:out|alone)\b|n[ãa]o (?:quero|preciso) "
    r"|no (?:necesito|quiero) |ich (?:will|brauche|möchte) kein|je ne veux pas "
    r"|(?:я |мне )?не (?:хочу|нуж\w+) )",
    re.I,
)
# And these only before what is wanted instead, or before thanks.
_BARE = regex(rf"{_LEAD}(?:no (?!one\b)|not (?:the|for) |skip |kein|pas d)", re.I)
_INSTEAD = regex(
    r"\s*+(?:just|only|instead|thanks?|(?:i|we)(?: just| only| want| need| would|['’]d)"
    r"|s[oó]lo|sino|quiero|nur|sondern|juste|seulement|je veux|s[óo]|apenas|quero"
    r"|просто|только)\b",
    re.I,
)
_AFTER_A_COMMA = regex(r"\s*+(?:(?:but )?not (?:an?|the)|without) ", re.I)
_WITHIN = regex(
    r" (?:but not|without (?:using|running|doing)) .*|^\s*+skip the .{1,60}? and "
    r"|^\s*+no (?!one\b).{1,60} thank(?:s| you)$",
    re.I,
)
# "Don't renew my plan" is what its writer asks, and a skill may be meant for just that.
_ABOUT_THE_WRITER = regex(r"\b(?:me|my|us|our|any ?more|mi|mein\w*|mon|ma|meu|minha)\b", re.I)
# Two quick looks for any of the above. ASCII text has a refusal only with one of these words.
_CUES = frozenset(
    """
    no not don dont isn never without skip forget rather instead leave nao pas kein keine keinem
    keinen keiner keines keinerlei keins
    """.split()  # noqa: SIM905
)
_NOT = regex(
    r"n(?:o |ot (?:(?<=do not )|(?<=but not )|an? |the |for |asking |interested |about |looking )"
    r"|'t (?:(?<=don't )|(?<=isn't ))|t (?<=dont )|ever mind |ao )"
)
_OTHER_WORDS = ("skip ", "forget ", "rather than ", "instead of ", "leave ", "pas ", "kein")
_WITHOUT = regex(r"without (?:(?<![a-z] without )|using |running |doing )")
_OTHER_NOT = regex(r"n’t |não |не |[不别]|ない|なく|없|하지|ไม่|อย่า")


def may_have_clauses(ask: str, its_words: list[str]) -> bool:
    return not (ask.isascii() and _JOINING_WORDS.isdisjoint(its_words)) or bool(
        _INNER_STOP.search(ask)
    )


def split_clauses(ask: str) -> tuple[str, ...]:
    """Nothing when the request is all one."""
    parts = _BOUNDARY.split(ask)
    if len(parts) < 2:
        return ()
    clauses = [part for part in parts if part.count(" ") + 1 >= _FEWEST_WORDS or not part.isascii()]
    return tuple(dict.fromkeys(clauses)) if len(clauses) > 1 else ()


def may_decline(ask: str, its_words: list[str]) -> bool:
    """False for most requests, in a fraction of a microsecond."""
    return not (ask.isascii() and _CUES.isdisjoint(its_words))


def without_declined(ask: str) -> str:
    """The request less its clauses such as "don't run a load test"."""
    if not _has_negation(ask.lower()):
        return ask
    pieces = _PIECE.split(ask)
    clauses = pieces[::2]
    is_alone = sum(len(clause.split()) > 1 for clause in clauses) <= 1
    for number, clause in enumerate(clauses):
        following = clauses[number + 1] if number + 1 < len(clauses) else ""
        follows_a_comma = number > 0 and pieces[2 * number - 1].startswith(",")
        is_declined = _declines(clause, following, is_alone) or (
            follows_a_comma and _AFTER_A_COMMA.match(clause)
        )
        pieces[2 * number] = "" if is_declined else _WITHIN.sub("", clause)
    return "".join(pieces)


def _declines(clause: str, following: str, is_alone: bool) -> bool:
    if _ORDER.match(clause):
        return not (is_alone and _ABOUT_THE_WRITER.search(clause))
    if not following.strip():
        return False
    if _WISH.match(clause):
        return bool(_INSTEAD.match(following) or not _ABOUT_THE_WRITER.search(clause))
    return bool(_BARE.match(clause) and _INSTEAD.match(following))


def _has_negation(text: str) -> bool:
    if _NOT.search(text) or any(map(text.__contains__, _OTHER_WORDS)):
        return True
    if "without " in text and _WITHOUT.search(text):
        return True
    return not text.isascii() and _OTHER_NOT.search(text) is not None
