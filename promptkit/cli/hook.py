"""`promptkit hook`."""

import os
import shlex
import sys
from pathlib import Path

import click

from promptkit.cli.flags import FILTERS, SELECTION, SKILL_SOURCES, Flags, command_with
from promptkit.cli.hook_event import EVENT, answer_event
from promptkit.cli.loading import kit_arguments
from promptkit.cli.terminal import note, print_json
from promptkit.errors import ConfigError
from promptkit.sources.resolve import anchored
from promptkit.sources.urls import is_url, shown

_SHARED_FLAGS = [*FILTERS, *SKILL_SOURCES, *SELECTION]


@command_with("hook", _SHARED_FLAGS)
@click.option("--print-config", is_flag=True, help="Print the settings that install this hook.")
@click.option(
    "--starter/--no-starter",
    help="Use the starter skills in a project that has none. [default: no-starter]",
)
def hook_command(flags: Flags, print_config: bool, starter: bool) -> None:
    """Add skills to each prompt of Claude Code or Codex. Reads the event from standard input."""
    if print_config:
        return _print_config(flags, starter=starter)
    answer_event(flags, starter=starter)


def _print_config(flags: Flags, *, starter: bool) -> None:
    # This reports a bad flag or a skipped setting now, and not on every prompt.
    kit_arguments(flags, agents=None)
    # Full paths, because a host runs hooks with its own PATH and working folder.
    words = [sys.executable, "-P", "-m", "promptkit", "hook"]
    words.append("--starter" if starter else "--no-starter")
    given = click.get_current_context().params
    for option in _SHARED_FLAGS:
        value = given[str(option.name)]
        if isinstance(value, bool):
            words += option.opts if value else option.secondary_opts
        elif value is not None:
            values = value if option.multiple else [value]
            words += [f"{option.opts[0]}={_portable(option, str(each))}" for each in values]
    hook = {"type": "command", "command": shlex.join(words)}
    print_json({"hooks": {EVENT: [{"hooks": [hook]}]}})
    note(
        "Merge this into .claude/settings.json, or into .codex/hooks.json and approve it in /hooks."
    )


def _portable(option: click.Option, value: str) -> str:
    """A flag's value in a form that works from any folder, and that is safe to print."""
    if option.name in ("skills", "allow_sources"):
        if is_url(value) and shown(value) != value:
            raise ConfigError(
                f"{shown(value)} has a login or a query, which may be secret and is never printed. "
                "Give the credentials to git or to the storage's own settings."
            )
        return anchored(value, Path.cwd())
    if option.name in ("template", "embedding_model") and os.path.exists(value):
        return os.path.abspath(value)
    return value
