import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from support import SQL, write, write_agent, write_skill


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
