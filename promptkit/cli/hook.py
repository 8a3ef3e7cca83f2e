"""`promptkit hook`."""

import json
import os
import shlex
import sys
from functools import partial
from pathlib import Path

import click

from promptkit.cli.options import (
    KitFlags,
    filter_options,
    selecting_options,
    text_argument,
    with_options,
)
from promptkit.cli.terminal import note, print_json
from promptkit.errors import ConfigError
from promptkit.hook.context import hook_context
from promptkit.sources.resolve import anchored
from promptkit.sources.urls import is_url, shown

_EVENT = "UserPromptSubmit"


@click.command("hook")
@click.option("--print-config", is_flag=True, help="Print the settings that install this hook.")
@click.option(
    "--starter/--no-starter",
    help="Use the starter skills in a project that has none. [default: no-starter]",
)
@with_options(filter_options)
@partial(selecting_options, ignoring=("agents", "agents_json"))
def hook_command(
    flags: KitFlags,
    print_config: bool,
    starter: bool,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
) -> None:
    """Add skills to each prompt of Claude Code or Codex. Reads the event from standard input."""
    if print_config:
        return _print_config(flags, starter, only, exclude)
    try:
        event = json.loads(text_argument("-"))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The hook's input is not JSON: {error}") from error
    if not isinstance(event, dict) or not isinstance(event.get("prompt"), str):
        raise ConfigError(f'The hook\'s input has no "prompt". Register it for {_EVENT}.')
    # The agent may have changed into a subfolder; Claude Code also names the project's root.
    project = os.environ.get("CLAUDE_PROJECT_DIR") or str(event.get("cwd") or ".")
    kit = flags.load_in_context(project, starter=starter, is_hook=True, agents=None, reload=False)
    filters = {"only": only or None, "exclude": exclude or None}
    if context := hook_context(kit, event, filters, project):
        output = {"hookEventName": _EVENT, "additionalContext": context}
        print_json({"hookSpecificOutput": output}, indent=None)


def _printable_source(text: str) -> str:
    if is_url(text) and shown(text) != text:
        raise ConfigError(
            f"{shown(text)} has a login or a query, which may be secret and is never printed. "
            "Give the credentials to git or to the storage's own settings."
        )
    return anchored(text, Path.cwd())


def _print_config(
    flags: KitFlags, starter: bool, only: tuple[str, ...], exclude: tuple[str, ...]
) -> None:
    flags.arguments(starter=False, agents=None)
    # Full paths, because a host runs hooks with its own PATH and working folder.
    words = [sys.executable, "-P", "-m", "promptkit", "hook"]
    words.append("--starter" if starter else "--no-starter")
    if flags.user:
        words.append("--user")
    values = [("skills", _printable_source(each)) for each in flags.skills]
    values += [("only", name) for name in only] + [("exclude", name) for name in exclude]
    settings = {name: value for name, value in flags.settings.items() if value is not None}
    values += [("allow-source", _printable_source(s)) for s in settings.pop("allow_sources", ())]
    values += [("always", name) for name in settings.pop("always", ())]
    values += [("context", json.dumps(flags.context))] if flags.context else []
    for name, value in [*values, *settings.items(), *flags.judge.items()]:
        flag = name.replace("_", "-")
        if name in ("template", "semantic") and isinstance(value, str) and os.path.exists(value):
            value = os.path.abspath(value)
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words.append(f"--{'embedding-model' if name == 'semantic' else flag}={value}")
    print_json(
        {"hooks": {_EVENT: [{"hooks": [{"type": "command", "command": shlex.join(words)}]}]}}
    )
    note(
        "Merge this into .claude/settings.json, or into .codex/hooks.json and approve it in /hooks."
    )
