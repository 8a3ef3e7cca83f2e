"""Measure what `forget_after` trades: tokens that are sent against tokens that no cache holds.

Each conversation has 50 turns. A subject lasts for three, and then another of the library's
skills is asked for by its description. A provider's cache is taken to hold the longest run of
messages that the request before it began with.
"""

import argparse
import logging
import random
from itertools import takewhile
from statistics import mean

from report import print_table

from promptkit import Kit
from promptkit.rendering.budget import estimate_tokens

TURNS, TURNS_ON_A_SUBJECT = 50, 3
REPLY = "Here is what I would do next. " * 25
# What providers commonly charge for a cached token, as a share of the full price.
CACHED_PRICE = 0.1


def converse(kit: Kit, seed: int, forget_after: int) -> dict[str, float]:
    subjects = random.Random(seed).sample(sorted(kit.skills), TURNS // TURNS_ON_A_SUBJECT + 1)
    history: list[dict[str, str]] = []
    before: list[dict[str, str]] = []
    sent = fresh = rewrites = last_block = 0
    for turn in range(TURNS):
        number, step = divmod(turn, TURNS_ON_A_SUBJECT)
        text = "Thanks, go on." if step else kit.skills[subjects[number]].description[:200]
        history.append({"role": "user", "content": text})
        messages = kit.prepare({"messages": history}, forget_after=forget_after)["messages"]
        if not step:
            last_block = estimate_tokens(messages[-1]["content"].removeprefix(text))
        sizes = [estimate_tokens(message["content"]) for message in messages]
        pairs = zip(before, messages, strict=False)
        cached = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        sent, fresh = sent + sum(sizes), fresh + sum(sizes[cached:])
        rewrites += cached < len(before)
        history.append({"role": "assistant", "content": REPLY})
        before = messages
    return {
        "Tokens sent": sent,
        "Not cached": fresh,
        "Priced": fresh + CACHED_PRICE * (sent - fresh),
        "Cache breaks": rewrites,
        "The last subject's tokens": last_block,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skills", help="a folder with at least 17 skills")
    parser.add_argument("--conversations", type=int, default=20)
    arguments = parser.parse_args()
    logging.disable(logging.ERROR)
    kit, rows = Kit.load(arguments.skills), {}
    for forget_after in (0, 20, 10, 5):
        runs = [converse(kit, seed, forget_after) for seed in range(arguments.conversations)]
        rows[str(forget_after or "Off")] = {
            figure: f"{mean(run[figure] for run in runs):,.0f}" for figure in runs[0]
        }
    print(f"The mean of {arguments.conversations} conversations over {len(kit.skills)} skills")
    print_table("forget_after", rows)


if __name__ == "__main__":
    main()
