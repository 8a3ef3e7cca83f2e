"""`promptkit run`."""

import asyncio
import time
from typing import TYPE_CHECKING

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from promptkit.cli.flags import AGENT, MODEL, SELECTION, SOURCES, Flags, command_with
from promptkit.cli.loading import load_in_context
from promptkit.cli.models import make_runtime
from promptkit.cli.terminal import note, one_line, say, text_argument

if TYPE_CHECKING:
    from promptkit.subagents import DelegationRefused, Trace

_COLOURS = {"running": "yellow", "completed": "green", "stopped": "magenta", "failed": "red"}


@command_with("run", MODEL, AGENT, SOURCES, SELECTION)
@click.argument("task")
@click.option("--system", default="", metavar="TEXT", help="Your own system prompt.")
@click.option("--events", is_flag=True, help="Print events as JSON Lines instead.")
@click.option("--max-iterations", type=click.IntRange(1), default=20, show_default=True)
@click.option(
    "--max-total-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="Stop once the agent and its children have used this many tokens.",
)
@click.option(
    "--confine-children/--no-confine-children",
    default=True,
    help="Give children only tools that the agent has. [default: confine]",
)
def run_command(
    flags: Flags,
    task: str,
    system: str,
    events: bool,
    max_iterations: int,
    max_total_tokens: int | None,
    confine_children: bool,
) -> int:
    """Run an agent on TASK. It can read this folder and delegate to subagents."""
    from promptkit.subagents import Limits

    if not flags.model:
        raise click.UsageError("Missing option '--model'.")
    limits = Limits(
        max_iterations=max_iterations, timeout_secs=flags.timeout, max_total_tokens=max_total_tokens
    )
    runtime = make_runtime(
        load_in_context(flags),
        flags.model,
        flags.api,
        flags.base_url,
        limits=limits,
        confine_children=confine_children,
        on_event=(lambda event: click.echo(event.to_json())) if events else None,
    )
    running = runtime.run(text_argument(task), system, agent=flags.agent)
    if events:
        trace = asyncio.run(running)
    else:
        console = Console(stderr=True)

        def panel() -> RenderableType:
            return _panel(list(runtime.traces.values()))

        # In a pipe, Live would leave its last line open, and the answer would run on from it.
        with Live(console=console, get_renderable=panel, transient=True):
            trace = asyncio.run(running)
        console.print(panel())
    # An agent that failed may still have written something of use.
    if not events and (trace.output or not trace.error):
        say(trace.output)
    if trace.error:
        note(f"error: {trace.error}")
    return 0 if trace.success else 1


def _panel(traces: list["Trace"]) -> RenderableType:
    rows = [_child(trace) for trace in traces if trace.parent_execution_id]
    rows += [_refusal(refusal) for trace in traces for refusal in trace.refusals]
    parts: list[RenderableType] = []
    if rows:
        parts.append(Panel(Group(*rows), title="Subagents", title_align="left"))
    for main in (trace for trace in traces if not trace.parent_execution_id):
        if main.status == "running":
            parts.append(Text(f"Working… {_cost(main)}  {main.delay or ''}", style="dim"))
        elif main.total_usage.total_tokens:
            parts.append(Text(_cost(main), style="dim"))
    return Group(*parts)


def _child(trace: "Trace") -> Text:
    result = trace.error or (trace.output if trace.status != "running" else "")
    status = "stopped" if trace.stopped_by else trace.status
    return Text.assemble(
        (f"● {status:<10}", _COLOURS[status]),
        (one_line(trace.role, 40), "bold"),
        (f"  {_cost(trace)}", "dim"),
        f"\n  task    {one_line(trace.task, 200)}",
        (f"\n  tools   {one_line(', '.join(trace.tools)) or 'none'}", "dim"),
        (f"\n  waits   {trace.delay}" if trace.delay else "", "yellow"),
        f"\n  result  {one_line(result, 300)}" if result else "",
    )


def _refusal(refusal: "DelegationRefused") -> Text:
    return Text.assemble(
        (f"● {'refused':<10}", "red"),
        (one_line(refusal.role, 40), "bold"),
        f"\n  task    {one_line(refusal.task, 200)}",
        f"\n  reason  {one_line(refusal.message, 300)}",
    )


def _cost(trace: "Trace") -> str:
    seconds = time.time() - trace.started_at if trace.status == "running" else trace.elapsed_secs
    usage = trace.total_usage
    return f"{seconds:.1f} s, {'about ' if usage.is_estimate else ''}{usage.total_tokens:,} tokens"
