"""Say how likely a document is to be needed, from what, and why it was selected or lost."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from attrs import evolve, frozen

from promptkit.matching.confidence import MOST_RIVALS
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
    "likely",
    "unlikely",
    "no-match",
    "top-k",
    "conversation",
    "when",
    "filter",
    "manual",
    "copy",
    "budget",
]
# It names no word, since nothing tells a word that is missing from a typo or an abbreviation.
_ADVICE = "If it should fit, name this subject in its description, or add an example or a trigger."
_QUOTED_CHARACTERS = 60
_CLAUSE_ENDS = " \n,;.，；。、"


@frozen
class Evidence:
    """One part of a score. The parts of a match add up to its score."""

    # trigger, tag, example, name, description, body, phrase, excluded, wording, meaning, path, or
    # "cases" for what `learn_from` adds or takes away
    source: str
    text: str
    score: float

    def __str__(self) -> str:
        if self.source == "wording":
            return "its examples' wording"
        if self.source == "cases":
            return "the labelled requests"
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


class Standing(NamedTuple):
    evidence: tuple[Evidence, ...] = ()
    confidence: float = 0.0


def standing(matcher: Matcher, ranking: Ranking, number: int) -> Standing:
    """The confidence is the highest that the request, or one of its subjects, gives."""
    grounds = Grounds()
    matcher.select(ranking, MOST_RIVALS, (), grounds)
    rankings = ranking, *(subject.ranking for subject in grounds.subjects)
    confidence = max(matcher.confidences(each).get(number, 0.0) for each in rankings)
    return Standing(evidence(matcher, ranking, number), confidence)


def evidence(matcher: Matcher, ranking: Ranking, number: int) -> tuple[Evidence, ...]:
    found = _word_evidence(matcher.index, ranking.scored, number, matcher.documents[number])
    found += [
        Evidence(p.kind, p.text, score) for p, score in ranking.bonuses if p.document == number
    ]
    if ranking.ngrams and (value := float(ranking.ngrams.values[number])):
        found.append(Evidence("wording", "", matcher.ngram_weight * value))
    if ranking.semantic and (value := float(ranking.semantic.values[number])):
        found.append(Evidence("meaning", "", matcher.semantic_weight * value))
    if ranking.lesson and (value := float(ranking.lesson.added[number])):
        found.append(Evidence("cases", "", value))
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
    if against := [f'"{part.text}"' for part in parts if part.score < 0 and part.text]:
        verb = "counts" if len(against) == 1 else "count"
        raised.append(f"but {' and '.join(against)} {verb} against it")
    return ", ".join(raised)


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= _QUOTED_CHARACTERS else f'"{line[:_QUOTED_CHARACTERS]}…"'


def explain_choice(
    matcher: Matcher, ranking: Ranking, number: int, top_k: int, present: Sequence[int] = ()
) -> Explanation:
    """Makes the selection again, and reads from it what became of one document."""
    grounds, name = Grounds(), matcher.documents[number].name
    is_selected = number in matcher.select(ranking, top_k, present, grounds)
    details = _details(matcher, ranking, number)
    if is_selected:
        cause, clause, part = _won(matcher, ranking, number, grounds)
        return Explanation(name, True, cause, clause, details, part)
    cause, clause = _lost(matcher, ranking, number, present)
    if cause in ("no-match", "unlikely"):
        details += (_ADVICE,)
    return Explanation(name, False, cause, clause, details)


def _won(
    matcher: Matcher, ranking: Ranking, number: int, grounds: Grounds
) -> tuple[Cause, str, str]:
    parts = [subject for subject in grounds.subjects if subject.ranking is not ranking]
    if not any(subject.best == number for subject in parts):
        if phrase := next((each for each in grounds.phrases if each.document == number), None):
            clause = f"the request has its {phrase.kind} {quoted(phrase.text)}"
            return "trigger", clause, phrase.text
        if number in grounds.close:
            return "likely", f"it is {_likelihood(matcher, ranking, number)}", ""
    nearest = max(grounds.subjects, key=lambda each: (each.best == number, each.share_of(number)))
    part = nearest.ranking.query.ask.strip(_CLAUSE_ENDS)
    likelihood = _likelihood(matcher, nearest.ranking, number)
    return "subject", f"for the part {quoted(part)} it is {likelihood}", part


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
        held = max(present, key=ranking.scores.item)
        if ranking.scores[held] <= 0:
            return "conversation", "a new subject needs a clearer match than a first message does"
        name = matcher.documents[held].name
        return "conversation", f"it does not clearly beat {name}, which the conversation has"
    if ranking.scores[number] <= 0:
        against = [e.text for e in evidence(matcher, ranking, number) if e.score < 0]
        if against:
            return "no-match", f"its description rules out {quoted(against[-1])}"
        return "no-match", "it shares no word with the request"
    return "unlikely", f"it is {_likelihood(matcher, ranking, number)}"


def _likelihood(matcher: Matcher, ranking: Ranking, number: int) -> str:
    """Such as "62% likely to be needed, and 30% is enough"."""
    confidence, needed = (
        matcher.confidences(ranking).get(number, 0.0),
        matcher.needed(ranking, number),
    )
    # With enough digits to show which is higher.
    digits = next((n for n in (0, 1, 2) if percent(confidence, n) != percent(needed, n)), 3)
    has, needs = percent(confidence, digits), percent(needed, digits)
    if confidence > needed:
        return f"{has} likely to be needed, and {needs} is enough"
    return f"{has} likely to be needed, and {needs} is required"


def percent(confidence: float, digits: int = 0) -> str:
    """No estimate is certain, so none is shown as 0 or 100%."""
    step = 10**-digits
    if not step <= 100 * confidence <= 100 - step:
        return f"under {step}%" if confidence < 0.5 else f"over {100 - step}%"
    return f"{confidence:.{digits}%}"


def _details(matcher: Matcher, ranking: Ranking, number: int) -> tuple[str, ...]:
    def matches(each: int) -> str:
        return f"matches on {summarise(evidence(matcher, ranking, each))}"

    order = ranking.best(len(ranking.scores))
    lines = []
    if number in order:
        lines.append(f"It ranks {order.index(number) + 1}, and {matches(number)}.")
    if order and order[0] != number:
        lines.append(f"{matcher.documents[order[0]].name} ranks first, and {matches(order[0])}.")
    return tuple(lines)
