"""Lint rules for a file that loads, but that a merge or an edit has damaged."""

import re
from collections.abc import Collection, Iterator, Sequence

from promptkit.authoring.linted_file import LintedFile
from promptkit.errors import Diagnostic
from promptkit.model import Agent, Skill, body_of
from promptkit.syntax.templates import variables
from promptkit.syntax.values import canonical_key

AnyFile = LintedFile[Skill] | LintedFile[Agent]

# A lone "=======" is left out, since it also underlines a heading.
_CONFLICT_MARKER = re.compile(r"(?:<{7}|>{7})(?: |$)|\|{7} \w")
_PLACEHOLDER = re.compile(
    r"(?:\{\{|\{%[-+]? *+(?:if|elif|for [\w, ]{1,80}? in)\b)[-+]? *+(?:not )?([^\W\d]\w*+)"
)
_TEMPLATE_OFF = re.compile(r"^\s*template *: *[\"']?(?:false|no|off)\b", re.I | re.M)
_DATA_FILE = re.compile(r"\S+\.(?:csv|tsv|jsonl?|ya?ml|txt|md|xlsx?)", re.I)
_ONLY_A_TITLE = re.compile(r"(?:#{1,6} [^\n.!?]*+)?")
_WRONG_SEPARATOR = re.compile(r"[;；]|\s\|\s")


def damage_findings(files: Sequence[AnyFile]) -> Iterator[Diagnostic]:
    in_templates = {
        name for each in files if each.asset.template for name in variables(body_of(each.asset))
    }
    for source in files:
        # What was made in code has no text to damage.
        if source.text:
            yield from _empty_body(source)
            yield from _conflict_markers(source)
            yield from _unrendered_template(source, in_templates)
            yield from _misread_lists(source)


def _empty_body(source: AnyFile) -> Iterator[Diagnostic]:
    asset = source.asset
    # Its only job may be to bring other skills.
    if asset.prerequisites if isinstance(asset, Skill) else asset.skills:
        return
    text = "\n".join(line for _, line, _ in source.body_lines()).strip()
    if _ONLY_A_TITLE.fullmatch(text):
        message = "the body has no instructions. Write them below the frontmatter."
        yield source.report("empty-body", source.header.rstrip().count("\n") + 1, message)


def _conflict_markers(source: AnyFile) -> Iterator[Diagnostic]:
    lines = enumerate(source.text.split("\n"), 1)
    marked = [number for number, line in lines if _CONFLICT_MARKER.match(line)]
    # A skill about git shows the markers in a sample. Elsewhere a conflict can fall inside one.
    if marked and "conflict" in source.text.lower():
        in_samples = {number for number, _, is_code in source.body_lines() if is_code}
        marked = [number for number in marked if number not in in_samples]
    if marked:
        message = "a marker of a merge conflict. Keep one side, and delete the markers."
        yield source.report("conflict-marker", marked[0], message, "error")


def _unrendered_template(source: AnyFile, in_templates: Collection[str]) -> Iterator[Diagnostic]:
    """Many bodies show braces as a sample, so only a name that the library fills in counts."""
    if source.asset.template or not in_templates or _TEMPLATE_OFF.search(source.header):
        return
    for number, line, _ in source.body_lines():
        if name := next((n for n in _PLACEHOLDER.findall(line) if n in in_templates), None):
            message = (
                f'other files fill in "{name}", but here the model gets the braces. '
                'Add "template: true", or "template: false" if that is meant.'
            )
            yield source.report("unrendered-template", number, message)
            return


def _misread_lists(source: AnyFile) -> Iterator[Diagnostic]:
    asset = source.asset
    for example in filter(_DATA_FILE.fullmatch, asset.examples):
        message = (
            f'the example "{example[:80]}" is taken for a request, and no file is read. '
            "List the requests here, or name a file of cases in the setting learn_from."
        )
        yield source.report("example-file", _line_of(source, "examples"), message)
    for key, items in (("triggers", asset.triggers), ("tags", asset.tags)):
        if joined := next(filter(_WRONG_SEPARATOR.search, items), None):
            message = f'"{joined[:80]}" counts as one of the {key}. Separate them with commas.'
            yield source.report("list-separator", _line_of(source, key), message)


def _line_of(source: AnyFile, key: str) -> int:
    """The key may stand under `metadata`."""
    keys = (canonical_key(line.partition(":")[0]) for line in source.header.split("\n"))
    return next((number for number, each in enumerate(keys, 1) if each == key), 1)
