"""Say what a document's score was made from, and why it was selected or lost."""

from collections.abc import Sequence
from typing import Literal

from attrs import evolve, frozen

from promptkit.matching.document import Document, spaced_name, split_exclusions
from promptkit.matching.index import Index, Postings, Scored, as_rows
from promptkit.matching.matcher import Grounds, Matcher, adds_to
from promptkit.matching.ranking import Ranking
from promptkit.matching.tables import DOCUMENT, SCORE
from promptkit.matching.text import fold, is_unspaced

Cause = Literal[
    "command",
    "always",
    "pin",
    "prerequisite",
    "name",
    "path",
    "judge",
    "fallback",
    "trigger",
    "subject",
    "best",
    "runner-up",
    "no-match",
    "gate",
    "top-k",
    "conversation",
    "when",
    "filter",
    "manual",
    "copy",
    "budget",
]
_ADVICE = "Add the request's words to its description, or add a trigger or an example."
_QUOTED_CHARACTERS = 60
_LACKING_WORDS = 6
_CLAUSE_ENDS = " \n,;.，；。、"


@frozen
class Evidence:
    """One part of a score. The parts of a match add up to its score."""

    # trigger, tag, example, name, description, body, phrase, excluded, wording, meaning or path
    source: str
    text: str
    score: float

    def __str__(self) -> str:
        return f'{self.source} "{self.text}"' if self.text else self.source


@frozen
class Explanation:
    """Why one skill or agent is selected, or is not. `str()` gives it as one sentence."""

    name: str
    is_selected: bool
    cause: Cause
    # It starts with a plain word, so that it can be given a capital and stand alone.
    clause: str
    details: tuple[str, ...] = ()
    # The words that brought it, when they are less than the whole message.
    part: str = ""

    def __str__(self) -> str:
        return f"{self.name} is {'selected' if self.is_selected else 'left out'}: {self.clause}."

    def with_details(self, *details: str) -> "Explanation":
        return evolve(self, details=(*self.details, *details))


def evidence(matcher: Matcher, ranking: Ranking, number: int) -> tuple[Evidence, ...]:
    found = _word_evidence(matcher.index, ranking.scored, number, matcher.documents[number])
    found += [
        Evidence(p.kind, p.text, score) for p, score in ranking.bonuses if p.document == number
    ]
    if ranking.ngrams and (value := float(ranking.ngrams.values[number])):
        found.append(Evidence("wording", "", matcher.ngram_weight * value))
    if ranking.semantic and (value := float(ranking.semantic.values[number])):
        found.append(Evidence("meaning", "", matcher.semantic_weight * value))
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


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= _QUOTED_CHARACTERS else f'"{line[:_QUOTED_CHARACTERS]}…"'


def explain_choice(
    matcher: Matcher, ranking: Ranking, number: int, top_k: int, present: Sequence[int] = ()
) -> Explanation:
    """Makes the selection again, and reads from it what became of one document."""
    grounds, name = Grounds(), matcher.documents[number].name
    is_selected = number in matcher.select(ranking, top_k, present, grounds)
    details = _standing(matcher, ranking, number)
    if is_selected:
        cause, clause, part = _won(matcher, ranking, number, grounds)
        return Explanation(name, True, cause, clause, details, part)
    cause, clause = _lost(matcher, ranking, number, present)
    if cause in ("no-match", "gate", "runner-up"):
        details += (*_lacking(ranking, number), _ADVICE)
    return Explanation(name, False, cause, clause, details)


def _won(
    matcher: Matcher, ranking: Ranking, number: int, grounds: Grounds
) -> tuple[Cause, str, str]:
    parts = [subject for subject in grounds.subjects if subject.ranking is not ranking]
    if led := next((subject for subject in parts if subject.best == number), None):
        part = led.ranking.query.ask.strip(_CLAUSE_ENDS)
        return "subject", f"it is the best match for the part {quoted(part)}", part
    if phrase := next((each for each in grounds.phrases if each.document == number), None):
        return "trigger", f"the request has its {phrase.kind} {quoted(phrase.text)}", phrase.text
    best = int(ranking.scores.argmax())
    if number == best:
        return "best", "it is the best match", ""
    if number in grounds.close:
        score, needed = _apart(ranking.scores[number], matcher.needed_to_follow(ranking, best))
        return "runner-up", f"it scores {score}, and a runner-up needs only {needed}", ""
    nearest = max(parts, key=lambda subject: subject.share_of(number))
    part = nearest.ranking.query.ask.strip(_CLAUSE_ENDS)
    return "subject", f"it is a close match for the part {quoted(part)}", part


def _lost(
    matcher: Matcher, ranking: Ranking, number: int, present: Sequence[int]
) -> tuple[Cause, str]:
    # With a place for every document, what still keeps this one out is not top K.
    everyone, grounds = len(ranking.scores) + 1, Grounds()
    if number in matcher.select(ranking, everyone, present, grounds):
        return "top-k", "it fits, but every place is taken"
    if present and number in matcher.select(ranking, everyone):
        leads = number in (*grounds.close[:1], *(subject.best for subject in grounds.subjects))
        if not leads and (number not in grounds.close or adds_to(ranking, number, present)):
            return "conversation", "it is a runner-up, and a later turn brings only its best match"
        held = matcher.documents[max(present, key=ranking.scores.item)].name
        return "conversation", f"it does not clearly beat {held}, which the conversation has"
    if ranking.scores[number] <= 0:
        against = [e.text for e in evidence(matcher, ranking, number) if e.score < 0]
        if against:
            return "no-match", f"its description rules out {quoted(against[-1])}"
        return "no-match", "it shares no word with the request"
    best = int(ranking.scores.argmax())
    leader = matcher.documents[best].name
    if number == best:
        return "gate", "it ranks first, but the match is too weak to act on"
    if not grounds.close:
        return "gate", f"even the best match, {leader}, is too weak to act on"
    score, needed = _apart(ranking.scores[number], matcher.needed_to_follow(ranking, best))
    return "runner-up", f"it scores {score}, and a runner-up to {leader} needs {needed}"


def _apart(score: float, needed: float) -> tuple[str, str]:
    """With enough digits to show which is higher."""
    digits = next((n for n in (2, 3, 4) if f"{score:.{n}f}" != f"{needed:.{n}f}"), 5)
    return f"{score:.{digits}f}", f"{needed:.{digits}f}"


def _standing(matcher: Matcher, ranking: Ranking, number: int) -> tuple[str, ...]:
    def scored(each: int) -> str:
        return f"{ranking.scores[each]:.2f}, from {summarise(evidence(matcher, ranking, each))}"

    order = ranking.best(len(ranking.scores))
    lines = (
        [f"It ranks {order.index(number) + 1} with {scored(number)}."] if number in order else []
    )
    if order and order[0] != number:
        lines.append(f"{matcher.documents[order[0]].name} leads with {scored(order[0])}.")
    return tuple(lines)


def _lacking(ranking: Ranking, number: int) -> tuple[str, ...]:
    words = (w for w in ranking.scored.words if not w.is_everyday and not w.score_in(number))
    lacking = [quoted(word.typed) for word in words][:_LACKING_WORDS]
    return (f"It lacks {', '.join(lacking)}.",) if lacking else ()
