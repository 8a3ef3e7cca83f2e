import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.types import Implementation
from source_support import skill_text, zipped
from support import SQL, write, write_agent, write_skill

from promptkit import Kit, __version__
from promptkit.mcp import make_server


def test_tools_prompts_and_skills_over_stdio(tmp_path):
    folder = write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY").parent
    write(folder / "references" / "plans.md", "PLANS")
    write_skill(tmp_path / "skills", "Not Portable")
    write_agent(tmp_path / "agents", "dba", body="PERSONA")
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "promptkit", "mcp"], env=dict(os.environ)
    )
    extension = SkillsClientExtension()

    async def talk():
        async with Client(command, extensions=[extension]) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text, result.is_error

            assert len((await client.list_tools()).tools) == 3
            assert (await call("search_skills", query=SQL))[0].startswith("- sql:")
            assert await call("load_skill", name="Not Portable") == ("Follow the steps.", False)
            assert await call("read_skill_file", name="sql", path="references/plans.md") == (
                "PLANS",
                False,
            )
            text, is_error = await call("read_skill_file", name="sql", path="../../agents/dba.md")
            assert is_error and "No file" in text
            system, task = (await client.get_prompt("dba", {"task": SQL})).messages
            assert system.content.text.startswith("PERSONA") and "SQL-BODY" in system.content.text
            assert task.content.text == SQL
            [skill] = (await extension.bind(client).list_skills()).skills
            assert "SQL-BODY" in (await client.read_resource(skill.uri)).contents[0].text

    asyncio.run(talk())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_splits_the_task_gets_an_argument_for_each_word(tmp_path, mode):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    write_agent(tmp_path / "agents", "dba", body="PERSONA")

    async def ask(client_name, task):
        info = Implementation(name=client_name, version="1")
        async with Client(make_server(Kit.discover()), client_info=info, mode=mode) as client:
            assert client.server_info.version == __version__
            [prompt] = (await client.list_prompts()).prompts
            names = [argument.name for argument in prompt.arguments]
            given = dict(zip(names, task.split(" "), strict=False))
            return names, [m.content.text for m in (await client.get_prompt("dba", given)).messages]

    _, (system, task) = asyncio.run(ask("claude-code", f"please {SQL}"))
    assert "SQL-BODY" in system and task == f"please {SQL}"
    _, (_, task) = asyncio.run(ask("claude-code", "word " * 500))
    assert task.count("word") == 200 and "The task may go on" in task
    assert asyncio.run(ask("another", SQL))[0] == ["task"]


def test_an_archives_skill_is_served_as_resources(tmp_path):
    write(tmp_path / "Archive.zip", zipped({"SKILL.md": skill_text("tea", "TEA-BODY")}))
    extension = SkillsClientExtension()

    async def read():
        async with Client(make_server(Kit.load("Archive.zip")), extensions=[extension]) as client:
            [skill] = (await extension.bind(client).list_skills()).skills
            return (await client.read_resource(skill.uri)).contents[0].text

    assert "TEA-BODY" in asyncio.run(read())


def test_a_withheld_skill_is_not_served_with_the_one_around_it(tmp_path):
    folder = write_skill(tmp_path / "skills", "sql").parent
    write(folder / "references/plans.md", "PLANS")
    write_skill(folder, "staff", keys="when: {plan: [pro]}")
    extension = SkillsClientExtension()

    async def listed():
        async with Client(make_server(Kit.discover()), extensions=[extension]) as client:
            return str((await extension.bind(client).list_skills()).skills)

    served = asyncio.run(listed())
    assert ("plans.md" in served, "staff" in served) == (True, False)
