"""Put the right skills in the right agent's prompt, without calling a model."""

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
