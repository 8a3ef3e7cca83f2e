"""An MCP server: the skill tools, the agents as prompts, and the Skills extension."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from promptkit import __version__, pipeline
from promptkit._base.layouts import is_skill_file
from promptkit.catalog.snapshot import Catalog
from promptkit.errors import PromptkitError, needs_extra
from promptkit.kit import Kit, engine_of
from promptkit.model import Skill
from promptkit.selection.scope import Scope, Subset, Tools
from promptkit.skill_tools import SkillTools

with needs_extra("mcp"):
    from mcp.extensions.skills.catalog import SkillCatalog
    from mcp.extensions.skills.server import Skills
    from mcp.extensions.skills.types import MAX_TOTAL_SIZE
    from mcp.server import MCPServer
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations

_INSTRUCTIONS = "Before a specialised task, call search_skills, then load_skill for one that fits."
# Claude Code gives each declared argument one word of what was typed, and drops the rest.
_SPLITTING_CLIENT = "claude-code"
_MORE_WORDS = [str(number) for number in range(2, 201)]
_CUT = "(The task may go on. All of it is in the command's arguments above.)"
_logger = logging.getLogger("promptkit")


def make_server(kit: Kit) -> MCPServer:
    engine = engine_of(kit)
    served: tuple[Catalog, SkillCatalog] | None = None

    async def current_catalog(_: Any) -> SkillCatalog:
        nonlocal served
        catalog = engine.catalog
        if served is None or served[0] is not catalog:
            served = (
                catalog,
                await asyncio.to_thread(_qualifying, Scope(catalog, engine.options).skills),
            )
        return served[1]

    extension = Skills(get_catalog=current_catalog)
    server = MCPServer(
        "promptkit",
        version=__version__,
        instructions=_INSTRUCTIONS,
        extensions=[extension],
        middleware=[_whole_task],
        log_level="WARNING",
    )
    tools, hints = SkillTools(kit), ToolAnnotations(read_only_hint=True, open_world_hint=False)
    for tool in (tools.search_skills, tools.load_skill, tools.read_skill_file):
        server.tool(annotations=hints, structured_output=False)(_with_tool_errors(tool))
    for name, agent in Scope(engine.catalog, engine.options).agents.items():
        server.prompt(name, description=agent.description)(_agent_prompt(kit, name))
    return server


async def _whole_task(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    """Offer a client that splits a prompt's task an argument for each word, and join them."""
    params = ctx.params or {}
    given = params.get("arguments") if ctx.method == "prompts/get" else None
    if isinstance(given, dict) and any(map(given.get, _MORE_WORDS)):
        task = " ".join(str(given[name]) for name in ("task", *_MORE_WORDS) if given.get(name))
        task += f"\n\n{_CUT}" if given.get(_MORE_WORDS[-1]) else ""
        ctx = replace(ctx, params={**params, "arguments": {"task": task}})
    result = await call_next(ctx)
    client = ctx.session.client_params
    is_splitting = client and client.client_info.name == _SPLITTING_CLIENT
    if ctx.method == "prompts/list" and is_splitting and isinstance(result, dict):
        for prompt in result["prompts"]:
            prompt["arguments"] += [{"name": name, "required": False} for name in _MORE_WORDS]
    return result


def _with_tool_errors(tool: Callable[..., str]) -> Callable[..., str]:
    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except PromptkitError as error:
            raise ToolError(str(error)) from error

    return call


def _agent_prompt(kit: Kit, name: str) -> Callable[..., list[str]]:
    def prompt(task: str = "") -> list[str]:
        engine = engine_of(kit)
        options = engine.options._replace(agent=name)
        built = pipeline.build(engine, options, task, tools=Tools(has_any=True))
        return [text for text in (built.prompt.text, task) if text]

    return prompt


def _qualifying(skills: Subset[Skill]) -> SkillCatalog:
    """One invalid skill would fail the whole extension, so each is tried alone."""
    catalogs, taken = [], set[str]()
    for skill in skills.values():
        # The extension serves files as they are, and a template is no text for a model.
        if not skill.path or skill.template or skill.disable_model_invocation:
            continue
        if not is_skill_file(skill.path.name):  # a rule or a command, whose folder is not its own
            continue
        try:
            catalog = SkillCatalog(_files_of(skill.path, skill.resources))
            if taken & catalog.files.keys():
                raise ValueError("another skill's folder has the same name")
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            _logger.warning("%s is served by the tools only: %s", skill.name, cause)
            continue
        taken.update(catalog.files)
        catalogs.append(catalog)
    return SkillCatalog(*catalogs)


def _files_of(file: Path, resources: tuple[str, ...]) -> dict[str, bytes]:
    """Only what the tools would serve. The folder may also hold a skill that is withheld."""
    folder = file.parent.resolve()
    paths = {f"{folder.name}/{name}": folder / name for name in (file.name, *resources)}
    if sum(path.stat().st_size for path in paths.values()) > MAX_TOTAL_SIZE:
        raise ValueError(f"its files are over the limit of {MAX_TOTAL_SIZE:,} bytes")
    return {name: path.read_bytes() for name, path in paths.items()}
