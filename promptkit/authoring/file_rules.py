"""Lint rules that look at one file alone."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from promptkit._base.layouts import HOST_FOLDERS, is_skill_file
from promptkit.authoring.linted_file import LintedFile
from promptkit.errors import Diagnostic, suggest
from promptkit.model import Agent, Skill
from promptkit.rendering.templates import template_fault
from promptkit.sources.roots import up_to_repository
from promptkit.syntax.globs import pattern_fault

_LINK = re.compile(r"(?<!\w)\[[^\[\]]*+\]\(<?+((?:\./)?+[\w%-][\w%./-]*+)>?+(?:#[^)\s]*+)?+\)")
_BUNDLED = re.compile(
    r"(?:(?<![\w./$@~}>-])(?:\./)?|(?<=SKILL_DIR\}/))((?:references|scripts|assets)/[\w./-]*+)(?![<{*$\[])"
)
_ILLUSTRATION = re.compile(
    r"\b(?:examples?\W{0,3}:|for example|e\.g\.|such as|would be|if (?:it exists|present))", re.I
)
_STILL_TO_BE_MADE = re.compile(
    r"\b(?:creat|writ|sav|generat|output|export)(?:e|es|s|ed|ten)?\b"
    r"(?:(?: (?!next)[\w-]+){0,4} (?:to|as|into|at))?:? [`*\"']*\Z|\w >>? ?\Z",
    re.I,
)
_STAND_IN = re.compile(r"(?:^|/)(?:path/to/|your[-_]|(?:foo|bar|xxx|filename\d?|url)\.)", re.I)
_LEVELS_OF_A_PROJECT = 6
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


def invisible_text(source: LintedFile[Skill] | LintedFile[Agent]) -> Iterator[Diagnostic]:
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


def names_a_file(text: str) -> bool:
    """Whether `missing_files` could find anything in it."""
    return bool(_LINK.search(text) or _BUNDLED.search(text))


def missing_files(
    source: LintedFile[Skill], skills: Mapping[str, Skill], exists: Callable[[Path], bool]
) -> Iterator[Diagnostic]:
    skill, seen = source.asset, set()
    # A rule or a command bundles nothing, and speaks of whichever project it is used in.
    if skill.path is None or not is_skill_file(skill.path.name):
        return
    folder = skill.path.parent
    for number, line, is_code in source.body_lines():
        if "/" not in line and "](" not in line:
            continue
        linked = [] if is_code else [*map(unquote, _LINK.findall(_CODE_SPAN.sub("", line)))]
        # In a sample, scripts/ and assets/ are often the reader's own folders, not the skill's.
        named = [
            found[1].rstrip(".")
            for found in _BUNDLED.finditer(line)
            if not is_code or "SKILL_DIR" in line or os.path.isdir(folder / found[1].split("/")[0])
            if not _STILL_TO_BE_MADE.search(line[max(found.start() - 60, 0) : found.start()])
        ]
        named = [] if _ILLUSTRATION.search(line) else named
        places = set(_places(folder, line, skills)) if linked or named else ()
        for name in (each.removeprefix("./") for each in linked + named):
            if name in seen or not _EXTENSION.search(name) or _STAND_IN.search(name):
                continue
            if not any(exists(place / name) for place in places):
                seen.add(name)
                fix = suggest(name, skill.resources) or " Add it, or correct the path."
                yield source.report("missing-file", number, f'"{name}" does not exist.{fix}')


def _places(folder: Path, line: str, skills: Mapping[str, Skill]) -> Iterator[Path]:
    """Where a path may start: the skill, its plugin or project, or a skill that the line names."""
    yield folder
    if "SKILL_DIR" in line:
        return
    yield from up_to_repository(folder)
    for above in folder.parents[:_LEVELS_OF_A_PROJECT]:
        if above.name == "skills" or above.name in HOST_FOLDERS:
            yield above.parent
        if above == Path.cwd():
            yield above
    for word in re.findall(r"[\w:-]+", line):
        if word in skills and (path := skills[word].path):
            yield path.parent


def over_budget(
    source: LintedFile[Skill], budget: int, count_tokens: Callable[[str], int]
) -> Iterator[Diagnostic]:
    if (tokens := count_tokens(source.asset.instructions)) > budget:
        yield source.report(
            "over-budget",
            source.header.count("\n") + 2,
            f"the body takes about {tokens:,} tokens, over the budget of {budget:,}, so it is "
            "always shortened. Move detail into references/.",
        )


def bad_conditions_or_template(
    source: LintedFile[Skill] | LintedFile[Agent],
) -> Iterator[Diagnostic]:
    asset, parsed = source.asset, source.loaded.parsed
    if fault := template_fault(asset):
        line = 1
        if parsed:
            start = source.text.find(parsed.body_in(source.text), parsed.body_start)
            line = source.text.count("\n", 0, max(start, 0)) + fault.line
        message = f'the template of "{asset.name}" cannot be rendered: {fault.message}'
        yield source.report("bad-template", line, message, "error")
    # For a file, the loader has reported these already.
    if not parsed:
        if asset.paths and (problem := pattern_fault(asset.paths)):
            message = f'the paths of "{asset.name}" match no file: {problem}'
            yield source.report("bad-paths", 1, message, "error")
        if not all(asset.when.values()):
            message = f'a key in the "when" of "{asset.name}" allows no value. Give it one.'
            yield source.report("bad-when", 1, message, "error")
