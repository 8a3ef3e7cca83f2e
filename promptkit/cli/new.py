"""`promptkit init` and `promptkit new`."""

from pathlib import Path

import click

from promptkit.authoring.scaffolds import copy_starter, write_new
from promptkit.cli.terminal import say
from promptkit.discovery import home_folder
from promptkit.errors import ConfigError, short_path
from promptkit.trust import Boundary, Trust

_FOLDER = click.Path(file_okay=False, path_type=Path)
# Checking this one would need the extra "semantic".
_UNUSED_SETTINGS = ("semantic",)


@click.command("init")
@click.argument("project", type=_FOLDER, default=".")
def init_command(project: Path) -> None:
    """Copy the starter skills and agents into PROJECT. Nothing is overwritten."""
    trust = Trust(Boundary.around(project), replaced=_UNUSED_SETTINGS)
    for path, is_new in copy_starter(project, trust):
        say(f"{'created' if is_new else 'skipped'} {short_path(path)}")


@click.command("new")
@click.argument("kind", type=click.Choice(["skill", "agent"]))
@click.argument("name")
@click.option("--dir", "folder", type=_FOLDER, help="Where. [default: the project's folder for it]")
def new_command(kind: str, name: str, folder: Path | None) -> None:
    """Write a skill or an agent to fill in. Nothing is overwritten."""
    if folder is None:
        trust = Trust(Boundary.around("."), replaced=_UNUSED_SETTINGS)
        folder = home_folder(f"{kind}s", trust)
        if real := trust.boundary.way_out(str(folder), {}):
            raise ConfigError(f"{short_path(folder)} leads to {real}. To write there, use --dir.")
    say(f"created {short_path(write_new(kind, name, folder))}")
