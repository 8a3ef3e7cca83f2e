"""Conversations that change subject often, are trimmed, or go through tools."""

import pytest
from support import (
    DOCKER,
    GIT,
    SQL,
    assistant,
    every_api,
    in_order,
    request_of,
    three_skills,
    times,
    tool_round,
    user,
)

from promptkit import Agent, Kit, Skill

SECTIONS = "".join(f"\n\n## Part {n}\n{'word ' * 60}" for n in range(40))
TOPICS = [
    Skill(f"s{n}", "Covers it.", f"BODY-{n}.{SECTIONS}", triggers=[f"topic {n}"]) for n in range(60)
]
BILLING = Agent(
    "billing", "Handles refunds and invoices.", "BILLING-VOICE", tools=["Read"], skills=["git"]
)
POET = Agent("poet", "Writes sonnets and other verse.", "POET-VOICE")
REFUND, SONNET = "I want a refund for this invoice", "write a sonnet, in verse"


class Talk:
    """Sends a conversation turn by turn, and notes each turn that changed earlier bytes."""

    def __init__(self, skills, agents=None, api="chat", options=None, keep=None, **settings):
        self.records, self.history, self.broke, self._before = [], [], [], []
        self.kit = Kit.load(skills, agents, observers=[self.records.append], **settings)
        self.api, self.options, self.keep = api, options or {}, keep or (lambda history: history)

    def send(self, *messages):
        self.history += messages
        self.request = request_of(self.api, self.keep(self.history))
        self.sent = self.kit.prepare(self.request, self.api, **self.options)
        order = in_order(self.sent)
        if order[: len(self._before)] != self._before:
            self.broke.append(len(self.records))
        self._before = order
        return order[-1]

    def say(self, text, reply="Done."):
        last = self.send(user(text))
        self.history.append(assistant(reply))
        return last


def test_the_fiftieth_subject_is_still_named_inside_the_cap_with_one_warning(caplog):
    talk = Talk(TOPICS, top_k=1)
    for number in range(50):
        talk.say(f"topic {number}")
        assert talk.records[-1].added == (f"s{number}",)
    assert (talk.broke, times("Skill: s49", talk.sent)) == ([], 1)
    assert talk.records[-1].tokens <= 24_000
    assert caplog.text.count("later ones are shortened") == 1


def test_a_command_arrives_when_the_cap_is_full():
    talk = Talk(TOPICS, conversation_budget=300)
    for number in range(12):
        talk.say(f"topic {number}")
    assert talk.records[-1].added == ()
    assert times("BODY-40.", talk.say("/s40")) == 1
    assert times("BODY-40.", talk.say("/s40")) == 0


def test_a_command_brings_the_rest_of_a_shortened_skill():
    talk = Talk(TOPICS, top_k=1)
    for number in range(8):
        talk.say(f"topic {number}")
    assert talk.records[-1].reductions["s7"] == "sections"
    assert times("## Part", talk.say("/s7")) == 40


def test_idle_skills_go_together_and_rarely_and_can_come_back():
    policy = Skill("policy", "Rules.", "POLICY", always=True)
    talk = Talk([*TOPICS, policy], top_k=1, forget_after=10)
    for number in range(35):
        talk.say("topic 0" if number % 5 == 0 else f"topic {number}")
    assert 1 <= len(talk.broke) <= 3
    assert [times(mark, talk.sent) for mark in ("POLICY", "BODY-0.", "BODY-1.", "BODY-34.")] == [
        1,
        1,
        0,
        1,
    ]
    assert talk.sent == Talk([*TOPICS, policy], top_k=1, forget_after=10).kit.prepare(talk.request)
    assert times("BODY-1.", talk.say("topic 1")) == 1


def test_follow_ups_keep_their_subjects_skill():
    talk = Talk(three_skills(), forget_after=2)
    for text in (SQL, *["go on"] * 6):
        talk.say(text)
    assert (talk.broke, times("SQL-BODY", talk.sent)) == ([], 1)


@every_api
def test_a_later_turn_chooses_the_agent_with_its_pins_and_keeps_it(api):
    talk = Talk(three_skills(), [BILLING, POET], api)
    talk.say("Hi")
    assert [times(mark, talk.say(REFUND)) for mark in ("BILLING-VOICE", "BILLING-VOICE")] == [1, 0]
    talk.say(SONNET)
    assert [times(mark, talk.sent) for mark in ("GIT-BODY", "POET-VOICE")] == [1, 0]
    assert (talk.broke, talk.records[-1].agent) == ([], "billing")
    assert talk.kit.prepare(talk.sent, api) == talk.sent


def test_a_later_agent_limits_the_tools():
    tools = [{"name": "Read"}, {"name": "Write"}]
    request = {"messages": [user("Hi"), assistant(), user(REFUND)], "tools": tools}
    assert Kit.load(agents=BILLING).prepare(request, "anthropic", tools={})["tools"] == tools[:1]


def test_no_agent_comes_later_when_none_is_wanted():
    talk = Talk(None, BILLING, options={"agent": False})
    talk.say("Hi")
    assert talk.say(REFUND) == user(REFUND)


def test_a_clear_change_of_subject_may_switch_the_agent_and_back():
    talk = Talk(three_skills(), [BILLING, POET], switch_agent=True)
    for text in (REFUND, "yes please", SONNET, "a bit shorter", REFUND):
        last = talk.say(text)
    assert [r.agent for r in talk.records] == ["billing", "billing", "poet", "poet", "billing"]
    assert (talk.broke, times("BILLING-VOICE", last), times("GIT-BODY", talk.sent)) == ([], 1, 1)


TRIMS = {
    "a sliding window": lambda history: history[-5:],
    "a window that opens with a reply": lambda history: history[-4:],
    "chunks": lambda history: history[max(len(history) - 3, 0) // 8 * 8 :],
    "the middle": lambda history: history[:2] + history[2:][-5:],
    "a summary": lambda history: (
        history if len(history) < 4 else [assistant("So far."), history[-1]]
    ),
}


@every_api
@pytest.mark.parametrize("trim", TRIMS)
def test_trimming_keeps_the_agent_the_system_prompt_and_the_subject(api, trim):
    options, systems = {"conversation": "c"}, set()
    talk = Talk(three_skills(), [BILLING, POET], api, options, TRIMS[trim])
    script = [(REFUND, "GIT"), (SONNET, "GIT"), (SQL, "SQL"), *[("go on", "SQL")] * 5]
    script += [(DOCKER, "DOCKER"), (SONNET, "DOCKER"), (SQL, "SQL"), ("yes", "SQL")]
    for number, (text, needed) in enumerate(script):
        talk.say(text, f"Answer {number}.")
        systems.add(str(in_order(talk.sent)[0]))
        assert times(f"{needed}-BODY", talk.sent) == 1, number
    assert (len(systems), {record.agent for record in talk.records}) == (1, {"billing"})


def test_a_later_agent_is_sent_again_when_its_turn_is_trimmed():
    talk = Talk(None, BILLING, options={"conversation": "c"}, keep=lambda history: history[-3:])
    talk.say("Hi")
    for number, text in enumerate([REFUND, "go on", "and then", "ok"]):
        talk.say(text, f"Answer {number}.")
        assert times("BILLING-VOICE", talk.sent) == 1


def test_an_id_that_is_used_again_starts_afresh():
    kit = Kit.load(None, [BILLING, POET])
    for text, voice in ((REFUND, "BILLING-VOICE"), (SONNET, "POET-VOICE")):
        sent = kit.prepare({"messages": [assistant("Hello!"), user(text)]}, conversation="c")
        assert times(voice, sent) == times("-VOICE", sent) == 1


HANDOFF = Skill("handoff", "Hand the customer over to a human agent.", "HANDOFF-BODY")
OFFER = "I cannot undo that git commit. Shall I hand you to a human?"


@every_api
@pytest.mark.parametrize(
    "yes", ["ok", "Yes please!", "sure, do it", "sí", "はい、お願いします", "👍"]
)
def test_a_yes_takes_its_subject_from_the_offer(api, yes):
    talk = Talk([*three_skills(), HANDOFF], api=api)
    talk.say(SQL, OFFER)
    talk.say(yes)
    assert (talk.records[-1].added, talk.broke) == (("handoff",), [])


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (OFFER, "no thanks"),
        (OFFER, "ok, no"),
        (OFFER, "thanks"),
        (OFFER, "ok, but what about lunch"),
        ("Yesterday we had to hand a customer to a human.", "ok"),
        ("/handoff\nGood?", "ok"),
    ],
)
def test_other_replies_and_other_answers_bring_nothing(answer, reply):
    manual = Skill("handoff", "x", disable_model_invocation=True)
    talk = Talk([*three_skills(), manual if "/" in answer else HANDOFF])
    talk.say(SQL, answer)
    assert talk.say(reply) == user(reply)


def test_a_rewritten_prompt_follows_an_accepted_offer():
    talk = Talk([*three_skills(), HANDOFF], options={"placement": "rewrite"})
    talk.say(SQL, OFFER)
    talk.say("ok")
    assert talk.records[-1].skills == ("handoff",)


@every_api
def test_tool_output_brings_a_skill_once_and_leaves_earlier_bytes(api):
    talk = Talk(three_skills(), api=api, match_tool_results=True)
    talk.send(user("hello"))
    assert times("-BODY", talk.send(*tool_round(api, "nothing here", call_id="a"))) == 0
    last = talk.send(*tool_round(api, f"failed: {DOCKER}", call_id="b"))
    assert (times("DOCKER-BODY", last), talk.records[-1].added) == (1, ("docker",))
    if api == "anthropic":
        assert [part["type"] for part in last["content"]] == ["tool_result", "text"]
    talk.send(*tool_round(api, DOCKER, call_id="c"))
    assert talk.records[-1].added == ()
    talk.send(assistant(), user(DOCKER))
    assert (talk.broke, times("DOCKER-BODY", talk.sent)) == ([], 1)
    assert talk.kit.prepare(talk.sent, api) == talk.sent
    assert Kit.load(three_skills(), match_tool_results=True).prepare(talk.request, api) == talk.sent


@every_api
def test_tool_output_gives_no_command_chooses_no_agent_and_meets_no_judge(api):
    asked, wipe = [], Skill("wipe", "x", "WIPE-BODY", disable_model_invocation=True)
    talk = Talk(wipe, BILLING, api, match_tool_results=True, judge=lambda *_: asked.append(1))
    talk.send(user("hello"))
    talk.send(*tool_round(api, f"/wipe {REFUND}"))
    assert (talk.sent, asked) == (talk.request, [])


def test_parallel_results_take_one_block_after_the_last():
    (call, first), (_, second) = tool_round("chat", GIT), tool_round("chat", "fine", call_id="b")
    request = {"messages": [user("hello"), call, first, second]}
    messages = Kit.load(three_skills()).prepare(request, match_tool_results=True)["messages"]
    assert [times("GIT-BODY", message) for message in messages] == [0, 0, 0, 1]


def test_tool_output_is_matched_when_the_server_holds_the_history():
    kit = Kit.load(three_skills(), match_tool_results=True)
    kit.prepare({"input": "hello"}, "responses", conversation="c")
    for number, copies in enumerate((1, 0)):
        request = {"input": tool_round("responses", GIT)[1:], "previous_response_id": f"r{number}"}
        for _retry in range(2):
            assert times("GIT-BODY", kit.prepare(request, "responses", conversation="c")) == copies
