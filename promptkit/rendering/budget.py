"""Fit chosen skills into a token budget, and estimate tokens where the app counts none."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from hashlib import sha256
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from attrs import frozen

from promptkit._base.delimiters import enclose, for_a_prompt
from promptkit.matching.languages import all_terms
from promptkit.matching.query import read_query
from promptkit.model import Skill, bundle_folder
from promptkit.rendering.arguments import fill_placeholders
from promptkit.rendering.excerpts import Outline
from promptkit.rendering.layout import SkillView, Template
from promptkit.selection.scope import Tools
from promptkit.selection.select import Pick

_SUMMARY_CHARACTERS = 160
# A skill that must shrink leaves up to this share of the room for the skills behind it.
_SHARE_FOR_LATER = 0.4

_LOWER, _UPPER, _DIGIT, _SPACE, _BREAK, _SIGN, _LEAD, _TRAIL = range(8)


@frozen
class Reduction:
    """A skill that did not fit whole."""

    name: str
    form: Literal["sections", "pointer", "dropped"]
    full_tokens: int
    omitted: tuple[str, ...] = ()

    def __str__(self) -> str:
        outcome = {
            "sections": f"was shortened; sections left out: {len(self.omitted)}",
            "pointer": "became a one-line pointer",
            "dropped": "was left out",
        }
        return f"{self.name} needs {self.full_tokens} tokens and {outcome[self.form]}"


class Shown(NamedTuple):
    """What a block has of one skill."""

    digest: str
    tokens: int


class Block(NamedTuple):
    text: str = ""
    tokens: int = 0
    picks: tuple[Pick, ...] = ()
    reductions: tuple[Reduction, ...] = ()
    # One for each of the picks.
    shown: tuple[Shown, ...] = ()
    # The names in its menu.
    listed: tuple[str, ...] = ()


class _Fitted(NamedTuple):
    view: SkillView
    omitted: tuple[str, ...] = ()


class Renderer:
    def __init__(self, template: Template, count_tokens: Callable[[str], int]) -> None:
        self.template = template
        self.count_tokens = count_tokens
        self.remembered_count = lru_cache(maxsize=2048)(count_tokens)
        self._outline = lru_cache(maxsize=128)(partial(Outline, count_tokens=count_tokens))
        self.whole = lru_cache(maxsize=256)(self._render_whole)
        self._frame_tokens = lru_cache(maxsize=2048)(self._count_frame)

    def render(self, picks: Sequence[Pick], query: str, budget: int, tools: Tools) -> Block:
        """A policy is never shortened, so the caller must make sure that it fits."""
        if not picks:
            return Block()
        if whole := self.whole_within(picks, budget, tools):
            return whole
        views = {pick.skill.name: _view(pick) for pick in picks}
        ranked = [views[pick.skill.name] for pick in sorted(picks, key=lambda pick: pick.priority)]
        policy = [_view(pick) for pick in picks if pick.is_policy]
        terms = frozenset(all_terms(read_query(query).ask))
        # Parts need not add up under a user's counter or template, so the whole is checked.
        room, step = budget, 1
        while True:
            fitted = self._fit(policy, ranked, terms, room, tools)
            shown = [fitted[name].view for name in views if name in fitted]
            text = self._text(shown, tools) if shown else ""
            tokens = self.count_tokens(text) if shown else 0
            if tokens <= budget or len(fitted) == len(policy):
                kept = tuple(pick for pick in picks if pick.skill.name in fitted)
                reductions = self._reductions(views, fitted)
                return Block(text, tokens, kept, reductions, self._shown(shown, tools))
            room, step = room - max(step, min(tokens - budget, room // 4)), step * 2

    def whole_within(self, picks: Sequence[Pick], budget: int, tools: Tools) -> Block | None:
        # A block that is far too long is not worth making, or keeping.
        if sum(map(self.body_tokens, picks)) > 2 * budget:
            return None
        whole = self.whole(tuple(picks), tools)
        return whole if whole.tokens <= budget else None

    def body_tokens(self, pick: Pick) -> int:
        return self.remembered_count(pick.skill.instructions if pick.body is None else pick.body)

    def _render_whole(self, picks: tuple[Pick, ...], tools: Tools) -> Block:
        """The block with nothing reduced. It is the same for any query."""
        views = [_view(pick) for pick in picks]
        text = self._text(views, tools)
        return Block(text, self.count_tokens(text), picks, (), self._shown(views, tools))

    def least_tokens(self, pick: Pick, tools: Tools) -> int:
        """The smallest block that still names the skill."""
        pointer = _view(pick)._replace(form="pointer", instructions="")
        return self._frame_tokens(None, tools) + self._cost(pointer, tools)

    def _shown(self, views: Sequence[SkillView], tools: Tools) -> tuple[Shown, ...]:
        return tuple(
            Shown(digest_of(view.instructions or view.summary), self._cost(view, tools))
            for view in views
        )

    def _text(self, views: Sequence[SkillView], tools: Tools) -> str:
        return enclose(self.template.render(views, tools))

    def _count_frame(self, view: SkillView | None, tools: Tools) -> int:
        """What a skill's header adds to a block; with no skill, what an empty block costs."""
        if view is None:
            return self.count_tokens(self._text([], tools))
        return (
            max(self.count_tokens(self._text([view], tools)) - self._frame_tokens(None, tools), 0)
            + 2
        )

    def _cost(self, view: SkillView, tools: Tools) -> int:
        frame = self._frame_tokens(view._replace(instructions=""), tools)
        return frame + self.remembered_count(view.instructions)

    def _fit(
        self,
        policy: list[SkillView],
        ranked: list[SkillView],
        terms: frozenset[int],
        room: int,
        tools: Tools,
    ) -> dict[str, _Fitted]:
        """Give every skill its cheapest form, then spend what is left in order of priority."""
        room -= self._frame_tokens(None, tools) + sum(self._cost(view, tools) for view in policy)
        fitted, upgrades = {view.name: _Fitted(view) for view in policy}, []
        for view in (each for each in ranked if each.name not in fitted):
            pointer = view._replace(form="pointer", instructions="")
            whole, least = self._cost(view, tools), self._cost(pointer, tools)
            if min(whole, least) > room:
                break
            room -= min(whole, least)
            fitted[view.name] = _Fitted(view if whole <= least else pointer)
            upgrades += [(view, whole - least, least)] if whole > least else []
        later = sum(extra for _, extra, _ in upgrades)
        for view, extra, least in upgrades:
            later -= extra
            if extra <= room:
                fitted[view.name], room = _Fitted(view), room - extra
                continue
            frame = self._cost(view._replace(form="sections", instructions=""), tools) - least
            share = room - min(later, int(_SHARE_FOR_LATER * room))
            text, omitted = self._outline(view.instructions).excerpt(terms, share - frame)
            if _says_something(text):
                fitted[view.name] = _Fitted(
                    view._replace(form="sections", instructions=text), omitted
                )
                room -= frame + self.count_tokens(text)
        return fitted

    def _reductions(
        self, views: dict[str, SkillView], fitted: dict[str, _Fitted]
    ) -> tuple[Reduction, ...]:
        reductions = []
        for name, view in views.items():
            needed = self.remembered_count(view.instructions)
            if name not in fitted:
                reductions.append(Reduction(name, "dropped", needed))
            elif (form := fitted[name].view.form) != "whole":
                reductions.append(Reduction(name, form, needed, fitted[name].omitted))
        return tuple(reductions)


def _says_something(excerpt: str) -> bool:
    """A pointer tells the model more than a bare title does."""
    return bool(excerpt) and not (excerpt.startswith("#") and "\n" not in excerpt)


@lru_cache(maxsize=2048)
def digest_of(text: str) -> str:
    """Of the text as it stands in a prompt."""
    return sha256(for_a_prompt(text).encode()).hexdigest()[:16]


def summary_of(skill: Skill) -> str:
    summary = " ".join(skill.description[: 2 * _SUMMARY_CHARACTERS].split())
    if len(summary) > _SUMMARY_CHARACTERS:
        summary = summary[:_SUMMARY_CHARACTERS].rsplit(" ", 1)[0] + "…"
    return summary


def _view(pick: Pick) -> SkillView:
    skill, body = pick.skill, pick.body
    if body is None:
        body = fill_placeholders(skill, skill.instructions, pick.arguments)
    folder = bundle_folder(skill)
    return SkillView(
        name=skill.name,
        description=skill.description,
        summary=summary_of(skill),
        instructions=body or skill.description,
        form="whole",
        advice=pick.advice,
        version=skill.version,
        tags=skill.tags,
        resources=skill.resources,
        path=str(skill.path) if skill.path else None,
        folder=str(folder) if folder else None,
    )


def _class_of(byte: int) -> int:
    if byte > 127:
        return _LEAD if byte >= 0xC0 else _TRAIL
    character = chr(byte)
    if character.isalnum():
        return _DIGIT if character.isdigit() else _UPPER if character.isupper() else _LOWER
    return _SPACE if character == " " else _BREAK if character.isspace() else _SIGN


_CLASSES = bytes(map(_class_of, range(256)))
# What a byte costs, by the class of the byte before it (rows) and its own (columns). Tokenizers
# break where the class changes, which is why code, hashes and Chinese cost more than prose.
_COSTS = np.array([
    # lower upper digit space break sign  lead  trail
    [0.14, 1.40, 1.40, 0.00, 1.00, 0.90, 0.60, 0.00],  # lower
    [0.25, 0.45, 1.40, 0.00, 1.00, 0.90, 0.60, 0.00],  # upper
    [1.40, 1.40, 0.60, 0.00, 1.00, 1.00, 0.60, 0.00],  # digit
    [0.80, 0.90, 2.00, 0.20, 1.00, 1.00, 0.80, 0.00],  # space
    [1.00, 1.00, 1.00, 0.60, 0.30, 1.00, 0.80, 0.00],  # break
    [0.80, 0.90, 1.00, 0.00, 0.50, 0.50, 0.80, 0.00],  # sign
    [0.00, 0.00, 0.00, 0.00, 0.00, 0.00, 0.00, 0.35],  # lead
    [1.00, 1.00, 1.00, 0.00, 1.00, 1.00, 0.45, 1.00],  # trail
]).ravel()  # fmt: skip


def estimate_tokens(text: str) -> int:
    """An estimate that needs no tokenizer, on the high side."""
    classes = np.frombuffer(("\n" + text).encode(errors="replace").translate(_CLASSES), np.uint8)
    steps = np.bincount(classes[:-1] * 8 + classes[1:], minlength=64)
    return ceil(round(float(steps @ _COSTS), 6))
