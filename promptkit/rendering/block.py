"""The block's text: the two lines around it, the template inside it, and its place in a prompt."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from attrs import frozen

from promptkit.assets.conditions import Context
from promptkit.assets.files import FileProblem, read_text
from promptkit.assets.model import Agent
from promptkit.catalog.selection import Tools
from promptkit.errors import ConfigError

OPENING = "=== RELEVANT SKILLS ==="
CLOSING = "=== END RELEVANT SKILLS ==="
SEPARATOR = "\n\n"

_IMITATION = re.compile(
    r"(?<!=)=++[^\S\n]*+(?:END[^\S\n]++)?RELEVANT[^\S\n]++SKILLS[^\S\n]*+=++", re.I
)
_DELIMITER_LINE = re.compile(rf"^(?:({OPENING})|{CLOSING})(?=\r?$)", re.M)

if TYPE_CHECKING:
    import jinja2

Form = Literal["whole", "sections", "pointer"]
_DEFAULT = Path(__file__).with_name("block.j2")


def defuse(text: str) -> str:
    """Rewrite anything that looks like a delimiter, so that it cannot open or close a block."""
    if not text.isascii():
        # A path may hold bytes that are not UTF-8, and an SDK would refuse the whole request.
        text = text.encode(errors="replace").decode()
    if "=" not in text or "relevant" not in text.lower():
        return text
    return _IMITATION.sub(lambda found: found[0].replace("=", "-"), text)


def agent_text(agent: Agent | None, context: Context) -> str:
    if agent and agent.template:
        from promptkit.assets.templates import render_body

        return defuse(render_body(agent, context))
    return defuse(agent.system_prompt) if agent else ""


def enclose(contents: str) -> str:
    return f"{OPENING}\n{defuse(contents_of(contents))}\n{CLOSING}"


def contents_of(block: str) -> str:
    return block.strip().removeprefix(OPENING).removesuffix(CLOSING).strip("\n")


def find_block(text: str) -> tuple[int, int] | None:
    """The span of the last block: an opening line whose next delimiter line closes it."""
    span = opened = None
    for line in _DELIMITER_LINE.finditer(text) if CLOSING in text else ():
        if not line[1] and opened is not None:
            span = opened, line.end()
        opened = line.start() if line[1] else None
    return span


def split_trailing_block(text: str) -> tuple[str, str]:
    """The text before a block at its very end, and that block."""
    span = find_block(text) if text.endswith(CLOSING) else None
    if span is None or span[1] != len(text):
        return text, ""
    return text[: span[0]].removesuffix(SEPARATOR), text[span[0] :]


def join(*parts: str) -> str:
    return SEPARATOR.join(filter(None, parts))


def place_block(prompt: str, block: str) -> str:
    """The prompt with this block at its end, or in the place of the block that it has."""
    span = find_block(prompt)
    if span is None:
        return join(prompt, block)
    before, after = prompt[: span[0]], prompt[span[1] :]
    return before + block + after if block else before.removesuffix(SEPARATOR) + after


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
