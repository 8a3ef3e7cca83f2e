"""Keep one kit's records apart from those of others that share its store."""

import os
from collections.abc import Iterable
from hashlib import sha256
from itertools import product

from attrs import evolve

from promptkit.assets.model import Agent, Skill
from promptkit.assets.sources import Definition, Source
from promptkit.catalog.catalog import Catalog
from promptkit.catalog.selection import Pick, Tools
from promptkit.conversation.loading import LOAD_TOOL, READ_TOOL
from promptkit.conversation.state import State
from promptkit.rendering.block import defuse
from promptkit.rendering.budget import Renderer


def default_namespace(sources: Iterable[Source]) -> str:
    """Files count by their place, so that an edit keeps it. Values made in code have no place."""
    names = [
        _content(each.asset) if isinstance(each, Definition) else each.cache_name or repr(each)
        for each in sources
    ]
    return sha256(os.fsencode(repr(names))).hexdigest()[:16]


def _content(asset: Skill | Agent) -> tuple[str, str]:
    # `extra` may hold objects whose repr differs between processes.
    return repr(evolve(asset, extra={})), _body(asset)


def names_are_known(state: State, catalog: Catalog) -> bool:
    additions = state.additions
    skills = [name for a in additions for name in (*(sent.name for sent in a.sent), *a.listed)]
    agents = filter(None, [state.agent, *(each.agent for each in additions)])
    return all(n in catalog.skills for n in skills) and all(n in catalog.agents for n in agents)


def is_own_text(state: State, catalog: Catalog, renderer: Renderer) -> bool:
    """Whether this kit could have written a record that has no namespace to say who did.

    One that names nothing could be anyone's, and would keep this kit's skills from its turns.
    """
    names = {sent.name for each in state.additions for sent in each.sent}
    if not (names or state.agent) or not names_are_known(state, catalog):
        return False
    own = {""}
    if state.agent:
        agent = catalog.agents[state.agent]
        granted = state.agent_tools, state.agent_denied, state.agent_model
        if granted != (agent.tools, agent.disallowed_tools, agent.model):
            return False
        own.update(defuse(agent.system_prompt).splitlines())
    for name, offered in product(names, product((None, LOAD_TOOL), (None, READ_TOOL))):
        skill = catalog.skills[name]
        advice = tuple(text for text in skill.prerequisites if text not in catalog.skills)
        for text in renderer.every_form(Pick(skill, "matched", 0, advice), Tools(*offered)):
            own.update(text.splitlines())
    return all(own.issuperset(text.splitlines()) for text in state.texts)


def _body(asset: Skill | Agent) -> str:
    return asset.instructions if isinstance(asset, Skill) else asset.system_prompt
