"""Ollama's own routes.

A request with nothing to answer only loads a model, and must stay so. One with no system prompt
gets that of its Modelfile, which ours would replace, so the skills then go on the user's turn.
"""

from collections.abc import Callable, Mapping
from typing import Any

from promptkit.formats.base import Request
from promptkit.formats.chat import Chat, leading_system_count
from promptkit.formats.transcript import Transcript


class _Ollama(Chat):
    def is_for_ollama(self, request: Mapping[str, Any]) -> bool:
        return True


class OllamaChat(_Ollama):
    paths = ("/api/chat",)

    def is_for_a_model(self, request: Mapping[str, Any]) -> bool:
        return bool(request.get("messages"))

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.takes_system = leading_system_count(self.history(request)) > 0
        return transcript


class OllamaGenerate(_Ollama):
    """One prompt, read as a chat of one turn."""

    paths = ("/api/generate",)
    history_key = "prompt"

    def is_for_a_model(self, request: Mapping[str, Any]) -> bool:
        # A raw prompt and one with a suffix are completed as they stand, and ask for nothing.
        return bool(request.get("prompt")) and not (request.get("raw") or request.get("suffix"))

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        return [{"role": "user", "content": request.get("prompt")}]

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.takes_system = bool(request.get("system"))
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        prepared = super().write(request, persona, block, attached)
        return prepared | {"prompt": prepared["prompt"][0]["content"]}

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        request["system"] = extend(request.get("system"))
