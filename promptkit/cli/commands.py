"""The list of commands, and the parsing of a command line."""

from importlib import import_module

import click

from promptkit import __version__
from promptkit.cli.terminal import note
from promptkit.errors import suggest

# A command's module is imported only when it runs, which keeps every start quick.
_COMMANDS = {
    "list": "show",
    "show": "show",
    "match": "match",
    "render": "match",
    "lint": "lint",
    "eval": "eval",
    "init": "new",
    "new": "new",
    "split": "split",
    "cost": "cost",
    "stats": "stats",
    "teach": "teach",
    "run": "run",
    "playground": "serve",
    "proxy": "serve",
    "mcp": "serve",
    "hook": "hook",
    "warm": "warm",
    "migrate": "migrate",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            raise click.UsageError(
                f'No command is named "{cmd_name}".{suggest(cmd_name, _COMMANDS)}'
            )
        module = import_module(f"promptkit.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="promptkit")
def cli() -> None:
    """Put the right skills in the right agent's prompt, without calling a model."""


def run_command(arguments: list[str]) -> int:
    try:
        status = cli.main(arguments or ["--help"], "promptkit", standalone_mode=False)
    except click.ClickException as error:
        note(f"error: {' '.join(error.format_message().split())}")
        # A hook that exits with 2 blocks the user's prompt.
        return 1 if "hook" in arguments else error.exit_code
    except click.Abort:
        return 130
    return status if isinstance(status, int) else 0
