"""What counts as a turn, what a turn may add, and when the record of earlier ones applies."""

import re

import pytest
from support import (
    DOCKER,
    SQL,
    assistant,
    three_skills,
    times,
    tool_round,
    user,
    write,
    write_skill,
)

from promptkit import Agent, Kit, Skill, SkillTools

APIS = ["chat", "responses", "anthropic"]
BLOCK = re.compile(r"=== RELEVANT SKILLS ===.*?=== END RELEVANT SKILLS ===", re.S)
TEA = "brew oolong tea"


def request_for(api, *history):
    return {"input" if api == "responses" else "messages": list(history)}


def dialogue(*texts):
    return [message for text in texts for message in (user(text), assistant())][:-1]


def tea_kit(**settings):
    tea = Skill("tea", "Brews oolong tea.", "TEA-BODY " + "steep " * 300, triggers=[TEA])
    agents = [
        Agent("brewer", "Brews oolong tea.", "BREWER-PROMPT", triggers=[TEA]),
        Agent("poet", "Writes verse.", "POET-PROMPT"),
    ]
    return Kit.load([tea, *three_skills()], agents, **settings)


def poet(prompt="POET-PROMPT", **fields):
    return Agent("poet", "Writes verse.", prompt, **fields)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({}, {"only": "sql"}, id="only"),
        pytest.param({"only": "tea"}, {"only": "sql"}, id="another only"),
        pytest.param({}, {"only": []}, id="only nothing"),
        pytest.param({}, {"exclude": "tea"}, id="exclude"),
        pytest.param({"exclude": "sql"}, {"exclude": "tea"}, id="another exclude"),
        pytest.param({"only": "tea"}, {"exclude": "tea"}, id="only becomes exclude"),
        pytest.param({}, {"top_k": 0}, id="top_k"),
        pytest.param({}, {"budget": 100}, id="budget"),
        pytest.param({}, {"agent": False}, id="no agent"),
        pytest.param({"agent": "brewer"}, {"agent": "poet"}, id="another agent"),
        pytest.param({"agent": poet()}, {"agent": poet("EDITED")}, id="an agent's prompt"),
        pytest.param({"agent": poet()}, {"agent": poet(skills=["git"])}, id="an agent's skills"),
    ],
)
def test_a_changed_option_applies_to_the_whole_history(before, after):
    # With a cap of its own, so that the default one does not change along with `budget`.
    kit, fresh = tea_kit(conversation_budget=20_000), tea_kit(conversation_budget=20_000)
    request = {"messages": dialogue(TEA, "/sql")}
    first = kit.prepare(request, **before)
    assert kit.prepare(request, **after) == fresh.prepare(request, **after) != first
    assert kit.prepare(request, **before) == first


@pytest.mark.parametrize("tool", ["load_skill", "read_skill_file"])
def test_a_skill_tool_is_named_only_while_it_is_offered(tmp_path, tool):
    write_skill(tmp_path / "skills", "huge", body="word " * 5000)
    write(write_skill(tmp_path / "skills", "bundle").with_name("notes.md"), "Notes.")
    kit = Kit.load("skills", budget=1000)
    offered = [each for each in SkillTools(kit).schemas("chat") if each["function"]["name"] == tool]
    for tools in ([], offered, []):
        prepared = kit.prepare({"messages": dialogue("/huge", "/bundle"), "tools": tools})
        assert bool(times(tool, prepared["messages"])) == bool(tools)


def test_trimmed_histories_with_different_summaries_get_their_own_skills():
    kit, rest = tea_kit(), dialogue("yes", "go on")
    assert times("TEA-BODY", kit.prepare({"messages": [assistant(TEA), *rest]})) == 1
    assert times("TEA-BODY", kit.prepare({"messages": [assistant("Hello."), *rest]})) == 0


def test_the_same_words_continue_the_response_that_they_name(kit):
    for name in ("sql", "git"):
        opening = kit.prepare({"input": f"/{name}"}, "responses", conversation=f"resp_{name}")
        follow = kit.prepare({"input": "yes", "previous_response_id": f"resp_{name}"}, "responses")
        assert follow["instructions"] == opening["instructions"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("said", ["/deploy production", "\n /deploy", "//deploy", "/ /deploy"])
def test_only_the_user_can_give_a_command(api, said):
    kit = Kit.load(Skill("deploy", "Ships.", "DEPLOY-BODY", disable_model_invocation=True))
    assert times("DEPLOY-BODY", kit.prepare(request_for(api, user("/deploy")), api)) == 1
    for history in ([assistant(said), user("yes")], [user("hello"), assistant(said), user("yes")]):
        assert times("DEPLOY-BODY", kit.prepare(request_for(api, *history), api)) == 0


@pytest.mark.parametrize("api", APIS)
def test_a_command_with_new_arguments_is_sent_again(api):
    kit = Kit.load(Skill("fix", "Fixes a bug.", "Close ticket $ARGUMENTS now."))
    request = request_for(api, *dialogue("/fix 41", "/fix 42"))
    prepared = kit.prepare(request, api)
    assert (times("Close ticket 41", prepared), times("Close ticket 42", prepared)) == (1, 1)
    [key] = request
    assert times("Close ticket 42", prepared[key][-1]) == 1


@pytest.mark.parametrize(
    ("body", "again"), [("FIX-BODY", "/fix 42"), ("FIX-BODY $ARGUMENTS", "/fix")]
)
def test_a_command_that_fills_nothing_in_is_not_sent_again(body, again):
    kit = Kit.load(Skill("fix", "Fixes a bug.", body))
    assert times("FIX-BODY", kit.prepare({"messages": dialogue("/fix 41", again)})) == 1


@pytest.mark.parametrize(
    ("settings", "options"), [({"budget": 500}, {}), ({}, {"budget": 500})], ids=["kit", "call"]
)
def test_a_conversation_is_capped_at_three_budgets_by_default(settings, options):
    skills = [Skill(f"s{n}", "x", "word " * 200, triggers=[f"topic {n}"]) for n in range(90)]
    kit = Kit.load(skills, count_tokens=lambda text: len(text.split()), **settings)
    history = dialogue(*(skill.triggers[0] for skill in skills))
    messages = kit.prepare({"messages": history}, **options)["messages"]
    blocks = [block for message in messages for block in BLOCK.findall(message["content"])]
    assert 1400 < sum(len(block.split()) for block in blocks) <= 1500


@pytest.fixture
def edit(tmp_path):
    """A kit with one skill, and a function that changes the skill's text and reloads."""
    write_skill(tmp_path / "skills", "notes", body="OLD-BODY")
    kit = Kit.load("skills")

    def change():
        write_skill(tmp_path / "skills", "notes", body="EDITED-BODY")
        kit.reload()

    return kit, change


def reply(api, kind, mark):
    if kind == "tool call":
        return tool_round(api, "ok", call_id=f"call_{mark}")
    text = f"Answer {mark}."
    part = {"type": "output_text" if api == "responses" else "text", "text": text}
    return [assistant(text if kind == "text" else [part])]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("kind", ["text", "parts", "tool call"])
def test_replies_tell_apart_conversations_in_which_the_user_says_the_same(edit, api, kind):
    kit, change = edit
    early, late = ([user("/notes"), *reply(api, kind, mark), user("yes")] for mark in "ab")

    def sent(*history):
        return kit.prepare(request_for(api, *history), api)

    assert times("OLD-BODY", sent(early[0])) == times("OLD-BODY", sent(*early)) == 1
    change()
    assert times("EDITED-BODY", sent(late[0])) == times("EDITED-BODY", sent(*late)) == 1
    assert times("OLD-BODY", sent(*early, assistant(), user("go on"))) == 1
    assert times("EDITED-BODY", sent(*late, assistant(), user("go on"))) == 1


def test_an_id_tells_apart_conversations_that_are_the_same_throughout(edit):
    kit, change = edit
    kit.prepare({"messages": dialogue("/notes")}, conversation="early")
    change()
    kit.prepare({"messages": dialogue("/notes")}, conversation="late")
    request = {"messages": dialogue("/notes", "yes")}
    assert times("OLD-BODY", kit.prepare(request, conversation="early")) == 1
    assert times("EDITED-BODY", kit.prepare(request, conversation="late")) == 1


@pytest.mark.parametrize("api", APIS)
def test_a_tool_loop_stays_on_the_users_turn(api):
    records = []
    kit = tea_kit(observers=[records.append])
    kit.prepare(request_for(api, user("/sql"), *tool_round(api, TEA)), api)
    [record] = records
    assert (record.query, record.skills, record.added) == ("/sql", ("sql",), ())


@pytest.mark.parametrize("api", APIS)
def test_a_tool_result_does_not_open_a_trimmed_history(api):
    request = request_for(api, *tool_round(api, "ok"), assistant(), user(TEA))
    prepared = tea_kit().prepare(request, api)
    assert (times("BREWER-PROMPT", prepared), times("TEA-BODY", prepared)) == (1, 1)
    [key] = request
    assert prepared[key][-4:] == request[key]


def test_words_beside_a_tool_result_are_a_turn(kit):
    call, result = tool_round("anthropic", "ok")
    result["content"].append({"type": "text", "text": "/git"})
    prepared = kit.prepare({"messages": [user("hello"), call, result]}, "anthropic")
    assert times("GIT-BODY", prepared["messages"][-1]) == 1


def test_a_new_conversation_behind_a_fixed_example_gets_the_files_as_they_are(tmp_path):
    path = write_skill(tmp_path / "skills", "sql", SQL, "OLD-BODY")
    kit = Kit.load("skills")
    request = {"messages": [user(SQL), assistant("An example answer."), user("hello")]}
    assert times("OLD-BODY", kit.prepare(request)) == 1
    write_skill(tmp_path / "skills", "sql", SQL, "NEW-BODY")
    kit.reload()
    assert times("NEW-BODY", kit.prepare(request)) == 1
    path.unlink()
    kit.reload()
    assert kit.prepare(request) == request


@pytest.mark.parametrize(
    ("result", "count"), [("Error codes: look {them} up.", 0), ("Error: it is not there.", 1)]
)
def test_a_skill_that_starts_with_the_word_error_counts_as_loaded(result, count):
    kit = Kit.load(Skill("codes", "Explains error codes.", "Error codes: look {them} up."))
    loading = tool_round("chat", result, "load_skill", {"name": "codes"})
    sent = kit.prepare({"messages": [user("hello"), *loading, assistant(), user("/codes")]})
    assert times("look {them} up", sent["messages"][-1]) == count


@pytest.mark.parametrize(("tool", "count"), [("upload_skill", 1), ("mcp__kit__load_skill", 0)])
def test_only_the_skill_tools_own_results_go_unmatched(kit, tool, count):
    request = {"messages": [user("hello"), *tool_round("chat", DOCKER, tool)]}
    assert times("DOCKER-BODY", kit.prepare(request, match_tool_results=True)) == count
