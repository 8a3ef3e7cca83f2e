"""Ask models a few questions at a time, and never pay twice for the same one."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from promptkit._base.disk_cache import DiskCache, default_folder
from promptkit.answers.arms import Request
from promptkit.answers.grading import without_thoughts
from promptkit.formats.base import Message
from promptkit.kit import Kit, engine_of

if TYPE_CHECKING:
    from promptkit.subagents import Model

_CACHE_VERSION = 2
_LONGEST_ERROR = 300
_UNFINISHED = ("output_limit", "context_window", "paused")


class Said(NamedTuple):
    """A model's reply, or why there is none that can be used."""

    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    is_estimate: bool = False
    error: str = ""


class Question(NamedTuple):
    model: "Model"
    request: Request
    # Each repeat of a request is a question of its own.
    repeat: int = 0

    @property
    def key(self) -> str:
        model = _identity(self.model) or id(self.model)
        asked = [model, self.request.system, self.request.turns, self.repeat]
        return f"reply {_CACHE_VERSION} {sha256(json.dumps(asked).encode()).hexdigest()}"


class Asker:
    def __init__(self, kit: Kit, jobs: int = 4, timeout: float = 600) -> None:
        self.calls = 0
        self._timeout, self._places = timeout, asyncio.Semaphore(jobs)
        self._cache = _reply_cache(kit)
        self._asked: dict[str, asyncio.Task[Said]] = {}

    def known(self, question: Question) -> Said | None:
        """The reply that an earlier run has paid for."""
        stored = self._cache.read(question.key) if self._cache else None
        return Said(*json.loads(stored["reply"].tobytes())) if stored else None

    async def ask(self, question: Question, is_usable: Callable[[str], bool] = bool) -> Said:
        """Never raises. Only a whole reply whose text `is_usable` is kept for later runs."""
        if (key := question.key) not in self._asked:
            self._asked[key] = asyncio.create_task(self._known_or_new(question, is_usable))
        return await self._asked[key]

    async def _known_or_new(self, question: Question, is_usable: Callable[[str], bool]) -> Said:
        if said := self.known(question):
            return said
        async with self._places:
            self.calls += 1
            said = await self._call(question)
        if self._cache and _identity(question.model) and not said.error and is_usable(said.text):
            stored = np.frombuffer(json.dumps(said).encode(), np.uint8)
            self._cache.write(question.key, {"reply": stored})
        return said

    async def _call(self, question: Question) -> Said:
        # Imported late, since routing tests must run without the extra that these need.
        from promptkit.subagents.replies import Reply, ending_of, estimate, stop_reason_of

        system, turns = question.request.system, question.request.turns
        history = [Message("user" if role == "user" else "assistant", text) for role, text in turns]
        try:
            async with asyncio.timeout(self._timeout):
                reply = await question.model.respond(system, history, (), lambda piece: None)
        except TimeoutError:
            return Said(error=f"no reply within {self._timeout:g} s.")
        except Exception as error:
            return Said(error=f"{type(error).__name__}: {error}"[:_LONGEST_ERROR])
        reported = reply.usage if isinstance(reply, Reply) else None
        usage = reported or estimate(system, history, (), reply)
        said = Said(reply.text, usage.input_tokens, usage.output_tokens, usage.is_estimate)
        ending, reason = ending_of(reply), stop_reason_of(reply)
        # A refusal is an answer too, and may be the right one.
        if ending in _UNFINISHED or (ending == "failed" and reason != "refusal"):
            return said._replace(error=f"the reply was cut off ({reason or ending}).")
        return (
            said if without_thoughts(reply.text) else said._replace(error="the reply has no text.")
        )


def _identity(model: "Model") -> str | None:
    """What decides a reply, beside the request. None for an app's own model, which may change."""
    from promptkit.subagents import AnthropicModel, OpenAIModel, OpenAIResponsesModel

    if type(model) not in (AnthropicModel, OpenAIModel, OpenAIResponsesModel):
        return None
    sdk: Any = model
    parameters = sorted(sdk._parameters.items())
    return repr([type(model).__name__, str(sdk.client.base_url), sdk.name, parameters])


def _reply_cache(kit: Kit) -> DiskCache | None:
    if not (setting := engine_of(kit).settings.cache):
        return None
    top = default_folder() if setting is True else Path(setting).expanduser()
    # Replies can quote a conversation, so they stay private even where the cache is shared.
    with suppress(OSError):
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
        (top / "replies").mkdir(mode=0o700, exist_ok=True)
        return DiskCache(top / "replies")
    return None
