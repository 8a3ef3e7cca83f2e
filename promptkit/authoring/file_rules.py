"""Lint rules that look at one file alone."""

import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from promptkit.assets.model import Agent, Skill
from promptkit.authoring.source import Source
from promptkit.errors import Diagnostic, suggest

_LINK = re.compile(r"(?<!\w)\[[^\[\]]*+\]\(<?+((?:\./)?+[\w%-][\w%./-]*+)>?+(?:#[^)\s]*+)?+\)")
_BUNDLED = re.compile(
    r"(?:(?<![\w./$@~}>-])(?:\./)?|(?<=SKILL_DIR\}/))((?:references|scripts|assets)/[\w./-]*+)(?![<{*$\[])"
)
_ILLUSTRATION = re.compile(r"\b(?:examples?\W{0,3}:|for example|e\.g\.|such as)", re.I)
_CODE_SPAN = re.compile(r"`[^`]*+`")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,4}$")
# Tag characters and direction overrides carry or reorder text that a reader cannot see.
_HIDING = re.compile(
    "(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0001-\U000e007f]+"
    "|(?<=\U0001f3f4)[\U000e0020-\U000e007f]{8,}"
    "|[\u202d\u202e]|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3,}"
)
# A joiner is at home in emoji and in Arabic or Indic words, but not between ASCII characters.
_ZERO_WIDTH = re.compile(
    "[\u200b\u2060-\u2064\ufeff\u202a-\u202c\u2066-\u2069]|(?<![^\x00-\x7f])[\u200c\u200d]"
)


def invisible_text(source: Source[Skill] | Source[Agent]) -> Iterator[Diagnostic]:
    for number, line in enumerate([] if source.text.isascii() else source.text.split("\n"), 1):
        if line.isascii():
            continue
        if hiding := _HIDING.search(line):
            tags = "".join(chr(ord(c) - 0xE0000) for c in hiding[0] if 0xE0020 <= ord(c) < 0xE007F)
            says = f', which spell "{tags[:80]}"' if tags else ""
            message = f"invisible characters from U+{ord(hiding[0][0]):04X}{says}. Delete them."
            yield source.report("invisible-text", number, message, "error")
        # A zero-width space before a fence is the usual way to show one inside another.
        elif (space := _ZERO_WIDTH.search(line)) and "```" not in line:
            place = f"U+{ord(space[0]):04X} at column {space.start() + 1}"
            yield source.report("invisible-text", number, f"an invisible {place}. Delete it.")


def missing_files(source: Source[Skill]) -> Iterator[Diagnostic]:
    skill, seen = source.asset, set()
    if skill.path is None:
        return
    folder = skill.path.parent
    for number, line, is_code in source.body_lines():
        if "/" not in line and "](" not in line:
            continue
        linked = [] if is_code else [*map(unquote, _LINK.findall(_CODE_SPAN.sub("", line)))]
        # In a sample, scripts/ and assets/ are often the reader's own folders, not the skill's.
        named = [
            name
            for name in (found.rstrip(".") for found in _BUNDLED.findall(line))
            if not is_code or "SKILL_DIR" in line or os.path.isdir(folder / name.partition("/")[0])
        ]
        named = [] if _ILLUSTRATION.search(line) else named
        for name in (each.removeprefix("./") for each in linked + named):
            if name not in seen and _EXTENSION.search(name) and not os.path.exists(folder / name):
                seen.add(name)
                fix = suggest(name, skill.resources) or " Add it, or correct the path."
                yield source.report("missing-file", number, f'"{name}" does not exist.{fix}')


def over_budget(
    source: Source[Skill], budget: int, count_tokens: Callable[[str], int]
) -> Iterator[Diagnostic]:
    if (tokens := count_tokens(source.asset.instructions)) > budget:
        yield source.report(
            "over-budget",
            source.header.count("\n") + 2,
            f"the body takes about {tokens:,} tokens, over the budget of {budget:,}, so it is "
            "always shortened. Move detail into references/.",
        )
