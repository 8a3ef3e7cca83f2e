"""Turn cases or a usage log into the requests that are sent with selected skills, and with all."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from math import log
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from promptkit.authoring.evaluation import unseen_by
from promptkit.authoring.pricing import CACHE_SECONDS, Conversation, Request
from promptkit.authoring.routing import route
from promptkit.cases import Case
from promptkit.errors import ConfigError, TemplateError
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.options import EVERY_SKILL
from promptkit.syntax.context import Context
from promptkit.usage.reading import LogReader

# For a reply and the next message together, and for a message alone, where their text is not known.
EXCHANGE_TOKENS, MESSAGE_TOKENS = 150, 30
_NO_LIMIT = 10**9
_FEWEST_FOR_A_RATE = 20


class _Step(NamedTuple):
    """What is known of one request."""

    agent: str | None
    skills: tuple[str, ...]
    skill_tokens: int
    message_tokens: int
    # Whether the fallback brought skills, and all of them fitted.
    has_whole_fallback: bool
    time: float = 0.0


class _Library(NamedTuple):
    """The whole library, as far as one context may see it."""

    tokens: int
    policy_tokens: int
    digest: str


class Traffic:
    """The same conversations twice: with the skills that were `selected`, and with `everything`."""

    def __init__(self, kit: Kit, system_tokens: int = 0, least_turns: int = 1) -> None:
        self.selected, self.everything = list[Conversation](), list[Conversation]()
        self.system_tokens, self.least_turns = system_tokens, least_turns
        self.library_tokens = self.skipped_lines = 0
        self.logged_starts: list[float] = []
        self._kit, self._count = kit, engine_of(kit).renderer.remembered_count
        self._libraries: dict[str, _Library] = {}

    @property
    def per_hour(self) -> float | None:
        """How often the logged conversations start. The median gap passes over quiet nights."""
        if len(self.logged_starts) < _FEWEST_FOR_A_RATE:
            return None
        gap = median(later - earlier for earlier, later in pairwise(sorted(self.logged_starts)))
        # Between random arrivals, the median gap is ln 2 of the mean one.
        return 3600 * log(2) / max(gap, 0.001)

    def add_case(self, case: Case) -> None:
        try:
            turns = route(unseen_by(self._kit, case), case.messages, context=case.context).turns
        except TemplateError as error:
            raise ConfigError(f"{case.place}: {error}") from error
        sizes = [self._count(text) for _, text in case.messages]
        steps = []
        for turn in turns:
            # A template's text differs with the context.
            skills = tuple(
                f"{name} {_text_of(case.context)}" if self._kit.skills[name].template else name
                for name in turn.skills
            )
            spare, said = {*turn.selection.spare}, sum(sizes[: turn.index + 1])
            is_whole = bool(spare) and spare.issubset(turn.skills)
            steps.append(_Step(turn.agent, skills, turn.tokens, said, is_whole))
        self._add(steps, case.context)

    def add_log(self, path: Path, context: Context) -> None:
        """A request with no conversation's id is a conversation of its own."""
        steps, contexts = defaultdict[object, list[_Step]](list), dict[object, Context]()
        with path.open("rb") as file:
            reader = LogReader(file)
            for number, line in enumerate(sorted(reader, key=lambda line: line.time)):
                key: object = number if line.conversation is None else line.conversation
                contexts.setdefault(key, {**context, **line.context})
                skills = tuple(f"{name} {line.hashes.get(name)}" for name in line.skills)
                said = MESSAGE_TOKENS + len(steps[key]) * EXCHANGE_TOKENS
                is_whole = bool(line.fallback) and not line.reductions
                steps[key].append(_Step(line.agent, skills, line.tokens, said, is_whole, line.time))
        self.skipped_lines += reader.skipped_lines
        for key, logged in steps.items():
            self.logged_starts.append(logged[0].time)
            self._add(logged, contexts[key])

    def _add(self, steps: list[_Step], context: Context) -> None:
        while len(steps) < self.least_turns:
            said = steps[-1].message_tokens + EXCHANGE_TOKENS
            steps.append(steps[-1]._replace(message_tokens=said))
        library = self._library(context)
        # A log's requests may have had a context, or skills, that this library lacks.
        tokens = max(library.tokens, *(step.skill_tokens for step in steps))
        whole = [step._replace(skills=(library.digest,), skill_tokens=tokens) for step in steps]
        self.selected.append(list(self._requests(steps, library)))
        self.everything.append(list(self._requests(whole, library)))
        self.library_tokens = max(self.library_tokens, library.tokens)

    def _requests(self, steps: Sequence[_Step], library: _Library) -> Iterator[Request]:
        # The system prompt is that of the `opening` request. Later skills come with the messages.
        opening, app = steps[0], self.system_tokens
        for before, step in pairwise([steps[0], *steps]):
            if step.skills[: len(before.skills)] != before.skills:
                # The app has had skills forgotten or rewritten, which makes a new system prompt.
                opening = step
            # An agent's prompt comes before the skills, so with one the policies are not common.
            policies = 0 if opening.agent else min(library.policy_tokens, opening.skill_tokens)
            yield Request(
                app_prompt=app,
                policies=app + policies,
                system_prompt=app + self._agent_tokens(opening) + opening.skill_tokens,
                total=app + self._agent_tokens(step) + step.skill_tokens + step.message_tokens,
                identity=self._identity(opening),
                continues=step is not opening and step.time - before.time < CACHE_SECONDS,
            )

    def _identity(self, step: _Step) -> Hashable:
        """The whole library is laid out in one order, whichever of its skills ranks first."""
        if step.has_whole_fallback and EVERY_SKILL in engine_of(self._kit).options.fallback:
            return step.agent, tuple(sorted(step.skills))
        return step.agent, step.skills

    def _agent_tokens(self, step: _Step) -> int:
        agent = self._kit.agents.get(step.agent) if step.agent else None
        return self._count(agent.system_prompt) if agent else 0

    def _library(self, context: Context) -> _Library:
        key = _text_of(context)
        if key not in self._libraries:
            kit = trial_of(self._kit, with_judge=False)
            options: dict[str, Any] = {"agent": False, "context": context, "budget": _NO_LIMIT}
            try:
                whole = kit.build("", always=EVERY_SKILL, **options)
                policies = kit.build("", **options)
                self._libraries[key] = _Library(
                    whole.tokens, policies.tokens, str(hash(whole.text))
                )
            except TemplateError:
                # Without its values, a template's own text is the best measure.
                tokens = sum(self._count(skill.instructions) for skill in kit.skills.values())
                self._libraries[key] = _Library(tokens, 0, key)
        return self._libraries[key]


def _text_of(context: Context) -> str:
    return json.dumps(context, sort_keys=True, default=str)
