"""`promptkit stats`."""

from typing import IO

import click
from attrs import asdict

from promptkit.cli.flags import SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import kit_arguments
from promptkit.cli.terminal import note, one_line, print_json, print_table, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.usage.stats import read_stats


@command_with("stats", SOURCES)
@click.argument("log", type=click.File("rb"))
@click.option("--by-version", is_flag=True, help="Count each version of a skill apart.")
@json_option
def stats_command(flags: Flags, log: IO[bytes], by_version: bool, as_json: bool) -> None:
    """Sum up a usage log ("-" reads standard input)."""
    kit, stats = Kit.load(**kit_arguments(flags)), read_stats(log, by_version)
    if stats.skipped_lines and not stats.requests:
        raise ConfigError(f"{log.name} has no usage record that this release can read.")
    unused = {
        "skills": [name for name in kit.skills if name not in stats.names],
        "agents": [name for name in kit.agents if name not in stats.agents],
    }
    if stats.skipped_lines:
        note(f"Lines skipped as torn or unknown: {stats.skipped_lines:,}.")
    if as_json:
        counts = asdict(stats, recurse=False, filter=lambda field, _: field.name != "names")
        print_json(counts | {"never_fired": unused})
        return
    total = max(stats.requests, 1)
    say(
        f"Requests: {stats.requests:,}"
        + (f", from {stats.first} to {stats.last}" if stats.first else "")
    )
    say(f"Without skills: {stats.without_skills:,} ({stats.without_skills / total:.0%})")
    say(f"Tokens injected: {stats.tokens:,} ({stats.tokens / total:,.0f} a request)\n")
    counters = stats.fired, stats.present, stats.reduced
    by_use = [name for name, _ in (stats.present + stats.reduced).most_common()]
    if by_use:
        rows = [(name, *(f"{counter[name]:,}" for counter in counters)) for name in by_use]
        print_table(["Skill", "Fired", "In requests", "Reduced"], rows)
        say()
    if stats.agents:
        print_table(
            ["Agent", "Requests"], [(name, f"{n:,}") for name, n in stats.agents.most_common()]
        )
        say()
    for kind, names in unused.items():
        if names:
            say(one_line(f"{kind.capitalize()} that never fired: {', '.join(names)}"))
    if not (kit.skills or kit.agents):
        note("To see what never fires, run this in the project or pass --skills.")
