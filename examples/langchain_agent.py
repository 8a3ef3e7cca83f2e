"""Skills in a LangChain agent. Needs langchain-openai; run it in a folder that has skills/."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from promptkit import Kit, SkillTools
from promptkit.integrations.langchain import SkillsMiddleware

kit = Kit.discover()
agent = create_agent(
    # This model refuses tools in Chat Completions.
    ChatOpenAI(model="gpt-5.6", use_responses_api=True),
    tools=SkillTools(kit).functions,
    system_prompt="Answer briefly.",
    middleware=[SkillsMiddleware(kit)],
)
state = agent.invoke({"messages": [{"role": "user", "content": "Why is my postgres query slow?"}]})
print(state["messages"][-1].text)
