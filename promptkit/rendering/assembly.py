"""Put one request's block together: its values in the templates, the skills, and the menu."""

import logging
from collections.abc import Container, Sequence
from typing import NamedTuple

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.selection import Pick, Selector
from promptkit.errors import TemplateError
from promptkit.rendering.arguments import filled_instructions
from promptkit.rendering.block import agent_text, contents_of, enclose, join
from promptkit.rendering.budget import Block, Renderer
from promptkit.rendering.menu import choose_menu, menu_text

_logger = logging.getLogger("promptkit")


class Assembler(NamedTuple):
    selector: Selector
    renderer: Renderer
    # Whether a template that fails costs only its own text, with a warning.
    is_lenient: bool = False

    def persona(self, agent: Agent | None) -> str:
        try:
            return agent_text(agent, self.selector.rules.context)
        except TemplateError as error:
            self._do_without(error)
            return ""

    def menu(self, query: str, known: Container[str], room: int) -> list[Skill]:
        if not self.selector.rules.menu:
            return []
        return choose_menu(self.selector, query, known, room, self.renderer.remembered_count)

    def block(
        self, picks: Sequence[Pick], query: str, room: int, menu: Sequence[Skill] = ()
    ) -> Block:
        tools, count = self.selector.rules.offered, self.renderer.count_tokens
        if any(pick.skill.template for pick in picks):
            picks = [each for pick in picks if (each := self._with_values(pick))]
        if not menu:
            return self.renderer.render(picks, query, room, tools)
        listing = menu_text(menu, tools)
        left = room - self.renderer.remembered_count(enclose(listing))
        block = self.renderer.render(picks, query, max(left, 0), tools)
        text = enclose(join(contents_of(block.text), listing))
        if (tokens := count(text)) > room:
            return self.renderer.render(picks, query, room, tools)
        return block._replace(text=text, tokens=tokens, listed=tuple(each.name for each in menu))

    def with_agent(self, block: Block, agent: Agent) -> Block:
        """For an agent that arrives once the system prompt is fixed. It costs no budget."""
        if not (persona := self.persona(agent)):
            return block
        heading = f"## Agent: {agent.name}\nFrom here on, take this role in place of any other."
        return block._replace(text=enclose(join(heading, persona, contents_of(block.text))))

    def _with_values(self, pick: Pick) -> Pick | None:
        if not pick.skill.template:
            return pick
        try:
            context = self.selector.rules.context
            return pick._replace(body=filled_instructions(pick.skill, pick.arguments, context))
        except TemplateError as error:
            self._do_without(error)
            return None

    def _do_without(self, error: TemplateError) -> None:
        if not self.is_lenient:
            raise error
        _logger.warning("The request goes out without a template's text. %s", error)
