"""What the playground's Library view shows, as plain values."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from promptkit._base.files import FileProblem, read_text
from promptkit.authoring.json_values import plain_asset, plain_diagnostic
from promptkit.authoring.lint import check_codes, lint
from promptkit.authoring.starter import starter_folder
from promptkit.errors import ConfigError, Diagnostic, not_found, short_path
from promptkit.kit import Kit, engine_of
from promptkit.model import Agent, Skill
from promptkit.syntax.values import without_examples
from promptkit.trust import OUTSIDE_PROJECT

MAX_SHOWN_LINES = 10_000
# These are about a link, which may lead to a file that is none of the library's.
_ABOUT_LINKS = ("resource-link", "dangling-link", OUTSIDE_PROJECT)


def library_view(kit: Kit, exists: Callable[[Path], bool] = os.path.exists) -> dict[str, Any]:
    settings, skills = engine_of(kit).settings, kit.skills.values()
    starter = starter_folder() / "skills"
    return {
        "assets": [
            *(_row("skill", skill) for skill in skills),
            *(_row("agent", agent) for agent in kit.agents.values()),
        ],
        "findings": [finding_view(each) for each in lint(kit, exists=exists)],
        "top_k": settings.top_k,
        "budget": engine_of(kit).options.budget,
        "example": next((each.examples[0] for each in skills if each.examples), ""),
        "problem": _settings_problem(kit),
        "has_judge": bool(settings.judge),
        "is_starter": not Path.cwd().is_relative_to(starter.parent)
        and any(each.path and each.path.is_relative_to(starter) for each in skills),
    }


def _row(kind: str, asset: Skill | Agent) -> dict[str, Any]:
    return {
        "kind": kind,
        "name": asset.name,
        "description": " ".join(without_examples(asset.description).split()),
        "words": " ".join([*asset.tags, *asset.triggers]),
        "path": asset.path and str(asset.path),
    }


def finding_view(finding: Diagnostic) -> dict[str, Any]:
    file = finding.location.removesuffix(f":{finding.line}")
    return plain_diagnostic(finding) | {"location": finding.location, "file": file}


def _settings_problem(kit: Kit) -> str | None:
    try:
        check_codes(engine_of(kit).settings.lint_ignore)
    except ConfigError as error:
        return f"lint_ignore in pyproject.toml: {error} Correct it, and restart the playground."
    return None


def asset_view(kit: Kit, kind: str, name: str) -> dict[str, Any]:
    asset = kit.agents[name] if kind == "agent" else kit.skills[name]
    file = asset.path and str(short_path(asset.path))
    return plain_asset(asset) | {"file": file} | _source(asset.path)


def file_view(findings: list[dict[str, Any]], name: str) -> dict[str, Any]:
    """A file that gave no skill or agent. Only one that a finding is about can be read."""
    if not (about := [each for each in findings if each["file"] == name]):
        raise not_found("file with a finding", name, ())
    path = about[0]["path"] and Path(about[0]["path"])
    is_ours = path and path.suffix.lower() in (".md", ".mdc")
    is_safe = is_ours and not any(each["code"] in _ABOUT_LINKS for each in about)
    return {"name": name, "file": name} | _source(path if is_safe else None)


def _source(path: Path | None) -> dict[str, Any]:
    """The file as it is now, which after a faulty edit is not what the kit serves."""
    try:
        lines = read_text(path).removesuffix("\n").split("\n") if path else []
    except FileProblem:
        lines = []
    return {"lines": lines[:MAX_SHOWN_LINES], "line_count": len(lines)}
