"""An input filter for the OpenAI Agents SDK."""

import dataclasses
import inspect
from typing import Any, Unpack
from uuid import uuid4
from weakref import WeakKeyDictionary

from promptkit.errors import ConfigError, needs_extra
from promptkit.formats import FORMATS, Route
from promptkit.formats.content import get
from promptkit.integrations.follow import finish_async
from promptkit.integrations.intercept import Injector, without_request_changes
from promptkit.kit import Kit
from promptkit.options import RequestOptions

with needs_extra("openai-agents"):
    from agents.run_config import CallModelData, ModelInputData

    from agents import RunConfig, RunContextWrapper, get_current_trace

_ROUTE = Route(FORMATS["responses"])


def with_skills(
    kit: Kit,
    run_config: RunConfig | None = None,
    *,
    strict: bool = False,
    **options: Unpack[RequestOptions],
) -> RunConfig:
    """Make a `RunConfig` that adds the kit's agent and skills to each model call of a run.

    It applies to every agent of the run, and results never hold the added text. When the server
    holds the history, each run counts as a new conversation; to follow one across runs, `wrap` the
    client instead.

    `kit`, `strict`, the options and the errors are those of `wrap`, except that `models` and
    `tools` are refused. `overrides` changes the options for one run.

    Args:
        run_config: Your own configuration, which is not changed. Its `call_model_input_filter` runs
            before the skills are added.

    Returns:
        A new configuration, for the `run_config` of a `Runner` call.
    """
    injector = Injector(kit, strict, without_request_changes(options), sees_responses=False)
    config = run_config or RunConfig()
    own_filter = config.call_model_input_filter
    # Each run has a trace object, even with tracing off. The filter is told of no other id.
    runs: WeakKeyDictionary[Any, str] = WeakKeyDictionary()

    async def add_skills(call: CallModelData[Any]) -> ModelInputData:
        filtered = own_filter(call) if own_filter else call.model_data
        data: ModelInputData = await filtered if inspect.isawaitable(filtered) else filtered
        trace = get_current_trace()
        run = f"{runs.setdefault(trace, uuid4().hex)} {call.agent.name}" if trace else None
        tools = call.agent.tools
        if call.agent.mcp_servers:
            tools = await call.agent.get_all_tools(RunContextWrapper(call.context))
        request = {
            "instructions": data.instructions,
            "input": data.input,
            "tools": tools,
        }
        # When the server holds the history, a tool turn has no user message to match.
        if not any(get(item, "role") == "user" for item in data.input):
            request["previous_response_id"] = run
        prepared = await injector.prepare_async(request, _ROUTE)
        if len(prepared.request.get("tools", ())) < len(tools):
            raise ConfigError(
                f'The agent "{prepared.record.agent}" may not use all of this run\'s tools, and a '
                "RunConfig cannot remove any. Give the run a wrapped client, or pass agent=False."
            )
        await finish_async(prepared, run)
        return ModelInputData(prepared.request["input"], prepared.request["instructions"])

    return dataclasses.replace(config, call_model_input_filter=add_skills)
