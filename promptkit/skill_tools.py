"""Tools with which a model fetches a skill that was shortened or missed, or one of its files."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from promptkit.assets.model import Skill
from promptkit.catalog.library import Names
from promptkit.conversation.formats import Api, format_for
from promptkit.conversation.formats.base import parse_arguments
from promptkit.conversation.options import checked
from promptkit.engine import LOAD_TOOL, READ_TOOL, SEARCH_TOOL
from promptkit.errors import ConfigError, PromptkitError, not_found
from promptkit.kit import Kit, engine_of
from promptkit.rendering.arguments import filled_instructions
from promptkit.rendering.block import defuse

PAGE_CHARACTERS = 60_000
_RESULTS = 5
_LISTED_FILES = 100
_NAME = {"type": "string", "description": "The skill's name."}
_OFFSET = {"type": "integer", "description": "Where to continue a long text. Leave out at first."}
_PARAMETERS: dict[str, dict[str, dict[str, str]]] = {
    SEARCH_TOOL: {"query": {"type": "string", "description": "The task, in a few words."}},
    LOAD_TOOL: {"name": _NAME, "offset": _OFFSET},
    READ_TOOL: {
        "name": _NAME,
        "path": {"type": "string", "description": "As listed, such as references/api.md."},
        "offset": _OFFSET,
    },
}


class SkillTools:
    """Three tools with which a model searches the skills, loads one, and reads its files.

    Put `schemas()` in a request and pass each call to `answer`, or give `functions` to a
    framework. `name in tools` tells whether a call is one of these.

    Args:
        kit: Where the skills come from.
        only: The model can reach only these names, and tags written as "tag:NAME".
        exclude: The model cannot reach these names or tags.

    Raises:
        NotFoundError: `only` or `exclude` names nothing that is loaded.
    """

    def __init__(self, kit: Kit, *, only: Names = None, exclude: Names = None) -> None:
        self._engine, self._options = engine_of(kit), checked({"only": only, "exclude": exclude})
        self._engine.check(self._options)

    # A model reads the next three docstrings as the tools' descriptions.

    def search_skills(self, query: str) -> str:
        """Search the library of skills, which hold expert instructions for particular tasks."""
        selector = self._engine.selector(self._options)
        found = selector.catalog.skills.rank(query, _RESULTS, only=selector.reachable())
        lines = [f"- {m.name}: {' '.join(m.asset.description.split())[:400]}" for m in found]
        return "\n".join(lines) or "No skill matches. Try other words, or go on without one."

    def load_skill(self, name: str, offset: int = 0) -> str:
        """Read the full instructions of a skill, and the names of its files."""
        skill = self._skill(name)
        text = defuse(filled_instructions(skill, None) or skill.description)
        if needed := "; ".join(skill.prerequisites):
            text = f"Prerequisites: {needed}\n\n{text}"
        if files := ", ".join(skill.resources[:_LISTED_FILES]):
            text += f"\n\nFiles, for {READ_TOOL}: {files}"
            if len(skill.resources) > _LISTED_FILES:
                text += f", and {len(skill.resources) - _LISTED_FILES} more"
        return _page(text, offset)

    def read_skill_file(self, name: str, path: str, offset: int = 0) -> str:
        """Read one of a skill's references, scripts or assets."""
        return _page(self._skill(name).read_resource(path), offset)

    @property
    def functions(self) -> list[Callable[..., str]]:
        """The three as plain functions, for frameworks. A mistake comes back as text."""
        return [_telling_errors(getattr(self, name)) for name in _PARAMETERS]

    def __contains__(self, name: object) -> bool:
        return name in _PARAMETERS

    def schemas(self, api: Api = "chat") -> list[dict[str, Any]]:
        """The three tools' definitions for a request's `tools`, in the format that `api` names."""
        return [
            format_for(api).tool_schema(
                name,
                getattr(self, name).__doc__,
                {
                    "type": "object",
                    "properties": {key: dict(value) for key, value in parameters.items()},
                    "required": [key for key in parameters if key != "offset"],
                },
            )
            for name, parameters in _PARAMETERS.items()
        ]

    def answer(self, call: Any, api: Api = "chat") -> dict[str, Any]:
        """Run one of the model's tool calls.

        Args:
            call: The call, as a dict or an SDK object.
            api: The format of the call and of the result.

        Returns:
            The message, item or block to send back. A model's mistake is an error text in it.
        """
        form = format_for(api)
        identifier, name, arguments = form.tool_call(call)
        try:
            if name not in self:
                raise not_found("tool", str(name), _PARAMETERS)
            text = getattr(self, name)(**_checked(name, parse_arguments(arguments)))
        except PromptkitError as error:
            return form.tool_result(identifier, f"Error: {error}", True)
        return form.tool_result(identifier, text, False)

    def _skill(self, name: str) -> Skill:
        selector = self._engine.selector(self._options)
        if name not in (reachable := selector.reachable()):
            raise not_found("skill", name, sorted(reachable))
        return selector.catalog.skills[name]


def _telling_errors(function: Callable[..., str]) -> Callable[..., str]:
    @wraps(function)
    def call(*arguments: Any, **named: Any) -> str:
        try:
            return function(*arguments, **named)
        except PromptkitError as error:
            return f"Error: {error}"

    return call


def _checked(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: arguments[key] for key in _PARAMETERS[tool] if arguments.get(key) is not None}
    for key, schema in _PARAMETERS[tool].items():
        if not isinstance(values.get(key, 0), int if key == "offset" else str):
            raise ConfigError(f'{tool} needs "{key}", of type {schema["type"]}.')
    return values


def _page(text: str, offset: int) -> str:
    start = max(offset, 0)
    end = start + PAGE_CHARACTERS
    more = f"\n\n[More follows. Call again with offset={end}.]" if end < len(text) else ""
    return (text[start:end] or "(nothing more)") + more
