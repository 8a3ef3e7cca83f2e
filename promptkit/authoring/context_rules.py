"""Lint rules for `when`, `paths` and `template`."""

from collections.abc import Iterator

from attrs import evolve

from promptkit.authoring.source import Source
from promptkit.errors import Diagnostic
from promptkit.model import Agent, Skill, bare_name
from promptkit.rendering.templates import template_fault
from promptkit.syntax.globs import pattern_fault


def context_findings(source: Source[Skill] | Source[Agent]) -> Iterator[Diagnostic]:
    asset, parsed = source.asset, source.loaded.parsed
    if fault := template_fault(asset):
        line = 1
        if parsed:
            start = source.text.find(parsed.body_in(source.text), parsed.body_start)
            line = source.text.count("\n", 0, max(start, 0)) + fault.line
        message = f'the template of "{asset.name}" cannot be rendered: {fault.message}'
        yield source.report("bad-template", line, message, "error")
    # The loader has said the same of a file.
    if not parsed:
        if asset.paths and (problem := pattern_fault(asset.paths)):
            message = f'the paths of "{asset.name}" match no file: {problem}'
            yield source.report("bad-paths", 1, message, "error")
        if not all(asset.when.values()):
            message = f'a key in the "when" of "{asset.name}" allows no value. Give it one.'
            yield source.report("bad-when", 1, message, "error")


def as_finding(diagnostic: Diagnostic) -> Diagnostic:
    """A file whose patterns match nothing loads, but it must not pass lint."""
    return evolve(diagnostic, severity="error") if diagnostic.code == "bad-paths" else diagnostic


def can_meet(one: Skill, other: Skill) -> bool:
    """False for those that may well look alike, since they never compete for one request."""
    if one.always or other.always or (one.paths and other.paths and one.paths != other.paths):
        return False
    if one.plugin and (bare_name(one), one.instructions) == (bare_name(other), other.instructions):
        return False
    shared = one.when.keys() & other.when.keys()
    return all(set(one.when[key]) & set(other.when[key]) for key in shared)
