"""Take a sender's words out of an email: its quoted history, signature and legal footer go.

No line goes merely for following a sign-off, so a request after "Thanks," or in a postscript
stays. To keep a footer costs a needless skill, and to drop a request costs the answer.
"""

import re
from itertools import groupby, zip_longest

from promptkit._base.lazy import regex
from promptkit.matching.reliance import lacks_subject, points_away
from promptkit.matching.replies import accepts

# "On 2 March 2026, Kim wrote:". The year, time or address tells it from a person's own sentence.
_ATTRIBUTION = regex(
    r"^(?=.{0,250}[:：] ?$)(?=.*(?:\d{4}|\d:\d\d|\d/\d|@))"
    r"(?=.*(?:\b(?:wrote|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|geschreven|skrev"
    r"|kirjoitti|napisał|yazdı|написал|пишет)|写道|書きました|작성|@[\w.-]++>:))[^>\n].*+",
    re.M,
)
# Mail programs wrap that line.
_WRAPPED = regex(
    r"^((?:On|Am|Le|El|Em|Il|Op|Den) .{0,200}\d.{0,200}?[^.?!:\n])\n(?=[^>\n].{0,80}:$)", re.M
)
_HEADERS = regex(
    r"^\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人|보낸 사람) ?[:：].*+\n"
    r"(?:\*?[\w -]{1,20}[:：].*+\n){1,5}?"
    r"\*?(?:Subject|Betreff|Objet|Asunto|Assunto|Oggetto|Onderwerp|Ämne|Emne|Temat|Тема|主题|件名"
    r"|제목) ?[:：]\*?(?P<subject>.*+)(?:\n\*?[\w-]{1,10} ?:.*@.*+)*+",
    re.M,
)
_RULE = regex(r"^(?:-{2,}+ ?[^\W\d][\w ]{5,40} ?-{2,}+|_{10,}+)\s*+\Z", re.M)
_FORWARD = regex(
    r"forwarded|weitergeleitet|transféré|réexpédié|reenviado|encaminhad|inoltrato|doorgestuurd"
    r"|пересылаем|转发|転送|^ ?(?:fwd?|wg|tr|rv|enc):",
    re.I,
)
_SIGN_OFF = regex(
    r"--|(?:(?:with |many |kind(?:est)? |best |warm(?:est)? |all the |yours )*"
    r"(?:regards|wishes|best|sincerely|faithfully|cheers|thanks|thank you)(?: again| in advance)?"
    r"(?: (?:and|&) regards)?|(?:mit )?(?:\w+ )?grü(?:ß|ss)en?|danke|(?:bien )?cordialement|merci"
    r"|(?:un )?saludos?(?: cordiales)?|atentamente|gracias|atenciosamente|obrigad[oa]|grazie"
    r"|(?:cordiali|distinti) saluti|met vriendelijke groet(?:en)?|med vänlig\w* hälsning\w*"
    r"|с уважением)[,.!]?",
    re.I,
)
_SENT_FROM = regex(
    r"(?:Sent from my|Get Outlook for|Von meinem|Envoyé de mon|Enviado d\w+ m\w+)(?: \w+){1,2}"
)
# A word of a name, a job title, an address or a telephone number.
_CARD_WORD = regex(r"of|and|the|for|at|de|van|von|\W+|[\W\d]+|.*[@/].*|www\..*|\w:")
_NOT_A_CARD = regex(r"[?!？]|(?:\w{5}|\d)\.$|^P\.?P?\.?S\b|\b(?:I|My|Also|Please|PLEASE)\b")
_LEGAL = regex(
    r"(th(?:is|e) (?:e-?mail|message|communication|transmission)|diese e-?mail|dit bericht"
    r"|ce (?:message|courriel)|est[ae] (?:mensa[jg]em?|correo)|quest[ao] (?:messaggio|e-?mail))"
    r"|(confiden[tcz]i[ae]l|vertraulich|vertrouwelijk|riservat)"
    r"|(privileged|prohibited|unauthori[sz]ed)"
    r"|(intended (?:only|solely|recipient|for)|addressee|adressat|empfänger"
    r"|destinat[aá]|geadresseerde)"
    r"|(in error|by mistake|irrtümlich|par erreur|por e[rn]\w+|per errore)"
    r"|(the sender|absender|expéditeur|remitente|remetente|mittente|afzender)"
    r"|(liability|viruses|disclaimer|click here)"
    r"|(before printing|privacy (?:notice|policy)|unsubscribe)"
    r"|(registered (?:in|office)|amtsgericht)|(company (?:no|number)|england|vat |hrb )"
)
_PERSONAL = regex(
    r"[?？]|^P\.?P?\.?S\b|\b(?:I|[Mm]y|[Ii]ch|[Mm]ein\w*|[Jj]e|[Mm]on|[Mm]i|[Mm]eu)\b"
)
_GREETING = regex(r"\A(?:hi|hello|hey|dear|hallo|bonjour|hola)(?: [\w.]+){0,2}[,!:]?\n", re.I)
_LONGEST_CARD_LINE = 100
_FOOTER_START = 1000
_MOST_MESSAGES = 4


def without_mail_extras(text: str, messages: int = _MOST_MESSAGES) -> str:
    """The earlier mail stays if it was forwarded, or if the sender's words need it."""
    if "\n" not in text or "```" in text or "\n@@ " in text or not messages:
        return text
    body = "\n".join(line.rstrip() for line in text.splitlines())
    latest, earlier, is_forward = _split_history(body)
    lines = _without_signature(latest.split("\n"))
    if not earlier and len(lines) == body.count("\n") + 1:
        return text
    own = "\n".join(lines).strip()
    if earlier.lstrip().startswith(">"):
        return _with_answers(own, earlier, is_forward, messages)
    if earlier and (is_forward or _needs_history(own)):
        return f"{own}\n\n{without_mail_extras(earlier, messages - 1)}".strip()
    return own


def _split_history(text: str) -> tuple[str, str, bool]:
    """The latest mail, the earlier ones without their first heading, and whether it forwards."""
    unwrapped = _WRAPPED.sub(r"\1 ", text)
    headings = filter(None, (_HEADERS.search(text), _ATTRIBUTION.search(unwrapped)))
    if heading := min(headings, key=re.Match.start, default=None):
        # Unwrapping swaps one character for another, so a place is the same in both texts.
        latest, subject = text[: heading.start()], heading.groupdict().get("subject", "")
        last_line = latest.rstrip().rpartition("\n")[2]
        is_forward = bool(_FORWARD.search(subject) or _FORWARD.search(last_line))
        return _RULE.sub("", latest), subject + text[heading.end() :], is_forward
    # With no heading, only a quote that ends the text is history. Others are a person's Markdown.
    latest, gap, quoted = text.partition("\n\n>")
    if gap and all(line[:1] in ("", ">") for line in quoted.split("\n")[1:]):
        return latest, f">{quoted}", False
    return text, "", False


def _with_answers(own: str, history: str, is_forward: bool, messages: int) -> str:
    """The words above the quotes and between them, each with the quote that it needs."""
    lines = _without_signature(history.strip().split("\n"))
    runs = ["\n".join(run) for _, run in groupby(filter(None, lines), lambda line: line[0] == ">")]
    quotes, answers = runs[::2], runs[1::2]
    needs_all = is_forward or _needs_history("\n".join([own, *answers]).strip())
    kept = [own]
    for quote, answer in zip_longest(quotes, answers, fillvalue=""):
        is_answered = answer and (quote.endswith("?") or _needs_history(answer))
        if needs_all or is_answered:
            unquoted = "\n".join(line[1:].removeprefix(" ") for line in quote.split("\n"))
            kept.append(without_mail_extras(unquoted, messages - 1))
        kept.append(answer)
    return "\n".join(filter(None, kept))


def _needs_history(own: str) -> bool:
    """The names in a greeting, and under the text, are no subject."""
    first, *rest = _GREETING.sub("", own + "\n").strip().split("\n")
    said = "\n".join([first, *(line for line in rest if not _is_card_line(line))]).strip()
    return not said or accepts(said) or points_away(said) or lacks_subject(said, enough_terms=2)


def _without_signature(lines: list[str]) -> list[str]:
    kept: list[str] = []
    has_said = has_signed = is_in_card = False
    for is_filled, group in groupby(lines, bool):
        paragraph = list(group)
        is_introduced = any(line.endswith(":") for line in kept[-2:])
        if has_said and not is_introduced and _is_footer(" ".join(paragraph), has_signed):
            continue
        for line in paragraph:
            is_sign_off = len(line) <= _LONGEST_CARD_LINE and _SIGN_OFF.fullmatch(line)
            if is_sign_off:
                has_signed = is_in_card = True
            elif is_filled and is_in_card:
                is_in_card = _is_card_line(line) or _is_footer(line, follows_sign_off=True)
            if not (is_filled and has_said and (is_in_card or _SENT_FROM.fullmatch(line))):
                kept.append(line)
                has_said = has_said or (is_filled and not _GREETING.match(line + "\n"))
    return kept


def _is_card_line(line: str) -> bool:
    """Whether it could stand on a business card, where a request could not."""
    if len(line) > _LONGEST_CARD_LINE or _NOT_A_CARD.search(line):
        return False
    words = line.split()
    if line.isupper() and sum(map(str.isalpha, words)) > 2:
        return False
    return all(word.lstrip("(")[:1].isupper() or _CARD_WORD.fullmatch(word) for word in words)


def _is_footer(paragraph: str, follows_sign_off: bool) -> bool:
    """It takes several kinds of legal phrase, and more of them where a request could stand."""
    if paragraph.startswith(">") or _PERSONAL.search(paragraph):
        return False
    kinds = {found.lastindex for found in _LEGAL.finditer(paragraph[:_FOOTER_START].lower())}
    return len(kinds) >= (2 if follows_sign_off else 3)
