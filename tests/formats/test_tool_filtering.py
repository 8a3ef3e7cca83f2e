"""Which of a request's tools an agent keeps, and what becomes of the settings that name them."""

import pytest
from support import user

from promptkit import Agent, Kit, SkillTools

APIS = ["chat", "responses", "anthropic"]


def chat_tool(kind):
    return lambda name: {"type": kind, kind: {"name": name}}


def flat_tool(kind):
    return lambda name: {"type": kind, "name": name}


# In each API a tool and the `tool_choice` that forces it can be written alike.
every_shape = pytest.mark.parametrize(
    ("api", "tool"),
    [
        pytest.param("chat", chat_tool("function"), id="chat function"),
        pytest.param("chat", chat_tool("custom"), id="chat custom"),
        pytest.param("responses", flat_tool("function"), id="responses function"),
        pytest.param("responses", flat_tool("custom"), id="responses custom"),
        pytest.param("anthropic", flat_tool("tool"), id="anthropic"),
    ],
)


def narrowed(api, allowed, **keys):
    request = {"input" if api == "responses" else "messages": [user("hello")], **keys}
    agent = Agent("clerk", "Files papers.", "You file papers.", tools=allowed)
    return Kit.load().prepare(request, api, agent=agent, tools={})


@every_shape
def test_a_forced_tool_that_is_kept_stays_forced(api, tool):
    prepared = narrowed(
        api, ["look"], tools=[tool("erase"), tool("look")], tool_choice=tool("look")
    )
    assert (prepared["tools"], prepared["tool_choice"]) == ([tool("look")], tool("look"))


@every_shape
def test_a_forced_tool_that_is_removed_is_no_longer_forced(api, tool):
    offered = [tool("erase"), tool("look")]
    prepared = narrowed(api, ["look"], tools=offered, tool_choice=tool("erase"))
    assert prepared["tools"] == [tool("look")]
    assert "tool_choice" not in prepared


@every_shape
def test_settings_for_all_tools_go_only_with_the_last_tool(api, tool):
    settings = {"tool_choice": {"type": "any"} if api == "anthropic" else "required"}
    settings["parallel_tool_calls"] = False
    offered = [tool("erase"), tool("look")]
    some = narrowed(api, ["look"], tools=offered, **settings)
    assert {key: some[key] for key in settings} == settings
    none = narrowed(api, ["other"], tools=offered, **settings)
    assert not none.keys() & {"tools", *settings}


def test_a_hosted_tool_goes_by_its_type_and_an_mcp_server_by_its_label():
    search, interpreter = {"type": "web_search"}, {"type": "code_interpreter"}
    wiki, billing = ({"type": "mcp", "server_label": label} for label in ("wiki", "billing"))
    offered = [search, interpreter, wiki, billing]
    assert narrowed("responses", ["web_search", "wiki"], tools=offered)["tools"] == [search, wiki]


@pytest.mark.parametrize("api", APIS)
def test_the_skill_tools_are_kept_for_any_agent(kit, api):
    schemas = SkillTools(kit).schemas(api)
    assert narrowed(api, ["look"], tools=[{"name": "erase"}, *schemas])["tools"] == schemas


@pytest.mark.parametrize(
    "hosted", [{"type": "file_search"}, {"type": "mcp", "server_label": "wiki"}]
)
def test_a_forced_hosted_tool_goes_with_the_tool(hosted):
    look = flat_tool("function")("look")
    prepared = narrowed("responses", ["look"], tools=[look, hosted], tool_choice=hosted)
    assert prepared["tools"] == [look]
    assert "tool_choice" not in prepared


def test_a_forced_tool_of_a_kept_mcp_server_stays_forced():
    server, erase = {"type": "mcp", "server_label": "wiki"}, flat_tool("function")("erase")
    choice = server | {"name": "ask"}
    prepared = narrowed("responses", ["wiki"], tools=[server, erase], tool_choice=choice)
    assert prepared["tool_choice"] == choice


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_list_of_allowed_tools_is_narrowed_too(api):
    tool = (chat_tool if api == "chat" else flat_tool)("function")

    def allowing(*names):
        listed = {"mode": "required", "tools": [*map(tool, names)]}
        return {"type": "allowed_tools"} | ({"allowed_tools": listed} if api == "chat" else listed)

    def choice(*names):
        tools = [tool("look"), tool("erase")]
        return narrowed(api, ["look"], tools=tools, tool_choice=allowing(*names))["tool_choice"]

    assert choice("look", "erase") == allowing("look")
    assert choice("erase") == "none"
