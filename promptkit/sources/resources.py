"""List the files that a skill bundles, and read the one in which Codex keeps its switches."""

import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from promptkit._base.files import read_text
from promptkit._base.layouts import is_skill_file
from promptkit._base.lazy import regex
from promptkit.errors import Severity
from promptkit.syntax.values import as_flag

# A SKILL.md in one of these is a sample, and no skill.
RESOURCE_FOLDERS = ("assets", "references", "scripts")
MAX_RESOURCES = 10_000
SIDECARS = ("openai.yaml", "openai.yml")

Entries = list[os.DirEntry[str]]
Report = Callable[[str, Severity, str, str], None]
# Not parsed as YAML, so that a fault elsewhere in the file cannot switch the skill back on.
_IMPLICIT = regex(r"allow[-_ ]?implicit[-_ ]?invocation\W*+(\w*+)", re.I)
_COMMENT = regex(r"(?<!\S)#.*")


def list_resources(
    file: str, siblings: Entries, entries: Callable[[str], Entries], report: Report
) -> tuple[str, ...]:
    """Paths from the skill's folder. The nearest come first when there are too many."""
    home, own_name = os.path.split(file)
    # A file of any other name may lie among anything, such as its owner's downloads.
    tops = [e for e in siblings if is_skill_file(own_name) or e.name in RESOURCE_FOLDERS]
    pending = deque((entry, entry.name) for entry in tops if not is_skill_file(entry.name))
    names: set[str] = set()
    links: list[tuple[str, str]] = []
    while pending:
        entry, name = pending.popleft()
        if entry.name.startswith("."):
            continue
        if len(names) + len(links) == MAX_RESOURCES:
            message = f"only {MAX_RESOURCES:,} bundled files are listed. Remove some."
            report("too-many-resources", "warning", home, message)
            break
        is_sample = name.partition("/")[0] in RESOURCE_FOLDERS
        if entry.is_symlink():
            if is_sample or not os.path.isfile(os.path.join(entry.path, "SKILL.md")):
                links.append((entry.path, name))
        elif entry.is_dir():
            children = entries(entry.path)
            if is_sample or not any(is_skill_file(child.name) for child in children):
                pending += ((child, f"{name}/{child.name}") for child in children)
        elif entry.is_file():
            names.add(name)
    targets = {Path(os.path.realpath(home), n) for n in (own_name, *names)} if links else set()
    for link, name in links:
        if Path(os.path.realpath(link)) in targets:
            names.add(name)
        else:
            message = "this link is not listed: it must lead to a file of its skill. Copy it in."
            report("resource-link", "warning", link, message)
    return tuple(sorted(names))


def forbids_implicit_use(sidecar: str) -> bool:
    """Whatever is not plainly true forbids it. Raises `FileProblem`."""
    text = _COMMENT.sub("", read_text(sidecar))
    return not all(as_flag(value) for value in _IMPLICIT.findall(text))
