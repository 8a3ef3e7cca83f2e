"""The parameters of `subagent_run`, and the schema that a model sees."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from promptkit.model import Agent

SUBAGENT_RUN = "subagent_run"
DEFAULT_ITERATIONS = 6
Strategy = Literal["All", "Keyword", "LLM", "Hybrid", "Manual", "Ability"]
_SUMMARY_CHARACTERS = 160


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        is_map = isinstance(given, Mapping)
        return {k: v for k, v in given.items() if v is not None and v != ""} if is_map else given


class ToolConfig(_Arguments):
    enabled: bool = Field(True, description="False gives the child no tools.")
    selection_strategy: Strategy = Field(
        "All",
        description="All: every tool. Keyword: those that match the task. LLM: a model chooses. "
        "Hybrid: it chooses among the matches. Manual: only fixed_tools. Ability: named groups.",
    )
    max_tools: int | None = Field(None, ge=0, description="The most tools, fixed ones included.")
    fixed_tools: list[str] = Field([], description="Always given, unless disabled or not allowed.")
    disabled_tools: list[str] = Field([], description="Never given.")
    abilities: list[str] = Field(
        [], description="The groups for Ability. Default: those that match."
    )

    @field_validator("selection_strategy", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return (
            ("LLM" if given.upper() == "LLM" else given.title())
            if isinstance(given, str)
            else given
        )


class Delegation(_Arguments):
    task: str = Field(
        min_length=1, description="The whole task. The child sees nothing of your conversation."
    )
    parent_execution_id: str = Field(description='Filled in for you; pass "self".')
    agent: str | None = Field(None, description="An agent's name. Default: the best fit, if any.")
    role: str | None = Field(None, description="A short label to show people.")
    system_prompt: str | None = Field(None, description="Added to the agent's prompt, or yours.")
    tool_config: ToolConfig = Field(default_factory=lambda: ToolConfig.model_validate({}))
    max_iterations: int | None = Field(
        None,
        ge=1,
        description=f"The most model calls. Default: the agent's own, or {DEFAULT_ITERATIONS}.",
    )
    timeout_secs: float | None = Field(None, gt=0, description="Default: most of your time.")
    inherit_parent_llm: bool = Field(True, description="False uses the agent file's model.")
    inherit_parent_tools: bool = Field(False, description="True gives only tools that you have.")


def parameters() -> dict[str, Any]:
    """Flat and plain, because many servers understand neither $ref nor a union with null."""
    schema = _plain(Delegation.model_json_schema())
    schema["properties"]["tool_config"] = _plain(ToolConfig.model_json_schema())
    return schema


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    properties = {
        name: {
            key: value
            for key, value in (entry.get("anyOf", [{}])[0] | entry).items()
            if key not in ("anyOf", "title") and value is not None
        }
        for name, entry in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


def description(
    agents: Iterable[Agent], tools: Iterable[str], abilities: Iterable[str], at_once: int
) -> str:
    lines = [
        "Hand a self-contained task to a child agent, and get back only its result. "
        f"Calls made together run in parallel, at most {at_once} at once.",
        f"Tools that a child can have: {', '.join(tools) or 'none'}.",
    ]
    if groups := ", ".join(abilities):
        lines.append(f"Abilities: {groups}.")
    summaries = [
        f"- {agent.name}: {' '.join(agent.description.split())[:_SUMMARY_CHARACTERS]}"
        for agent in agents
    ]
    return "\n".join([*lines, *(["Agents:", *summaries] if summaries else [])])
