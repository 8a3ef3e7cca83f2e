"""What must be known of every skill or agent at once. The rest can wait until one is chosen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from promptkit._base.lazy import regex
from promptkit.catalog.stages import is_workflow_stage
from promptkit.model import Agent, Skill
from promptkit.syntax.values import as_text, canonical_key

_INLINE_SHELL = regex(r"!(?<!\S!)`[^`\n]++`|```!\s*?\n")


class Listing(NamedTuple):
    """Holds only JSON values, so it can be cached."""

    name: str
    plugin: str | None
    path: str | None
    tags: Sequence[str]
    when: Mapping[str, Sequence[str]]
    paths: Sequence[str]
    template: bool
    is_matchable: bool
    prerequisites: Sequence[str]
    always: bool
    needs_host: bool


def listing_of(asset: Skill | Agent) -> Listing:
    skill = asset if isinstance(asset, Skill) else None
    return Listing(
        name=asset.name,
        plugin=asset.plugin,
        path=str(asset.path) if asset.path else None,
        tags=asset.tags,
        when=asset.when,
        paths=asset.paths,
        template=asset.template,
        is_matchable=not (asset.disable_model_invocation or is_workflow_stage(asset)),
        prerequisites=skill.prerequisites if skill else (),
        always=bool(skill and skill.always),
        needs_host=bool(skill and _needs_host(skill)),
    )


def _needs_host(skill: Skill) -> bool:
    """As text it would lack its own context, its commands' output or the hooks that guard it."""
    for key, value in skill.extra.items():
        name = canonical_key(str(key))
        if (name == "context" and as_text(value).lower() == "fork") or (name == "hooks" and value):
            return True
    text = skill.instructions
    # One character is far quicker to look for than two, and two than a pattern.
    return "!" in text and ("!`" in text or "`!" in text) and bool(_INLINE_SHELL.search(text))
