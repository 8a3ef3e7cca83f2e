"""`wrap`, for boto3's Bedrock runtime.

Every call passes once through `_make_api_call`, before validation, signing and retries. botocore's
events would serve too, but a copy shares them with its original, and of two handlers only one wins.
"""

from functools import partial
from typing import Any

from promptkit.errors import ConfigError
from promptkit.formats import FORMATS, Route
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.integrations.intercept import Call, Injector, Method
from promptkit.integrations.wrap.stand_ins import copy_of, method_of

_CONVERSE = FORMATS["converse"]


def wrapped(client: Any, injector: Injector) -> Any:
    if (service := client.meta.service_model.service_name) != "bedrock-runtime":
        raise ConfigError(f'wrap takes boto3\'s client for "bedrock-runtime", not for "{service}".')
    method = method_of(type(client), "_make_api_call")
    return copy_of(client, {"_make_api_call": injector.intercept(method, _read, is_async=False)})


def _read(method: Method, client: Any, operation_name: str, api_params: Request) -> Call | None:
    send = partial(method, client, operation_name)
    if operation_name in ("Converse", "ConverseStream"):
        return Call(Route(_CONVERSE), api_params, send)
    counted = get(api_params.get("input"), "converse")
    if operation_name != "CountTokens" or not isinstance(counted, dict):
        return None

    def send_nested(request: Request) -> Any:
        return send({"modelId": request.pop("modelId"), "input": {"converse": request}})

    request = {**counted, "modelId": api_params.get("modelId")}
    return Call(Route(_CONVERSE, only_counts=True), request, send_nested)
