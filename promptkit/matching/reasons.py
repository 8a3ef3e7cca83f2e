"""Put into words why a document was selected, or why it lost."""

from promptkit.matching.evidence import Evidence
from promptkit.matching.matcher import Matcher, Ranking
from promptkit.matching.text import EVERYDAY_TERMS

_ADVICE = "Add the query's words to its description, or add a trigger or an example."


def summarise(evidence: tuple[Evidence, ...], limit: int = 4) -> str:
    """The strongest parts of a score and any that lowered it, such as: name "sql", body "slow"."""
    raised = [str(part) for part in evidence if part.score > 0][:limit]
    return ", ".join(raised + [str(part) for part in evidence if part.score < 0])


def explain_choice(matcher: Matcher, ranking: Ranking, number: int, top_k: int) -> str:
    name, score = matcher.documents[number].name, ranking.scores[number]
    reasons = summarise(matcher.evidence(ranking, number))
    chosen = matcher.select(ranking, top_k)
    if number in chosen:
        return f"{name} is selected, with {score:.2f} from {reasons}."
    if score <= 0:
        cause = f"is repelled by {reasons}" if reasons else "shares no word with the query"
        return f"{name} {cause}. {_ADVICE}"
    order = ranking.best(len(ranking.scores))
    best = order[0]
    needed = matcher.needed_to_follow(ranking, best)
    standing = f"{name} ranks {order.index(number) + 1} with {score:.2f}, from {reasons}"
    if number in matcher.select(ranking, len(order)):
        return f"{standing}, but only {top_k} may be selected. Raise top_k."
    if number == best or (not chosen and score > needed):
        return f"{standing}, which is too little to select.{_missing(ranking, number)} {_ADVICE}"
    winner = matcher.documents[best].name
    return (
        f"{standing}. {winner} leads with {ranking.scores[best]:.2f}, from "
        f"{summarise(matcher.evidence(ranking, best))}, and a runner-up needs "
        f"{needed:.2f}.{_missing(ranking, number)} {_ADVICE}"
    )


def _missing(ranking: Ranking, number: int) -> str:
    lacking = [
        f'"{word.typed}"'
        for word in ranking.scored.words
        if word.term not in EVERYDAY_TERMS and not word.is_in(number)
    ]
    return f" It lacks {', '.join(lacking[:6])}." if lacking else ""
