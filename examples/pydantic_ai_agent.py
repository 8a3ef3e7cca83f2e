"""Skills in a Pydantic AI agent. Needs openai; run it in a folder that has skills/."""

from pydantic_ai import Agent

from promptkit import Kit, SkillTools
from promptkit.integrations.pydantic_ai import SkillsCapability

kit = Kit.discover()
agent = Agent(
    "openai-responses:gpt-5.6",
    instructions="Answer briefly.",
    tools=SkillTools(kit).functions,
    capabilities=[SkillsCapability(kit)],
)
print(agent.run_sync("Why is my postgres query slow?").output)
