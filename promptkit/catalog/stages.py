"""Recognise an agent that is a stage of some workflow, and so is not meant for a user's request."""

import re

from promptkit._base.lazy import regex
from promptkit.model import Agent, Skill

_STARTED = r"(?:spawned|dispatched|invoked|called|launched|started|triggered|used|run|use)"
_PERSON = r"\b(?:users?|you|humans?|directly|manually)\b"
# Whatever can start an agent, within one clause that offers no person as well.
_STARTER = (
    rf"(?![^.;]{{0,120}}\b(?:or|and|also)\b[^.;]{{0,30}}{_PERSON})(?:(?!{_PERSON})[^.;,]){{0,60}}?"
    r"(?:\b(?:(?:sub-?)?agent|skill|workflow|pipeline|orchestrator|coordinator|supervisor|command)s?"
    r"\b|(?<=[ `])/\w)"
)
_SENTENCE_START = r"(?:^|[.;:(—–] ?|- )"
_ONLY_BY_OTHERS = regex(
    rf"(?<!not )\bonly (?:ever |be |to be |when |if |for )*{_STARTED} (?:by|from|via) {_STARTER}"
    rf"|(?<!not )\b{_STARTED} (?:only|exclusively|solely|internally) (?:by|from|via) {_STARTER}"
    rf"|\b{_STARTED} (?:by|from|via) {_STARTER}[\w:`-]{{0,40}} only(?:[.;,)]|$| [—–-])"
    rf"|{_SENTENCE_START}(?:spawned|dispatched) by (?!.*\b(?:also|or|proactively)\b){_STARTER}"
    r"|\b(?:not|never|n['’]t) (?:(?:be|to|meant|intended|designed|for) )*"
    r"(?:(?:invoked?|call(?:ed)?|spawn(?:ed)?|used?)(?: it| this(?: agent)?)? "
    r"(?:directly(?: by (?:the |a )?users?)?|by (?:the |a )?users?(?: directly)?)"
    r"|direct (?:user )?(?:use|invocation)|user[- ]invo[ck]able)(?:[.;,)]|$| [—–-])",
    re.I,
)
# "Finds code that is never called directly" is about the code.
_ABOUT_ANOTHER = regex(r"(?<!agent)(?<!worker) (?:that|which) (?:is|are|was|were) [^.;]*", re.I)
_LONGEST_DESCRIPTION = 2000


def is_workflow_stage(asset: Skill | Agent) -> bool:
    """Whether its description says that only another agent, a skill or a workflow starts it.

    Triggers overrule the description, since their author wants requests to bring the agent.
    """
    if not isinstance(asset, Agent) or asset.triggers:
        return False
    description = asset.description[:_LONGEST_DESCRIPTION].partition("<example>")[0]
    about_itself = _ABOUT_ANOTHER.sub("", " ".join(description.split()))
    return _ONLY_BY_OTHERS.search(about_itself) is not None
