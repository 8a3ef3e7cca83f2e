"""Lint rules about whether a skill is portable under the Agent Skills specification."""

import re
from collections.abc import Iterator
from unicodedata import normalize

import yaml

from promptkit._base.files import FileProblem
from promptkit._base.layouts import file_dialect
from promptkit.authoring.linted_file import LintedFile
from promptkit.errors import Diagnostic
from promptkit.model import Skill
from promptkit.syntax.frontmatter import find_frontmatter
from promptkit.syntax.values import is_kebab_case
from promptkit.syntax.yaml import parse_yaml

_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
# What the core schema of YAML 1.2 reads as null, a boolean or a number.
_TYPED = re.compile(
    r"|~|null|Null|NULL|true|True|TRUE|false|False|FALSE|0o[0-7]+|0x[0-9a-fA-F]+"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"
)


def spec_findings(source: LintedFile[Skill]) -> Iterator[Diagnostic]:
    for code, line, message in _faults(source):
        yield source.report(code, line, message, "error")


def _faults(source: LintedFile[Skill]) -> Iterator[tuple[str, int, str]]:
    path, fenced = source.asset.path, find_frontmatter(source.text)
    if not (path and fenced) or file_dialect(path.name):
        return
    if path.name not in ("SKILL.md", "skill.md"):
        yield "spec-file", 1, 'the file must be named "SKILL.md".'
    with path.open("rb") as file:
        if file.read(3) != b"---":
            yield "spec-file", 1, 'the file must start with "---", with no BOM or line before it.'
    try:
        parsed = parse_yaml(fenced.header, fenced.first_line)
    except FileProblem as problem:
        yield "spec-yaml", problem.line, f"the frontmatter must be valid YAML: {problem}."
        return
    keys = dict(parsed.pairs)
    lines = {key: line for (key, _), line in zip(parsed.pairs, parsed.places, strict=False)}
    if len(keys) < len(parsed.pairs):
        yield "spec-yaml", 1, "a key is given twice. Remove one."
    for key, line in lines.items():
        if key not in _KEYS:
            message = f'"{key}" is not in the specification. Move it under "metadata".'
            yield "spec-key", line, message
    for key, longest in _LONGEST.items():
        value = keys.get(key, None if key != "compatibility" else "-")
        if not (isinstance(value, str) and value.strip()):
            yield "spec-value", lines.get(key, 1), f'"{key}" must be given, as text.'
        elif len(value) > longest:
            message = f'"{key}" has {len(value):,} characters; cut it to {longest:,}.'
            yield "spec-value", lines[key], message
    if isinstance(name := keys.get("name"), str):
        name = normalize("NFKC", name.strip())
        if not is_kebab_case(name):
            message = "the name must be lower case, with single inner hyphens."
            yield "spec-name", lines["name"], message
        if name != normalize("NFKC", path.parent.name):
            message = f'the name must be its folder\'s, "{path.parent.name}".'
            yield "spec-name", lines["name"], message
    for key in _mistyped(fenced.header):
        wanted = "map keys to text" if key == "metadata" else "be text"
        message = f'"{key}" must {wanted}. Put quotes around a number, true, false or a list.'
        yield "spec-value", lines[key], message


def _mistyped(header: str) -> Iterator[str]:
    """As other hosts read them. To promptkit's own parser, 1.0 and true are text as well."""
    document = yaml.compose(header, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    for key, value in document.value if isinstance(document, yaml.MappingNode) else ():
        if key.value == "metadata":
            is_mapping = isinstance(value, yaml.MappingNode)
            if not (is_mapping and all(_is_text(inner) for _, inner in value.value)):
                yield key.value
        elif key.value in ("license", "allowed-tools") and not _is_text(value):
            yield key.value


def _is_text(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and bool(
        node.style or not _TYPED.fullmatch(node.value)
    )
