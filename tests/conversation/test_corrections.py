"""An edit reaches running conversations, and leaves their earlier bytes alone."""

import pytest
from support import (
    SQL,
    assistant,
    every_api,
    in_order,
    request_of,
    times,
    tool_round,
    user,
    write_agent,
    write_skill,
)

from promptkit import Kit

NOTICE = "replaces the earlier text"


class Chat:
    def __init__(self, kit, api="chat", **options):
        self.kit, self.api, self.options, self.history, self.sent = kit, api, options, [], []

    def send(self, *messages):
        """What the request adds to the last one, which must be its beginning."""
        self.history += messages
        earlier = self.sent
        request = request_of(self.api, self.history)
        prepared = self.kit.prepare(request, self.api, **self.options)
        assert self.kit.prepare(prepared, self.api, **self.options) == prepared
        self.sent = in_order(prepared)
        assert self.sent[: len(earlier)] == earlier
        return self.sent[len(earlier) :]


@pytest.fixture
def priced(tmp_path):
    def write(price, keys=""):
        write_skill(tmp_path / "skills", "sql", SQL, f"It costs {price}.", keys)

    write("449")
    return write


@every_api
@pytest.mark.parametrize("conversation", [None, "7"])
def test_the_new_text_comes_once_with_the_next_turn(priced, api, conversation):
    chat = Chat(Kit.load("skills"), api, conversation=conversation)
    chat.send(user(SQL))
    priced("49.50")
    chat.kit.reload()
    assert times("49.50", chat.send(*tool_round(api, "rows"))) == 0
    added = chat.send(assistant(), user("thanks"))
    assert (times("49.50", added), times(NOTICE, added)) == (1, 1)
    assert times("49.50", chat.send(assistant(), user(SQL))) == 0


def test_an_edit_that_is_undone_is_corrected_again(priced):
    chat = Chat(Kit.load("skills"))
    chat.send(user(SQL))
    for price in ("49.50", "449"):
        priced(price)
        chat.kit.reload()
        assert times(f"costs {price}", chat.send(assistant(), user("go on"))) == 1


def test_an_edit_to_the_frontmatter_sends_nothing(priced):
    chat = Chat(Kit.load("skills"))
    chat.send(user(SQL))
    priced("449", "tags: [data]")
    chat.kit.reload()
    assert chat.send(assistant(), user("go on")) == [assistant(), user("go on")]


def test_a_correction_arrives_although_the_conversations_budget_is_spent(priced):
    kit = Kit.load("skills")
    chat = Chat(Kit.load("skills", conversation_budget=kit.build(SQL).tokens))
    chat.send(user(SQL))
    priced("49.50")
    chat.kit.reload()
    assert times("49.50", chat.send(assistant(), user("go on"))) == 1


def test_a_skill_that_the_model_loaded_is_corrected(priced):
    chat = Chat(Kit.load("skills"))
    chat.send(user("hello"))
    chat.send(*tool_round("chat", "It costs 449.", "load_skill", {"name": "sql"}))
    priced("49.50")
    chat.kit.reload()
    assert times("49.50", chat.send(assistant(), user("go on"))) == 1


def test_history_that_the_server_holds_is_corrected(priced):
    kit = Kit.load("skills")
    kit.prepare({"input": SQL}, "responses", conversation="7")
    priced("49.50")
    kit.reload()
    counts = []
    for number in (1, 2):
        request = {"input": "go on", "previous_response_id": f"resp_{number}"}
        counts.append(times("49.50", kit.prepare(request, "responses", conversation="7")))
    assert counts == [1, 0]


def test_an_agents_new_prompt_and_tools_take_effect(tmp_path):
    write_agent(tmp_path, "dba", body="OLD-PROMPT")
    kit, tools = Kit.load(agents=tmp_path), [{"name": "read"}, {"name": "drop"}]
    history = [user(SQL)]
    kit.prepare({"messages": history, "tools": tools}, "anthropic", agent="dba")
    write_agent(tmp_path, "dba", body="NEW-PROMPT", keys="tools: read")
    kit.reload()
    history += [assistant(), user("go on")]
    sent = kit.prepare({"messages": history, "tools": tools}, "anthropic", agent="dba")
    assert (sent["system"], sent["tools"]) == ("OLD-PROMPT", tools[:1])
    assert times("NEW-PROMPT", sent["messages"][-1]) == 1


@every_api
def test_a_new_policy_reaches_a_tool_loop(priced, tmp_path, api):
    chat = Chat(Kit.load("skills"), api)
    chat.send(user(SQL))
    write_skill(tmp_path / "skills", "rules", body="POLICY", keys="always: true")
    chat.kit.reload()
    assert times("POLICY", chat.send(*tool_round(api, "rows"))) == 1
    assert times("POLICY", chat.send(assistant(), user("go on"))) == 0


def test_a_corrected_command_keeps_its_arguments(tmp_path):
    write_skill(tmp_path, "fix", body="Fix bug $0.")
    chat = Chat(Kit.load(tmp_path))
    chat.send(user("/fix 42"))
    write_skill(tmp_path, "fix", body="Close bug $0.")
    chat.kit.reload()
    assert times("Close bug 42.", chat.send(assistant(), user("go on"))) == 1


@pytest.mark.parametrize("conversation", [None, "7"])
def test_an_app_that_starts_the_models_answer_gets_corrections_too(priced, conversation):
    kit, start = Kit.load("skills"), assistant("{")
    first = kit.prepare({"messages": [user(SQL), start]}, "anthropic", conversation=conversation)
    priced("49.50")
    kit.reload()
    history = [user(SQL), assistant("{}"), user("go on"), start]
    later = kit.prepare({"messages": history}, "anthropic", conversation=conversation)
    assert (later["system"], times("49.50", later["messages"][2])) == (first["system"], 1)
