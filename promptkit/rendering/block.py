"""Put one block together: the request's values in the templates, the skills, and the menu."""

import logging
from collections.abc import Sequence

from promptkit._base.delimiters import enclose, for_a_prompt, join, merged
from promptkit.errors import ConfigError, TemplateError
from promptkit.model import Agent, Skill
from promptkit.rendering.arguments import filled_instructions
from promptkit.rendering.budget import Block, Renderer
from promptkit.rendering.menu import menu_text
from promptkit.selection.scope import Scope
from promptkit.selection.select import Pick

_logger = logging.getLogger("promptkit")


def render(
    renderer: Renderer,
    scope: Scope,
    picks: Sequence[Pick],
    query: str,
    room: int,
    menu: Sequence[Skill] = (),
) -> Block:
    """The picks in at most `room` tokens. A policy is whole, and may take the whole budget.

    Raises:
        ConfigError: A policy has not loaded, or does not fit the budget.
        TemplateError: A template cannot be rendered.
    """
    scope.check_policies()
    picks = _with_values(scope, picks)
    needed = _policy_tokens(renderer, scope, picks)
    room = max(room, needed)
    if menu:
        listing = menu_text(menu, scope.tools)
        left = room - renderer.remembered_count(enclose(listing))
        block = renderer.render(picks, query, max(left, needed), scope.tools)
        text = merged(block.text, listing)
        if (tokens := renderer.count_tokens(text)) <= room:
            return block._replace(text=text, tokens=tokens, listed=tuple(s.name for s in menu))
    return renderer.render(picks, query, room, scope.tools)


def persona(scope: Scope, agent: Agent | None) -> str:
    """The agent's prompt, with this request's values in it."""
    if not agent:
        return ""
    if not agent.template:
        return for_a_prompt(agent.system_prompt)
    from promptkit.rendering.templates import render_body

    try:
        return for_a_prompt(render_body(agent, scope.options.context))
    except TemplateError as error:
        _do_without(scope, error, is_policy=not scope.options.matches_agent)
        return ""


def with_agent_prompt(block: Block, scope: Scope, agent: Agent) -> Block:
    """For an agent that arrives once the system prompt is fixed. It costs no budget."""
    if not (prompt := persona(scope, agent)):
        return block
    heading = f"## Agent: {agent.name}\nFrom here on, take this role in place of any other."
    return block._replace(text=merged(join(heading, prompt), block.text))


def with_correction(block: Block, names: Sequence[str]) -> Block:
    """Tell the model which of the block's skills it has seen in an older version."""
    if not names:
        return block
    notice = f"Updated: {', '.join(names)}. The text below replaces the earlier text of that name."
    return block._replace(text=merged(notice, block.text))


def _policy_tokens(renderer: Renderer, scope: Scope, picks: Sequence[Pick]) -> int:
    policy = tuple(pick for pick in picks if pick.is_policy)
    if not policy:
        return 0
    needed = renderer.whole(policy, scope.tools).tokens
    if needed > scope.options.budget:
        names = ", ".join(pick.skill.name for pick in policy)
        raise ConfigError(
            f"The skills that are always sent ({names[:200]}) take {needed:,} tokens, and the "
            f"budget is {scope.options.budget:,}. Raise budget, or shorten them."
        )
    return needed


def _with_values(scope: Scope, picks: Sequence[Pick]) -> list[Pick]:
    filled = []
    for pick in picks:
        if pick.skill.template:
            try:
                body = filled_instructions(pick.skill, pick.arguments, scope.options.context)
            except TemplateError as error:
                _do_without(scope, error, pick.is_policy)
                continue
            pick = pick._replace(body=body)
        filled.append(pick)
    return filled


def _do_without(scope: Scope, error: TemplateError, is_policy: bool) -> None:
    if is_policy or not scope.options.is_lenient:
        raise error
    _logger.warning("The request goes out without a template's text. %s", error)
