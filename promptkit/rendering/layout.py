"""How skills are laid out inside a block: by default, or by the app's own template."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from promptkit._base.delimiters import SEPARATOR
from promptkit._base.files import FileProblem, read_text
from promptkit.errors import ConfigError
from promptkit.selection.scope import Tools

if TYPE_CHECKING:
    import jinja2

Form = Literal["whole", "sections", "pointer"]


class SkillView(NamedTuple):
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


class Template:
    def __init__(self, template: str | Path | None) -> None:
        """`template` is Jinja source or a file. A faulty one fails here, not in a request."""
        self._source: str | None = None
        if not template:
            return
        is_source = isinstance(template, str) and ("{{" in template or "{%" in template)
        try:
            self._source = str(template) if is_source else read_text(template)
        except FileProblem as problem:
            raise ConfigError(f"The template {template}: {problem}") from problem
        forms: tuple[Form, ...] = ("whole", "sections", "pointer")
        samples = [SkillView("name", "About.", "About.", "Text.", form) for form in forms]
        if self.render(samples, Tools()) == self.render([], Tools()):
            raise ConfigError("The template shows nothing of the skills. Loop over `skills` in it.")

    def render(self, skills: Sequence[SkillView], tools: Tools) -> str:
        if self._source is None:
            return "".join(_laid_out(skill, tools) + SEPARATOR for skill in skills)
        try:
            return _compile(self._source).render(
                skills=skills, load_tool=tools.load_tool, read_tool=tools.read_tool
            )
        except Exception as error:  # A template can raise whatever its expressions do.
            line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
            raise ConfigError(f"The template fails{line}: {error}") from error


def _laid_out(skill: SkillView, tools: Tools) -> str:
    """The default layout. As a template, it would cost every short process Jinja's import."""
    if skill.form == "pointer":
        rest = _where_to_read(skill, tools, "to read it")
        return f"## Skill: {skill.name} (not loaded). {skill.summary}{rest}"
    lines = [f"## Skill: {skill.name}"]
    if skill.folder and tools.has_any:
        how = f" (call {tools.read_tool} to read its files)" if tools.read_tool else ""
        lines.append(f"Folder: {skill.folder}{how}")
    if skill.advice:
        lines.append(f"Prerequisites (advice): {'; '.join(skill.advice)}")
    if skill.form == "sections":
        rest = _where_to_read(skill, tools, "for the rest")
        lines.append(f"Shortened to the parts that fit this request.{rest}")
    return "\n".join([*lines, "", skill.instructions])


def _where_to_read(skill: SkillView, tools: Tools, purpose: str) -> str:
    if tools.load_tool:
        return f" Call {tools.load_tool} {purpose}."
    return f" Full text: {skill.path}" if skill.path and tools.has_any else ""


@lru_cache(maxsize=16)
def _compile(source: str) -> "jinja2.Template":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    return environment.from_string(source)
