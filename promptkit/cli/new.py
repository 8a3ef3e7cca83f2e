"""`promptkit init` and `promptkit new`."""

from pathlib import Path

import click

from promptkit.authoring.scaffolds import copy_starter, write_new
from promptkit.cli.terminal import say
from promptkit.discovery import home_folder
from promptkit.errors import short_path

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("init")
@click.argument("project", type=_FOLDER, default=".")
def init_command(project: Path) -> None:
    """Copy the starter skills and agents into PROJECT. Nothing is overwritten."""
    for path, is_new in copy_starter(project):
        say(f"{'created' if is_new else 'skipped'} {short_path(path)}")


@click.command("new")
@click.argument("kind", type=click.Choice(["skill", "agent"]))
@click.argument("name")
@click.option("--dir", "folder", type=_FOLDER, help="Where. [default: the project's folder for it]")
def new_command(kind: str, name: str, folder: Path | None) -> None:
    """Write a skill or an agent to fill in. Nothing is overwritten."""
    say(f"created {short_path(write_new(kind, name, folder or home_folder(f'{kind}s')))}")
