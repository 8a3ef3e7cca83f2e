"""Let the model fetch skills and their files. Run it in a folder that has skills/."""

from typing import Any

from openai import OpenAI

from promptkit import Kit, SkillTools, wrap

MAX_STEPS = 8

kit = Kit.discover()
skill_tools = SkillTools(kit)
# So small a budget shortens the skill, and the block tells the model to call load_skill.
client = wrap(OpenAI(), kit, budget=300)

tools: list[Any] = skill_tools.schemas("responses")
messages: list[Any] = [{"role": "user", "content": "Why is my postgres query slow?"}]
for _ in range(MAX_STEPS):
    response = client.responses.create(model="gpt-5.6", input=messages, tools=tools)
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        print(response.output_text)
        break
    messages += [*response.output, *(skill_tools.answer(call, "responses") for call in calls)]
else:
    raise SystemExit(f"No answer after {MAX_STEPS} steps.")
