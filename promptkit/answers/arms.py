"""The ways to prompt a case that can be compared, and the request that each one makes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from promptkit._base.delimiters import join
from promptkit.authoring.evaluation import unseen_by
from promptkit.authoring.routing import Messages, Routing, route
from promptkit.cases import Case
from promptkit.errors import ConfigError
from promptkit.formats.base import SYSTEM_ROLES
from promptkit.kit import Kit
from promptkit.options import EVERY_SKILL

NO_SKILLS, SELECTED, EVERYTHING, AGAINST = "none", "selected", "all", "against"


class Request(NamedTuple):
    """What a model is sent: a system prompt, and the turns as role and text."""

    system: str
    turns: tuple[tuple[str, str], ...]
    # None if no kit had a part in it.
    routing: Routing | None = None
    # Why the request could not be made.
    error: str = ""

    @property
    def text(self) -> str:
        return join(self.system, *(text for _, text in self.turns))


Arm = Callable[[Case], Request]


def selected(kit: Kit, system: str = "") -> Arm:
    return partial(_through_the_kit, kit, system)


def no_skills(kit: Kit, system: str = "") -> Arm:
    """An agent's prompt stays, so that skills are all that differs."""
    return partial(_through_the_kit, kit, system, exclude=list(kit.skills))


def everything(kit: Kit, system: str = "") -> Arm:
    return partial(_through_the_kit, kit, system, always=EVERY_SKILL, budget=10**9)


def plain_prompt(prompt: str, system: str = "") -> Arm:
    return lambda case: _request([("system", system), ("system", prompt), *case.messages])


def _through_the_kit(kit: Kit, system: str, case: Case, **options: Any) -> Request:
    messages = (("system", system), *case.messages) if system else case.messages
    routing = route(unseen_by(kit, case), messages, context=case.context, **options)
    if routing.prepared:
        sent = [(each["role"], each["content"]) for each in routing.prepared.request["messages"]]
    else:
        sent = [("system", str(routing.prompt)), *messages]
    return _request(sent)._replace(routing=routing)


def _request(messages: Messages) -> Request:
    system = join(*(text for role, text in messages if role in SYSTEM_ROLES))
    turns = tuple((role, text) for role, text in messages if role not in SYSTEM_ROLES)
    for role, _ in turns:
        if role not in ("user", "assistant"):
            raise ConfigError(f'A message with the role "{role}" cannot be sent to the model.')
    return Request(system, turns)
