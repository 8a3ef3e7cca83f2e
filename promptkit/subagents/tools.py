"""Plain typed functions as tools."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, get_type_hints

import pydantic
from attrs import field, frozen
from pydantic_core import to_json

from promptkit._base.threads import DeadlineThreads
from promptkit.errors import ConfigError, PromptkitError
from promptkit.formats.content import parse_arguments
from promptkit.formats.transcript import ToolCall

MAX_RESULT_CHARACTERS = 100_000
MAX_HUNG_CALLS = 128


class Outcome(NamedTuple):
    text: str
    is_error: bool = False


@frozen
class Tool:
    name: str
    description: str
    parameters: dict[str, Any] = field(hash=False)
    run: Callable[[ToolCall], Awaitable[Any]] = field(repr=False)

    async def call(self, call: ToolCall) -> Outcome:
        """Every failure comes back as text that the model can act on."""
        try:
            result = await self.run(call)
            if isinstance(result, Outcome):
                return result
            text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except PromptkitError as error:
            return Outcome(str(error), is_error=True)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return Outcome(f"{self.name} failed: {type(error).__name__}: {error}", is_error=True)
        if (excess := len(text) - MAX_RESULT_CHARACTERS) > 0:
            text = f"{text[:MAX_RESULT_CHARACTERS]}\n[{excess:,} more characters. Ask for less.]"
        return Outcome(text or "(no output)")


def validated(model: type[pydantic.BaseModel], arguments: dict[str, Any]) -> Any:
    try:
        return model.model_validate(arguments)
    except pydantic.ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        raise ConfigError(f"Invalid arguments. {'; '.join(faults[:10])}.") from error


def as_tool(function: Callable[..., Any]) -> Tool:
    name = getattr(function, "__name__", "")
    if not (callable(function) and name.isascii() and name.isidentifier()):
        raise ConfigError(f"A tool must be a named function, not {function!r}.")
    hints, fields = get_type_hints(function, include_extras=True), dict[str, Any]()
    names = {}
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ConfigError(f'The tool {name} needs plain named parameters, not "{parameter}".')
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, a parameter may have a name that pydantic reserves, such as "schema".
        names[slot := f"p_{key}"] = key
        fields[slot] = (hints.get(key, Any), pydantic.Field(default, alias=key))
    try:
        model = pydantic.create_model(name, __config__={"extra": "forbid"}, **fields)
        schema = model.model_json_schema()
    except pydantic.PydanticUserError as error:
        raise ConfigError(f"The tool {name} has a parameter that JSON cannot carry.") from error

    threads = DeadlineThreads(name, most_hung=MAX_HUNG_CALLS)

    async def run(call: ToolCall) -> Any:
        arguments = parse_arguments(call.arguments)
        values = {names[slot]: value for slot, value in validated(model, arguments)}
        if inspect.iscoroutinefunction(function):
            return await function(**values)
        if threads.is_stuck:
            raise PromptkitError(f"{name} is stuck: its earlier calls have not returned.")
        result = await threads.run(partial(function, **values))
        return await result if inspect.isawaitable(result) else result

    return Tool(name, inspect.getdoc(function) or name, schema, run)


def as_pool(functions: Iterable[Callable[..., Any]]) -> dict[str, Tool]:
    pool: dict[str, Tool] = {}
    for tool in map(as_tool, functions):
        if pool.setdefault(tool.name, tool) is not tool:
            raise ConfigError(f'Two tools are named "{tool.name}". Rename one.')
    return pool
