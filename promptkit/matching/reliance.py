"""Tell whether a person's words name their subject, or leave it to the text that came with them."""

import re

from promptkit._base.lazy import regex
from promptkit.matching.languages import EVERYDAY, terms
from promptkit.matching.replies import is_small_talk

# "This order" points to nothing in the message, and "this XML" does.
_POINTS_AWAY = regex(
    r"[:：]$|\bth(?:is|ese)(?:[.?!,]|$| (?:xml|html|markup|tag|element|config|e?mail|thread))"
    r"|\b(?:the following|below|above|forward(?:ed|ing)|fyi"
    r"|unten|ci-dessous|abajo|abaixo|sotto|hieronder|nedan|ниже)\b|下記|以下|如下|아래",
    re.I | re.M,
)
# These ask for attention, whatever the subject is.
_CHASING = regex(
    r"\b(?:any (?:updates?|news|progress)|follow(?:ing)?[ -]up|(?:same|that) (?:problem|issue)"
    r"|(?:not|n['’]t) (?:work|help)\w*|waiting|happening|wrong|go ahead)\b",
    re.I,
)
_LONGEST_COVER_NOTE = 400


def points_away(said: str) -> bool:
    """True of a short note such as "see below"."""
    return len(said) <= _LONGEST_COVER_NOTE and _POINTS_AWAY.search(said) is not None


def lacks_subject(said: str, enough_terms: int) -> bool:
    """True of "any news?". Small talk and commands need no subject."""
    if len(said) > _LONGEST_COVER_NOTE or said.startswith("/") or is_small_talk(said):
        return False
    telling = {term for term in terms(_CHASING.sub("", said)) if not term & EVERYDAY}
    return len(telling) < enough_terms
