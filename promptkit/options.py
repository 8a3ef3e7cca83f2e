"""The options of one request, and how those of a kit, a view, a client and a call combine."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from promptkit.errors import ConfigError, check_count, check_text, suggest
from promptkit.model import Agent
from promptkit.syntax.context import Context, plain_context
from promptkit.syntax.permissions import ToolAliases

Names = str | Iterable[str] | None
# Sorted names, and tags written as "tag:NAME".
Selectors = tuple[str, ...]
# None or True picks the agent that fits, if any does; False uses none.
AgentChoice = str | Agent | bool | None
Placement = Literal["append", "rewrite", "user"]
# Takes a keyword's name and value, and returns the value to use or raises `ConfigError`.
Check = Callable[[str, Any], object]

EVERY_SKILL = "*"
PLACEMENTS = ("append", "rewrite", "user")
_BUDGETS_IN_A_CONVERSATION = 3
_NO_CONTEXT = plain_context(None)


class View(NamedTuple):
    """The limits of `Kit.view`. Unlike a call's `only`, its `only` hides what it leaves out."""

    # One entry for each view on the way here. A skill or an agent must be in all of them.
    only: tuple[Selectors, ...] = ()
    exclude: Selectors = ()
    always: Selectors = ()
    context: Context = _NO_CONTEXT

    def narrowed(self, inner: "View") -> "View":
        """Both views at once. Where their contexts differ, this one's value stands."""
        return View(
            only=tuple(dict.fromkeys(self.only + inner.only)),
            exclude=_united(self.exclude, inner.exclude),
            always=_united(self.always, inner.always),
            context={**inner.context, **self.context},
        )


class Options(NamedTuple):
    """All that decides what one request gets. `Kit.prepare` documents each option."""

    enabled: bool = True
    agent: AgentChoice = None
    placement: Placement = "append"
    conversation: object = None
    query: str | None = None
    models: Mapping[str, str] | None = None
    tools: ToolAliases | None = None

    view: View = View()
    # One entry for each client, call and override that gave any.
    only: tuple[Selectors, ...] = ()
    exclude: Selectors | None = None
    context: Context = _NO_CONTEXT
    # The names in `only` and `exclude` that have not yet been checked for typing errors.
    unchecked: Selectors = ()

    # The setting is apart from what requests add to it, since only those join a record's key.
    kit_always: Selectors = ()
    always: Selectors = ()
    fallback: Selectors = ()
    # None leaves these two to the kit's settings.
    top_k: int | None = None
    eagerness: float | None = None
    budget: int = 8000
    conversation_budget: int | None = None
    menu: bool = False
    forget_after: int | None = None
    switch_agent: bool = False
    match_tool_results: bool = False
    ignore_patterns: tuple[str, ...] = ()
    # Whether a template that fails, and is no policy, costs only its own text.
    is_lenient: bool = False

    def narrowed(self, given: Mapping[str, Any]) -> "Options":
        """These options under the `checked` keywords of a client, a call or `overrides`.

        A limit only narrows, and `always` only adds. Any other option replaces the earlier value.
        """
        changes = dict(given)
        if "only" in given:
            changes["only"] = tuple(dict.fromkeys([*self.only, given["only"]]))
        if "exclude" in given and self.exclude:
            changes["exclude"] = _united(self.exclude, given["exclude"])
        if "always" in given:
            changes["always"] = _united(self.always, given["always"])
        if "context" in given and self.context:
            changes["context"] = {**self.context, **given["context"], **self.view.context}
        if "tools" in given and self.tools:
            changes["tools"] = {**self.tools, **given["tools"]}
        if "only" in given or "exclude" in given:
            changes["unchecked"] = self.unchecked + given.get("only", ()) + given.get("exclude", ())
        return self._replace(**changes) if changes else self

    def within(self, view: View) -> "Options":
        """A kit's own options, for a view of it."""
        return self._replace(view=view, context=view.context)

    @property
    def policies(self) -> Selectors:
        return self.kit_always + self.view.always + self.always

    @property
    def matches_agent(self) -> bool:
        return self.agent is None or self.agent is True

    @property
    def conversation_cap(self) -> int:
        """The most tokens that all of a conversation's skills may take."""
        if self.conversation_budget is None:
            return _BUDGETS_IN_A_CONVERSATION * self.budget
        return self.conversation_budget


def must_be(what: str, is_valid: Callable[[Any], object]) -> Check:
    def check(name: str, value: object) -> object:
        if not is_valid(value):
            raise ConfigError(f"{name} must be {what}, not {value!r:.80}.")
        return value

    return check


def is_number(value: object, most: float = 1e6) -> bool:
    return type(value) is not bool and isinstance(value, int | float) and 0 <= value <= most


def as_selectors(name: str, given: object) -> Selectors:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) for each in listed):
        raise ConfigError(f'{name} must be a name, "tag:NAME" or a list of them, not {given!r}.')
    return tuple(sorted(map(str, listed)))


def _as_id(name: str, value: object) -> object:
    # A UUID or a database's own kind of id will do, as long as it prints as its value.
    is_opaque = type(value).__repr__ is object.__repr__
    if is_opaque or isinstance(value, bool | Mapping | list):
        raise ConfigError(f"conversation must be your id for it, not {type(value).__name__}.")
    # Every user without an id would otherwise be in the conversation "".
    return None if value == "" else value


def _as_aliases(name: str, value: object) -> ToolAliases:
    if not isinstance(value, Mapping):
        raise ConfigError("tools must map the names in agent files to your app's names.")
    return {key: as_selectors(f'tools["{key}"]', names) for key, names in value.items()}


check_switch = must_be("true or false", lambda value: isinstance(value, bool))
_FRACTION = must_be("a number from 0 to 1", lambda value: is_number(value, 1))
_AGENT = must_be("a name, an Agent or False", lambda value: isinstance(value, AgentChoice))
_PLACEMENT = must_be('"append", "rewrite" or "user"', lambda value: value in PLACEMENTS)
_MODELS = must_be(
    "a map from the names in agent files to your app's names",
    lambda value: isinstance(value, Mapping) and all(isinstance(v, str) for v in value.values()),
)


class SharedKeywords(TypedDict, total=False):
    """The options that are also settings. Each keyword is declared with its check."""

    top_k: Annotated[int | None, check_count]
    budget: Annotated[int | None, check_count]
    eagerness: Annotated[float | None, _FRACTION]
    always: Annotated[Names, as_selectors]
    fallback: Annotated[Names, as_selectors]
    menu: Annotated[bool | None, check_switch]
    forget_after: Annotated[int | None, check_count]
    switch_agent: Annotated[bool | None, check_switch]
    match_tool_results: Annotated[bool | None, check_switch]


class RequestOptions(SharedKeywords, total=False):
    """The keywords of `prepare`, `wrap` and `overrides`."""

    enabled: Annotated[bool | None, check_switch]
    agent: Annotated[AgentChoice, _AGENT]
    placement: Annotated[Placement | None, _PLACEMENT]
    conversation: Annotated[object, _as_id]
    query: Annotated[str | None, check_text]
    models: Annotated[Mapping[str, str] | None, _MODELS]
    tools: Annotated[ToolAliases | None, _as_aliases]
    only: Annotated[Names, as_selectors]
    exclude: Annotated[Names, as_selectors]
    context: Annotated[Context | None, lambda name, value: plain_context(value)]


def checked(
    keywords: Mapping[str, Any], declared: type = RequestOptions, noun: str = "option"
) -> dict[str, Any]:
    """The keywords that say anything, with their values in the form that the code uses."""
    given, hints = {}, declared.__annotations__
    for name, value in keywords.items():
        if name not in hints:
            raise ConfigError(f'Unknown {noun} "{name}".{suggest(name, hints)}')
        # None leaves an option as it was, except that it is itself a choice of agent or of id.
        if value is not None or name in ("agent", "conversation"):
            [check] = hints[name].__metadata__
            given[name] = check(name, value)
    return given


def _united(first: Selectors, second: Selectors) -> Selectors:
    return tuple(sorted({*first, *second}))
