"""The request formats. Each API has one module here, and one entry in `FORMATS`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from promptkit.errors import ConfigError, suggest
from promptkit.formats.anthropic import Anthropic
from promptkit.formats.base import Format, marks_of
from promptkit.formats.chat import Chat
from promptkit.formats.converse import BLOCKS, Converse
from promptkit.formats.gemini import Gemini, GeminiCount
from promptkit.formats.interactions import Interactions
from promptkit.formats.ollama import OllamaChat, OllamaGenerate
from promptkit.formats.responses import Responses

Api = Literal["chat", "responses", "anthropic", "gemini", "interactions", "converse"]
FORMATS: dict[Api, Format] = {
    "chat": Chat(),
    "interactions": Interactions(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "converse": Converse(),
}
# The variants have no name of their own, and only a route leads to them.
_ROUTED = (*FORMATS.values(), GeminiCount(), OllamaChat(), OllamaGenerate())


class Route(NamedTuple):
    form: Format
    only_counts: bool = False


def format_for(api: Api) -> Format:
    if not isinstance(api, str) or api not in FORMATS:
        *others, last = (f'"{name}"' for name in FORMATS)
        hint = suggest(str(api), FORMATS)
        raise ConfigError(f"api must be {', '.join(others)} or {last}, not {api!r}.{hint}")
    return FORMATS[api]


def fitting_format(request: Mapping[str, Any], api: Api) -> Format:
    """The format that a caller names, unless the request is plainly of another."""
    form = format_for(api)
    if not isinstance(request, Mapping):
        raise ConfigError(f"The request must be a dict, not {type(request).__name__}.")
    marks = marks_of(request)
    # The later formats' marks are the surer: Converse has a "system" too.
    marked = [name for name in reversed(FORMATS) if not marks.isdisjoint(FORMATS[name].marks)]
    if form.history_key in request:
        # A stray "input" beside the messages is one more field that the app may have a use for.
        marked = [name for name in marked if FORMATS[name].history_key == form.history_key]
    # The other formats would find no text at all in Converse's blocks.
    is_unreadable = api != "converse" and "converse" in marked and not marks.isdisjoint(BLOCKS)
    other = marked[0] if marked and (is_unreadable or api not in marked) else None
    if other:
        raise ConfigError(
            f'The request does not fit api="{api}". It has the shape of api="{other}".'
        )
    return form


def route_for(method: str, url: str) -> Route | None:
    """The format of a request, by how its path ends."""
    path = url.partition("?")[0].rstrip("/")
    if method.upper() == "POST":
        for form in _ROUTED:
            if path.endswith(form.paths + form.counting_paths):
                return Route(form, path.endswith(form.counting_paths))
    return None
