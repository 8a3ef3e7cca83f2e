"""Libraries of many sizes and depths, each with queries that should and should not select."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from datasets import RoutingSet, Row, read_off_topic, read_sets

from promptkit.matching.document import Document, make_profile
from promptkit.matching.languages import ENGLISH, EVERYDAY, terms
from promptkit.matching.matcher import Matcher, Tuning
from promptkit.matching.semantic import Embedder
from promptkit.matching.tables import build_tables
from promptkit.matching.text import fold, words
from promptkit.matching.weights import Weights

# In characters.
_ONE_LINE, _PARAGRAPHS = 60, (300, 500, 700)
SMALL_SIZES = (1, 2, 4, 8, 20)
# Model-written. Public small talk is all questions, and conversations are full of these too.
_FOLLOW_UPS = (
    "good morning|hello there|thanks a lot|yes please|go ahead|looks good to me|no, the other one"
    "|can you make it shorter?|try again|what do you mean?|that worked, thank you|carry on"
    "|sounds like a plan|one more time|tell me more|I agree|not what I meant|any other options?"
    "|are you sure?|let's start over|see you later|how are you doing?|who are you?|good job"
    "|give me an example|same as before|in more detail please|wait a moment|never mind|all set"
)
FOLLOW_UPS = _FOLLOW_UPS.split("|")
_OTHER_FOLLOW_UPS = {
    "es": "buenos días|gracias por todo|sí, adelante|no, el otro|¿qué quieres decir?|¿quién eres?"
    "|¿dónde vives?|dame un ejemplo|¿cuál es la capital de Perú?|cuéntame un chiste",
    "de": "guten Morgen|danke für alles|ja, mach weiter|nein, das andere|was meinst du?"
    "|wer bist du?|wo wohnst du?|gib mir ein Beispiel|wie hoch ist die Zugspitze?"
    "|erzähl mir einen Witz",
    "fr": "bonjour à vous|merci pour tout|oui, vas-y|non, l'autre|que veux-tu dire ?|qui es-tu ?"
    "|où habites-tu ?|donne-moi un exemple|quelle est la capitale du Pérou ?|raconte une blague",
    "ru": "доброе утро|спасибо за всё|да, давай|нет, другой|что ты имеешь в виду?|кто ты?"
    "|где ты живёшь?|приведи пример|какая столица у Перу?|расскажи анекдот",
    "ja": "おはよう|どうもありがとう|はい、どうぞ|いいえ、別のほう|どういう意味ですか"
    "|あなたは誰ですか|どこに住んでいますか|例を挙げて"
    "|ペルーの首都はどこですか|冗談を言って",
}
_FRAMES = ("{}", "help me with {}", "a question about {}", "my {} is wrong", "how does {} work?")


@dataclass
class Query:
    text: str
    group: str  # "work" should select `names`; "near" should not; any other should be silent
    names: list[str]
    source: str


@dataclass
class Trial:
    label: str
    documents: list[Document]
    queries: list[Query]
    is_english: bool
    source: str = ""

    def matcher(
        self, weights: Weights, embedder: Embedder | None = None, tuning: Tuning | None = None
    ) -> Matcher:
        tables = build_tables([*map(_profile, self.documents)], weights)
        return Matcher(self.documents, tables, tuning, embedder, weights)


_profile = cache(make_profile)


def _document(row: Row, brief: bool = False) -> Document:
    body = row["description"] if brief else row["body"] or row["description"]
    hints = (tuple(row.get(key, ())) for key in ("triggers", "tags", "examples"))
    return Document(row["name"], row["description"], body, *hints)


def _telling_terms(text: str) -> set[int]:
    return {term for term in terms(text) if not term & EVERYDAY}


def _work(rows: list[Row]) -> list[Query]:
    return [Query(row["query"], "work", row["relevant"], row["source"]) for row in rows]


def _silent(texts: list[str], group: str) -> list[Query]:
    return [Query(text, group, [], "") for text in texts]


def _is_chinese(routing: RoutingSet) -> bool:
    return sum(row["query"].isascii() for row in routing.queries) < len(routing.queries) / 4


def _two_words(rows: list[Row], skills: list[Row], rng: random.Random) -> Iterator[Query]:
    """Two adjacent words of a request that its skill's description also has, as in a search box."""
    described = {skill["name"]: _telling_terms(skill["description"]) for skill in skills}
    for query in _work(rows):
        wanted = set().union(*(described.get(name, ()) for name in query.names))
        typed = words(fold(query.text))
        pairs = [p for p in pairwise(typed) if {ENGLISH[word] for word in p} <= wanted]
        if pairs and query.text.isascii():
            yield Query(" ".join(rng.choice(pairs)), "brief work", query.names, query.source)


def _by_name(skills: list[Row], rng: random.Random) -> Iterator[Query]:
    """Requests that use a word of one skill's name. The labelled sets leave these out."""
    owners = Counter(word for skill in skills for word in {*skill["name"].split("-")})
    for skill in rng.sample(skills, min(len(skills), 40)):
        own = [word for word in skill["name"].split("-") if owners[word] == 1]
        described = _telling_terms(skill["description"])
        if own := [word for word in own if ENGLISH[word] in described]:
            text = rng.choice(_FRAMES).format(rng.choice(own))
            yield Query(text, "brief work", [skill["name"]], skill["source"])


def whole_sets(sets: dict[str, RoutingSet], off_topic: dict[str, list[str]]) -> Iterator[Trial]:
    rng = random.Random(1)
    for routing in sets.values():
        queries = _work(routing.queries)
        queries += [
            Query(r["query"], "near", r["irrelevant"], r["source"]) for r in routing.near_misses
        ]
        queries += _two_words(rng.sample(routing.queries, 100), routing.skills, rng)
        queries += _by_name(routing.skills, rng)
        # Small talk is on topic for a set of everyday tools such as weather and recipes.
        if any(skill["body"] for skill in routing.skills):
            for kind in ["chinese"] if _is_chinese(routing) else ["chat", "general"]:
                queries += _silent(off_topic[kind], kind)
        queries += _silent(FOLLOW_UPS, "follow-up")
        yield Trial(
            routing.name, [*map(_document, routing.skills)], queries, not _is_chinese(routing)
        )


def small_sets(sets: dict[str, RoutingSet], off_topic: dict[str, list[str]]) -> Iterator[Trial]:
    """Skills drawn from one repository, with and without their bodies."""
    rng = random.Random(2)
    sources = [
        (routing, source)
        for routing in sets.values()
        if routing.name != "agents" and any(skill["body"] for skill in routing.skills)
        for source in sorted({row["source"] for row in routing.queries})
    ]
    for size in SMALL_SIZES:
        for brief in (False, True):
            for routing, source in sources * (3 if brief else 8):
                labelled = {name for row in routing.queries for name in row["relevant"]}
                own = [s for s in routing.skills if s["source"] == source and s["name"] in labelled]
                skills = rng.sample(own, min(size, len(own)))
                names = {skill["name"] for skill in skills}
                rows = [row for row in routing.queries if names & {*row["relevant"]}]
                rows = rng.sample(rows, min(len(rows), 40))
                others = [row["query"] for row in routing.queries if row["source"] != source]
                chat = off_topic["chinese" if _is_chinese(routing) else "chat"]
                queries = [
                    *_work(rows),
                    *_two_words(rows[:10], skills, rng),
                    *_by_name(skills, rng),
                    *_silent(rng.sample(others, min(len(others), 16)), "other"),
                    *_silent(rng.sample(chat, 16), "chat"),
                    *_silent(rng.sample(off_topic["general"], 4), "general"),
                    *_silent(rng.sample(FOLLOW_UPS, 4), "follow-up"),
                ]
                label = f"{size} skills" + ", no bodies" * brief
                documents = [_document(skill, brief) for skill in skills]
                yield Trial(label, documents, queries, not _is_chinese(routing), source)


def _sample(rows: list, most: int, rng: random.Random) -> list:
    return rng.sample(rows, min(len(rows), most))


def _long(texts: list[str], count: int, rng: random.Random) -> list[Query]:
    """Long messages about nothing that is covered, which share many words by chance."""
    return _silent(
        [". ".join(_sample(texts, rng.randint(4, 16), rng)) for _ in range(count)], "long"
    )


def _is_english(people: RoutingSet) -> bool:
    return "lang" not in people.queries[0]


def people_sets(sets: dict[str, RoutingSet]) -> Iterator[Trial]:
    """End users' requests, against each whole library with its examples and without."""
    rng = random.Random(3)
    for people in sets.values():
        uncovered = [row["query"] for row in people.off_topic]
        if not (uncovered or _is_english(people)):
            uncovered = [
                row["query"]
                for other in sets.values()
                for row in other.off_topic
                if not _is_english(other)
            ]
        queries = _work(_sample(people.queries, 2000, rng)) + _silent(uncovered, "off-topic")
        queries += _long(uncovered, 60, rng) if uncovered else []
        documents, source = [*map(_document, people.skills)], people.queries[0]["source"]
        for code in sorted({row.get("lang") for row in people.queries} & _OTHER_FOLLOW_UPS.keys()):
            queries += _silent(_OTHER_FOLLOW_UPS[code].split("|"), "chat")
        # A library this wide has skills for small talk itself.
        if len(documents) < 100:
            queries += _silent(FOLLOW_UPS, "follow-up")
        yield Trial(people.name, documents, queries, _is_english(people), source)
        if documents[0].examples:
            bare = [document._replace(examples=()) for document in documents]
            label = f"{people.name}, no examples"
            yield Trial(label, bare, _sample(queries, 600, rng), _is_english(people), source)


def small_people_sets(
    sets: dict[str, RoutingSet], off_topic: dict[str, list[str]]
) -> Iterator[Trial]:
    """A few of each set's skills, with two examples or five."""
    rng = random.Random(4)
    taught = [people for people in sets.values() if people.skills[0].get("examples")]
    for size in SMALL_SIZES:
        for people in taught * 8:
            skills, kept = _sample(people.skills, size, rng), rng.choice((2, 5))
            names = {skill["name"] for skill in skills}
            rows = [row for row in people.queries[:2000] if names & {*row["relevant"]}]
            queries = _work(_sample(rows, 30, rng))
            if _is_english(people):
                others = [each for each in taught if each is not people and _is_english(each)]
                strangers = [row["query"] for row in rng.choice(others).queries[:2000]]
                queries += _silent(rng.sample(off_topic["chat"], 16), "chat")
                queries += _long(off_topic["chat"], 2, rng)
                queries += _silent(rng.sample(strangers, 8), "other")
                queries += _silent(rng.sample(FOLLOW_UPS, 2), "follow-up")
            else:
                queries += _silent([r["query"] for r in _sample(people.off_topic, 16, rng)], "chat")
                own = _OTHER_FOLLOW_UPS[people.queries[0]["lang"]].split("|")
                queries += _silent(rng.sample(own, 5), "follow-up")
            documents = [_document(s | {"examples": s["examples"][:kept]}) for s in skills]
            label, source = f"{size} intents", people.queries[0]["source"]
            yield Trial(label, documents, queries, _is_english(people), source)


def support_sets(sets: dict[str, RoutingSet], off_topic: dict[str, list[str]]) -> Iterator[Trial]:
    """Small libraries of short policies, with their examples and without."""
    rng = random.Random(5)
    for support in sets.values():
        queries = [
            Query(
                r["query"], "several" if r["relevant"][1:] else "work", r["relevant"], support.name
            )
            for r in support.queries
        ]
        queries += [Query(row["query"], row["kind"], [], support.name) for row in support.off_topic]
        queries += _silent(rng.sample(off_topic["general"], 60), "general")
        queries += _silent(rng.sample(off_topic["chat"], 60), "off-topic")
        documents = [*map(_document, support.skills)]
        yield Trial("support examples", documents, queries, True, support.name)
        bare = [document._replace(examples=()) for document in documents]
        yield Trial("support", bare, queries, True, support.name)


def with_examples(trial: Trial, count: int = 3) -> Trial:
    """The trial with a few requests moved into their skills, as an author would add them."""
    moved: dict[str, list[str]] = {document.name: [] for document in trial.documents}
    kept = []
    for query in trial.queries:
        own = moved.get(query.names[0]) if query.group == "work" else None
        if own is not None and len(own) < count:
            own.append(query.text)
        else:
            kept.append(query)
    documents = [each._replace(examples=tuple(moved[each.name])) for each in trial.documents]
    return Trial(f"{trial.label}, examples", documents, kept, trial.is_english, trial.source)


def one_line(trial: Trial) -> Trial:
    """The trial with only the start of each description, as in a library of support intents."""
    documents = [
        each._replace(description=each.description[:_ONE_LINE], body="") for each in trial.documents
    ]
    return Trial(f"{trial.label}, one line", documents, trial.queries, trial.is_english)


def with_bodies(trials: list[Trial], bodies: list[str]) -> Iterator[Trial]:
    """Each trial with a paragraph in each skill. Instructions share few words with customers, so
    any skill's will do."""
    rng = random.Random(5)
    for trial in trials:
        size = rng.choice(_PARAGRAPHS)
        documents = [each._replace(body=rng.choice(bodies)[:size]) for each in trial.documents]
        label = f"{trial.label}, bodies"
        yield Trial(label, documents, trial.queries, trial.is_english, trial.source)


def all_trials(data: Path) -> tuple[list[Trial], list[Trial]]:
    """The whole routing sets, and those with every other trial."""
    sets, off_topic = read_sets(data), read_off_topic(data)
    # The sets of traffic repeat the requests of the others.
    people = {n: each for n, each in read_sets(data, "people").items() if "traffic" not in n}
    whole, small = [*whole_sets(sets, off_topic)], [*small_sets(sets, off_topic)]
    brief = [trial for trial in small if "no bodies" in trial.label]
    intents = [*small_people_sets(people, off_topic)]
    bodies = [skill["body"] for skill in sets["authors"].skills]
    return whole, [
        *whole,
        *small,
        *people_sets(people),
        *support_sets(read_sets(Path(__file__).parent.parent, "support"), off_topic),
        *intents,
        *with_bodies([trial for trial in intents if len(trial.documents) > 3], bodies),
        *map(with_examples, [*whole, *small[::6], *brief, *map(one_line, whole)]),
    ]
