"""Compile and run the Jinja template that lays out the inside of the block."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from attrs import frozen

from promptkit.assets.reading import FileProblem, read_text
from promptkit.errors import ConfigError

if TYPE_CHECKING:
    import jinja2

Form = Literal["whole", "sections", "pointer"]
_DEFAULT = Path(__file__).with_name("block.j2")


@frozen
class SkillView:
    """What a template sees of one skill."""

    name: str
    description: str
    summary: str
    instructions: str
    form: Form
    advice: tuple[str, ...] = ()
    version: str | None = None
    tags: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    path: str | None = None
    folder: str | None = None


class Tools(NamedTuple):
    """The names of the on-demand tools that the request offers, for the block to mention."""

    load_tool: str | None = None
    read_tool: str | None = None


class Template:
    def __init__(self, template: str | Path | None) -> None:
        """`template` is Jinja source or a file. A faulty one fails here, not in a request."""
        is_source = isinstance(template, str) and ("{{" in template or "{%" in template)
        try:
            self._source = str(template) if is_source else read_text(template or _DEFAULT)
        except FileProblem as problem:
            raise ConfigError(f"The template {template}: {problem}") from problem
        if template:
            forms: tuple[Form, ...] = ("whole", "sections", "pointer")
            self.render([SkillView("name", "", "", "", form) for form in forms], Tools())

    def warm_up(self) -> None:
        _compile(self._source)

    def render(self, skills: Sequence[SkillView], tools: Tools) -> str:
        try:
            return _compile(self._source).render(
                skills=skills, load_tool=tools.load_tool, read_tool=tools.read_tool
            )
        except Exception as error:  # A template can raise whatever its expressions do.
            line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
            raise ConfigError(f"The template fails{line}: {error}") from error


@lru_cache(maxsize=16)
def _compile(source: str) -> "jinja2.Template":
    # Imported late: most requests in a short-lived process select nothing.
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    return environment.from_string(source)
