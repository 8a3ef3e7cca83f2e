"""`promptkit playground`, `promptkit proxy` and `promptkit mcp`."""

import json
import multiprocessing
import os
import signal
import threading
from functools import partial
from importlib import import_module
from typing import Any

import click
from attrs import asdict, evolve

from promptkit.cli.models import make_runtime, model_options, timeout_option
from promptkit.cli.options import (
    KitFlags,
    agent_options,
    filter_options,
    judge_api,
    selecting_options,
    with_options,
)
from promptkit.cli.terminal import note
from promptkit.errors import ConfigError, check_base_url, needs_extra
from promptkit.integrations.intercept import Injector
from promptkit.options import PLACEMENTS
from promptkit.usage.log import UsageLog

_PROXY_SETTINGS = "_PROMPTKIT_PROXY"
_KIT_SETTINGS = ("namespace", "forget_after", "switch_agent", "match_tool_results")


def _address_options(port: int) -> list[Any]:
    return [
        click.option("--host", default="127.0.0.1", show_default=True),
        click.option("--port", type=click.IntRange(0, 65535), default=port, show_default=True),
        click.option(
            "--token",
            envvar="PROMPTKIT_TOKEN",
            show_envvar=True,
            help="A secret that callers must give. Any host but loopback needs one.",
        ),
    ]


@click.command("playground")
@with_options([*_address_options(8400), *model_options, timeout_option])
@selecting_options
def playground_command(
    flags: KitFlags,
    host: str,
    port: int,
    token: str | None,
    model: str | None,
    api: str,
    base_url: str | None,
    timeout: int,
) -> None:
    """Serve a web page that shows what a query selects, as you type."""
    from promptkit.playground.app import make_playground
    from promptkit.serving import free_address, serve

    kit = flags.load(reload=True)
    runtime = None
    if model:
        from promptkit.subagents import Limits

        limits = Limits(timeout_secs=timeout)
        runtime = make_runtime(kit.view(context=flags.context), model, api, base_url, limits=limits)
    port, url = free_address(host, port, token)
    note(f"The playground is at {url}")
    if token:
        note("Log in with any name, and the token as password.")
    app = make_playground(kit, token, runtime, model, flags.context, flags.boundary())
    serve(app, host, port, timeout_graceful_shutdown=1)


@click.command("proxy")
@click.option("--upstream", required=True, metavar="URL", help="Such as https://api.openai.com.")
@with_options(_address_options(8401))
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True)
@click.option("--store", metavar="URL", help="Keep conversations' records in this Redis.")
@click.option("--namespace", metavar="NAME", help="Keep them apart from other apps' records.")
@click.option("--context-header", is_flag=True, help="Trust a request's X-Promptkit-Context.")
@click.option("--forget-after", type=click.IntRange(1), metavar="TURNS", help="Drop idle skills.")
@click.option("--switch-agent", is_flag=True, help="Let a new subject change the agent.")
@click.option("--match-tool-results", is_flag=True, help="Let tools' output bring skills.")
@click.option("--usage-log", metavar="FILE", help="Append a record of each request.")
@click.option("--log-queries", is_flag=True, help="Put the users' text in the usage log.")
@click.option("--log-context", is_flag=True, help="Put the context's values in the usage log.")
@click.option("--placement", type=click.Choice(PLACEMENTS), default="append")
@click.option("--reload/--no-reload", default=True, help="Follow the files. [default: reload]")
@click.option("--max-open", type=click.IntRange(1), help="Requests for each worker. [default: 480]")
@click.option(
    "--max-held", type=click.IntRange(1), metavar="MIB", help="Of bodies, likewise. [default: 512]"
)
@with_options([*agent_options, *filter_options])
@selecting_options
def proxy_command(flags: KitFlags, host: str, port: int, workers: int, **settings: Any) -> None:
    """Add skills to the LLM requests of an app in any language, which only changes its base URL."""
    from promptkit.serving import free_address, serve

    if settings["log_context"] and not settings["usage_log"]:
        raise ConfigError("--log-context needs --usage-log FILE.")
    if settings["log_queries"] and not settings["usage_log"]:
        note("--log-queries does nothing without --usage-log.")
    has_store = flags.arguments(starter=False).get("store")
    if settings["namespace"] and not has_store:
        raise ConfigError("--namespace needs --store URL.")
    # Built here even when workers build their own, so that a mistake is one line and not a loop.
    app = _proxy(flags, settings)
    port, url = free_address(host, port, settings["token"])
    note(f"Forwarding {url} to {settings['upstream']}")
    run = partial(serve, host=host, port=port, date_header=False, timeout_graceful_shutdown=30)
    if workers == 1:
        return run(app, timeout_keep_alive=75)
    if not has_store:
        note(
            "warning: Without --store, each worker has its own records. A conversation that "
            "continues by previous_response_id, or across an edit, can then lose its skills."
        )
    del app
    os.environ[_PROXY_SETTINGS] = json.dumps([asdict(flags), settings])
    run(f"{__name__}:proxy_worker", factory=True, workers=workers, timeout_keep_alive=75)


def proxy_worker() -> Any:
    flags, settings = json.loads(os.environ[_PROXY_SETTINGS])
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return _proxy(KitFlags(**flags), settings)


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would then keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _proxy(flags: KitFlags, settings: dict[str, Any]) -> Any:
    from promptkit.proxy.app import MAX_OPEN_REQUESTS, Proxy
    from promptkit.proxy.bodies import MAX_HELD_BYTES

    upstream, log = check_base_url("--upstream", settings["upstream"]), settings["usage_log"]
    included = {
        "include_query": settings["log_queries"],
        "include_context": settings["log_context"],
    }
    observers = [UsageLog(log, **included)] if log else []
    if flags.judge:
        # The provider's variable may well point at this proxy, so the judge goes straight upstream.
        is_anthropic = judge_api(flags.judge) == "anthropic"
        base_url = upstream.rstrip("/").removesuffix("/v1") + ("" if is_anthropic else "/v1")
        flags = evolve(flags, judge={"judge_base_url": base_url, **flags.judge})
        # The first request must not spend the judge's time on importing an SDK.
        with needs_extra(package := "anthropic" if is_anthropic else "openai"):
            import_module(package)
    given = {name: settings[name] for name in _KIT_SETTINGS if settings[name]}
    kit = flags.load_in_context(
        starter=False, is_strict=True, reload=settings["reload"], observers=observers, **given
    )
    options = {
        "agent": False if settings["no_agent"] else settings["agent"],
        "placement": settings["placement"],
        "only": settings["only"] or None,
        "exclude": settings["exclude"] or None,
    }
    injector, max_open = Injector(kit, False, options), settings["max_open"] or MAX_OPEN_REQUESTS
    max_held = settings["max_held"] * 2**20 if settings["max_held"] else MAX_HELD_BYTES
    takes_context, token = settings["context_header"], settings["token"]
    return Proxy(kit, injector, upstream, max_open, takes_context, max_held, token)


@click.command("mcp")
@selecting_options
def mcp_command(flags: KitFlags) -> None:
    """Serve the skills and agents to an MCP client on standard input and output."""
    from promptkit.mcp import make_server

    make_server(flags.load_in_context(starter=False, reload=True)).run("stdio")
