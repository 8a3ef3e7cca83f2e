"""promptkit and its peers behind one interface, each given the same skills."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bm25s
import Stemmer
from datasets import Row, write_skills

from promptkit import Kit
from promptkit.matching.onnx_model import DEFAULT_MODEL, load_model

TOP_K = 3
Search = Callable[[str], list[str]]


@dataclass
class Selector:
    """Both return names, best first. Without `rank`, the selection is the ranking."""

    select: Search
    rank: Search | None = None


Method = Callable[[list[Row]], Selector]


def promptkit(skills: list[Row], **options: Any) -> Selector:
    with tempfile.TemporaryDirectory() as folder:
        library = Kit.load(write_skills(skills, Path(folder)), cache=False, **options).skills
    return Selector(
        lambda query: [match.name for match in library.select(query, TOP_K)],
        lambda query: [match.name for match in library.rank(query, 1)],
    )


class Bm25s:
    """bm25s with its default scoring, and the language's stop words and stemmer."""

    def __init__(self, texts: list[str], language: str = "en") -> None:
        self._reading = {"stopwords": language, "stemmer": Stemmer.Stemmer(language)}
        self._index = bm25s.BM25()
        self._index.index(self._tokenize(texts, return_ids=True), show_progress=False)
        self._limit = min(TOP_K, len(texts))

    def _tokenize(self, texts: list[str], return_ids: bool) -> Any:
        return bm25s.tokenize(texts, **self._reading, return_ids=return_ids, show_progress=False)

    def search(self, query: str) -> Any:
        tokens = self._tokenize([query], return_ids=False)
        return self._index.retrieve(tokens, k=self._limit, show_progress=False)


def bm25(skills: list[Row], with_body: bool, language: str = "en") -> Selector:
    def text(skill: Row) -> str:
        hints = [*skill["tags"], *skill["triggers"], *skill.get("examples", [])]
        return " ".join([skill["name"], skill["description"], *hints, skill["body"] * with_body])

    index = Bm25s([*map(text, skills)], language)

    def select(query: str) -> list[str]:
        numbers, scores = index.search(query)
        found = zip(numbers[0], scores[0], strict=True)
        return [skills[number]["name"] for number, score in found if score > 0]

    return Selector(select)


def substrings(skills: list[Row]) -> Selector:
    """The skills with the most triggers, tags or names anywhere in the query."""
    phrases = {
        s["name"]: {t.lower() for t in (*s["triggers"], *s["tags"], s["name"].replace("-", " "))}
        for s in skills
    }

    def select(query: str) -> list[str]:
        query = query.lower()
        counts = {name: sum(text in query for text in own) for name, own in phrases.items()}
        return sorted(filter(counts.get, counts), key=lambda name: -counts[name])[:TOP_K]

    return Selector(select)


@dataclass
class _RegisteredSkill:
    row: Row

    def get_id(self) -> str:
        return self.row["name"]

    async def get_metadata(self) -> Row:
        # It reads tags only under `metadata` and has no triggers, so triggers go in as tags.
        tags = [*self.row["tags"], *self.row["triggers"]]
        return {**self.row, "metadata": {"tags": tags}}


@dataclass
class _Registry:
    """Stands in for its registry, which would refuse descriptions over 1,024 characters."""

    skills: list[_RegisteredSkill]

    def list_skills(self) -> list[_RegisteredSkill]:
        return self.skills


class _MiniLm:
    embedder_id = DEFAULT_MODEL

    def __init__(self) -> None:
        self._model = load_model(DEFAULT_MODEL)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return self._model(texts).tolist()


def agentskills(skills: list[Row], runner: asyncio.Runner, semantic: bool) -> Selector:
    from agentskills_retrieval import EmbeddingSelector, LexicalSelector

    registry = _Registry([*map(_RegisteredSkill, skills)])
    selector = EmbeddingSelector(registry, _MiniLm()) if semantic else LexicalSelector(registry)
    runner.run(selector.index())
    best: dict[str, list[str]] = {}

    def select(query: str) -> list[str]:
        selection = runner.run(selector.select(query, limit=TOP_K))
        # A skill under its score floor still counts as ranked first.
        first = (selection.selected or selection.rejected)[0]
        best[query] = [first.skill_id] if first.score > 0 else []
        return [each.skill_id for each in selection.selected]

    def rank(query: str) -> list[str]:
        if query not in best:
            select(query)
        return best[query]

    return Selector(select, rank)


def semantic_router(
    skills: list[Row], model: Callable[[list[str]], Any], traffic: Sequence[Row] = ()
) -> Selector:
    """A route for each skill, whose utterances are its description and its examples.

    Two thirds of any traffic become utterances too. The rest is for `fit`, which wants others.
    """
    # Its optional LiteLLM would fetch these two files when imported.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    class Encoder(DenseEncoder):
        def __call__(self, docs: list[str]) -> list[list[float]]:
            return model(docs).tolist()

    utterances = {s["name"]: [s["description"], *s.get("examples", [])] for s in skills}
    labelled = [(row["query"], next(iter(row["relevant"]), None)) for row in traffic]
    cut = len(labelled) * 2 // 3
    for query, name in labelled[:cut]:
        utterances.get(name, []).append(query)
    routes = [Route(name=name, utterances=own) for name, own in utterances.items()]
    router = IndexedRouter(Encoder(name="local"), routes)
    if labelled:
        router.fit(*zip(*labelled[cut:], strict=True))
        router.confidence_threshold = 0.5
    return Selector(lambda query: [name] if (name := router(query).name) else [])
