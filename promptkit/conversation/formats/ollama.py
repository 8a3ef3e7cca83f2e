"""Ollama's own routes. A request with nothing to answer only loads a model, and must stay so."""

from collections.abc import Callable, Mapping
from typing import Any

from promptkit.conversation.formats.base import Request
from promptkit.conversation.formats.chat import Chat


class OllamaChat(Chat):
    paths = ("/api/chat",)

    def is_for_a_model(self, request: Mapping[str, Any]) -> bool:
        return bool(request.get("messages"))


class OllamaGenerate(Chat):
    """One prompt, read as a chat of one turn."""

    paths = ("/api/generate",)
    history_key = "prompt"

    def is_for_a_model(self, request: Mapping[str, Any]) -> bool:
        # A raw prompt and one with a suffix are completed as they stand, and ask for nothing.
        return bool(request.get("prompt")) and not (request.get("raw") or request.get("suffix"))

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        return [{"role": "user", "content": request.get("prompt")}]

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        prepared = super().write(request, persona, block, attached)
        return prepared | {"prompt": prepared["prompt"][0]["content"]}

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        request["system"] = extend(request.get("system"))
