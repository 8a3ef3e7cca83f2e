"""The `promptkit` command. Each command parses its flags, calls the library and prints."""

import atexit
import contextlib
import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from promptkit import __version__
from promptkit.cli.terminal import PlainFormatter, note
from promptkit.errors import PromptkitError, suggest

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


def start() -> NoReturn:
    """The process's entry point."""
    # We multiply no large matrices, and starting NumPy's threads is a tenth of a short command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:2] == ["hook"]:
        _main_in_a_hurry()
    main()


def _main_in_a_hurry() -> NoReturn:
    """The hook runs before every prompt and ends in a moment, so freeing objects is all cost."""
    status = 1

    # It runs after the threads have ended, and after the exit functions that come later.
    @atexit.register
    def leave() -> None:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)

    gc.disable()
    try:
        main()
    except SystemExit as stop:
        status = 1 if stop.code else 0
        raise


def main(arguments: list[str] | None = None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter())
    logging.getLogger("promptkit").addHandler(handler)
    try:
        sys.exit(_run(sys.argv[1:] if arguments is None else arguments))
    finally:
        logging.getLogger("promptkit").removeHandler(handler)


def _run(arguments: list[str]) -> int:
    try:
        status = cli.main(arguments or ["--help"], "promptkit", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        note(f"error: {' '.join(error.format_message().split())}")
        # A hook that exits with 2 blocks the user's prompt.
        return 1 if "hook" in arguments else error.exit_code
    except click.Abort:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (PromptkitError, OSError) as error:
        note(f"error: {error}")
        return 1
