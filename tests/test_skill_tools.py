import anthropic
import openai
import pytest
from support import SQL, starter_kit, user

from promptkit import Kit, Skill, SkillTools


def ask(tools, name, arguments):
    return tools.answer({"id": "1", "name": name, "input": arguments}, "anthropic")


def test_real_calls_are_answered_in_each_format(provider, kit):
    tools = SkillTools(kit)
    provider.script += [[("load_skill", {"name": "sql"})]] * 3
    common = {"model": "m", "messages": [user("hi")]}
    chat = openai.OpenAI().chat.completions.create(**common, tools=tools.schemas("chat"))
    items = openai.OpenAI().responses.create(
        model="m", input="hi", tools=tools.schemas("responses")
    )
    blocks = anthropic.Anthropic().messages.create(
        **common, max_tokens=9, tools=tools.schemas("anthropic")
    )
    assert tools.answer(chat.choices[0].message.tool_calls[0]) == {
        "role": "tool", "tool_call_id": "call_1_0", "content": "SQL-BODY",
    }  # fmt: skip
    assert tools.answer(items.output[0], "responses") == {
        "type": "function_call_output", "call_id": "call_2_0", "output": "SQL-BODY",
    }  # fmt: skip
    assert tools.answer(blocks.content[0], "anthropic") == {
        "type": "tool_result", "tool_use_id": "call_3_0", "content": "SQL-BODY", "is_error": False,
    }  # fmt: skip


def test_search_load_and_read():
    kit = starter_kit()
    tools, path = SkillTools(kit), kit.skills["sql-tuning"].resources[0]
    assert tools.search_skills(SQL).startswith("- sql-tuning: ")
    assert path in tools.load_skill("sql-tuning")
    assert tools.read_skill_file("sql-tuning", path) == kit.skills["sql-tuning"].read_resource(path)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("load_skill", {"name": "sql-tunning"}, 'Did you mean "sql-tuning"'),
        ("load_skill", {"name": "debugging"}, "No skill"),
        ("load_skill", {}, 'needs "name"'),
        ("load_skill", "{oops", "not valid JSON"),
        ("read_skill_file", {"name": "sql-tuning", "path": "../debugging/SKILL.md"}, "No file"),
        ("delete_skill", {}, "No tool"),
    ],
)
def test_a_mistake_goes_back_to_the_model(name, arguments, message):
    answer = ask(SkillTools(starter_kit(), exclude=["debugging"]), name, arguments)
    assert answer["is_error"] and message in answer["content"]


def test_long_text_comes_in_pages_and_manual_skills_stay_hidden():
    skills = [
        Skill("big", "x", "a" * 60_000 + "END"),
        Skill("m", "x", disable_model_invocation=True),
    ]
    tools = SkillTools(Kit.load(skills))
    assert tools.load_skill("big").endswith("offset=60000.]")
    assert tools.load_skill("big", 60_000) == "END"
    assert ask(tools, "load_skill", {"name": "m"})["is_error"]
