"""`promptkit run`."""

import asyncio
from typing import TYPE_CHECKING

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from promptkit.cli.models import make_runtime, model_options
from promptkit.cli.options import (
    KitFlags,
    agent_options,
    selecting_options,
    text_argument,
    with_options,
)
from promptkit.cli.terminal import note, one_line, say

if TYPE_CHECKING:
    from promptkit.subagents import Trace

_COLOURS = {"running": "yellow", "completed": "green", "failed": "red"}


@click.command("run")
@click.argument("task")
@click.option("--system", default="", metavar="TEXT", help="Your own system prompt.")
@click.option("--events", is_flag=True, help="Print events as JSON Lines instead.")
@click.option("--max-iterations", type=click.IntRange(1), default=20, show_default=True)
@click.option("--timeout", type=click.IntRange(1), default=600, help="Seconds. [default: 600]")
@with_options([*model_options, *agent_options])
@selecting_options
def run_command(
    flags: KitFlags,
    task: str,
    system: str,
    events: bool,
    max_iterations: int,
    timeout: int,
    model: str | None,
    api: str,
    base_url: str | None,
    agent: str | None,
    no_agent: bool,
) -> int:
    """Run an agent on TASK. It can read this folder and delegate to subagents."""
    from promptkit.subagents import Limits

    if not model:
        raise click.UsageError("Missing option '--model'.")
    runtime = make_runtime(
        flags.load_in_context(),
        model,
        api,
        base_url,
        limits=Limits(max_iterations=max_iterations, timeout_secs=timeout),
        on_event=(lambda event: click.echo(event.to_json())) if events else None,
    )
    running = runtime.run(text_argument(task), system, agent=False if no_agent else agent)
    if events:
        trace = asyncio.run(running)
    else:
        with Live(
            console=Console(stderr=True),
            get_renderable=lambda: _panel(list(runtime.traces.values())),
        ):
            trace = asyncio.run(running)
    if trace.error:
        note(f"error: {trace.error}")
    elif not events:
        say(trace.output)
    return 0 if trace.success else 1


def _panel(traces: list["Trace"]) -> RenderableType:
    rows = [_child(trace) for trace in traces if trace.parent_execution_id]
    if rows:
        return Panel(Group(*rows), title="Subagents", title_align="left")
    is_waiting = any(trace.status == "running" for trace in traces)
    return Text("Working…", style="dim") if is_waiting else Group()


def _child(trace: "Trace") -> Text:
    result = trace.error or (trace.output if trace.status != "running" else "")
    return Text.assemble(
        (f"● {trace.status:<10}", _COLOURS[trace.status]),
        (one_line(trace.role, 40), "bold"),
        f"\n  task    {one_line(trace.task, 200)}",
        (f"\n  tools   {one_line(', '.join(trace.tools)) or 'none'}", "dim"),
        f"\n  result  {one_line(result, 300)}" if result else "",
    )
