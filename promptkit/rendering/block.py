"""Put one block together: the request's values in the templates, the skills, and the menu."""

import logging
from collections.abc import Sequence
from functools import partial

from promptkit._base.delimiters import enclose, for_a_prompt, join, merged
from promptkit.errors import ConfigError, TemplateError
from promptkit.model import Agent, Skill
from promptkit.options import EVERY_SKILL
from promptkit.rendering.arguments import fill_folders, filled_instructions
from promptkit.rendering.budget import Block, Reduction, Renderer
from promptkit.rendering.menu import menu_text
from promptkit.selection.scope import Scope
from promptkit.selection.select import Pick, with_needs

_logger = logging.getLogger("promptkit")


def render(
    renderer: Renderer,
    scope: Scope,
    picks: Sequence[Pick],
    query: str,
    room: int,
    menu: Sequence[Skill] = (),
    spare_room: int | None = None,
) -> Block:
    """The picks in at most `room` tokens. A policy is whole, and may take the whole budget.

    A fallback skill is added only while the block stays within `spare_room` too.

    Raises:
        ConfigError: A policy has not loaded, or does not fit the budget.
        TemplateError: A template cannot be rendered.
    """
    scope.check_policies()
    picks = _with_values(scope, picks)
    needed = _policy_tokens(renderer, scope, picks)
    room = max(room, needed)
    spare_room = room if spare_room is None else min(spare_room, room)
    if menu:
        taken = renderer.remembered_count(enclose(menu_text(menu, scope.tools)))
        block = _fitted(
            renderer, scope, picks, query, max(room - taken, needed), spare_room - taken
        )
        sent = {pick.skill.name for pick in block.picks}
        menu = [skill for skill in menu if skill.name not in sent]
        text = merged(block.text, menu_text(menu, scope.tools))
        if (tokens := renderer.count_tokens(text)) <= room:
            return block._replace(text=text, tokens=tokens, listed=tuple(s.name for s in menu))
    return _fitted(renderer, scope, picks, query, room, spare_room)


def persona(scope: Scope, agent: Agent | None) -> str:
    """The agent's prompt, with this request's values in it."""
    if not agent:
        return ""
    fill = partial(fill_folders, agent)
    if not agent.template:
        return for_a_prompt(fill(agent.system_prompt))
    from promptkit.rendering.templates import render_body

    try:
        return for_a_prompt(render_body(agent, scope.options.context, fill))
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


def _fitted(
    renderer: Renderer, scope: Scope, picks: list[Pick], query: str, room: int, spare_room: int
) -> Block:
    """The needed skills are fitted as if there were no fallback, so that it costs them nothing."""
    block = renderer.render([pick for pick in picks if not pick.is_spare], query, room, scope.tools)
    spare = [pick for pick in picks if pick.is_spare]
    if not spare:
        return block
    if not block.reductions:
        whole = _with_all_spare(renderer, scope, picks, spare_room)
        block = whole or _with_spare(renderer, scope, block, spare, spare_room)
    sent = {pick.skill.name for pick in block.picks}
    dropped = tuple(
        Reduction(pick.skill.name, "dropped", renderer.body_tokens(pick))
        for pick in spare
        if pick.skill.name not in sent
    )
    return block._replace(reductions=block.reductions + dropped)


def _with_all_spare(renderer: Renderer, scope: Scope, picks: list[Pick], room: int) -> Block | None:
    """The whole library has one text for every query, so that a provider's cache can serve it.

    That text has the policies first and then the others by name. `Block.picks` stays best first.
    """
    if EVERY_SKILL not in scope.options.fallback:
        return renderer.whole_within(picks, room, scope.tools)
    by_name = {pick.skill.name: pick for pick in picks}
    order = sorted(by_name, key=lambda name: (not by_name[name].is_policy, name))
    order = [name for name in with_needs(scope, order) if name in by_name]
    block = renderer.whole_within([by_name[name] for name in order], room, scope.tools)
    if block is None:
        return None
    shown = dict(zip(order, block.shown, strict=True))
    return block._replace(picks=tuple(picks), shown=tuple(shown[name] for name in by_name))


def _with_spare(
    renderer: Renderer, scope: Scope, block: Block, spare: list[Pick], room: int
) -> Block:
    """Add those that fit, best first. A skill comes with its prerequisites, or not at all."""
    waiting, left = {pick.skill.name: pick for pick in spare}, room - block.tokens
    for best in sorted(spare, key=lambda pick: pick.priority):
        group = [waiting[n] for n in with_needs(scope, [best.skill.name]) if n in waiting]
        if best.reason != "fallback" or sum(map(renderer.body_tokens, group)) > left:
            continue
        if larger := renderer.whole_within([*block.picks, *group], room, scope.tools):
            block, left = larger, room - larger.tokens
            for pick in group:
                del waiting[pick.skill.name]
    return block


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
                _do_without(scope, error, pick.is_policy, pick.is_spare)
                continue
            pick = pick._replace(body=body)
        filled.append(pick)
    return filled


def _do_without(
    scope: Scope, error: TemplateError, is_policy: bool, is_spare: bool = False
) -> None:
    if is_policy or not (is_spare or scope.options.is_lenient):
        raise error
    _logger.warning("The request goes out without a template's text. %s", error)
