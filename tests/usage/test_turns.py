"""What a usage record says about how matching fared on the user's turn."""

import pytest
from support import DOCKER, SQL, assistant, request_of, three_skills, tool_round, user

from promptkit import Kit, Skill, pipeline
from promptkit.matching.matcher import Matcher

ZEPPELIN = "my zeppelin leaks"
BILLS = [
    Skill("refunds", "Refund a payment for an order."),
    Skill("staff", "Refund a payment to staff.", tags=["internal"], when={"role": "staff"}),
    Skill("shipping", "Track the parcel of an order."),
]


@pytest.fixture
def seen():
    return []


def test_an_observer_costs_no_second_selection(seen, monkeypatch):
    calls, select = [], Matcher.select
    monkeypatch.setattr(Matcher, "select", lambda *a, **k: calls.append(1) or select(*a, **k))
    Kit.load(BILLS, top_k=2, observers=[seen.append]).build("refund my order", eagerness=0)
    assert seen[0].rejected and len(calls) == 1


def test_the_best_rejected_skill_comes_with_its_confidence(seen):
    kit = Kit.load(BILLS, top_k=1, observers=[seen.append])
    kit.build(query := "refund the payment for my order")
    second = kit.skills.rank(query)[1]
    assert (seen[0].matched, seen[0].rejected) == (("refunds",), "shipping")
    assert seen[0].rejected_confidence == pytest.approx(second.confidence, abs=1e-4)


@pytest.mark.parametrize(
    "limits",
    [
        {"context": {"role": "guest"}},
        {"context": {"role": "staff"}, "exclude": "tag:internal"},
        {"context": {"role": "staff"}, "only": ["refunds", "shipping"]},
    ],
)
def test_a_hidden_skill_is_never_the_rejected_one(seen, limits):
    kit, query = Kit.load(BILLS, top_k=0, observers=[seen.append]), "refund a payment to staff"
    kit.build(query, context={"role": "staff"})
    kit.build(query, **limits)
    kit.view(**limits).build(query)
    for _ in range(2):
        kit.prepare({"messages": [user(query)]}, **limits)
    assert [usage.rejected for usage in seen] == ["staff", *["refunds"] * 4]


@pytest.mark.parametrize("placement", ["append", "rewrite", "user"])
def test_each_turn_is_reported_by_its_own_words_however_often_it_is_sent(seen, placement):
    kit, history = Kit.load(three_skills(), observers=[seen.append]), []
    for text in (SQL, "how long does that take?", ZEPPELIN, "thanks", DOCKER):
        history.append(user(text))
        for _ in range(2):
            kit.prepare({"messages": history}, placement=placement)
        history.append(assistant())
    outcomes = [(usage.matched, usage.unsure) for usage in seen]
    expected = [(("sql",), False), ((), False), ((), True), ((), False), (("docker",), False)]
    assert outcomes[::2] == outcomes[1::2] == expected


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini", "converse"])
def test_a_tool_loop_is_no_new_turn(seen, api):
    kit = Kit.load(three_skills(), observers=[seen.append])
    kit.prepare(request_of(api, [user(ZEPPELIN)]), api)
    kit.prepare(request_of(api, [user(ZEPPELIN), *tool_round(api, "rows")]), api)
    assert [(usage.is_new_turn, usage.unsure) for usage in seen] == [(True, True), (False, False)]


def test_a_verdict_is_reported_without_asking_the_judge_again(seen):
    asked = []

    def judge(query, candidates):
        asked.append(query)
        return "git"

    kit = Kit.load(three_skills(), observers=[seen.append], judge=judge)
    for _ in range(2):
        kit.prepare({"messages": [user(ZEPPELIN)]})
    assert [(usage.matched, usage.unsure) for usage in seen] == [(("git",), True)] * 2
    assert asked == [ZEPPELIN]


def test_none_of_this_is_worked_out_without_observers(kit, monkeypatch):
    monkeypatch.delattr(pipeline, "with_turn")
    assert kit.build(SQL).skills
    assert len(kit.prepare({"messages": [user(SQL)]})["messages"]) == 2
