"""Skills in the OpenAI Agents SDK. Run it in a folder that has skills/."""

from agents import Agent, Runner, function_tool
from promptkit import Kit, SkillTools
from promptkit.integrations.openai_agents import with_skills

kit = Kit.discover()
agent = Agent(
    "assistant",
    instructions="Answer briefly.",
    tools=[function_tool(function) for function in SkillTools(kit).functions],
)
result = Runner.run_sync(agent, "Why is my postgres query slow?", run_config=with_skills(kit))
print(result.final_output)
