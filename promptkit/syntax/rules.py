"""Read other hosts' rules and commands as skills, with their ways of being chosen as ours."""

import re
from typing import Any

from promptkit._base.files import FileProblem, Note
from promptkit._base.layouts import Dialect
from promptkit._base.lazy import regex
from promptkit.syntax.condition_keys import read_paths
from promptkit.syntax.fields import skill_fields
from promptkit.syntax.header import SKILL_KEYS, Header
from promptkit.syntax.values import as_text, canonical_key, is_kebab_case

_PATTERN_KEYS = ("globs", "applyto", "filematchpattern")
RULE_KEYS = SKILL_KEYS | {*_PATTERN_KEYS, "alwaysapply", "trigger", "inclusion"}
OPENS_WITH_A_KEY = regex(r"\W*+(?:description|globs|alwaysApply|applyTo|paths|trigger|inclusion):")
# Windsurf's `trigger` and Kiro's `inclusion`.
_MODES = {
    "always": "always",
    "alwayson": "always",
    "glob": "paths",
    "filematch": "paths",
    "auto": "description",
    "modeldecision": "description",
    "manual": "manual",
}
_EVERY_FILE = {"*", "**", "**/*"}
_FIRST_WORDS = regex(r"^[#>* \t-]*+(\w.*)", re.M)
_DESCRIPTION_CHARACTERS = 200


def rule_fields(header: Header, body: str, dialect: Dialect) -> dict[str, Any]:
    is_described = bool(header.text("description"))
    opening = _FIRST_WORDS.search(body) or re.search(r"(\S.*)", body)
    if not (is_described or opening):
        raise FileProblem("no-description", "the file is empty. Write its text, or remove it.")
    said = None if dialect == "command" else _stated_mode(header)
    first_words = opening[1][:_DESCRIPTION_CHARACTERS].strip() if opening else ""
    fields = skill_fields(header, body, description=first_words)
    # Their hosts go by the file's name. This one is a label, such as "Python Standards".
    if fields["name"] and not is_kebab_case(fields["name"]):
        fields["extra"]["name"] = fields.pop("name")
    entries = [entry for key in _PATTERN_KEYS for entry in header.uses(key)]
    fields["paths"] += read_paths(entries, header.notes)
    fields["triggers"] = [each for each in fields["triggers"] if canonical_key(each) not in _MODES]
    mode = said or _implied_mode(header, fields, dialect, is_described)
    is_manual = fields["disable_model_invocation"] or mode == "manual"
    is_manual = is_manual or (mode == "paths" and not fields["paths"])
    return fields | {
        "always": fields["always"] or (mode == "always" and not is_manual),
        "disable_model_invocation": is_manual,
        "paths": fields["paths"] if mode == "paths" else (),
    }


def _stated_mode(header: Header) -> str | None:
    for entry in (*header.uses("trigger"), *header.uses("inclusion")):
        word = as_text(entry.value)
        if mode := _MODES.get(canonical_key(word)):
            return mode
        if word:
            message = f'"{word[:40]}" is no known {entry.key}, so this comes only when called.'
            header.notes.append(Note("bad-value", entry.line, message))
            return "manual"
    return "always" if header.is_always("alwaysapply") else None


def _implied_mode(
    header: Header, fields: dict[str, Any], dialect: Dialect, is_described: bool
) -> str:
    keys = header.lines
    if dialect == "command" and "disablemodelinvocation" not in keys:
        return "manual"
    if fields["paths"]:
        is_for_all = "applyto" in keys and _EVERY_FILE.issuperset(fields["paths"])
        return "always" if is_for_all else "paths"
    # Patterns that could not be read must not turn into "every prompt".
    if dialect == "standing" and keys.keys().isdisjoint({"paths", "alwaysapply", *_PATTERN_KEYS}):
        return "always"
    return "description" if is_described or dialect == "command" else "manual"
