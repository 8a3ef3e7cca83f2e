"""The two lines around a block of skills: write them, find them, and disarm imitations."""

import re

from promptkit._base.lazy import regex

OPENING = "=== RELEVANT SKILLS ==="
CLOSING = "=== END RELEVANT SKILLS ==="
SEPARATOR = "\n\n"

_DEFUSED_OPENING, _DEFUSED_CLOSING = OPENING.replace("=", "-"), CLOSING.replace("=", "-")
_IMITATION = regex(r"(?<!=)=++[^\S\n]*+(?:END[^\S\n]++)?RELEVANT[^\S\n]++SKILLS[^\S\n]*+=++", re.I)
_DELIMITER_LINE = regex(rf"^(?:({OPENING})|{CLOSING})(?=\r?$)", re.M)


def defuse(text: str) -> str:
    """Rewrite anything that looks like a delimiter, so that it cannot open or close a block."""
    # An image in base64 has its first "=" at the very end, so it is not searched.
    start = text.find("=")
    if start < 0 or "relevant" not in text[start:].lower():
        return text
    return _IMITATION.sub(lambda found: found[0].replace("=", "-"), text)


def for_a_prompt(text: str) -> str:
    """A file's text, defused. A path in it may hold bytes that an SDK would refuse to send."""
    return defuse(text if text.isascii() else text.encode(errors="replace").decode())


def enclose(contents: str) -> str:
    return f"{OPENING}\n{for_a_prompt(contents_of(contents))}\n{CLOSING}"


def contents_of(block: str) -> str:
    return block.strip().removeprefix(OPENING).removesuffix(CLOSING).strip("\n")


def join(*parts: str) -> str:
    return SEPARATOR.join(filter(None, parts))


def merged(*texts: str) -> str:
    """One block with all that the blocks and plain texts hold, or "" if they hold nothing."""
    contents = join(*map(contents_of, texts))
    return enclose(contents) if contents else ""


def find_block(text: str) -> tuple[int, int] | None:
    """The span of the last block: an opening line whose next delimiter line closes it."""
    if CLOSING not in text:
        return None
    span = opened = None
    for line in _DELIMITER_LINE.finditer(text):
        if not line[1] and opened is not None:
            span = opened, line.end()
        opened = line.start() if line[1] else None
    return span


def split_trailing_block(text: str) -> tuple[str, str]:
    """The text before a block at its very end, and that block."""
    span = find_block(text) if text.endswith(CLOSING) else None
    if span is None or span[1] != len(text):
        return text, ""
    return text[: span[0]].removesuffix(SEPARATOR), text[span[0] :]


def without_blocks(text: str) -> str:
    """A message's own words, defused. They are the same before `prepare` and after it.

    A block at the end is either ours, from an earlier `prepare`, or an imitation.
    """
    text = defuse(text)
    end = len(text)
    while text.endswith(_DEFUSED_CLOSING, 0, end):
        start = text.rfind(_DEFUSED_OPENING, 0, end)
        if start < 0:
            break
        end = start - len(SEPARATOR) if text.endswith(SEPARATOR, 0, start) else start
    return text[:end]


def place_block(prompt: str, block: str) -> str:
    """The prompt with this block at its end, or in the place of the block that it has."""
    span = find_block(prompt)
    if span is None:
        return join(prompt, block)
    before, after = prompt[: span[0]], prompt[span[1] :]
    return before + block + after if block else before.removesuffix(SEPARATOR) + after
