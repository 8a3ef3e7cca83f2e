"""`wrap`. Each SDK has one module here, and one entry in `_MODULES`.

A module's `wrapped(client, injector)` replaces the method that all of the SDK's calls pass through
with `injector.intercept(method, read)`. Its `read` turns the method's arguments into a `Call`.
"""

import inspect
from importlib import import_module
from typing import Any, TypeVar, Unpack

from promptkit.errors import ConfigError
from promptkit.integrations.intercept import Injector
from promptkit.integrations.wrap.stand_ins import original_of, replaced_method
from promptkit.kit import Kit
from promptkit.options import RequestOptions

Client = TypeVar("Client")
# By the module that defines the client, or one of its base classes.
_MODULES = {
    "openai._base_client": "openai_anthropic",
    "anthropic._base_client": "openai_anthropic",
    "google.genai.client": "google_genai",
    "botocore.client": "bedrock",
    "ollama": "ollama",
    "ollama._client": "ollama",
    "litellm": "litellm",
    "litellm.router": "litellm",
}


def wrap(
    client: Client, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
) -> Client:
    """Make a copy of a client whose requests get the kit's agent and skills.

    It covers the calls that hold a conversation, with their streams and token counts. Every other
    call passes unchanged. Wrapping a wrapped client replaces its kit and options. It relies on
    methods that the SDKs do not document, so the tests run it against each real SDK. An async
    client does anything slow in a thread.

    Skills go on the user's message where a request can take no system prompt of ours: with Gemini's
    cached content or agents, Bedrock's managed prompts, and an Ollama request that has none, whose
    model so keeps its Modelfile's. With a Bedrock guardrail, the user's words are put in
    `guardContent` once a skill is attached to a message, so that the skill is not assessed.

    Args:
        client: A client of `openai`, `anthropic`, `google-genai` or `ollama`, sync or async, or
            boto3's for `bedrock-runtime`; the `ollama` module; or the `litellm` module, one of its
            `completion` and `responses` functions, or a `Router`. It is never changed.
        kit: The skills and agents to choose from.
        strict: Whether a failure of promptkit during a call is raised. By default it is logged as a
            warning and the request goes out unchanged, unless that would lose a policy.
        **options: The options of `Kit.prepare`, as defaults for every call. `overrides` changes
            them for the calls inside it.

    Returns:
        An instance of the client's class, or a stand-in for a module or a function. It shares the
        original's connections, so closing one closes both.

    Raises:
        ConfigError: The client is of another kind, `kit` is not a `Kit`, or an option is unknown or
            invalid.
        NotFoundError: An option names a skill, tag or agent that is not loaded.
    """
    client = original_of(client)
    name = next(filter(None, map(_MODULES.get, _defining_modules(client))), None)
    if name is None:
        raise ConfigError(
            "wrap takes a client of openai, anthropic, google-genai, ollama or boto3's Bedrock "
            f"runtime, or litellm, not {getattr(client, '__name__', type(client).__name__)}. "
            "For any other, pass each request through kit.prepare."
        )
    # LiteLLM's functions are called as they are, so a replacement of one stays in use.
    if name != "litellm" and (method := replaced_method(client)):
        raise ConfigError(
            f"This client's {method} has been replaced, and would send its requests past "
            "promptkit. Call wrap first, and give the other library the wrapped client."
        )
    module = import_module(f"{__name__}.{name}")
    wrapped: Client = module.wrapped(client, Injector(kit, strict, options))
    return wrapped


def _defining_modules(client: Any) -> list[str]:
    if inspect.ismodule(client):
        return [client.__name__]
    if inspect.isfunction(client):
        return ["litellm"] if str(client.__module__).startswith("litellm.") else []
    return [parent.__module__ for parent in type(client).__mro__]
