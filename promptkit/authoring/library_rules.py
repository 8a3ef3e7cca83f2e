"""Lint rules about how skills stand to one another, judged by the matcher itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from promptkit.authoring.linted_file import LintedFile
from promptkit.catalog.collection import Collection
from promptkit.errors import Diagnostic, suggest
from promptkit.matching.document import split_exclusions
from promptkit.matching.matcher import Matcher
from promptkit.matching.phrases import as_pattern
from promptkit.matching.text import fold, words
from promptkit.model import Skill, bare_name
from promptkit.syntax.values import is_kebab_case

_ALIKE = 0.85
_LISTED = 3


def missing_prerequisites(
    source: LintedFile[Skill], skills: Collection[Skill]
) -> Iterator[Diagnostic]:
    """Other text is advice. Only what is written like a skill's name is held to be one."""
    path = source.asset.path
    for name in source.asset.prerequisites:
        if name in skills or not is_kebab_case(name.lower()):
            continue
        if path and (path.parent.parent / name / "SKILL.md").is_file():
            continue
        hint = suggest(name, skills)
        if hint or ("-" in name and name.islower()):
            fix = hint or " Add that skill, or write the advice as a sentence."
            message = f'the prerequisite "{name}" names no skill.{fix}'
            yield source.report("missing-prerequisite", "prerequisites", message)


def routing_findings(
    sources: Sequence[LintedFile[Skill]], matcher: Matcher
) -> Iterator[Diagnostic]:
    """`sources` are the files of the matcher's documents, in the same order."""
    # These rules are about the files' own words, whatever the labelled requests make of them.
    matcher = matcher.with_learned(None)
    yield from _triggers(sources, matcher)
    yield from _look_alikes(sources, matcher)
    for number, source in enumerate(sources):
        for example in source.asset.examples:
            ranking = matcher.rank(example)
            # Its exact words always select the skill. The question is who gets a near wording.
            score = partial(matcher.without_own_examples, ranking)
            rival = max(_rivals(sources, number, ranking.best(_LISTED)), key=score, default=number)
            if score(rival) > score(number):
                message = (
                    f'requests like "{example[:80]}" go to {sources[rival].asset.name}. '
                    "Add what sets them apart to this description, or move the example."
                )
                yield source.report("loses-example", "examples", message)


def _rivals(
    sources: Sequence[LintedFile[Skill]], number: int, others: Iterable[int]
) -> Iterator[int]:
    skill = sources[number].asset
    return (other for other in others if other != number and _compete(skill, sources[other].asset))


def _compete(one: Skill, other: Skill) -> bool:
    """Whether one request can match both. If not, it does no harm that they look alike."""
    if one.always or other.always or (one.paths and other.paths and one.paths != other.paths):
        return False
    if one.plugin and (bare_name(one), one.instructions) == (bare_name(other), other.instructions):
        return False
    shared = one.when.keys() & other.when.keys()
    return all(set(one.when[key]) & set(other.when[key]) for key in shared)


def _triggers(sources: Sequence[LintedFile[Skill]], matcher: Matcher) -> Iterator[Diagnostic]:
    owners: dict[str, dict[int, str]] = defaultdict(dict)
    for number, source in enumerate(sources):
        for trigger in source.asset.triggers:
            owners[as_pattern(fold(trigger))][number] = trigger
    for pattern, spellings in owners.items():
        is_common = bool(pattern) and not matcher.index.phrases.is_specific(pattern, words(pattern))
        for number, trigger in spellings.items():
            at = "triggers" if sources[number].loaded.line_of("triggers") > 1 else "metadata"
            if is_common:
                message = f'the trigger "{trigger}" is too common to select on. Make it a phrase.'
                yield sources[number].report("common-trigger", at, message)
            elif rivals := list(islice(_rivals(sources, number, spellings), _LISTED + 1)):
                others = [sources[rival].asset.name for rival in rivals[:_LISTED]]
                more = " and others" if len(rivals) > _LISTED else ""
                message = (
                    f'the trigger "{trigger}" also belongs to {", ".join(others)}{more}. '
                    "Keep it in one skill, or make it more specific."
                )
                yield sources[number].report("shared-trigger", at, message)


def _look_alikes(sources: Sequence[LintedFile[Skill]], matcher: Matcher) -> Iterator[Diagnostic]:
    """Two skills that each score nearly as well on the other's description as its owner does."""
    rivals = []
    for number, document in enumerate(matcher.documents):
        wanted = split_exclusions(document.description, document.name)[0]
        ranking = matcher.rank(" ".join(wanted.split())[:1000])
        close = ranking.best(_LISTED + 1, _ALIKE * ranking.without_bonuses(number))
        rivals.append(list(_rivals(sources, number, close)))
    for number, source in enumerate(sources):
        if twins := [sources[n].asset.name for n in rivals[number] if number in rivals[n]]:
            message = (
                f"the matcher cannot tell this skill from {', '.join(twins)}. "
                "Merge them, or say in each description what only it is for."
            )
            yield source.report("look-alike", "description", message)
