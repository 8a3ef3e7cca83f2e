"""A conversation through a wrapped OpenAI client. Run it in a folder that has skills/."""

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

from promptkit import Kit, wrap

kit = Kit.discover(observers=[lambda usage: print("skills:", *usage.skills)])
client = wrap(OpenAI(), kit)

messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": "Answer briefly."}]
for question in ("Why is my postgres query slow?", "Yes, do that.", "Now shrink my Docker image."):
    messages.append({"role": "user", "content": question})
    reply = client.chat.completions.create(model="gpt-5.6", messages=messages)
    messages.append({"role": "assistant", "content": reply.choices[0].message.content})
    print(reply.choices[0].message.content)
