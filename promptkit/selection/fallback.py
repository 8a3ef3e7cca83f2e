"""Add the app's fallback skills to a selection, when matching is unsure."""

from promptkit.matching.query import own_words
from promptkit.matching.replies import is_small_talk
from promptkit.options import EVERY_SKILL
from promptkit.selection.select import Selection, Wanted, picks_for

# Every candidate is read, measured and reported, which a large library could not afford.
_MOST_CANDIDATES = 200


def has_subject(message: Selection) -> bool:
    """Commands, small talk, and the words of a model or a tool have none."""
    if message.voice == "other" or message.commanded:
        return False
    return not is_small_talk(own_words(message.query))


def with_fallback(
    selection: Selection, topic: tuple[str, ...] = (), message: Selection | None = None
) -> Selection:
    """The selection, followed by the fallback skills if the user's message needs them.

    Args:
        topic: The skills of the conversation's subject so far.
        message: The selection for that message, where `selection` is for earlier words.
    """
    scope, message = selection.scope, message or selection.of_reply or selection
    selectors = scope.options.fallback
    if not selectors or _is_judged(message) or not is_unsure(message, topic):
        return selection
    among = None if EVERY_SKILL in selectors else scope.skills.collection.named_mask(selectors)
    matches = message.search.nearest(_MOST_CANDIDATES, with_unscored=True, among=among)
    # Where the words cannot tell skills apart, the shorter go first, so that more of them fit.
    matches.sort(key=lambda match: (-match.score, len(match.asset.instructions), match.name))
    wanted: list[Wanted] = [(pick.skill, pick.reason) for pick in selection.picks]
    wanted += [(match.asset, "fallback") for match in matches]
    spare = tuple(pick for pick in picks_for(scope, wanted) if pick.is_spare)
    return selection._replace(picks=selection.picks + spare)


def _is_judged(message: Selection) -> bool:
    search, hearing = message.search, message.hearing
    return hearing is not None and (search.kind, search.query) in hearing.rulings


def is_unsure(message: Selection, topic: tuple[str, ...]) -> bool:
    """Whether the words leave in doubt what the message needs, whatever a judge then said."""
    search = message.search
    if not has_subject(message):
        return False
    if topic and not message.asked and all(w.is_everyday for w in search.ranking.scored.words):
        # "How long does that take?" names nothing new, and so goes on with the topic.
        return False
    return not search.is_sure("fallback", topic)
