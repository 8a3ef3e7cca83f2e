"""Tool loops whose history the server holds, so that only a response shows what the model did."""

import anthropic
import openai
import pytest
from google import genai
from support import three_skills, times, user, write_skill

from promptkit import Kit, SkillTools, wrap

READ = ("read", {"path": "db/0001.sql"})


def thread(url, connect, stream, **more):
    create = connect(anthropic.Anthropic(base_url=url)).beta.messages.create

    def send(number, text):
        content = text or [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]
        held = {"type": "continue", "previous_message_id": f"msg_{number}"}
        arguments = {"thread": held if number else {"type": "create"}, "stream": stream, **more}
        list(create(model="m", max_tokens=9, messages=[user(content)], **arguments))

    return send


def responses(url, connect, stream):
    create = connect(openai.OpenAI(base_url=f"{url}/v1")).responses.create

    def send(number, text):
        given = text or [{"type": "function_call_output", "call_id": "t", "output": "ok"}]
        held = {"previous_response_id": f"resp_{number}"} if number else {}
        list(create(model="m", input=given, stream=stream, **held))

    return send


def interactions(url, connect, stream):
    client = connect(genai.Client(api_key="k", vertexai=False, http_options={"base_url": url}))

    def send(number, text):
        given = text or [{"type": "function_result", "call_id": "t", "result": {"rows": 1}}]
        held = {"previous_interaction_id": f"int_{number}"} if number else {}
        list(client.interactions.create(model="m", input=given, stream=stream, **held))

    return send


@pytest.fixture
def kit(tmp_path):
    write_skill(tmp_path / "skills", "migrations", body="PATH-BODY", keys="paths: ['*.sql']")
    return Kit.load(["skills", *three_skills()])


def talk(send, *texts):
    """None stands for a tool's result."""
    for number, text in enumerate(texts):
        send(number, text)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [thread, responses, interactions])
def test_a_file_that_a_tool_reads_brings_its_skill_once(provider, kit, api, stream):
    provider.script += [[("list", {})], [READ], [READ]]
    talk(api(provider.url, lambda client: wrap(client, kit), stream), "look", None, None, None)
    assert [times("PATH-BODY", each) for each in provider.requests] == [0, 0, 1, 0]


def test_the_proxy_follows_them_too(provider, kit, serve):
    url = serve("proxy", "--upstream", provider.url)
    for api in (thread, responses, interactions):
        for stream in (False, True):
            provider.numbers, provider.script = iter((1, 2)), [[READ]]
            talk(api(url, lambda client: client, stream), "look", None)
    assert [times("PATH-BODY", each) for each in provider.requests] == [0, 1] * 6


@pytest.mark.parametrize("stream", [False, True])
def test_a_thread_that_is_compacted_gets_its_subject_again(provider, stream):
    kit, edits = Kit.load(three_skills()), {"edits": [{"type": "compact_20260112"}]}
    provider.script += ["Hi.", [READ], [("compaction", {"content": "Summary."}), READ], [READ]]
    send = thread(provider.url, lambda client: wrap(client, kit), stream, context_management=edits)
    talk(send, "hello", "/git", None, None, None)
    assert [times("GIT-BODY", each) for each in provider.requests] == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("stream", [False, True])
def test_a_thread_adds_nothing_while_a_servers_tool_waits(provider, kit, stream):
    waiting = ("server_tool_use", {"id": "s1", "name": "web_search", "input": {"query": "x"}})
    provider.script += [[waiting, READ], [("list", {})]]
    talk(thread(provider.url, lambda client: wrap(client, kit), stream), "look", None, None)
    assert [times("PATH-BODY", each) for each in provider.requests] == [0, 0, 1]


def test_a_thread_keeps_its_tools_so_that_a_fork_has_the_same_text(provider, tmp_path):
    write_skill(tmp_path / "skills", "long", body="Start." + "\n\n## Part\nMany more words." * 200)
    kit = Kit.load("skills", budget=300)
    messages = wrap(anthropic.Anthropic(), kit).beta.messages
    held = messages.thread(model="m", max_tokens=9, tools=SkillTools(kit).schemas("anthropic"))
    held.send(user("hello"))
    held.send(user("/long"))
    held.fork().send(user("go on"))
    _, [second], forked = (each["messages"] for each in provider.requests)
    assert (times("load_skill", second) > 0, forked[2]) == (True, second)
