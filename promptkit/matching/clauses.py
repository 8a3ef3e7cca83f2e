"""Cut a request into the parts that may each ask for something, and drop those that decline."""

import re

_AND = "and|plus|y|und|et|e|и|а также"
_BOUNDARY = re.compile(
    rf"[.!?;][\"”')]?\s+|[。！？；\n]| (?:{_AND}|as well as|along with) "
    r"|，(?:另外|还有|同时|并且|然后)|、(?:それと|あと|そして)| 그리고 |และ"
)
_FEWEST_WORDS = 2

# A refusal reaches from its first word to the next punctuation, or to what is wanted instead.
_PIECE = re.compile(r"((?:[.,!?;:]+(?:\s+|$)|[。，、！？；\n]|\s[-–—]\s|—| but (?!not )))", re.I)
_LEAD = r"\s*(?:(?:please|and|but|just|so|por favor|bitte|пожалуйста)\s+|请)*"
_DO_NOT = r"(?:do not|don['’]?t)"
_ORDER = re.compile(
    rf"{_LEAD}(?:{_DO_NOT} (?!forget|hesitate|know|see|understand|have|get|think|remember|like|want"
    r"|need|recogni[sz]e|disturb|let|you|i\b|we\b)|(?:there(?: is|['’]s) )?no need (?:to|for) "
    r"|never mind (?:the|about) |no (?:hagas|uses|ejecutes|lances|hace falta) |pas besoin d"
    r"|n['’](?:utilise|ex[ée]cute)z? pas |ne (?:fais|faites|lancez?) pas "
    r"|n[ãa]o (?:fa[çc]a|use|execute|rode) |(?:bitte|mach|mache|nutze|verwende|starte) kein"
    r"|не (?:надо|нужно|\w+[аяу]й(?:те)?) |不要|不用|别|ไม่ต้อง|อย่า(?!ง))"
    r"|.*(?:(?:は|も)(?:不要|いらない|要らない|しなくて)|しないで|하지 ?(?:마|말)|필요 ?없)",
    re.I,
)
# These are often a complaint, so they decline only beside something that is wanted instead.
_WISH = re.compile(
    rf"{_LEAD}(?:(?:i |we )?{_DO_NOT} (?:want|need) |(?:i['’]m |i am )?not (?:asking|looking) "
    r"|no (?!one\b)|not (?:an?|the|for|about) |skip |n[ãa]o (?:quero|preciso) |ich \w+ kein|kein"
    r"|je (?:ne veux|n['’]ai) pas |pas d|(?:я |мне )?не (?:хочу|нуж\w+) )",
    re.I,
)
_INSTEAD = re.compile(
    r"\s*(?:just|only|instead|(?:i|we) (?:just|only|want|need|would)|s[oó]lo|sino|quiero|nur"
    r"|sondern|juste|seulement|je veux|s[óo]|apenas|quero|просто|только)\b",
    re.I,
)
_CONTRAST = re.compile(r"\s*(?:but )?not (?:an?|the) ", re.I)
_WITHOUT = re.compile(r" (?:but not|without (?:using|running|doing)) .*", re.I)
# "Don't renew my plan" is all that its writer asks, and a skill may be meant for just that.
_ABOUT_THE_WRITER = re.compile(r"\b(?:me|my|us|our)\b", re.I)
# A quick look for any of the above. A pattern that starts with one fixed letter is the quickest.
_NOT = re.compile(r"n(?:ot? |'t |t (?<=dont )|ever |ao )")
_OTHER_NOT = re.compile(r"n’t |não |не |[不别]|ない|なく|없|하지|ไม่|อย่า")


def split_clauses(ask: str) -> tuple[str, ...]:
    """Nothing when the request is all one."""
    parts = _BOUNDARY.split(ask)
    if len(parts) < 2:
        return ()
    clauses = [part for part in parts if part.count(" ") + 1 >= _FEWEST_WORDS or not part.isascii()]
    return tuple(dict.fromkeys(clauses)) if len(clauses) > 1 else ()


def without_declined(ask: str) -> str:
    """The request less its clauses such as "don't run a load test"."""
    if not _has_negation(ask.lower()):
        return ask
    pieces = _PIECE.split(ask)
    clauses = pieces[::2]
    is_alone = sum(len(clause.split()) > 1 for clause in clauses) <= 1
    for number, clause in enumerate(clauses):
        following = clauses[number + 1] if number + 1 < len(clauses) else ""
        if _ORDER.match(clause):
            is_declined = not (is_alone and _ABOUT_THE_WRITER.search(clause))
        elif number and pieces[2 * number - 1].startswith(",") and _CONTRAST.match(clause):
            is_declined = True
        else:
            is_declined = bool(_WISH.match(clause) and _INSTEAD.match(following))
        pieces[2 * number] = "" if is_declined else _WITHOUT.sub("", clause)
    return "".join(pieces)


def _has_negation(text: str) -> bool:
    if "without " in text or "skip " in text or "pas " in text or "kein" in text:
        return True
    return bool(_NOT.search(text) or (not text.isascii() and _OTHER_NOT.search(text)))
