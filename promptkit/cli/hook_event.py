"""Answer the event on standard input. Nothing that this imports may import click."""

import json
import os

from promptkit.cli.flag_values import Flags
from promptkit.cli.loading import load_in_context
from promptkit.cli.terminal import print_json, text_argument
from promptkit.errors import ConfigError
from promptkit.hook.context import hook_context

EVENT = "UserPromptSubmit"
_NO_FLAGS = Flags()


def answer_event(flags: Flags = _NO_FLAGS, *, starter: bool = False) -> None:
    try:
        event = json.loads(text_argument("-"))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The hook's input is not JSON: {error}") from error
    if not isinstance(event, dict) or not isinstance(event.get("prompt"), str):
        raise ConfigError(f'The hook\'s input has no "prompt". Register it for {EVENT}.')
    # The agent may have changed into a subfolder; Claude Code also names the project's root.
    project = os.environ.get("CLAUDE_PROJECT_DIR") or str(event.get("cwd") or ".")
    kit = load_in_context(
        flags, project, starter=starter, is_hook=True, agents=None, store=None, reload=False
    )
    if context := hook_context(kit, event, flags.filters, project):
        output = {"hookEventName": EVENT, "additionalContext": context}
        print_json({"hookSpecificOutput": output}, indent=None)
