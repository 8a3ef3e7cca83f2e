"""Make the runtime or the judge that a command's flags name, with keys from the environment."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from promptkit.errors import ConfigError, check_base_url, needs_extra
from promptkit.kit import Kit
from promptkit.selection.judge import Judge

if TYPE_CHECKING:
    from promptkit.selection.model_judge import ModelJudge
    from promptkit.subagents import Model, Runtime

# For each API, the SDK's package and its async client.
_CLIENTS = {
    "chat": ("openai", "AsyncOpenAI"),
    "responses": ("openai", "AsyncOpenAI"),
    "anthropic": ("anthropic", "AsyncAnthropic"),
}


def make_runtime(kit: Kit, model: str, api: str, base_url: str | None, **options: Any) -> "Runtime":
    """A runtime whose tools read the current folder."""
    from promptkit.subagents import Runtime, file_tools

    return Runtime(kit, make_model(model, api, base_url, {}), file_tools(), **options)


def make_model(
    name: str,
    api: str,
    base_url: str | None,
    parameters: Mapping[str, Any],
    flag: str = "--base-url",
) -> "Model":
    """`parameters` go into each request, and `flag` is the one that names the server."""
    from promptkit.subagents import AnthropicModel, OpenAIModel, OpenAIResponsesModel
    from promptkit.subagents.trace import note_delay

    kinds = {"chat": OpenAIModel, "responses": OpenAIResponsesModel, "anthropic": AnthropicModel}
    make_client = _client(api, base_url, flag, extra="subagents")
    sdk = import_module(_CLIENTS[api][0])
    http_client = sdk.DefaultAsyncHttpxClient(event_hooks={"response": [note_delay]})
    return kinds[api](make_client(http_client=http_client), name, **parameters)


def make_judge(model: str, api: str, base_url: str | None, timeout: float) -> Judge:
    """The SDK is imported when the judge is first asked, since that takes longer than most runs."""
    # A missing key or package is reported now.
    _client(api, base_url, "--judge-base-url", extra=_CLIENTS[api][0])
    judge = cache(lambda: make_model_judge(model, api, base_url, timeout=timeout))
    return lambda query, candidates: judge()(query, candidates)


def make_model_judge(model: str, api: str, base_url: str | None, **options: Any) -> "ModelJudge":
    """For a command that is sure to ask it. `options` are those of `ModelJudge`."""
    from promptkit.selection.model_judge import ModelJudge

    client = _client(api, base_url, "--judge-base-url", extra=_CLIENTS[api][0])
    return ModelJudge(client(), model, **options)


def _client(api: str, base_url: str | None, flag: str, extra: str) -> Callable[..., Any]:
    """Check now that an async client can be made, and return what makes it."""
    package, name = _CLIENTS[api]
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
    return lambda **more: getattr(import_module(package), name)(
        api_key=key, base_url=base_url, **more
    )
