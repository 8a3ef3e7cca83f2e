"""Let the model fetch skills and their files. Run it in a folder that has skills/."""

from typing import Any

from openai import OpenAI

from promptkit import Kit, SkillTools, wrap

MAX_STEPS = 8

kit = Kit.discover()
skill_tools = SkillTools(kit)
# So small a budget shortens the skill, and the block tells the model to call load_skill.
client = wrap(OpenAI(), kit, budget=300)

tools: list[Any] = skill_tools.schemas("chat")
messages: list[Any] = [{"role": "user", "content": "Why is my postgres query slow?"}]
for _ in range(MAX_STEPS):
    reply = client.chat.completions.create(model="gpt-5.6", messages=messages, tools=tools)
    message = reply.choices[0].message
    if not message.tool_calls:
        print(message.content)
        break
    messages += [message, *(skill_tools.answer(call) for call in message.tool_calls)]
else:
    raise SystemExit(f"No answer after {MAX_STEPS} steps.")
