"""Count the prompt tokens that a llama.cpp server reuses in each turn, for both placements.

Start the server with one slot and no other cache, so that only the previous request counts:

    llama-server --model MODEL.gguf --ctx-size 8192 --parallel 1 --cache-ram 0
"""

import argparse
from typing import Any, Literal, NamedTuple

from openai import OpenAI
from report import environment, print_table
from wrap_overhead import SYSTEM, TURNS, starter_kit

from promptkit import wrap


class Reuse(NamedTuple):
    reused: int
    prompt: int


def _converse(
    client: OpenAI, placement: Literal["append", "rewrite"], turns: int, reply_tokens: int
) -> list[Reuse]:
    # An unrelated request displaces what the last run left in the slot.
    other: Any = [{"role": "system", "content": "-"}, {"role": "user", "content": "-"}]
    client.chat.completions.create(model="local", messages=other, max_tokens=1)
    create = wrap(client, starter_kit(), strict=True, placement=placement).chat.completions.create
    messages: list[Any] = [{"role": "system", "content": SYSTEM}]
    counts = []
    for text in TURNS[:turns]:
        messages.append({"role": "user", "content": text})
        reply = create(model="local", messages=messages, max_tokens=reply_tokens, temperature=0)
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        timings = (reply.model_extra or {}).get("timings")
        if not timings:
            raise SystemExit('The reply has no "timings". Is this a llama.cpp server?')
        counts.append(Reuse(timings["cache_n"], timings["cache_n"] + timings["prompt_n"]))
    return counts


def _cells(name: str, counts: list[Reuse]) -> dict[str, str]:
    reused, prompt = map(sum, zip(*counts, strict=True))
    return {
        f"{name}: reused": f"{reused:,} of {prompt:,} ({reused / prompt:.0%})",
        f"{name}: computed": f"{prompt - reused:,}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", help="the server, such as http://127.0.0.1:8080")
    parser.add_argument("--turns", type=int, default=10, choices=range(1, len(TURNS) + 1))
    parser.add_argument("--reply-tokens", type=int, default=100)
    arguments = parser.parse_args()
    url = arguments.url.rstrip("/").removesuffix("/v1")
    client = OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
    appended = _converse(client, "append", arguments.turns, arguments.reply_tokens)
    rewritten = _converse(client, "rewrite", arguments.turns, arguments.reply_tokens)
    spans = {f"{n + 1}. {TURNS[n][:30]}": slice(n, n + 1) for n in range(arguments.turns)}
    print(environment("openai"))
    print_table(
        "Turn",
        {
            label: _cells("append", appended[span]) | _cells("rewrite", rewritten[span])
            for label, span in {**spans, "All": slice(None)}.items()
        },
    )


if __name__ == "__main__":
    main()
