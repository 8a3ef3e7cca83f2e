"""Merge the findings of several reviewers."""

import re
from collections import defaultdict
from collections.abc import Iterable

from attrs import evolve, field, frozen

from promptkit.errors import check_list
from promptkit.matching.languages import terms
from promptkit.subagents.trace import Trace

CRITICAL = 90
# "- [95] path/to/file.py:42 - What is wrong", give or take a model's Markdown.
_SCORE = re.compile(r"\s*+(?:[-*•]|#++|\d++[.)])?\s*+\**+\[(100|\d\d?)%?\]\**+\s*+(.+)")
_PLACE = re.compile(r"[`*]*+([^`*:]{1,300}?)(?::(\d{1,9})(?:[-–:]\d++)?)?[`*]*+(?: [-–—]|:) (.+)")
_BULLET = re.compile(r"\s*+(?:[-*•]|\d++[.)])\s")


@frozen
class Finding:
    """One problem that a review reports. `str()` gives it as a line of a report.

    Attributes:
        confidence: How sure the reviewer is, from 0 to 100.
        path: The file, or `None` if the report names none.
        line: The line in that file, or `None` if the report names none.
        message: What is wrong.
        reviewers: How many reported findings were joined into this one.
        also: The other reviewers' words for it, where they differ from `message`.
    """

    confidence: int
    path: str | None
    line: int | None
    message: str
    reviewers: int = 1
    also: tuple[str, ...] = field(default=(), eq=False)

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        text = f"{self.message} (also: {'; '.join(self.also)})" if self.also else self.message
        return f"- [{self.confidence}] " + (f"{place} - " if place else "") + text


@frozen
class Findings:
    """The result of `merge_findings`. `str()` gives it as a Markdown report.

    Attributes:
        critical: The kept findings with a confidence of 90 or more, surest first.
        important: The other kept findings, surest first.
        unscored: The list items that had no score, and a line for each reviewer that did not
            finish.
    """

    critical: tuple[Finding, ...]
    important: tuple[Finding, ...]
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
    """Merge the reports of several reviewers into one.

    A finding is a line such as `- [95] path/to/file.py:42 - What is wrong`, in which the place is
    optional. Findings from different reports are joined when they have the same place, and one has
    every significant word of the other. The surest gives the message and the confidence.

    Args:
        reports: One item for each reviewer: its text, its `Trace`, or its `Finding` values.
        threshold: The lowest confidence that is kept.

    Returns:
        The findings, grouped as critical, important and unscored.
    """
    by_place: dict[tuple[str | None, int | None], list[Finding]] = defaultdict(list)
    unscored: list[str] = []
    for report in [reports] if isinstance(reports, str) else check_list("reports", reports):
        if isinstance(report, Trace) and not report.success:
            unscored.append(f"- The reviewer {report.role} did not finish. {report.error or ''}")
        text = report.output if isinstance(report, Trace) else report
        # A reviewer's own findings are all distinct, so each is compared with the others' only.
        own = []
        for finding in _parse(text, unscored) if isinstance(text, str) else text:
            if not _joins(by_place[finding.path, finding.line], finding):
                own.append(finding)
        for finding in own:
            by_place[finding.path, finding.line].append(finding)
    kept = sorted(
        (each for same in by_place.values() for each in same if each.confidence >= threshold),
        key=lambda each: (-each.confidence, each.path or "", each.line or 0),
    )
    critical = tuple(each for each in kept if each.confidence >= CRITICAL)
    return Findings(critical, tuple(kept[len(critical) :]), tuple(unscored))


def _joins(known: list[Finding], finding: Finding) -> bool:
    for number, other in enumerate(known):
        wordings = (other.message, *other.also)
        if all(_says_the_same(finding.message, wording) for wording in wordings):
            surer = max(other, finding, key=lambda each: each.confidence)
            # Words cannot prove that two findings are one, so no reviewer's text is dropped.
            every = dict.fromkeys((*wordings, finding.message, *finding.also))
            also = tuple(wording for wording in every if wording != surer.message)
            known[number] = evolve(surer, reviewers=other.reviewers + finding.reviewers, also=also)
            return True
    return False


def _says_the_same(first: str, second: str) -> bool:
    """When each has a word that the other lacks, they may name two faults of one line."""
    fewer, more = sorted((set(terms(first)), set(terms(second))), key=len)
    return bool(fewer) and fewer <= more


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
