"""`wrap`, for google-genai.

`models`, `chats` and `aio` send each model call through one of four undocumented methods of the
client's `_api_client`, once for each round of automatic function calling. `interactions` sends a
finished HTTP request through a method of its own, once for each hop of a long answer.
"""

import copy
import json
from collections.abc import AsyncIterator, Iterator
from functools import cached_property, partial
from typing import Any

from google.genai import _common, types

from promptkit.errors import ConfigError
from promptkit.formats import route_for
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.integrations.follow import Follower, follow_http, json_in
from promptkit.integrations.intercept import Call, Injector, Method
from promptkit.integrations.wrap.stand_ins import StandIn, copy_of, method_of
from promptkit.pipeline import Prepared


def wrapped(client: Any, injector: Injector) -> Any:
    api = client._api_client
    read = partial(_read, api)
    methods = {
        name: injector.intercept(method_of(api, name), read, is_async=name.startswith("async"))
        for name in ("request", "request_streamed", "async_request", "async_request_streamed")
    }
    # The client closes its connections when it is collected, and `models` may outlive the copy.
    stand_in = StandIn(api, {**methods, "_promptkit_owner": client})
    copied = _copy(client, stand_in, injector, "do_request")
    copied._aio = _copy(client._aio, stand_in, injector, "do_request_async")
    return copied


def _copy(client: Any, api: StandIn, injector: Injector, sender: str) -> Any:
    # Made on first use, as the SDK's own is, since it takes a second to import.
    def interactions(_: Any) -> Any:
        if not hasattr(client.interactions, sender):
            raise ConfigError("Upgrade google-genai. Its interactions would get no skills.")
        resource = type(client.interactions)(api)
        send, is_async = getattr(resource, sender), sender.endswith("async")
        setattr(resource, sender, injector.intercept(send, _read_interaction, is_async=is_async))
        return resource

    copied = copy_of(client, {"interactions": cached_property(interactions)})
    copied._models = type(client._models)(api)
    return copied


def _read_interaction(method: Method, *, request: Any, **named: Any) -> Call | None:
    if not (route := route_for(request.method, request.url.path)):
        return None

    def send(body: Request) -> Any:
        headers = request.headers.copy()
        del headers["content-length"]
        same = {"headers": headers, "extensions": request.extensions}
        changed = type(request)(request.method, request.url, content=json.dumps(body), **same)
        return method(request=changed, **named)

    return Call(route, json.loads(request.content), send, follow_http, lambda r: json_in(r.content))


def _read(
    api: Any,
    method: Method,
    http_method: str,
    path: str,
    request_dict: Request,
    http_options: Any = None,
) -> Call | None:
    if not (route := route_for(http_method, path)):
        return None
    extra_body = get(http_options, "extra_body")
    if extra_body is None:
        extra_body = get(api._http_options, "extra_body")
    if extra_body:
        # The SDK lays `extra_body` over the request later, which would undo our changes.
        request_dict = copy.deepcopy(request_dict)
        _common.recursive_dict_update(request_dict, extra_body)
        http_options = types.HttpOptions.model_validate(http_options or {})
        http_options = http_options.model_copy(update={"extra_body": {}})

    def send(request: Request) -> Any:
        # A model that an agent has chosen belongs in the path.
        is_chosen = "model" in request and "model" not in request_dict
        new_path = _with_model(path, request.pop("model")) if is_chosen else path
        return method(http_method, new_path, request, http_options)

    return Call(route, request_dict, send, _watch, _parse)


def _watch(result: Any, prepared: Prepared) -> Any:
    follower = Follower(prepared, lambda chunk: prepared.form.response_id(_parse(chunk)))
    if isinstance(result, AsyncIterator):
        return follower.through_async(result)
    return follower.through(result) if isinstance(result, Iterator) else None


def _parse(result: Any) -> Any:
    return json_in(get(result, "body"))


def _with_model(path: str, model: str) -> str:
    """A path ends in "models/NAME:operation"."""
    folder, _, last = path.rpartition("/")
    return f"{folder}/{model.removeprefix('models/')}:{last.partition(':')[2]}"
