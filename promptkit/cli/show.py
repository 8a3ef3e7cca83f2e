"""`promptkit list` and `promptkit show`."""

from collections.abc import Mapping

import click

from promptkit.authoring.json_values import plain_asset, plain_diagnostic
from promptkit.cli.flags import SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import SAID_AT_LOAD, load_kit, note_unread_beside
from promptkit.cli.terminal import note, one_line, print_json, print_table, say
from promptkit.errors import not_found
from promptkit.kit import Kit, engine_of
from promptkit.model import Agent, Skill

_MOST_WARNINGS = 10


@command_with("list", SOURCES)
@json_option
def list_command(flags: Flags, as_json: bool) -> None:
    """List the skills and agents that load."""
    kit = load_kit(flags)
    note_unread_beside(flags, kit)
    commits = _commits(kit)
    if as_json:
        print_json({
            "skills": [plain_asset(skill, with_body=False) for skill in kit.skills.values()],
            "agents": [plain_asset(agent, with_body=False) for agent in kit.agents.values()],
            "diagnostics": [*map(plain_diagnostic, kit.diagnostics)],
            "repositories": [{"source": name, "commit": each} for name, each in commits.items()],
        })  # fmt: skip
        return
    libraries: dict[str, Mapping[str, Skill | Agent]] = {"Skill": kit.skills, "Agent": kit.agents}
    for kind, library in libraries.items():
        if library:
            rows = [(name, one_line(asset.description, 100)) for name, asset in library.items()]
            print_table([kind, "Description"], rows)
            say()
    for name, commit in commits.items():
        say(f"{name} is at {commit}.")
    say(f"Skills: {len(kit.skills)}. Agents: {len(kit.agents)}.")
    warnings = [each for each in kit.diagnostics if each.severity == "warning"]
    warnings = [each for each in warnings if each.code not in SAID_AT_LOAD]
    for warning in warnings[:_MOST_WARNINGS]:
        note(str(warning))
    if len(warnings) > _MOST_WARNINGS:
        note(f"{len(warnings) - _MOST_WARNINGS} more warnings; --json has them all.")


def _commits(kit: Kit) -> dict[str, str]:
    return {each.name: each.commit for each in engine_of(kit).catalog.origins if each.commit}


@command_with("show", SOURCES)
@click.argument("name")
@json_option
def show_command(flags: Flags, name: str, as_json: bool) -> None:
    """Show a skill or an agent as it was loaded."""
    kit = load_kit(flags)
    found = {"skill": kit.skills.get(name), "agent": kit.agents.get(name)}
    assets = {kind: plain_asset(asset) for kind, asset in found.items() if asset}
    if not assets:
        raise not_found("skill or agent", name, [*kit.skills, *kit.agents])
    if as_json:
        print_json(assets)
        return
    for kind, fields in assets.items():
        say(f"{kind}: {fields.pop('name')}")
        body = fields.pop("instructions" if kind == "skill" else "system_prompt")
        if kind == "agent":
            fields["tools"] = "all" if fields["tools"] is None else fields["tools"] or "none"
        elif not fields.pop("user_invocable"):
            fields["user_invocable"] = "false"
        extra = fields.pop("extra")
        for key, value in [item for item in [*fields.items(), *extra.items()] if item[1]]:
            text = "; ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            say(f"{key}: {one_line(text)}")
        say(f"\n{body}\n")
