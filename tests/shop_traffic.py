"""A made-up shop whose customers use words that its skills do not."""

import json
import random

from support import write

from promptkit import Agent, Skill

DESCRIPTIONS = {
    "delivery": "Tracks a parcel.",
    "billing": "Explains an invoice.",
    "login": "Resets a password.",
    "returns": "Takes goods back.",
    "stock": "Checks availability.",
    "repairs": "Handles warranty claims.",
}
SLANG = {
    "delivery": ["courier", "doorstep", "van driver", "postie"],
    "billing": ["overcharged", "statement", "debited", "receipt"],
    "login": ["locked out", "passcode", "authenticator", "username"],
    "returns": ["unwanted gift", "wrong colour", "swap", "regret"],
    "stock": ["sold out", "restock", "preorder", "shelves"],
    "repairs": ["cracked", "rattling", "snapped", "leaking"],
    # It shares a word with a description, so that only the cases can silence it.
    None: ["job vacancy", "parcel of land", "weather forecast", "football score"],
}
_OPENINGS = ["hello", "hi", "please help", "quick question", "sorry to ask", "good day", "so"]
_ENDINGS = ["today", "again", "since monday", "for my mum", "this week", "as usual", "right now"]
SKILLS = [Skill(name, about, f"{name.upper()}-BODY") for name, about in DESCRIPTIONS.items()]
AGENTS = [Agent(name, about, "You help.") for name, about in DESCRIPTIONS.items()]


def requests(count, seed=0, labels=tuple(SLANG)):
    """Pairs of a text and its skill. Another seed gives other texts."""
    rng, found = random.Random(seed), []
    for number in range(count):
        label = labels[number % len(labels)]
        filler = "".join(rng.choices("bdfgklmnprstvz", k=4))
        parts = rng.choice(_OPENINGS), rng.choice(SLANG[label]), rng.choice(_ENDINGS), filler
        found.append((" ".join(parts), label))
    return found


def as_case(text, label, **more):
    return {"query": text, **({"skills": [label]} if label else {"nothing": True}), **more}


def write_cases(path, cases):
    rows = [case if isinstance(case, dict) else as_case(*case) for case in cases]
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def share_right(kit, labelled):
    """The share that get their skill, or nothing where they need nothing."""

    def is_right(text, label):
        got = [skill.name for skill in kit.build(text).skills]
        return label in got if label else not got

    return sum(is_right(*each) for each in labelled) / len(labelled)
