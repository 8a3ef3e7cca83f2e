"""`wrap`, for boto3's Bedrock runtime.

Every call passes once through `_make_api_call`, before validation, signing and retries. botocore's
events would serve too, but a copy shares them with its original, and of two handlers only one wins.
"""

from typing import Any

from promptkit.errors import ConfigError
from promptkit.formats import FORMATS, Route
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.integrations.injector import Injector
from promptkit.integrations.wrap.copies import copy_of

_CONVERSE = FORMATS["converse"]


def wrapped(client: Any, injector: Injector) -> Any:
    if (service := client.meta.service_model.service_name) != "bedrock-runtime":
        raise ConfigError(f'wrap takes boto3\'s client for "bedrock-runtime", not for "{service}".')
    base = type(client)

    def call(self: Any, operation_name: str, api_params: Request) -> Any:
        return base._make_api_call(
            self, operation_name, _prepared(injector, operation_name, api_params)
        )

    return copy_of(client, {"_make_api_call": call})


def _prepared(injector: Injector, operation: str, parameters: Request) -> Request:
    if operation in ("Converse", "ConverseStream"):
        return injector.prepare(parameters, Route(_CONVERSE)).request
    counted = get(parameters.get("input"), "converse") if operation == "CountTokens" else None
    if isinstance(counted, dict):
        request = {**counted, "modelId": parameters.get("modelId")}
        prepared = injector.prepare(request, Route(_CONVERSE, only_counts=True)).request
        return {"modelId": prepared.pop("modelId"), "input": {"converse": prepared}}
    return parameters
