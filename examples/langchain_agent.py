"""Skills in a LangChain agent. Needs langchain-openai; run it in a folder that has skills/."""

from langchain.agents import create_agent

from promptkit import Kit, SkillTools
from promptkit.integrations.langchain import SkillsMiddleware

kit = Kit.discover()
agent = create_agent(
    "openai:gpt-5.6",
    tools=SkillTools(kit).functions,
    system_prompt="Answer briefly.",
    middleware=[SkillsMiddleware(kit)],
)
state = agent.invoke({"messages": [{"role": "user", "content": "Why is my postgres query slow?"}]})
print(state["messages"][-1].text)
