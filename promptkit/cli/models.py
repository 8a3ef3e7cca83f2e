"""The flags that name a model, and the runtime or the judge that they describe."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from promptkit.errors import ConfigError, check_base_url, needs_extra
from promptkit.kit import Kit
from promptkit.selection.judge import Judge

if TYPE_CHECKING:
    from promptkit.subagents import Runtime

_OPENAI = "openai", "AsyncOpenAI"
model_options = [
    click.option("--model", metavar="NAME", help="The model's name at its provider."),
    click.option(
        "--api", type=click.Choice(["chat", "anthropic"]), default="chat", show_default=True
    ),
    click.option("--base-url", metavar="URL", help="Another server that speaks that API."),
]
timeout_option = click.option(
    "--timeout", type=click.IntRange(1), default=600, help="Seconds for a run. [default: 600]"
)


def make_runtime(kit: Kit, model: str, api: str, base_url: str | None, **options: Any) -> "Runtime":
    """A runtime whose tools read the current folder."""
    from promptkit.subagents import AnthropicModel, OpenAIModel, Runtime, file_tools

    kind = AnthropicModel if api == "anthropic" else OpenAIModel
    client = _client(api, base_url, "--base-url", "subagents")()
    return Runtime(kit, kind(client, model), file_tools(), **options)


def make_judge(model: str, api: str, base_url: str | None) -> Judge:
    """Most runs never ask it, and importing an SDK takes far longer than they do."""
    extra = "anthropic" if api == "anthropic" else "openai"
    client = _client(api, base_url, "--judge-base-url", extra)

    @cache
    def judge() -> Judge:
        from promptkit.selection.model_judge import ModelJudge

        return ModelJudge(client(), model)

    return lambda query, candidates: judge()(query, candidates)


def _client(api: str, base_url: str | None, flag: str, extra: str) -> Callable[[], Any]:
    """Check now that an async client can be made, and return what makes it."""
    package, name = ("anthropic", "AsyncAnthropic") if api == "anthropic" else _OPENAI
    provider = package.upper()
    if base_url:
        check_base_url(flag, base_url)
    key = os.environ.get(f"{provider}_API_KEY")
    has_token = api == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
    if not (key or has_token):
        if not (base_url or os.environ.get(f"{provider}_BASE_URL")):
            raise ConfigError(f"Set {provider}_API_KEY, or name a local server with {flag}.")
        key = "none"  # Local servers need no key, but the SDKs insist on one.
    if not find_spec(package):
        with needs_extra(extra):
            import_module(package)
    return lambda: getattr(import_module(package), name)(api_key=key, base_url=base_url)
