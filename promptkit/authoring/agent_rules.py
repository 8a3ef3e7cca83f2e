"""Lint rules about what makes an agent routable, safe and useful."""

import re
from collections.abc import Iterator

from promptkit.authoring.linted_file import LintedFile
from promptkit.catalog.checks import is_another_hosts
from promptkit.errors import Diagnostic, suggest
from promptkit.matching.languages import EVERYDAY, terms
from promptkit.model import Agent
from promptkit.syntax.permissions import ToolLimit
from promptkit.syntax.values import without_examples

COLOURS = ("red", "blue", "green", "yellow", "purple", "orange", "pink", "cyan", "magenta")
_WRITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "Bash")
_FEWEST_TELLING_WORDS = 3
_VAGUE_TERMS = frozenset(
    terms(
        "agent assistant helper helpful expert task purpose job request user handle support coding "
        "code software programming development developer project versatile powerful smart"
    )
)
_ANALYSIS_NAME = re.compile(
    r"review|analy[sz]|audit|explor|research|inspect|validat|critic|investigat|verif", re.I
)
_MAKES_CHANGES = re.compile(
    r"\b(?:fix(?:es|ing)?|implement(?:s|ing)?|writ(?:es|e|ing)|edit(?:s|ing)?|refactors?"
    r"|appl(?:y|ies)|remediates?|build(?:s|ing)?|creat(?:e|es|ing)|generat(?:e|es|ing))\b",
    re.I,
)
_OUTPUT = re.compile(
    r"^(?:#+|\*\*|<|\d+\. \*\*).{0,40}(?:output|report|deliverable|format|template|return|result)"
    r"|\b(?:output|report|response|answer|return) (?:format|structure|template|requirements)"
    r"|^\W*(?:\w+ ){0,3}(?:output|return|respond|reply|report|deliver|provide|present)s?\b"
    r"|输出|返回",
    re.I | re.M,
)
_LIGHT_NAME = re.compile(
    r"\b(?:format|lint|summar|classif|label|search|find|lookup|locat|renam|changelog|triag)", re.I
)


def agent_findings(source: LintedFile[Agent]) -> Iterator[Diagnostic]:
    agent = source.asset
    description = without_examples(agent.description)
    # The rules about colours, tools' names, models and reports are Claude Code's.
    is_foreign = is_another_hosts(agent)
    if agent.color and not (is_foreign or agent.color.lower() in COLOURS or agent.color[0] == "#"):
        message = f'the colour "{agent.color}" is not one of {", ".join(COLOURS)}.'
        yield source.report("unknown-color", "color", message + suggest(agent.color, COLOURS))
    telling = {term for term in terms(description) if not term & EVERYDAY} - _VAGUE_TERMS
    needs_no_words = agent.examples or agent.triggers or agent.disable_model_invocation
    if len(telling) < _FEWEST_TELLING_WORDS and not needs_no_words:
        message = (
            "the description is too broad to route on. Name the tasks and technologies that it "
            "is for, in users' words, or add <example> blocks."
        )
        yield source.report("broad-description", "description", message)
    if is_foreign:
        return
    if _ANALYSIS_NAME.search(agent.name) and not _MAKES_CHANGES.search(_purpose(description)):
        yield from _analysis_tools(source)
    if not _OUTPUT.search(agent.system_prompt):
        message = 'the prompt does not say what to return. Add an "## Output Requirements" section.'
        yield source.report("no-output-format", source.header.count("\n") + 2, message)
    if agent.model == "inherit" and _LIGHT_NAME.search(agent.name):
        message = 'this looks like a light task. "model: haiku" would be quicker and cheaper.'
        yield source.report("inherit-on-light-task", "model", message, "info")


def _purpose(description: str) -> str:
    """The description up to "use when", after which verbs are about the user, not the agent."""
    return re.split(r"\b(?:when|after|before)\b", description, maxsplit=1)[0]


def _analysis_tools(source: LintedFile[Agent]) -> Iterator[Diagnostic]:
    agent = source.asset
    writing = list(filter(ToolLimit(agent.tools, agent.disallowed_tools).permits, _WRITING_TOOLS))
    if agent.tools is None and {"Write", "Edit"} & {*writing}:
        message = (
            'an analysis agent with no "tools" inherits all of them, Write and Bash included. '
            'Add "tools: Read, Grep, Glob".'
        )
        yield source.report("analysis-without-tools", "name", message)
    elif agent.tools is not None and writing:
        message = (
            f"an analysis agent can change files through {', '.join(writing)}. "
            "Remove what it does not need, or narrow it, as in Bash(git diff:*)."
        )
        yield source.report("analysis-can-write", "tools", message)
