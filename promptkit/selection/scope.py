"""What one request may see. Views, `when`, `only` and `exclude` take effect here and nowhere else.

Every later stage reads skills and agents through a Scope, and so none of them can leak the rest.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from promptkit.catalog.collection import TAG_PREFIX, Collection
from promptkit.catalog.snapshot import Catalog
from promptkit.errors import ConfigError, NotFoundError, not_found
from promptkit.matching.ranking import Mask
from promptkit.model import Agent, Asset, Skill
from promptkit.options import EVERY_SKILL, AgentChoice, Options
from promptkit.syntax.context import holds

SEARCH_TOOL, LOAD_TOOL, READ_TOOL = "search_skills", "load_skill", "read_skill_file"
SKILL_TOOLS = (SEARCH_TOOL, LOAD_TOOL, READ_TOOL)


class Subset(Mapping[str, Asset]):
    """The skills, or the agents, that a request may be sent, by name.

    A call's `only` leaves the others in here, since a pin, a prerequisite or a policy may still
    bring them. It only keeps the user's words from selecting them.
    """

    def __init__(
        self, collection: Collection[Asset], options: Options, is_context_whole: bool = True
    ) -> None:
        """Until the context is whole, a `when` hides only what the context contradicts."""
        self.collection: Collection[Asset] = collection
        self.matcher = collection.matcher_at(options.eagerness)
        view, context = options.view, options.context
        masks = [collection.named_mask(selectors) for selectors in view.only]
        for excluded in filter(None, (view.exclude, options.exclude)):
            masks.append(~collection.named_mask(excluded, is_exclusion=True))
        if keys := collection.when_keys:
            keys = keys if is_context_whole else keys.intersection(context)
            masks.append(collection.holding_mask(context, keys))
        # None stands for all of them.
        self.visible = _all_of(None, masks)
        self.selectable = _all_of(self.visible, map(collection.named_mask, options.only))

    def __getitem__(self, name: str) -> Asset:
        if name not in self:
            raise not_found(self.collection.kind, str(name), self)
        return self.collection[name]

    def __contains__(self, name: object) -> bool:
        return self._is_in(self.visible, name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.collection)

    def __len__(self) -> int:
        return len(self.collection) if self.visible is None else int(self.visible.sum())

    def get(self, name: str, default: Any = None) -> Any:
        return self.collection[name] if name in self else default

    def may_select(self, name: str) -> bool:
        """Whether the user's words may bring it."""
        return self._is_in(self.selectable, name)

    def may_fetch(self, name: str) -> bool:
        """Whether a model may choose it for itself."""
        collection = self.collection
        return self.may_select(name) and collection.numbers[name] < collection.matchable_count

    def is_hidden(self, name: str) -> bool:
        """Whether the kit has it, and keeps it from this request."""
        return name in self.collection and name not in self

    def _is_in(self, mask: Mask | None, name: Any) -> bool:
        number = self.collection.numbers.get(name)
        return number is not None and (mask is None or bool(mask[number]))


class Tools(NamedTuple):
    """How the model can read more of a skill than the block has."""

    load_tool: str | None = None
    read_tool: str | None = None
    # A model with no tools has no use for the server's paths, and so is not told them.
    has_any: bool = False

    @classmethod
    def among(cls, names: frozenset[str]) -> "Tools":
        load_tool, read_tool = (name if name in names else None for name in (LOAD_TOOL, READ_TOOL))
        return cls(load_tool, read_tool, has_any=bool(names))


NO_TOOLS = Tools()


class Scope:
    """One snapshot of the catalog under one request's options."""

    def __init__(self, catalog: Catalog, options: Options, tools: Tools = NO_TOOLS) -> None:
        self.options, self.tools = options, tools
        self.skills, self.agents = Subset(catalog.skills, options), Subset(catalog.agents, options)
        self.lost_policies = catalog.lost_policies
        self.top_k = catalog.skills.top_k if options.top_k is None else options.top_k
        always = set(catalog.skills.always)
        for selector in options.policies:
            if selector == EVERY_SKILL:
                always.update(catalog.skills.names[: catalog.skills.matchable_count])
            always.update(catalog.skills.named(selector))
        # The policy: the skills that must arrive whole, whatever the request says.
        self.always = frozenset(name for name in always if name in self.skills)

    def check(self) -> None:
        """Raise for a filter, a fallback or a policy that names nothing."""
        check_names(self.options.unchecked, self.skills, self.agents)
        check_names((each for each in self.options.fallback if each != EVERY_SKILL), self.skills)
        for selector in self.missing_policies():
            raise _unknown(selector, [self.skills])

    def check_policies(self) -> None:
        """Raise if a file that says `always` has not loaded. Nobody can tell whom it was for."""
        if self.lost_policies:
            place = "" if any(self.options.view) else f" ({self.lost_policies[0].location})"
            raise ConfigError(
                f"A skill that is always sent has not loaded{place}. Correct the errors that "
                "`promptkit lint` reports for it."
            )

    def missing_policies(self) -> list[str]:
        """What `always` names and the kit lacks, be it misspelt or deleted."""
        named = self.skills.collection.named
        return [each for each in self.options.policies if each != EVERY_SKILL and not named(each)]

    def agent_named(self, wanted: AgentChoice) -> Agent | None:
        """The agent that the app has asked for, if it has asked for one."""
        if isinstance(wanted, str):
            return self.agents[wanted]
        if not isinstance(wanted, Agent):
            return None
        is_the_kits = self.agents.collection.get(wanted.name) == wanted
        is_hidden = is_the_kits and wanted.name not in self.agents
        if is_hidden or not holds(wanted.when, self.options.context):
            raise not_found("agent in this context", wanted.name, ())
        return wanted

    def may_keep_deleted(self, name: str) -> bool:
        """A skill that is gone has no tags left to check, so any limit by tag withdraws it."""
        options = self.options
        if name in self.skills.collection or any(options.view) or options.only:
            return False
        return not any(e == name or e.startswith(TAG_PREFIX) for e in options.exclude or ())

    def with_prerequisites(self, skill: Skill) -> list[Skill]:
        """The skill, after all that it needs, each once."""
        ordered, seen = [], {skill.name}
        path = [(skill, iter(skill.prerequisites))]
        while path:
            name = next(path[-1][1], None)
            if name is None:
                ordered.append(path.pop()[0])
            elif name in self.skills and name not in seen:
                seen.add(name)
                path.append((self.skills[name], iter(self.skills[name].prerequisites)))
        return ordered


def check_names(selectors: Iterable[str], *subsets: Subset[Any]) -> None:
    """To name what is hidden is no mistake, and does not bring it back."""
    for selector in selectors:
        if not any(each.collection.has_known(selector) for each in subsets):
            raise _unknown(selector, subsets)


def _unknown(selector: str, subsets: Sequence[Subset[Any]]) -> NotFoundError:
    """The error suggests only what the request may see."""
    names: list[str] = []
    tags: list[str] = []
    for subset in subsets:
        names += subset
        tags += [t for t, of in subset.collection.tags.items() if any(n in subset for n in of)]
    if selector.startswith(TAG_PREFIX):
        bare = [tag.removeprefix(TAG_PREFIX) for tag in tags]
        return not_found("tag", selector.removeprefix(TAG_PREFIX), bare)
    return not_found(subsets[0].collection.kind, selector, [*names, *tags])


def _all_of(first: Mask | None, masks: Iterable[Mask]) -> Mask | None:
    for mask in masks:
        first = mask if first is None else first & mask
    return first
