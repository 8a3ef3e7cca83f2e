"""Merge the findings of several reviewers."""

import re
from collections import defaultdict
from collections.abc import Iterable

from attrs import evolve, frozen
from rapidfuzz import fuzz, utils

from promptkit.subagents.trace import Trace

CRITICAL = 90
_SAME_FINDING = 60
# "- [95] path/to/file.py:42 - What is wrong", give or take a model's Markdown.
_SCORE = re.compile(r"\s*+(?:[-*•]|\d++[.)])?\s*+\**+\[(100|\d\d?)%?\]\**+\s*+(.+)")
_PLACE = re.compile(r"[`*]*+([^`*:]{1,300}?)(?::(\d{1,9})(?:[-–:]\d++)?)?[`*]*+(?: [-–—]|:) (.+)")
_BULLET = re.compile(r"\s*+(?:[-*•]|\d++[.)])\s")


@frozen
class Finding:
    confidence: int
    path: str | None
    line: int | None
    message: str
    reviewers: int = 1

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"- [{self.confidence}] " + (f"{place} - " if place else "") + self.message


@frozen
class Findings:
    critical: tuple[Finding, ...]
    important: tuple[Finding, ...]
    # List items that have no confidence score, so that none is lost unseen.
    unscored: tuple[str, ...] = ()

    def __str__(self) -> str:
        groups = {"Critical": self.critical, "Important": self.important, "Unscored": self.unscored}
        return "\n\n".join(
            f"### {title}\n" + ("\n".join(map(str, items)) or "None.")
            for title, items in groups.items()
            if items or title != "Unscored"
        )


def merge_findings(
    reports: Iterable[str | Trace | Iterable[Finding]], threshold: int = 80
) -> Findings:
    """Join duplicates at their highest confidence, and drop what is under the threshold."""
    by_place: dict[tuple[str | None, int | None], list[Finding]] = defaultdict(list)
    unscored: list[str] = []
    for report in [reports] if isinstance(reports, str) else reports:
        text = report.output if isinstance(report, Trace) else report
        for finding in _parse(text, unscored) if isinstance(text, str) else text:
            _add(by_place[finding.path, finding.line], finding)
    kept = sorted(
        (each for same in by_place.values() for each in same if each.confidence >= threshold),
        key=lambda each: (-each.confidence, each.path or "", each.line or 0),
    )
    critical = tuple(each for each in kept if each.confidence >= CRITICAL)
    return Findings(critical, tuple(kept[len(critical) :]), tuple(unscored))


def _add(known: list[Finding], finding: Finding) -> None:
    # One line can have two faults, so the words must agree too; with no line, agree closely.
    needed = _SAME_FINDING if finding.line else 90
    for number, other in enumerate(known):
        if (
            fuzz.token_set_ratio(other.message, finding.message, processor=utils.default_process)
            >= needed
        ):
            surer = max(other, finding, key=lambda each: each.confidence)
            known[number] = evolve(surer, reviewers=other.reviewers + finding.reviewers)
            return
    known.append(finding)


def _parse(text: str, unscored: list[str]) -> list[Finding]:
    findings = []
    for line in text.splitlines():
        if scored := _SCORE.match(line):
            place = _PLACE.match(scored[2])
            if place and (place[2] or " " not in place[1]):
                number = int(place[2]) if place[2] else None
                path, message = place[1].removeprefix("./"), place[3].strip()
                findings.append(Finding(int(scored[1]), path, number, message))
            else:
                findings.append(Finding(int(scored[1]), None, None, scored[2].strip()))
        elif _BULLET.match(line):
            unscored.append(line.strip())
    return findings
