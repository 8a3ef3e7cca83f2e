"""Skills, agents, matches and diagnostics as plain values, ready for JSON."""

from typing import Any

from attrs import asdict

from promptkit.errors import Diagnostic
from promptkit.model import Agent, Skill
from promptkit.selection.rank import Match


def plain_asset(asset: Skill | Agent, with_body: bool = True) -> dict[str, Any]:
    hidden = {"_has_files", "_folders"}
    hidden |= set() if with_body else {"instructions", "system_prompt"}
    fields = asdict(asset, filter=lambda attribute, _: attribute.name not in hidden)
    return fields | {"path": asset.path and str(asset.path)}


def plain_match(match: Match[Skill] | Match[Agent], is_selected: bool) -> dict[str, Any]:
    return {
        "name": match.name,
        "score": round(match.score, 4),
        "confidence": round(match.confidence, 4),
        "selected": is_selected,
        "evidence": [asdict(part) | {"score": round(part.score, 4)} for part in match.evidence],
    }


def plain_diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    return asdict(diagnostic) | {"path": diagnostic.path and str(diagnostic.path)}
