"""The fallback over the turns of a conversation."""

import pytest
from support import DOCKER, GIT, SQL, assistant, three_skills, times, tool_round, user, write_skill

from promptkit import Kit, Skill

VAGUE, VAGUER = "my zeppelin leaks", "the gondola wobbles"


def kit_with(*more, **settings):
    return Kit.load([*three_skills(), *more], **{"fallback": "*"} | settings)


def talk(kit, *texts, **options):
    """The request after each of the user's messages."""
    history, requests = [], []
    for text in texts:
        history.append(user(text))
        requests.append(kit.prepare({"messages": history}, **options))
        history.append(assistant())
    return requests


def test_nothing_is_sent_twice_and_a_replay_gives_the_same_bytes():
    texts = SQL, VAGUE, GIT, "thanks", VAGUER
    first, second, *_, last = talk(kit_with(), *texts)
    assert (times("-BODY", first), times("-BODY", second), times("-BODY", last)) == (1, 3, 3)
    assert last["messages"][:4] == second["messages"]
    history = [message for text in texts for message in (user(text), assistant())][:-1]
    assert kit_with().prepare({"messages": history}) == last


@pytest.mark.parametrize("placement", ["append", "rewrite"])
@pytest.mark.parametrize("text", ["yes", "how long does that take?"])
def test_a_turn_that_goes_on_with_the_subject_gets_none(text, placement):
    assert times("-BODY", talk(kit_with(), SQL, text, placement=placement)[-1]) == 1


def test_a_faint_match_for_the_conversations_subject_gets_none():
    assert times("-BODY", talk(kit_with(), SQL, "and for my zeppelin's index?")[-1]) == 1


def test_a_rewritten_prompt_has_the_topic_and_the_newest_fallback():
    kit = kit_with(fallback="git")
    requests = talk(kit, VAGUE, "ok", SQL, VAGUE, "ok", DOCKER, placement="rewrite")
    assert [times("GIT-BODY", each) for each in requests] == [1, 1, 0, 1, 1, 0]
    assert [times("SQL-BODY", each) for each in requests] == [0, 0, 1, 1, 1, 0]


def test_a_greeting_from_the_model_does_not_cost_the_fallback():
    request = {"messages": [assistant("Hello! How can I help?"), user(VAGUE)]}
    assert times("-BODY", kit_with().prepare(request)) == 3


def test_a_tools_result_gets_none():
    request = {"messages": [user(SQL), *tool_round("chat", VAGUE)]}
    assert times("-BODY", kit_with(match_tool_results=True).prepare(request)) == 1


def test_a_later_subject_still_has_room(caplog):
    fillers = [Skill(f"filler{n}", "Pads.", "Pad it out. " * 20) for n in range(30)]
    valves = Skill("valves", "Service a boiler valve.", "Check the valve. " * 80 + "VALVES-END")
    records = []
    kit = kit_with(*fillers, valves, budget=500, observers=[records.append])
    *_, last = talk(kit, VAGUE, VAGUER, VAGUE, VAGUER, "service my boiler valve")
    assert 500 < records[3].tokens <= 750 and records[3].reductions["valves"] == "dropped"
    assert times("VALVES-END", last) == 1 and "valves" not in records[4].fallback
    assert not caplog.records


def test_a_fallback_skill_does_not_keep_out_a_later_match():
    twin = Skill("podman", "Write a Dockerfile and shrink a Docker image.", "PODMAN-BODY")
    assert times("DOCKER-BODY", talk(kit_with(twin, fallback="podman"), VAGUE, DOCKER)[-1]) == 1


def test_it_is_forgotten_once_no_recent_turn_needs_it():
    valves = Skill("valves", "Boilers.", "VALVES-BODY" + " Check it." * 50)
    kit = kit_with(valves, fallback="valves", forget_after=2)
    requests = talk(kit, VAGUE, VAGUER, VAGUE, SQL, SQL, VAGUE)
    assert [times("VALVES-BODY", each) for each in requests] == [1, 1, 1, 1, 0, 1]
    assert requests[2]["messages"][0] == requests[0]["messages"][0]


def test_an_edited_fallback_skill_is_corrected(tmp_path):
    write_skill(tmp_path / "skills", "hours", body="OLD-BODY")
    kit = Kit.load("skills", fallback="*")
    kit.prepare({"messages": [user(VAGUE)]})
    write_skill(tmp_path / "skills", "hours", body="NEW-BODY " * 80)
    kit.reload()
    request = kit.prepare({"messages": [user(VAGUE), assistant(), user(VAGUER)]})
    assert (times("OLD-BODY", request), times("NEW-BODY", request)) == (1, 80)


@pytest.mark.parametrize("option", [{"fallback": "git"}, {"always": "git"}])
def test_people_with_the_same_words_and_other_options_share_no_record(option, kit):
    assert times("GIT-BODY", talk(kit, VAGUE, **option)[-1]) == 1
    assert times("GIT-BODY", kit.prepare({"messages": [user(VAGUE), assistant(), user("ok")]})) == 0


def test_a_doubtful_match_for_the_conversations_subject_gets_none():
    twin = Skill("podman", "Write a Dockerfile and shrink a Docker image.", "PODMAN-BODY")
    assert times("GIT-BODY", talk(kit_with(twin), "/sql", "shrink the image")[-1]) == 1
    assert times("GIT-BODY", talk(kit_with(twin), "/docker", "shrink the image")[-1]) == 0
