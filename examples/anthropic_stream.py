"""A streamed answer through a wrapped Anthropic client. Run it in a folder that has skills/."""

import asyncio

from anthropic import AsyncAnthropic

from promptkit import Kit, wrap


async def main() -> None:
    client = wrap(AsyncAnthropic(), Kit.discover())
    async with client.messages.stream(
        model="claude-sonnet-5-5",
        max_tokens=1024,
        system="Answer briefly.",
        messages=[{"role": "user", "content": "How do I undo my last git commit?"}],
    ) as stream:
        async for text in stream.text_stream:
            print(text, end="", flush=True)
    print()


asyncio.run(main())
