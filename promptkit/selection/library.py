"""What users see of a kit's skills or agents: a read-only mapping that can also rank them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from promptkit.catalog.collection import TAG_PREFIX, Collection
from promptkit.errors import check_count, check_text
from promptkit.matching.explain import Explanation
from promptkit.matching.ignored import without_ignored
from promptkit.model import Asset
from promptkit.options import Names, Options, checked
from promptkit.selection.explain import explain_search
from promptkit.selection.rank import Match, Search, paths_in_play
from promptkit.selection.scope import Subset, check_names
from promptkit.selection.select import best_matches
from promptkit.syntax.context import Context


class Library(Mapping[str, Asset]):
    """A read-only mapping from names to skills or agents, which can also rank them.

    It is one snapshot, which a reload does not change. Wherever a method takes `only` and
    `exclude`, each is a name, a tag written as "tag:NAME", or a list of those. An unknown name
    raises `NotFoundError`, as a key and in a filter. The mapping also holds those that have a
    `when`, which match only with a `context` for which it holds. One that came with a plugin is
    also found as "plugin:name", which is its own name where an earlier one has the bare name.
    """

    def __init__(self, collection: Collection[Asset], options: Options) -> None:
        self._collection: Collection[Asset] = collection
        self._options = options
        self._listed: Subset[Asset] = Subset(collection, options, is_context_whole=False)

    def __getitem__(self, name: str) -> Asset:
        return self._listed[name]

    def __contains__(self, name: object) -> bool:
        return name in self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self._collection.kind}s>"

    def __deepcopy__(self, memo: object) -> "Library[Asset]":
        return self

    def get(self, name: str, default: Any = None) -> Any:
        """The skill or agent with this name, or `default` when there is none."""
        return self._listed.get(name, default)

    def by_tag(self, tag: str) -> list[Asset]:
        """The skills or agents that have this tag, in any letter case."""
        tagged = self._collection.named(TAG_PREFIX + check_text("A tag", tag))
        return [self[name] for name in tagged if name in self]

    def by_triggers(self, query: str) -> list[Asset]:
        """The skills or agents with a trigger in the query as whole words, most hits first."""
        numbers = self._collection.matcher.triggered(self._read(query))
        triggered = map(self._collection.numbered, numbers)
        return [asset for asset in triggered if asset.name in self._unfiltered]

    def rank(
        self,
        query: str,
        limit: int = 10,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> list[Match[Asset]]:
        """Every match that shares anything with the query, best first, however weak.

        Args:
            query: The user's words.
            limit: The most matches to return.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        check_count("limit", limit)
        return self._search(query, limit, only, exclude, context).ranked(limit)

    def select(
        self,
        query: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> list[Match[Asset]]:
        """The few matches that fit the query, best first. The list is empty when none does.

        Args:
            query: The user's words.
            top_k: The most matches to return. The default is the kit's setting, or 1 for agents.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        return best_matches(self._search(query, top_k, only, exclude, context))

    def why(
        self,
        query: str,
        name: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> str:
        """A sentence on why `select` returns the name or does not, then lines of evidence.

        Commands, pins, the judge and the budget come after `select`. `promptkit match --why`
        covers those too.

        Args:
            query: The user's words.
            name: The skill or agent to explain.
            top_k: As for `select`.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        asset = self[name]
        search = self._search(query, top_k, only, exclude, context)
        options = self._options.narrowed(checked({"context": context}))
        said: Explanation = explain_search(search, asset, best_matches(search), options)
        return "\n".join([str(said), *said.details])

    @cached_property
    def _unfiltered(self) -> Subset[Asset]:
        return Subset(self._collection, self._options)

    def _read(self, query: str) -> str:
        return without_ignored(check_text("The query", query), self._options.ignore_patterns)

    def _search(
        self, query: str, top_k: int | None, only: Names, exclude: Names, context: Context | None
    ) -> Search[Asset]:
        subset: Subset[Asset] = self._unfiltered
        options = self._options
        if not (only is exclude is context is None):
            given = checked({"only": only, "exclude": exclude, "context": context})
            options = options.narrowed(given)
            subset = Subset(self._collection, options)
            check_names(options.unchecked, subset)
        top_k = self._collection.top_k if top_k is None else check_count("top_k", top_k)
        query = self._read(query)
        paths = paths_in_play(subset, query, options.context)
        return Search(subset, query, top_k, paths)
