"""Put the right skills in the right agent's prompt, without calling a model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from promptkit.errors import (
        ConfigError,
        Diagnostic,
        NotFoundError,
        PromptkitError,
        TemplateError,
    )
    from promptkit.integrations.wrap import wrap
    from promptkit.kit import Kit, overrides
    from promptkit.model import Agent, Skill
    from promptkit.rendering.prompt import Prompt
    from promptkit.selection.judge import Candidate
    from promptkit.selection.library import Library
    from promptkit.selection.model_judge import ModelJudge
    from promptkit.selection.rank import Match
    from promptkit.skill_tools import SkillTools
    from promptkit.usage.log import UsageLog
    from promptkit.usage.record import Usage

__version__ = "0.3.0"

__all__ = [
    "Agent",
    "Candidate",
    "ConfigError",
    "Diagnostic",
    "Kit",
    "Library",
    "Match",
    "ModelJudge",
    "NotFoundError",
    "Prompt",
    "PromptkitError",
    "Skill",
    "SkillTools",
    "TemplateError",
    "Usage",
    "UsageLog",
    "overrides",
    "wrap",
]

# Names load on first use, so that the command line pays only for what a command needs.
_MODULES = {
    "Agent": "model",
    "Candidate": "selection.judge",
    "ConfigError": "errors",
    "Diagnostic": "errors",
    "Kit": "kit",
    "Library": "selection.library",
    "Match": "selection.rank",
    "ModelJudge": "selection.model_judge",
    "NotFoundError": "errors",
    "Prompt": "rendering.prompt",
    "PromptkitError": "errors",
    "Skill": "model",
    "SkillTools": "skill_tools",
    "TemplateError": "errors",
    "Usage": "usage.record",
    "UsageLog": "usage.log",
    "overrides": "kit",
    "wrap": "integrations.wrap",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'promptkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"promptkit.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
