"""Render the body of a skill, or the prompt of an agent, that says `template: true`."""

import os
from collections.abc import Callable
from datetime import date

from promptkit._base.files import FileProblem, Note
from promptkit.errors import TemplateError, short_path
from promptkit.model import Agent, Skill
from promptkit.syntax.context import Context, plain_context
from promptkit.syntax.templates import compile_template


def render_body(asset: Skill | Agent, context: Context, fill: Callable[[str], str] = str) -> str:
    """The body for one request. One that is no template is only passed through `fill`.

    `fill` substitutes `$ARGUMENTS` and the like. It gets the author's rendered text once, and
    neither sees a value nor has its own additions rendered.

    Raises:
        TemplateError: A variable is missing, or the template is faulty or over a limit.
    """
    body = _body(asset)
    template = compile_template(body) if asset.template else None
    if template is None:
        return fill(body)
    if isinstance(template, Note):
        raise _error(asset, template.line, template.message)
    # A mark stands in for each value while `fill` runs, so that even "${{ price }}" cannot become
    # "$5". It is random, so that neither the author's text nor the user's arguments can hold it.
    mark = f"\ue000{os.urandom(12).hex()}\ue000"
    try:
        marked, values = template.render({"today": date.today(), **plain_context(context)}, mark)
    except FileProblem as problem:
        # The cause could quote a context value, and errors reach logs.
        raise _error(asset, problem.line, str(problem)) from None
    texts = fill(marked).split(mark)
    return "".join(text + value for text, value in zip(texts, [*values, ""], strict=True))


def template_fault(asset: Skill | Agent) -> Note | None:
    """What stops the template whatever the context, with its line in the body."""
    template = compile_template(_body(asset)) if asset.template else None
    return template if isinstance(template, Note) else None


def _body(asset: Skill | Agent) -> str:
    return asset.instructions if isinstance(asset, Skill) else asset.system_prompt


def _error(asset: Skill | Agent, line: int, fault: str) -> TemplateError:
    kind = "skill" if isinstance(asset, Skill) else "agent"
    file = f" ({short_path(asset.path)})" if asset.path else ""
    return TemplateError(
        f'The {kind} "{asset.name}"{file} cannot be rendered, at line {line} of its body: {fault}'
    )
