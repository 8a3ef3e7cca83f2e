"""Fill the placeholders that hosts define for the body of a skill or an agent."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from promptkit._base.lazy import regex
from promptkit._base.markdown import lines_with_code_flag
from promptkit.model import Agent, Skill, folder_variables
from promptkit.syntax.context import Context
from promptkit.syntax.values import as_text, canonical_key, unquote

# In code samples, "${baseDir}" and "{{baseDir}}" are other languages' variables.
_FOLDER = r"(?P<folder>\$\{\w++\}|(?<!\{)\{baseDir\})"
_PLACEHOLDER = (
    r"(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<all>ARGUMENTS)\b"
    r"|(?P<digit>\d)|(?P<name>NAMES)(?!\w))"
)
_ARGUMENT = regex(r""""[^"]*"|'[^']*'|“[^”]*”|\S+""")
_NAME = regex(r"[^\W\d][\w-]*+")
_MAX_NAMES = 100
# These hosts count a command's arguments from 1.
_FROM_ONE = frozenset({".opencode", "opencode", ".codex"})

# What makes "$2" an amount or a cell wherever it stands, and what makes it one when in doubt.
_BEFORE_AN_AMOUNT = regex(
    r"(?:(?<![A-Za-z0-9])\$?[A-Z]{1,3}|[~≈]|\$\d[\d.,]+[-–]"
    r"|(?i:\b(?:costs?|costing|worth|priced at|(?:price|cost|fee|rate|fare)s? (?:is|are)) ))\Z"
)
_AFTER_AN_AMOUNT = regex(
    r"\w|[.,]\d|:\$\d\d|(?: ?[-–] ?| to )\$(?:\d[\d.,]*\d|\d[kKMB])|[-–]\d"
    r"|(?: per | an? |/)(?:hour|hr|day|night|week|month|mo|year|yr|user|seat|unit|item)\b"
    r"|(?<!\$0) per (?!\$)| each(?! \w)| (?:apiece|million|billion|dollars?|USD|fee|surcharge)\b"
)
_MONEY = regex(
    r"\b(?:cost|pric|fee|charg|pay|paid|spend|budget|refund|discount|tip|fare|coupon|cheap|dollar"
    r"|sav|credit|deposit)(?:e|es|ed|s|ing|ment|er)?\b"
    r"|\$\d(?:[\d.,]*\d|[kKMB]\b| off\b| each\b)",
    re.I,
)
_NEARBY = 60


def filled_instructions(skill: Skill, arguments: str | None, context: Context) -> str:
    """The body as a model gets it. Neither values nor arguments are ever read as a template."""
    if not skill.template:
        return fill_placeholders(skill, skill.instructions, arguments)
    from promptkit.rendering.templates import render_body

    return render_body(skill, context, lambda text: fill_placeholders(skill, text, arguments))


def fill_folders(asset: Skill | Agent, text: str) -> str:
    if "${" not in text and "{baseDir}" not in text:
        return text
    folders = folder_variables(asset)
    return re.sub(_FOLDER, lambda found: folders.get(found[0], found[0]), text)


def fill_placeholders(skill: Skill, text: str, arguments: str | None) -> str:
    """In one pass, so that nothing in a path or an argument is taken for a placeholder."""
    if arguments is None or "$" not in text:
        return fill_folders(skill, text)
    folders = folder_variables(skill)
    declared = {canonical_key(key): value for key, value in skill.extra.items()}
    names = _names(declared.get("arguments"))
    words = [unquote(word) for word in _ARGUMENT.findall(arguments)]
    choices = "|".join(sorted(filter(None, names), key=len, reverse=True)) or "(?!)"
    pattern = re.compile(f"{_FOLDER}|{_PLACEHOLDER.replace('NAMES', choices)}")
    # In shell and SQL samples "$1" is code, unless the skill says that it takes arguments.
    fills_code = "argumenthint" in declared or "arguments" in declared
    lines = [
        (line, not fills_code and (is_code or "`" in line))
        for line, is_code in lines_with_code_flag(text)
    ]
    first = int(bool(skill.path and _FROM_ONE.intersection(skill.path.parts[-4:-2])))
    prose = [found for line, is_code in lines if not is_code for found in pattern.finditer(line)]
    is_position = _position_test(prose, first)

    def value(found: re.Match[str], is_code: bool) -> str:
        if found["folder"]:
            return folders.get(found["folder"], found[0])
        if found["digit"] and is_code:
            return found[0]
        if found["escape"]:
            return found[0][1:]
        if found["all"]:
            return arguments
        if found["name"]:
            return "".join(words[names.index(found["name"]) :][:1])
        number = int(found["index"]) if found["index"] else int(found["digit"]) - first
        is_given = 0 <= number < len(words) and (found["index"] or is_position(found))
        return words[number] if is_given else found[0]

    return "\n".join(pattern.sub(partial(value, is_code=code), line) for line, code in lines)


def _names(declared: object) -> list[str]:
    """One for each position. It is blank where the file gives none that could be a name."""
    if isinstance(declared, str):
        declared = re.split(r"[\s,]+", declared.strip())
    if not isinstance(declared, list | tuple | Mapping):
        return []
    items = (
        item.get("name", next(iter(item), "")) if isinstance(item, Mapping) else item
        for item in list(declared)[:_MAX_NAMES]
    )
    names = (as_text(item).strip("$[]<>") for item in items)
    return [name if _NAME.fullmatch(name) else "" for name in names]


def _position_test(
    placeholders: list[re.Match[str]], first: int
) -> Callable[[re.Match[str]], bool]:
    """Tells a position from a price. An author who means positions counts up from the first."""
    used = {int(found["index"]) + first for found in placeholders if found["index"]}
    meant = [found for found in placeholders if not found["escape"]]
    used |= {int(found["digit"]) for found in meant if found["digit"] and not _is_amount(found)}
    has_other_way = any(found["all"] or found["name"] for found in meant)

    def is_position(found: re.Match[str]) -> bool:
        if _is_amount(found):
            return False
        if used.issuperset(range(first, int(found["digit"]))):
            return True
        start = found.start()
        around = found.string[max(start - _NEARBY, 0) : start + _NEARBY]
        return not _MONEY.search(around) and (first in used or not has_other_way)

    return is_position


def _is_amount(found: re.Match[str]) -> bool:
    before = found.string[max(found.start() - _NEARBY, 0) : found.start()]
    return bool(
        _AFTER_AN_AMOUNT.match(found.string, found.end()) or _BEFORE_AN_AMOUNT.search(before)
    )
