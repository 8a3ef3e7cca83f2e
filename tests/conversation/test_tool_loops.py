"""Compactions in the middle of a tool loop, and results that can take no block."""

import pytest
from support import assistant, in_order, request_of, three_skills, times, tool_round, user

from promptkit import Agent, Kit, Skill

MIGRATIONS = Skill("migrations", "Writes migrations.", "PATH-BODY", paths=["*.sql"])
POET = Agent("poet", "Writes verse.", "POET-PROMPT", triggers=["write a sonnet"], skills=["sql"])


def compacted_round(api, call_id, summary="Summary."):
    call, result = tool_round(api, "ok", call_id=call_id)
    if api == "responses":
        return [{"type": "compaction", "encrypted_content": "x"}, call, result]
    return [assistant([{"type": "compaction", "content": summary}, *call["content"]]), result]


def in_sight(request):
    items = request.get("messages") or request["input"]
    start = max((n for n, item in enumerate(items) if times('"compaction"', item)), default=0)
    return [request.get("system"), request.get("instructions"), *items[start:]]


@pytest.mark.parametrize("api", ["anthropic", "responses"])
@pytest.mark.parametrize("placement", ["append", "user"])
def test_the_subject_the_agent_and_the_policy_outlast_each_compaction(api, placement):
    def load():
        return Kit.load(three_skills(), POET, always="docker")

    kit, history, before = load(), [user("hello"), assistant()], []
    for more in (
        [user("/git write a sonnet")],
        tool_round(api, "ok"),
        compacted_round(api, "c2"),
        tool_round(api, "ok", call_id="c3"),
        compacted_round(api, "c4"),
        [assistant(), user("yes")],
    ):
        history += more
        sent = kit.prepare(request_of(api, history), api, placement=placement)
        marks = "GIT-BODY", "SQL-BODY", "DOCKER-BODY", "POET-PROMPT"
        assert [times(mark, in_sight(sent)) for mark in marks] == [1] * 4
        assert in_order(sent)[: len(before)] == before
        assert load().prepare(request_of(api, history), api, placement=placement) == sent
        before = in_order(sent)


def test_a_compaction_that_failed_loses_nothing(kit):
    history = [user("hello"), assistant(), user("/git"), *compacted_round("anthropic", "c", None)]
    assert times("GIT-BODY", kit.prepare({"messages": history}, "anthropic")) == 1


def test_an_app_may_drop_what_precedes_the_compaction(kit):
    history = [user("/sql"), assistant(), user("/git")]
    kit.prepare({"messages": history}, "anthropic", conversation="c")
    sent = kit.prepare(
        {"messages": compacted_round("anthropic", "c")}, "anthropic", conversation="c"
    )
    assert (times("SQL-BODY", sent["system"]), times("GIT-BODY", sent["messages"])) == (1, 1)


def waited_for(kind):
    api = "responses" if kind == "program" else "anthropic"
    call, result = tool_round(api, '{"lines": 4}', arguments={"path": "a.sql"})
    caller = {"caller": {"type": kind}}
    if api == "responses":
        return api, [call | caller, result | caller]
    if kind == "server_tool_use":
        return api, [assistant([{"type": kind, "id": "s1"}, *call["content"]]), result]
    return api, [assistant([call["content"][0] | caller]), result]


@pytest.mark.parametrize("kind", ["program", "code_execution_20260120", "server_tool_use"])
def test_results_that_a_server_waits_for_go_unchanged_and_their_skill_comes_next(kind):
    kit, (api, sealed) = Kit.load(MIGRATIONS), waited_for(kind)
    request = request_of(api, [user("count them"), *sealed])
    assert kit.prepare(request, api, match_tool_results=True) == request
    for more in (tool_round(api, "ok", call_id="c2"), [assistant(), user("thanks")]):
        sent = in_order(kit.prepare(request_of(api, [user("count them"), *sealed, *more]), api))
        assert (times("PATH-BODY", sent[-1]), times("PATH-BODY", sent)) == (1, 1)
