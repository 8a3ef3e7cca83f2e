"""What the default must reach on the trials, for each kind of evidence.

By library and group of requests, the least percentage that must end rightly. "near" is a look-alike
that must not select its skill, and "picked" is the most skills that a request may get on average.
"""

_FEW = [f"{size} intents" for size in (1, 2, 4, 8, 20)]
_FEW_INTENTS = {label: {"chat": 78, "follow-up": 92} for label in _FEW}
_HOMES = ("home-es", "home-de", "home-fr", "home-ru")

AIMS = {
    "words": {
        "authors": {"work": 80, "picked": 1.72, "near": 89.4, "chat": 97, "general": 90.5},
        "triggers": {"work": 54.5, "chat": 96.5},
        "agents": {"chat": 96.5},
        "chinese": {"work": 95, "chinese": 90, "picked": 1.6},
        "agent-files": {"work": 39},
        "metatool-multi": {"picked": 1.86},
        "8 skills": {"work": 93, "other": 79.5, "chat": 98.5},
        "support": {
            "work": 66,
            "chat": 94,
            "other": 71.5,
            "picked": 1.8,
            "general": 75,
            "off-topic": 80,
        },
    },
    "examples": {
        "banking77": {"work": 84, "off-topic": 80, "picked": 1.95},
        "clinc150": {"work": 79, "off-topic": 63, "picked": 1.7},
        "hint3-curekart": {"work": 61, "off-topic": 58, "picked": 1.7},
        "agent-experts": {"work": 20, "off-topic": 82},
        **{name: {"work": 85, "off-topic": 88, "follow-up": 90} for name in _HOMES},
        "home-ja": {"work": 94, "off-topic": 92, "follow-up": 90},
        **_FEW_INTENTS,
        "support examples": {"work": 76, "chat": 95, "other": 62, "picked": 2.0, "general": 50},
    },
    "semantic": {
        "authors": {"work": 83, "picked": 1.7, "near": 86, "chat": 97},
        "triggers": {"chat": 94},
        "agent-files": {"work": 48},
        "metatool-multi": {"picked": 1.85},
        "8 skills": {"other": 74, "chat": 96},
        "support": {"work": 88, "chat": 96, "other": 68, "picked": 2.0},
    },
    "examples_and_semantic": {
        "banking77": {"work": 91, "off-topic": 91, "picked": 1.85},
        "clinc150": {"work": 90, "off-topic": 72, "picked": 1.65},
        "hint3-curekart": {"work": 75, "off-topic": 53, "picked": 1.85},
        "agent-experts": {"work": 39, "off-topic": 84},
        **{name: {"work": 91, "off-topic": 88} for name in _HOMES},
        **_FEW_INTENTS,
        "support examples": {"work": 93, "chat": 96, "other": 79, "picked": 2.08},
    },
    "across_languages": {"home-cross": {"work": 84, "off-topic": 85, "picked": 1.95}},
}
