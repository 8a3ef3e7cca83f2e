"""Separate <example> dialogues from the text around them."""

import re
from itertools import pairwise

from promptkit.assets.fences import closed_examples
from promptkit.assets.values import unquote

_SPEAKER = re.compile(
    r"(?<![\w-])\**+(user|human|assistant|context|用户|助手)\**+ *+[:：]\**+"
    r"|<(user|assistant|commentary)>|</\w+>",
    re.I,
)
_QUOTED = re.compile(r'"(.*?)"[ \t]*+$', re.S | re.M)
_PLACEHOLDER = re.compile(r"\[[^\]]*\]|\.\.\.")


def user_lines(text: str) -> list[str]:
    """What the user says in each <example> block."""
    found = []
    for start, end in closed_examples(text):
        # One-line descriptions spell their line breaks and quotes with backslashes.
        block = re.sub(r"\\+n", "\n", text[start:end]).replace('\\"', '"')
        speakers = list(_SPEAKER.finditer(block))
        for speaker, following in pairwise(speakers):
            if (speaker[1] or speaker[2] or "").lower() in ("user", "human", "用户"):
                said = block[speaker.end() : following.start()].strip()
                quoted = _QUOTED.match(said)
                said = " ".join((quoted[1] if quoted else unquote(said)).split())
                if said and not _PLACEHOLDER.fullmatch(said):
                    found.append(said)
    return found


def without_examples(text: str) -> str:
    pieces, position = [], 0
    for start, end in closed_examples(text):
        pieces.append(text[position:start])
        position = end
    return " ".join([*pieces, text[position:]]).replace("\\n", "\n")
