"""Tools with which a model fetches a skill that was shortened or missed, or one of its files."""

import posixpath
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from promptkit import pipeline
from promptkit._base.delimiters import for_a_prompt
from promptkit.errors import ConfigError, PromptkitError, check_text, not_found
from promptkit.formats import Api, format_for
from promptkit.formats.content import parse_arguments
from promptkit.kit import Kit, engine_of
from promptkit.model import Skill
from promptkit.options import Names, checked
from promptkit.rendering.arguments import filled_instructions
from promptkit.selection.scope import LOAD_TOOL, READ_TOOL, SEARCH_TOOL, Scope
from promptkit.selection.select import best_matches, plain_search
from promptkit.syntax.context import Context

PAGE_CHARACTERS = 60_000
_RESULTS = 5
SKILLS_ON_A_PAGE = 40
_LISTED_FILES = 100
_NAME = {"type": "string", "description": "The skill's name."}
_OFFSET = {"type": "integer", "description": "Where to continue a long text. Leave out at first."}
_PARAMETERS: dict[str, dict[str, dict[str, str]]] = {
    SEARCH_TOOL: {
        "query": {
            "type": "string",
            "description": "The task in a few words, or empty to list all.",
        },
        "offset": _OFFSET,
    },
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
        context: What the app knows about the user, for `when` and templates. `overrides` adds to
            it, narrows the filters, and may replace the kit.

    Raises:
        NotFoundError: `only` or `exclude` names nothing that is loaded.
    """

    def __init__(
        self, kit: Kit, *, only: Names = None, exclude: Names = None, context: Context | None = None
    ) -> None:
        self._engine = engine_of(kit)
        self._given = checked({"only": only, "exclude": exclude, "context": context})
        pipeline.make_scope(self._engine, self._engine.options.narrowed(self._given))

    # A model reads the next three docstrings as the tools' descriptions.

    def search_skills(self, query: str = "", offset: int = 0) -> str:
        """Search the library of skills, which hold expert instructions for particular tasks."""
        scope = self._scope()
        skills, search = scope.skills, plain_search(scope, query)
        nearest = [match.name for match in search.nearest(_RESULTS)]
        if nearest and best_matches(search):
            return "\n".join(_line(skills[name]) for name in nearest)
        # Words can miss, and a model that sees what there is can still choose.
        names = [*dict.fromkeys([*nearest, *sorted(filter(skills.may_fetch, skills))])]
        start, end = max(offset, 0), max(offset, 0) + SKILLS_ON_A_PAGE
        if not names[start:end]:
            return "(nothing more)" if names else "No skill matches, since there are none."
        lines = [_line(skills[name]) for name in names[start:end]]
        opening = (
            ["No skill matches closely. These are all that there are:"] if query.strip() else []
        )
        more = [f"[{len(names) - end} more. Call again with offset={end}.]"] if names[end:] else []
        return "\n".join([*opening, *lines, *more])

    def load_skill(self, name: str, offset: int = 0) -> str:
        """Read the full instructions of a skill, and the names of its files."""
        scope = self._scope()
        skill = _fetched(scope, name)
        text = for_a_prompt(
            filled_instructions(skill, None, scope.options.context) or skill.description
        )
        shown = (n for n in skill.prerequisites if not scope.skills.is_hidden(n))
        if needed := "; ".join(shown):
            text = f"Prerequisites: {needed}\n\n{text}"
        if files := skill.resources:
            if len(files) > _LISTED_FILES:
                files = tuple(sorted(files, key=lambda f: (f not in text, f.count("/"))))
            text += f"\n\nFiles, for {READ_TOOL}: {for_a_prompt(', '.join(files[:_LISTED_FILES]))}"
            if len(files) > _LISTED_FILES:
                text += f", and {len(files) - _LISTED_FILES} more. Read a folder to list its files."
        return _page(text, offset)

    def read_skill_file(self, name: str, path: str, offset: int = 0) -> str:
        """Read one of the files in a skill's folder, or list those in one of its subfolders."""
        skill, folder = _fetched(self._scope(), name), posixpath.normpath(path)
        inside = [
            each for each in skill.resources if folder == "." or each.startswith(f"{folder}/")
        ]
        return _page("\n".join(inside) or skill.read_resource(path), offset)

    @property
    def functions(self) -> list[Callable[..., str]]:
        """The three as plain functions, for frameworks. A mistake comes back as text."""
        return [_telling_errors(getattr(self, name)) for name in _PARAMETERS]

    def __contains__(self, name: object) -> bool:
        return name in _PARAMETERS

    def schemas(self, api: Api = "chat") -> list[dict[str, Any]]:
        """The three tools' definitions for a request's `tools`, in the format that `api` names."""
        form = format_for(api)
        schemas = [
            form.tool_schema(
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
        return form.tool_list(schemas)

    def answer(self, call: Any, api: Api = "chat") -> dict[str, Any]:
        """Run one of the model's tool calls.

        Args:
            call: The call, as a dict or an SDK object.
            api: The format of the call and of the result.

        Returns:
            The message, item, block or part to send back. A model's mistake is an error text in it.
        """
        form = format_for(api)
        identifier, name, arguments = form.tool_call(call)
        try:
            if name not in self:
                raise not_found("tool", str(name), _PARAMETERS)
            text = getattr(self, name)(**_checked(name, parse_arguments(arguments)))
        except PromptkitError as error:
            return form.tool_result(identifier, f"Error: {error}", True, name)
        return form.tool_result(identifier, text, False, name)

    def _scope(self) -> Scope:
        engine, options = pipeline.resolve(
            self._engine, self._given, takes_any_kit=True, takes_only_limits=True
        )
        return pipeline.make_scope(engine, options)


def _fetched(scope: Scope, name: str) -> Skill:
    if not scope.skills.may_fetch(check_text("A skill's name", name)):
        raise not_found("skill", name, sorted(filter(scope.skills.may_fetch, scope.skills)))
    return scope.skills[name]


def _line(skill: Skill) -> str:
    return for_a_prompt(f"- {skill.name}: {' '.join(skill.description.split())[:400]}")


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
        missing = "" if key == "query" else 0
        if not isinstance(values.get(key, missing), int if key == "offset" else str):
            raise ConfigError(f'{tool} needs "{key}", of type {schema["type"]}.')
    return values


def _page(text: str, offset: int) -> str:
    start = max(offset, 0)
    end = start + PAGE_CHARACTERS
    more = f"\n\n[More follows. Call again with offset={end}.]" if end < len(text) else ""
    return (text[start:end] or "(nothing more)") + more
