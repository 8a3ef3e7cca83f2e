"""Tell which skills a model has fetched for itself, and which files its tools have touched."""

import re
from collections.abc import Iterator

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.formats.content import parse_arguments
from promptkit.formats.transcript import Round, ToolCall
from promptkit.model import Skill
from promptkit.selection.scope import LOAD_TOOL, SKILL_TOOLS, Subset
from promptkit.syntax.named_paths import paths_in_call

# Claude Code's own tool, and any name that a host gives to ours as an MCP server's.
_LOADS = regex(rf"Skill|(?:.*[\W_])?{LOAD_TOOL}")
_WRITES = regex(r"write|edit|patch|create|delete|remove|replace", re.I)
_PREREQUISITES = regex(r"Prerequisites: .*\n\n")


def loaded_in(round_: Round, skills: Subset[Skill]) -> tuple[str, ...]:
    failed = {r.call_id for r in round_.results if r.is_error or r.text.startswith("Error")}
    names = [name for call in round_.calls if call.id not in failed for name in _of(call, skills)]
    if not round_.calls:
        # The server holds the calls, so only a result's text can tell.
        texts = (_PREREQUISITES.sub("", result.text, count=1) for result in round_.results)
        names = [name for text in texts for name in skills.collection.with_body(text)]
    return tuple(dict.fromkeys(skills[name].name for name in names if name in skills))


def paths_of(round_: Round) -> tuple[str, ...]:
    calls = (call for call in round_.calls if not is_skill_tool(call))
    return tuple(dict.fromkeys(path for call in calls for path in paths_in_call(call.arguments)))


def is_skill_tool(call: ToolCall) -> bool:
    return call.name.endswith(SKILL_TOOLS)


def _of(call: ToolCall, skills: Subset[Skill]) -> Iterator[str]:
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
