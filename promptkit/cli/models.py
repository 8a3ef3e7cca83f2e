"""The flags that name a model, and the runtime that they describe."""

import os
from typing import TYPE_CHECKING, Any

import click

from promptkit.errors import ConfigError, check_base_url, needs_extra
from promptkit.kit import Kit

if TYPE_CHECKING:
    from promptkit.subagents import Runtime

model_options = [
    click.option("--model", metavar="NAME", help="The model's name at its provider."),
    click.option(
        "--api", type=click.Choice(["chat", "anthropic"]), default="chat", show_default=True
    ),
    click.option("--base-url", metavar="URL", help="Another server that speaks that API."),
]


def make_runtime(kit: Kit, model: str, api: str, base_url: str | None, **options: Any) -> "Runtime":
    """A runtime whose tools read the current folder."""
    from promptkit.subagents import AnthropicModel, OpenAIModel, Runtime, file_tools

    provider = "ANTHROPIC" if api == "anthropic" else "OPENAI"
    if base_url:
        check_base_url("--base-url", base_url)
    key = os.environ.get(f"{provider}_API_KEY")
    has_token = api == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
    if not (key or has_token):
        if not (base_url or os.environ.get(f"{provider}_BASE_URL")):
            raise ConfigError(f"Set {provider}_API_KEY, or name a local server with --base-url.")
        key = "none"  # Local servers need no key, but the SDKs insist on one.
    with needs_extra("subagents"):
        if api == "anthropic":
            from anthropic import AsyncAnthropic

            claude = AnthropicModel(AsyncAnthropic(api_key=key, base_url=base_url), model)
            return Runtime(kit, claude, file_tools(), **options)
        from openai import AsyncOpenAI

        chat = OpenAIModel(AsyncOpenAI(api_key=key, base_url=base_url), model)
        return Runtime(kit, chat, file_tools(), **options)
