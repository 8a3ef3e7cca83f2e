"""Say what a document's score was made from."""

from attrs import frozen

from promptkit.matching.exclusions import split_exclusions
from promptkit.matching.index import Index, Postings, Scored, as_rows
from promptkit.matching.profile import Document, all_terms, spaced_name
from promptkit.matching.tables import DOCUMENT, SCORE
from promptkit.matching.text import is_unspaced


@frozen
class Evidence:
    """One part of a score. The parts of a match add up to its score."""

    # trigger, tag, example, name, description, body, phrase, excluded or meaning
    source: str
    text: str
    score: float

    def __str__(self) -> str:
        return f'{self.source} "{self.text}"' if self.text else self.source


def word_evidence(index: Index, scored: Scored, number: int, document: Document) -> list[Evidence]:
    wanted, excluded = split_exclusions(document.description, document.name)
    places = {
        "name": spaced_name(document.name),
        "description": wanted,
        "trigger": "\n".join(document.triggers),
        "tag": "\n".join(document.tags),
        "example": "\n".join(document.examples),
        "excluded": excluded,
    }
    terms = {source: set(all_terms(text)) for source, text in places.items()}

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
