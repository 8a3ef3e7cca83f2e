"""Render the body of a skill, or the prompt of an agent, that says `template: true`."""

import os
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from promptkit._base.files import FileProblem, Note
from promptkit.errors import TemplateError, short_path
from promptkit.model import Agent, Skill
from promptkit.syntax.context import Context, plain_context

if TYPE_CHECKING:
    from promptkit.syntax.sandbox import Compiled, Piece


def render_body(
    asset: Skill | Agent, context: Context, fill: Callable[[str], str] | None = None
) -> str:
    """The body for one request. One that is no template is only passed through `fill`.

    `fill` substitutes `$ARGUMENTS` and the like. It gets the author's rendered text once, and
    neither sees a value nor has its own additions rendered.

    Raises:
        TemplateError: A variable is missing, or the template is faulty or over a limit.
    """
    body = _body(asset)
    if not _has_jinja(asset):
        return fill(body) if fill else body
    compiled = _compiled(body)
    if isinstance(compiled, Note):
        raise _error(asset, compiled.line, compiled.message)
    try:
        pieces = compiled.render({"today": date.today(), **plain_context(context)})
    except FileProblem as problem:
        # The cause could quote a context value, and errors reach logs.
        raise _error(asset, problem.line, str(problem)) from None
    return _filled(pieces, fill) if fill else "".join(piece.text for piece in pieces)


def variables(asset: Skill | Agent) -> frozenset[str]:
    """The top-level names that it may read, `today` among them. A faulty template reads none."""
    compiled = _compiled(_body(asset)) if _has_jinja(asset) else None
    return frozenset() if compiled is None or isinstance(compiled, Note) else compiled.variables


def template_fault(asset: Skill | Agent) -> Note | None:
    """What stops the template whatever the context, with its line in the body."""
    compiled = _compiled(_body(asset)) if _has_jinja(asset) else None
    return compiled if isinstance(compiled, Note) else None


def _body(asset: Skill | Agent) -> str:
    return asset.instructions if isinstance(asset, Skill) else asset.system_prompt


def _has_jinja(asset: Skill | Agent) -> bool:
    return asset.template and "{" in _body(asset)


@lru_cache(maxsize=4096)
def _compiled(body: str) -> "Compiled | Note":
    # Imported late: Jinja is slow to import, and most libraries have no template.
    from promptkit.syntax.sandbox import Compiled

    try:
        return Compiled(body)
    except FileProblem as problem:
        return Note(problem.code, problem.line, str(problem))


def _filled(pieces: "list[Piece]", fill: Callable[[str], str]) -> str:
    """A mark stands in for each value, so that even "${{ price }}" cannot become "$5".

    Filling piece by piece would not do, since `fill` must see which lines are fenced code.
    """
    # Random, so that neither the author's text nor the user's arguments can hold it.
    mark = f"\ue000{os.urandom(12).hex()}\ue000"
    marked = "".join(mark if piece.is_value else piece.text for piece in pieces)
    values = [piece.text for piece in pieces if piece.is_value]
    texts = fill(marked).split(mark)
    return "".join(text + value for text, value in zip(texts, [*values, ""], strict=True))


def _error(asset: Skill | Agent, line: int, fault: str) -> TemplateError:
    kind = "skill" if isinstance(asset, Skill) else "agent"
    file = f" ({short_path(asset.path)})" if asset.path else ""
    return TemplateError(
        f'The {kind} "{asset.name}"{file} cannot be rendered, at line {line} of its body: {fault}'
    )
