"""Put the right skills in the right agent's prompt, without calling a model."""

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Library, Match
from promptkit.errors import ConfigError, Diagnostic, NotFoundError, PromptkitError
from promptkit.kit import Kit
from promptkit.rendering.prompt import Prompt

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
]
