"""Run every lint rule over a kit."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from attrs import evolve

from promptkit._base.files import is_litter
from promptkit._base.layouts import AGENT_FOLDERS, file_dialect, folder_dialect, is_skill_file
from promptkit.authoring import file_rules, library_rules
from promptkit.authoring.agent_rules import agent_findings
from promptkit.authoring.damage_rules import damage_findings
from promptkit.authoring.linted_file import LintedFile
from promptkit.authoring.spec_rules import spec_findings
from promptkit.catalog import builder
from promptkit.errors import ConfigError, Diagnostic, suggest
from promptkit.kit import Kit, engine_of
from promptkit.model import Asset
from promptkit.sources.base import existing_path
from promptkit.sources.origins import placed
from promptkit.sources.roots import holds_rules, survey
from promptkit.sources.walk import is_archive

CODES = (
    *("unreadable", "too-large", "too-deep", "too-many-aliases", "encoding", "missing-root"),
    *("no-frontmatter", "missing-fence", "unclosed-frontmatter", "unusable-frontmatter"),
    *("no-description", "invalid-yaml", "stray-text", "duplicate-key", "misspelt-key", "bad-value"),
    *("no-tools", "name-style", "name-folder", "shadowed", "dangling-link", "resource-link"),
    *("bad-when", "bad-paths", "bad-template", "bad-manifest", "remote-plugin", "empty-root"),
    "not-an-agent",
    *("too-many-resources", "unknown-model", "unknown-permission-mode", "unknown-skill"),
    *("prerequisite-cycle", "missing-prerequisite", "missing-file", "shared-trigger"),
    *("common-trigger", "over-budget", "look-alike", "loses-example", "invisible-text"),
    *("unknown-color", "broad-description", "analysis-can-write", "analysis-without-tools"),
    *("no-output-format", "inherit-on-light-task"),
    *("bad-archive", "bad-entry", "source-failed", "no-name", "misspelt-limit"),
    *("bad-case", "unknown-label"),
    *("empty-body", "conflict-marker", "unrendered-template", "example-file", "list-separator"),
    *("spec-file", "spec-yaml", "spec-key", "spec-value", "spec-name"),
)
_REPEATS = 5


def check_codes(codes: Iterable[str]) -> None:
    for code in codes:
        if code not in CODES:
            raise ConfigError(f'No lint rule is named "{code}".{suggest(code, CODES)}')


def lint(
    kit: Kit,
    *,
    spec: bool = False,
    ignore: Collection[str] = (),
    exists: Callable[[Path], bool] = os.path.exists,
) -> list[Diagnostic]:
    """`exists` is asked about the files that bodies name, which the kit does not watch."""
    engine = engine_of(kit)
    catalog, settings = engine.catalog, engine.settings
    ignore = {*ignore, *settings.lint_ignore}
    skills, agents = _files(catalog.skill_build), _files(catalog.agent_build)
    # A file whose patterns match nothing loads, but it must not pass lint.
    found = [
        evolve(each, severity="error") if each.code == "bad-paths" else each
        for each in catalog.diagnostics
    ]
    for skill in skills:
        found += file_rules.invisible_text(skill)
        found += file_rules.bad_conditions_or_template(skill)
        found += file_rules.missing_files(skill, catalog.skills, exists)
        found += file_rules.over_budget(skill, engine.options.budget, settings.count_tokens)
        found += library_rules.missing_prerequisites(skill, catalog.skills)
        found += spec_findings(skill) if spec else ()
    for agent in agents:
        found += [*file_rules.invisible_text(agent), *agent_findings(agent)]
        found += file_rules.bad_conditions_or_template(agent)
    found += damage_findings([*skills, *agents])
    matcher = catalog.skills.matcher
    winners = {each.asset.name: each for each in reversed(skills)}
    found += library_rules.routing_findings([winners[d.name] for d in matcher.documents], matcher)
    ignored = {each.asset.path: each.ignored for each in skills}
    ignored |= {each.asset.path: each.ignored for each in agents}
    kept = [d for d in found if d.code not in ignore and d.code not in ignored.get(d.path, ())]
    kept = placed(kept, catalog.origins)
    return sorted(kept, key=lambda each: (each.origin or str(each.path), each.line, each.code))


def _files(collection: builder.Build[Asset]) -> list[LintedFile[Asset]]:
    """A copy that is kept for another host would repeat every finding."""
    texts = {each.content for each in collection.loaded.values()}
    others = [each for each in collection.shadowed if not each.content or each.content not in texts]
    return [LintedFile(each) for each in list(collection.loaded.values()) + others]


def grouped(findings: Sequence[Diagnostic]) -> list[list[Diagnostic]]:
    """The findings of each rule that repeats, together. Any other stands alone, as errors do."""
    counts = Counter(each.code for each in findings if each.severity != "error")
    groups: dict[object, list[Diagnostic]] = {}
    for number, each in enumerate(findings):
        repeats = each.severity != "error" and counts[each.code] >= _REPEATS
        groups.setdefault(each.code if repeats else number, []).append(each)
    return list(groups.values())


def sort_paths(paths: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The skill roots and the agent roots that files and folders stand for."""
    skills: list[Path] = []
    agents: list[Path] = []
    for path in (existing_path(each, "lint") for each in paths):
        if path.is_file() and is_archive(path.name):
            skills.append(path)
            continue
        if path.is_file():
            is_rule = file_dialect(path.name) or folder_dialect(str(path.parent))
            if path.suffix.lower() != ".md" and not file_dialect(path.name):
                raise ConfigError(f"{path} is neither a SKILL.md nor an agent's Markdown file.")
            (skills if is_rule or is_skill_file(path.name) else agents).append(path)
            continue
        inside = list(_survey(path))
        agents += [folder for folder, is_skill in inside if not is_skill]
        if any(is_skill for _, is_skill in inside) or _has_rules(path):
            skills.append(path)
        elif not inside:
            agents.append(path)
    return skills, agents


def _has_rules(folder: Path) -> bool:
    return bool(folder_dialect(str(folder))) or any(holds_rules(*each) for each in survey(folder))


def _has_markdown(folder: Path) -> bool:
    """A folder named "agents" may hold a program's code, or settings for Codex."""
    return any(name.lower().endswith(".md") for _, names in survey(folder) for name in names)


def _survey(root: Path) -> Iterator[tuple[Path, bool]]:
    """Each skill folder, marked true, and each folder named "agents" outside those."""
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        linked = any(os.path.isfile(os.path.join(parent, name, "SKILL.md")) for name in folders)
        if "skill.md" in map(str.lower, files):
            folders.clear()
            yield Path(parent), True
        elif linked or any(name.lower().endswith(".skill") for name in files):
            yield Path(parent), True
        elif os.path.basename(parent) in AGENT_FOLDERS and _has_markdown(Path(parent)):
            yield Path(parent), False
