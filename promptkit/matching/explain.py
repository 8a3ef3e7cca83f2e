"""Say what a document's score was made from, and why it was selected or lost."""

from attrs import evolve, frozen

from promptkit.matching.build import DOCUMENT, SCORE
from promptkit.matching.document import Document, spaced_name, split_exclusions
from promptkit.matching.index import Index, Postings, Scored, as_rows
from promptkit.matching.matcher import Matcher
from promptkit.matching.ranking import Ranking
from promptkit.matching.text import fold, is_unspaced

_ADVICE = "Add the query's words to its description, or add a trigger or an example."


@frozen
class Evidence:
    """One part of a score. The parts of a match add up to its score."""

    # trigger, tag, example, name, description, body, phrase, excluded, wording, meaning or path
    source: str
    text: str
    score: float

    def __str__(self) -> str:
        return f'{self.source} "{self.text}"' if self.text else self.source


def evidence(matcher: Matcher, ranking: Ranking, number: int) -> tuple[Evidence, ...]:
    found = _word_evidence(matcher.index, ranking.scored, number, matcher.documents[number])
    found += [
        Evidence(p.kind, p.text, score) for p, score in ranking.bonuses if p.document == number
    ]
    if ranking.resemblance and (value := float(ranking.resemblance.values[number])):
        found.append(Evidence("wording", "", matcher.wording_weight * value))
    if ranking.likeness and (value := float(ranking.likeness.values[number])):
        found.append(Evidence("meaning", "", matcher.meaning_weight * value))
    merged: dict[tuple[str, str], Evidence] = {}
    for part in reversed(found):
        earlier = merged.get(key := (part.source, fold(part.text)))
        merged[key] = evolve(earlier, score=earlier.score + part.score) if earlier else part
    return tuple(sorted(merged.values(), key=lambda part: (-part.score, part.text)))


def _word_evidence(index: Index, scored: Scored, number: int, document: Document) -> list[Evidence]:
    wanted, excluded = split_exclusions(document.description, document.name)
    places = {
        "name": spaced_name(document.name),
        "description": wanted,
        "trigger": "\n".join(document.triggers),
        "tag": "\n".join(document.tags),
        "example": "\n".join(document.examples),
        "excluded": excluded,
    }
    terms = {source: index.terms_in(text) for source, text in places.items()}

    def score_in(postings: Postings) -> float:
        rows = as_rows(postings)
        return float(rows[rows[:, DOCUMENT] == number, SCORE].sum()) * scored.scale

    found = []
    for word in scored.words:
        if score := score_in(word.postings):
            holding = (source for source in terms if word.term in terms[source])
            source = next(holding, "body")
            source = "body" if source == "excluded" and score > 0 else source
            text = f"{word.typed} → {word.corrected}" if word.corrected else word.typed
            found.append(Evidence(source, text, score))
    for pair, (first, second) in scored.pairs.items():
        if score := score_in(index.pair_postings(pair)):
            overlap = is_unspaced(first.typed) and first.typed[1:] == second.typed[:1]
            text = first.typed + (second.typed[1:] if overlap else f" {second.typed}")
            found.append(Evidence("phrase", text, score))
    return found


def summarise(parts: tuple[Evidence, ...], limit: int = 4) -> str:
    """The strongest parts of a score and any that lowered it, such as: name "sql", body "slow"."""
    raised = [str(part) for part in parts if part.score > 0][:limit]
    return ", ".join(raised + [str(part) for part in parts if part.score < 0])


def explain_choice(matcher: Matcher, ranking: Ranking, number: int, top_k: int) -> str:
    name, score = matcher.documents[number].name, ranking.scores[number]
    reasons = summarise(evidence(matcher, ranking, number))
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
        f"{summarise(evidence(matcher, ranking, best))}, and a runner-up needs "
        f"{needed:.2f}.{_missing(ranking, number)} {_ADVICE}"
    )


def _missing(ranking: Ranking, number: int) -> str:
    lacking = [
        f'"{word.typed}"'
        for word in ranking.scored.words
        if not word.is_everyday and not word.score_in(number)
    ]
    return f" It lacks {', '.join(lacking[:6])}." if lacking else ""
