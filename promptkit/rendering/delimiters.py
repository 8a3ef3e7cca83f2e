"""The two lines around the block, and how to put a block in a prompt or take it out."""

import re

OPENING = "=== RELEVANT SKILLS ==="
CLOSING = "=== END RELEVANT SKILLS ==="
SEPARATOR = "\n\n"

_IMITATION = re.compile(
    r"(?<!=)=++[^\S\n]*+(?:END[^\S\n]++)?RELEVANT[^\S\n]++SKILLS[^\S\n]*+=++", re.I
)
_DELIMITER_LINE = re.compile(rf"^(?:({OPENING})|{CLOSING})(?=\r?$)", re.M)


def defuse(text: str) -> str:
    """Rewrite anything that looks like a delimiter, so that it cannot open or close a block."""
    if "=" not in text or "relevant" not in text.lower():
        return text
    return _IMITATION.sub(lambda found: found[0].replace("=", "-"), text)


def enclose(contents: str) -> str:
    contents = contents.strip().removeprefix(OPENING).removesuffix(CLOSING).strip("\n")
    return f"{OPENING}\n{defuse(contents)}\n{CLOSING}"


def find_block(text: str) -> tuple[int, int] | None:
    """The span of the last block: an opening line whose next delimiter line closes it."""
    span = opened = None
    for line in _DELIMITER_LINE.finditer(text) if CLOSING in text else ():
        if not line[1] and opened is not None:
            span = opened, line.end()
        opened = line.start() if line[1] else None
    return span


def join(*parts: str) -> str:
    return SEPARATOR.join(filter(None, parts))


def place_block(prompt: str, block: str) -> str:
    """The prompt with this block at its end, or in the place of the block that it has."""
    span = find_block(prompt)
    if span is None:
        return join(prompt, block)
    before, after = prompt[: span[0]], prompt[span[1] :]
    return before + block + after if block else before.removesuffix(SEPARATOR) + after
