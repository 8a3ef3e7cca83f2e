"""Tell which skills a model has fetched for itself, and which files its tools have touched."""

import re
from collections.abc import Iterator

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.formats.content import parse_arguments
from promptkit.formats.transcript import Round, ToolCall, ToolResult
from promptkit.model import Skill
from promptkit.selection.scope import LOAD_TOOL, SKILL_TOOLS, Subset
from promptkit.syntax.named_paths import paths_in_call

# A host puts an MCP server's name, and a separator, before those of its tools.
_SERVER = r"(?:.*[\W_])?"
_OURS = regex(rf"{_SERVER}(?:{'|'.join(SKILL_TOOLS)})")
# "Skill" is Claude Code's own tool.
_LOADS = regex(rf"Skill|{_SERVER}{LOAD_TOOL}")
_WRITES = regex(r"write|edit|patch|create|delete|remove|replace", re.I)
_PREREQUISITES = regex(r"Prerequisites: .*\n\n")


def loaded_in(round_: Round, skills: Subset[Skill]) -> set[str]:
    """The skills whose text the model has got from these calls."""
    if not round_.calls:
        # The server holds the calls, so only a result's text can tell.
        texts = (_PREREQUISITES.sub("", result.text, count=1) for result in round_.results)
        names = (name for text in texts for name in skills.collection.with_body(text))
        return {name for name in names if name in skills}
    loaded = set()
    for call in round_.calls:
        for skill in (skills[name] for name in _asked_for(call, skills) if name in skills):
            results = (each for each in round_.results if each.call_id == call.id)
            if not any(_is_failure(result, skill) for result in results):
                loaded.add(skill.name)
    return loaded


def paths_of(round_: Round) -> tuple[str, ...]:
    calls = (call for call in round_.calls if not is_skill_tool(call))
    return tuple(dict.fromkeys(path for call in calls for path in paths_in_call(call.arguments)))


def is_skill_tool(call: ToolCall) -> bool:
    return bool(_OURS.fullmatch(call.name))


def _is_failure(result: ToolResult, skill: Skill) -> bool:
    """Most APIs have no flag for it, so a failure says "Error". But so may a skill's own text."""
    opening = re.split("[{$]", skill.instructions[:200])[0]
    is_its_text = opening.startswith("Error") and result.text.startswith(opening)
    return result.is_error or (result.text.startswith("Error") and not is_its_text)


def _asked_for(call: ToolCall, skills: Subset[Skill]) -> Iterator[str]:
    if _LOADS.fullmatch(call.name):
        try:
            arguments = parse_arguments(call.arguments)
        except ConfigError:
            return
        name = arguments.get("name", arguments.get("skill"))
        if isinstance(name, str):
            yield name if name in skills else name.rpartition(":")[2]
    elif "SKILL.md" in str(call.arguments) and not _WRITES.search(call.name):
        for path in paths_in_call(call.arguments):
            yield from skills.collection.with_file(path)
