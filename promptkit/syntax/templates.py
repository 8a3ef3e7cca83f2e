"""Compile a template's text once, and say what it reads or what is wrong with it."""

from functools import lru_cache
from typing import TYPE_CHECKING

from promptkit._base.files import FileProblem, Note

if TYPE_CHECKING:
    from promptkit.syntax.sandbox import Template


@lru_cache(maxsize=4096)
def compile_template(text: str) -> "Template | Note | None":
    """The template, or the fault that stops it in any context. None if the text has no Jinja."""
    if "{" not in text:
        return None
    # Imported late: Jinja is slow to import, and most libraries have no template.
    from promptkit.syntax.sandbox import Template

    try:
        return Template(text)
    except FileProblem as problem:
        return Note(problem.code, problem.line, str(problem))


def variables(text: str) -> frozenset[str]:
    """The top-level names that it may read, `today` among them. A faulty template reads none."""
    template = compile_template(text)
    return frozenset() if template is None or isinstance(template, Note) else template.variables
