"""`promptkit playground`, `promptkit proxy` and `promptkit mcp`."""

import json
import multiprocessing
import os
import signal
import threading
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click
from attrs import asdict, evolve

from promptkit.cli.flags import (
    AGENT,
    FILTERS,
    MODEL,
    SELECTION,
    SOURCES,
    STORE,
    Flags,
    command_with,
    flag,
)
from promptkit.cli.learning import label_file_for, out_option
from promptkit.cli.loading import boundary_of, load_in_context, load_kit
from promptkit.cli.models import make_runtime
from promptkit.cli.terminal import note
from promptkit.errors import ConfigError, check_base_url, needs_extra
from promptkit.kit import engine_of
from promptkit.options import PLACEMENTS
from promptkit.sources.base import existing_path
from promptkit.usage.log import UsageLog

if TYPE_CHECKING:
    from promptkit.proxy.app import Proxy

# The environment variable that hands the proxy's flags to its workers.
_WORKER_FLAGS = "_PROMPTKIT_PROXY"
_PROXY_SETTINGS = [
    flag("--forget-after", type=click.IntRange(1), metavar="TURNS", help="Drop idle skills."),
    flag("--switch-agent", is_flag=True, help="Let a new subject change the agent."),
    flag("--match-tool-results", is_flag=True, help="Let tools' output bring skills."),
    flag("--reload/--no-reload", default=True, help="Follow the files. [default: reload]"),
]
_host_option = click.option("--host", default="127.0.0.1", show_default=True)
_port_option = partial(click.option, "--port", type=click.IntRange(0, 65535), show_default=True)
_token_option = click.option(
    "--token",
    envvar="PROMPTKIT_TOKEN",
    show_envvar=True,
    help="A secret that callers must give. Any host but loopback needs one.",
)


@command_with("playground", MODEL, SOURCES, SELECTION)
@_host_option
@_port_option(default=8400)
@_token_option
@click.option(
    "--log", "logs", multiple=True, metavar="LOG", help="Label its requests in Review. Repeatable."
)
@out_option
def playground_command(
    flags: Flags, host: str, port: int, token: str | None, logs: tuple[str, ...], out: str | None
) -> None:
    """Serve a web page that shows what a query selects, as you type."""
    from promptkit.playground.app import make_playground
    from promptkit.playground.review_view import Review
    from promptkit.serving import free_address, serve

    if out and not logs:
        raise click.UsageError("--out is for the labels of Review, which needs --log LOG.")
    kit = load_kit(flags, reload=True, starter=not logs)
    runtime = review = None
    if logs:
        paths = [existing_path(each, "log") for each in logs]
        review = Review(kit, paths, label_file_for(flags, kit, out, paths), flags.context)
        for problem in review.requests.problems:
            note(problem)
    if flags.model:
        from promptkit.subagents import Limits

        view, limits = kit.view(context=flags.context), Limits(timeout_secs=flags.timeout)
        runtime = make_runtime(view, flags.model, flags.api, flags.base_url, limits=limits)
    port, url = free_address(host, port, token)
    note(f"The playground is at {url}" + ("/#review" if review else ""))
    if token:
        note("Log in with any name, and the token as password.")
    app = make_playground(
        kit, token, runtime, flags.model, flags.context, boundary_of(flags), review
    )
    serve(app, host, port, timeout_graceful_shutdown=1)


@command_with("proxy", STORE, _PROXY_SETTINGS, AGENT, FILTERS, SOURCES, SELECTION)
@click.option("--upstream", required=True, metavar="URL", help="Such as https://api.openai.com.")
@_host_option
@_port_option(default=8401)
@_token_option
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True)
@click.option(
    "--context-header", "takes_context", is_flag=True, help="Trust a request's X-Promptkit-Context."
)
@click.option("--usage-log", metavar="FILE", help="Append a record of each request.")
@click.option("--log-queries", is_flag=True, help="Put the users' text in the usage log.")
@click.option("--log-context", is_flag=True, help="Put the context's values in the usage log.")
@click.option("--placement", type=click.Choice(PLACEMENTS), default="append")
@click.option(
    "--max-open",
    type=click.IntRange(1),
    # Each holds two sockets, and many systems allow a process 1,024.
    default=480,
    help="Requests for each worker. [default: 480]",
)
@click.option(
    "--max-held",
    "max_held_mib",
    type=click.IntRange(1),
    default=512,
    metavar="MIB",
    help="Of bodies, likewise. [default: 512]",
)
def proxy_command(flags: Flags, host: str, port: int, workers: int, **own: Any) -> None:
    """Add skills to the LLM requests of an app in any language, which only changes its base URL."""
    from promptkit.serving import free_address, serve

    for name in ("log_queries", "log_context"):
        if own[name] and not own["usage_log"]:
            raise ConfigError(f"--{name.replace('_', '-')} needs --usage-log FILE.")
    # Built here even when workers build their own, so that a mistake is one line and not a loop.
    app = _make_proxy(flags, **own)
    port, url = free_address(host, port, own["token"])
    note(f"Forwarding {url} to {own['upstream']}")
    run = partial(serve, host=host, port=port, date_header=False, timeout_graceful_shutdown=30)
    if workers == 1:
        return run(app, timeout_keep_alive=75)
    if not engine_of(app.kit).settings.store:
        note(
            "warning: Without --store, each worker has its own records. A conversation that "
            "continues by previous_response_id, or across an edit, can then lose its skills."
        )
    del app
    os.environ[_WORKER_FLAGS] = json.dumps([asdict(flags), own])
    run(f"{__name__}:proxy_worker", factory=True, workers=workers, timeout_keep_alive=75)


def proxy_worker() -> "Proxy":
    flags, own = json.loads(os.environ[_WORKER_FLAGS])
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return _make_proxy(Flags(**flags), **own)


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would then keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _make_proxy(
    flags: Flags,
    *,
    upstream: str,
    usage_log: str | None,
    log_queries: bool,
    log_context: bool,
    placement: str,
    **options: Any,
) -> "Proxy":
    from promptkit.proxy.app import Proxy

    upstream = check_base_url("--upstream", upstream)
    observers = []
    if usage_log:
        observers = [UsageLog(usage_log, include_query=log_queries, include_context=log_context)]
    if flags.judge:
        # The provider's variable may well point at this proxy, so the judge goes straight upstream.
        is_anthropic = flags.judge_api == "anthropic"
        base_url = upstream.rstrip("/").removesuffix("/v1") + ("" if is_anthropic else "/v1")
        flags = evolve(flags, judge_base_url=flags.judge_base_url or base_url)
        # The first request must not spend the judge's time on importing an SDK.
        with needs_extra(package := "anthropic" if is_anthropic else "openai"):
            import_module(package)
    kit = load_in_context(flags, starter=False, is_strict=True, observers=observers)
    defaults = {"agent": flags.agent, "placement": placement, **flags.filters}
    return Proxy(kit, defaults, upstream, **options)


@command_with("mcp", SOURCES, SELECTION)
def mcp_command(flags: Flags) -> None:
    """Serve the skills and agents to an MCP client on standard input and output."""
    from promptkit.mcp import make_server

    make_server(load_in_context(flags, starter=False, reload=True)).run("stdio")
