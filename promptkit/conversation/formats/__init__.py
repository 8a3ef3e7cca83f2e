"""The request formats. Each API has one module here, and one entry in `FORMATS`."""

from typing import Literal, NamedTuple

from promptkit.conversation.formats.anthropic import Anthropic
from promptkit.conversation.formats.base import Format
from promptkit.conversation.formats.chat import Chat
from promptkit.conversation.formats.responses import Responses
from promptkit.errors import ConfigError, suggest

Api = Literal["chat", "responses", "anthropic"]
FORMATS: dict[Api, Format] = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic()}


class Route(NamedTuple):
    api: Api
    only_counts: bool


def format_for(api: Api) -> Format:
    if api not in FORMATS:
        *others, last = (f'"{name}"' for name in FORMATS)
        hint = suggest(str(api), FORMATS)
        raise ConfigError(f"api must be {', '.join(others)} or {last}, not {api!r}.{hint}")
    return FORMATS[api]


def route_for(method: str, url: str) -> Route | None:
    """The format of a request, by how its path ends."""
    path = url.partition("?")[0].rstrip("/")
    if method.upper() == "POST":
        for api, form in FORMATS.items():
            if path.endswith(form.paths + form.counting_paths):
                return Route(api, path.endswith(form.counting_paths))
    return None
