"""`promptkit lint`."""

import logging
import os
from collections import Counter
from pathlib import Path

import click

from promptkit.authoring.json_values import plain_diagnostic
from promptkit.authoring.lint import check_codes, grouped, lint, sort_paths
from promptkit.cli.flags import EMBEDDINGS, RENDERING, SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import kit_arguments, note_unread_beside
from promptkit.cli.terminal import note, one_line, print_json, say
from promptkit.errors import ConfigError, Diagnostic, short_path
from promptkit.kit import Kit, engine_of

_SHOWN_OF_A_GROUP = 3


@command_with("lint", SOURCES, RENDERING, EMBEDDINGS)
@click.argument("paths", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--spec", is_flag=True, help="Also check against the Agent Skills specification.")
@click.option("--ignore", multiple=True, metavar="CODE", help="Leave out a rule. Repeatable.")
@click.option("--github", is_flag=True, help="Print GitHub Actions annotations.")
@click.option("--all", "show_all", is_flag=True, help="List every finding of a rule that repeats.")
@json_option
def lint_command(
    flags: Flags,
    paths: tuple[str, ...],
    strict: bool,
    spec: bool,
    ignore: tuple[str, ...],
    github: bool,
    show_all: bool,
    as_json: bool,
) -> int:
    """Check skills and agents: those of this project, or the files and folders in PATHS."""
    skills, agents = sort_paths(paths)
    arguments = kit_arguments(flags)
    # Files inside the project are judged beside the rest of it; others stand alone.
    is_inside = all(path.is_relative_to(Path.cwd()) for path in skills + agents)
    for kind, named in (("skills", skills), ("agents", agents)):
        is_context = is_inside or getattr(flags, kind)
        arguments[kind] = [arguments[kind] if is_context else None, named]
    # The loader's errors are about to be printed as findings.
    logging.disable(logging.ERROR)
    try:
        kit = Kit.load(**arguments)
    finally:
        logging.disable(logging.NOTSET)
    ignored = [code for codes in ignore for code in codes.split(",")]
    check_codes([*ignored, *engine_of(kit).settings.lint_ignore])
    found = lint(kit, spec=spec, ignore=ignored)
    if not paths:
        note_unread_beside(flags, kit)
    if not (kit.skills or kit.agents or any(each.code != "empty-root" for each in found)):
        why = "".join(f" {short_path(each.path)}: {each.message}" for each in found if each.path)
        raise ConfigError(
            f"There is nothing to lint here.{why or ' Name a folder, or run: promptkit init'}"
        )
    if paths:
        roots = [Path(os.path.realpath(root)) for root in skills + agents] + skills + agents
        found = [each for each in found if _is_under(each.origin or each.path, roots)]
    if as_json:
        print_json([*map(plain_diagnostic, found)])
    elif github:
        for each in found:
            say(_annotation(each))
    else:
        for group in [[each] for each in found] if show_all else grouped(found):
            _print_group(group)
    counts = Counter(each.severity for each in found)
    note(f"Errors: {counts['error']}. Warnings: {counts['warning']}. Notes: {counts['info']}.")
    return int(bool(counts["error"] or (strict and counts["warning"])))


def _print_group(group: list[Diagnostic]) -> None:
    for each in group[:_SHOWN_OF_A_GROUP]:
        say(one_line(f"{each.location}: {each.code} {each.message}"))
    if rest := group[_SHOWN_OF_A_GROUP:]:
        files = len({each.path for each in rest})
        where = f"{files:,} files" if files > 1 else "one file"
        say(f"  and {len(rest):,} more of {rest[0].code}, in {where}. --all lists them.")


def _is_under(path: str | Path | None, roots: list[Path]) -> bool:
    places = [Path(path), Path(os.path.realpath(path))] if path else []
    return any(place.is_relative_to(root) for place in places for root in roots)


def _annotation(finding: Diagnostic) -> str:
    def escape(text: str) -> str:
        return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

    file = escape(short_path(finding.path).as_posix() if finding.path else "")
    file = file.replace(":", "%3A").replace(",", "%2C")
    level = "notice" if finding.severity == "info" else finding.severity
    return (
        f"::{level} file={file},line={finding.line},title={finding.code}::{escape(finding.message)}"
    )
