"""`promptkit match` and `promptkit render`."""

import sys
from typing import Any

import click
from attrs import asdict, evolve

from promptkit.authoring.json_values import plain_match
from promptkit.authoring.routing import Routing, route
from promptkit.cli.flags import AGENT, FILTERS, SELECTION, SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import load_kit
from promptkit.cli.terminal import note, print_json, print_table, printable, say, text_argument
from promptkit.errors import not_found
from promptkit.matching.explain import Explanation, percent, summarise


def _filters(flags: Flags) -> dict[str, Any]:
    return flags.filters | {"context": flags.context}


@command_with("match", AGENT, FILTERS, SOURCES, SELECTION)
@click.argument("query")
@click.option("--why", metavar="NAME", help="Say why this skill or agent won or lost.")
@click.option("--details", is_flag=True, help="Add the evidence and advice to --why.")
@click.option("--limit", type=click.IntRange(0), default=8, help="Rows to show. [default: 8]")
@json_option
def match_command(
    flags: Flags, query: str, why: str | None, details: bool, limit: int, as_json: bool
) -> None:
    """Show how likely each skill is for QUERY ("-" reads standard input), and the choice."""
    if details and not why:
        raise click.UsageError("--details needs --why NAME.")
    query, kit, filters = text_argument(query), load_kit(flags), _filters(flags)
    routing = route(kit, [("user", query)], agent=flags.agent, **filters)
    prompt = routing.prompt
    assert prompt is not None
    ranked = kit.skills.rank(query, limit, **filters)
    ranked += [match for match in prompt.matches if match not in ranked]
    selected = [skill.name for skill in prompt.skills]
    reasons = _why(routing, why) if why else []
    if as_json:
        print_json({
            "agent": prompt.agent and prompt.agent.name,
            "selected": selected,
            "fallback": prompt.fallback,
            "matches": [plain_match(match, match.name in selected) for match in ranked],
            "why": str(reasons[0]) if reasons else None,
            "why_details": reasons[0].details if reasons else None,
            "judged": prompt.judged,
            "judge_ms": prompt.judge_ms,
        })  # fmt: skip
        return
    if ranked:
        always, rows = routing.last.selection.scope.always, []
        for match in ranked:
            likely = "always" if match.name in always else percent(match.confidence)
            tick = "✓" if match.name in selected else ""
            rows.append((tick, match.name, likely, summarise(match.evidence)))
        print_table(["", "Skill", "Likely", "Matches on"], rows)
        say()
    say(f"Selected: {', '.join(selected) or 'nothing'}")
    if prompt.fallback:
        say(f"Of those, added because matching is unsure: {', '.join(prompt.fallback)}")
    if kit.agents:
        say(prompt.explain().partition("\n")[0])
    for line in prompt.explain().splitlines():
        if line.startswith(("Menu: ", "Judge: ")):
            say(line)
    for reason in reasons:
        say(f"\n{reason}")
        for line in reason.details if details else ():
            say(f"  {line}")


def _why(routing: Routing, name: str) -> list[Explanation]:
    """A skill and an agent may share a name."""
    skills, agents = routing.catalog.skills, routing.catalog.agents
    reasons = [routing.why(name)] if name in skills else []
    if name in agents:
        reason = routing.why_agent(name)
        reasons.append(evolve(reason, name=f"The agent {reason.name}"))
    if not reasons:
        raise not_found("skill or agent", name, [*skills, *agents])
    return reasons


@command_with("render", AGENT, FILTERS, SOURCES, SELECTION)
@click.argument("query")
@click.option("--system", default="", metavar="TEXT", help='Your own system prompt, or "-".')
@click.option("--explain", is_flag=True, help="Give the reasons on standard error.")
@json_option
def render_command(flags: Flags, query: str, system: str, explain: bool, as_json: bool) -> None:
    """Print the system prompt for QUERY ("-" reads standard input)."""
    if query == system == "-":
        raise click.UsageError('Only one of QUERY and --system can be "-".')
    query, system = text_argument(query), text_argument(system)
    kit = load_kit(flags)
    prompt = kit.build(query, system, agent=flags.agent, **_filters(flags))
    if as_json:
        print_json({
            "text": prompt.text,
            "agent": prompt.agent and prompt.agent.name,
            "skills": [skill.name for skill in prompt.skills],
            "fallback": prompt.fallback,
            "tokens": prompt.tokens,
            "budget": prompt.budget,
            "reductions": [*map(asdict, prompt.reductions)],
            "listed": prompt.listed,
            "versions": prompt.versions,
            "hashes": prompt.hashes,
            "judged": prompt.judged,
            "judge_ms": prompt.judge_ms,
        })  # fmt: skip
    elif prompt.text:
        # A pipe gets the exact bytes; a terminal gets no control characters.
        sys.stdout.write((printable(prompt.text) if sys.stdout.isatty() else prompt.text) + "\n")
    if explain:
        click.echo(printable(prompt.explain()), err=True)
    elif not as_json:
        for reduction in prompt.reductions:
            note(f"Over the budget: {reduction}.")
        if not (prompt.agent or prompt.block or prompt.reductions):
            note("No agent or skill fits this query.")
