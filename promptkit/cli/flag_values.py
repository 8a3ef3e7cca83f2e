"""The values that a user gave the shared flags."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, fields_dict, frozen

from promptkit.errors import ConfigError
from promptkit.syntax.context import plain_context

_ABOUT_THE_JUDGE = ("judge_api", "judge_base_url", "judge_always", "judge_timeout")


@frozen(kw_only=True, eq=False, repr=False)
class Flags:
    """The shared flags of one command. One with no field here is the setting of its name."""

    settings: dict[str, Any] = field(factory=dict)
    skills: Sequence[str] = ()
    agents: Sequence[str] = ()
    agents_json: str | None = None
    user: bool | None = None
    context: dict[str, Any] = field(factory=dict)
    judge: str | None = None
    judge_api: str = "chat"
    judge_base_url: str | None = None
    agent: str | bool | None = None
    only: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    model: str | None = None
    api: str = "chat"
    base_url: str | None = None
    timeout: int = 600

    @property
    def filters(self) -> dict[str, Any]:
        return {"only": self.only, "exclude": self.exclude}


def read_flags(values: Mapping[str, Any]) -> Flags:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    # A script may pass these from a variable that is not set.
    for name in ("store", "namespace", "embedding_model", "judge", "judge_base_url"):
        if given.get(name) == "":
            del given[name]
    if "embedding_model" in given:
        given["semantic"] = given.pop("embedding_model")
    # A command that lacks one of these flags has no use for the project's setting either.
    if "semantic" not in values:
        given |= {"semantic": False, "learn_from": ()}
    if "store" not in values:
        given["store"] = None
    if given.pop("no_agent", False):
        given["agent"] = False
    if "judge" not in given and any(name in given for name in _ABOUT_THE_JUDGE):
        raise ConfigError("The judge's flags need --judge MODEL.")
    if given.get("judge", "").startswith("claude"):
        given.setdefault("judge_api", "anthropic")
    given["context"] = _context(given.get("context", ()))
    own = {name: given.pop(name) for name in fields_dict(Flags) if name in given}
    return Flags(settings=given, **own)


def _context(given: Sequence[str]) -> dict[str, Any]:
    """A key that comes twice gets a list."""
    context: dict[str, Any] = {}
    pairs: dict[str, list[str]] = {}
    for item in given:
        key, is_pair, value = item.partition("=")
        if item.lstrip().startswith("{"):
            try:
                context |= json.loads(item)
            except (ValueError, RecursionError) as error:
                raise ConfigError(f"--context starts like JSON, but is not: {error}") from error
        elif is_pair and key.strip():
            pairs.setdefault(key.strip(), []).append(value.strip())
        else:
            raise ConfigError("--context takes KEY=VALUE, such as plan=pro, or a JSON object.")
    context |= {key: values if len(values) > 1 else values[0] for key, values in pairs.items()}
    plain_context(context)
    return context
