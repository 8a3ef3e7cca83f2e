"""Put the right skills in the right agent's prompt, without calling a model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from promptkit.assets.model import Agent, Skill
    from promptkit.catalog.library import Library, Match
    from promptkit.conversation.options import overrides
    from promptkit.errors import ConfigError, Diagnostic, NotFoundError, PromptkitError
    from promptkit.integrations.sdk import wrap
    from promptkit.kit import Kit
    from promptkit.rendering.prompt import Prompt
    from promptkit.skill_tools import SkillTools
    from promptkit.usage.log import UsageLog
    from promptkit.usage.record import Usage

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "ConfigError",
    "Diagnostic",
    "Kit",
    "Library",
    "Match",
    "NotFoundError",
    "Prompt",
    "PromptkitError",
    "Skill",
    "SkillTools",
    "Usage",
    "UsageLog",
    "overrides",
    "wrap",
]

# Names load on first use, so that the command line pays only for what a command needs.
_HOMES = {
    "Agent": "assets.model",
    "ConfigError": "errors",
    "Diagnostic": "errors",
    "Kit": "kit",
    "Library": "catalog.library",
    "Match": "catalog.library",
    "NotFoundError": "errors",
    "Prompt": "rendering.prompt",
    "PromptkitError": "errors",
    "Skill": "assets.model",
    "SkillTools": "skill_tools",
    "Usage": "usage.record",
    "UsageLog": "usage.log",
    "overrides": "conversation.options",
    "wrap": "integrations.sdk",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'promptkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"promptkit.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
