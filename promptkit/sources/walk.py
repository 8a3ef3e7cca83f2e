"""The walk that finds the files of skills or agents in a folder, and each skill's resources."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from stat import S_ISLNK
from typing import NamedTuple

from promptkit._base.files import FileProblem, is_litter, read_text
from promptkit._base.layouts import (
    AGENT_FOLDERS,
    HOST_FOLDERS,
    LIVE,
    OTHER_PARTS,
    Dialect,
    file_dialect,
    folder_dialect,
    is_bundled,
    is_skill_file,
    rank_of,
    real_folder,
)
from promptkit._base.lazy import regex
from promptkit.errors import Diagnostic, Severity
from promptkit.sources.origins import Origin
from promptkit.sources.plugins import MARKERS, PARTS, Manifests, Plugin, is_below
from promptkit.syntax.values import as_flag

# A root may be a plugin's skills/, one skill in that, or that skill's file.
_LEVELS_BELOW_A_PLUGIN = 4
# A SKILL.md in one of these is a sample, and no skill.
RESOURCE_FOLDERS = ("assets", "references", "scripts")
MAX_RESOURCES = 10_000
# Not parsed as YAML, so that a fault elsewhere in the file cannot switch the skill back on.
_IMPLICIT = regex(r"allow[-_ ]?implicit[-_ ]?invocation\W*+(\w*+)", re.I)
_COMMENT = regex(r"(?<!\S)#.*")

Entries = list[os.DirEntry[str]]
Stamp = tuple[int, int, int, int] | None
Target = tuple[int, ...]


class Found(NamedTuple):
    """A file to load. Two equal values mean that nothing about it has changed."""

    path: str
    modified_ns: int
    stamp: tuple[int, ...]
    resources: tuple[str, ...] = ()
    has_files: bool = False
    # Whether a file beside it says that only a person may call it.
    is_manual: bool = False
    plugin: str | None = None
    plugin_root: str | None = None
    dialect: Dialect = ""
    rank: int = LIVE


# Gives the files in an archive. The flag says whether the archive is itself a named root.
Unpack = Callable[[Found, "Walk", bool], list[Found]]


def stamp_of(path: str) -> Stamp:
    """Changes when a file is written, or a folder gains or loses an entry. None if it is absent."""
    try:
        return _stamp(os.stat(path))
    except OSError:
        return None


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def target_of(path: str) -> Target:
    """Changes when a folder is replaced, or a link is, even by one that leads to the same place."""
    try:
        own = os.lstat(path)
        return (os.stat(path).st_ino, own.st_ctime_ns) if S_ISLNK(own.st_mode) else (own.st_ino,)
    except OSError:
        return ()


class Walk:
    """One pass over any number of roots. Each real file and folder is visited once."""

    def __init__(self, *, skills: bool, unpack: Unpack | None = None) -> None:
        self._unpack: Unpack = unpack or (lambda archive, *_: [archive])
        # The archives and remote sources whose copies were walked.
        self.origins: list[Origin] = []
        self.diagnostics: list[Diagnostic] = []
        # Each file and folder that the result depends on, as it was before it was read.
        self.stamps: dict[str, Stamp] = {}
        # Where each root, and each link in or above one, led before it was followed.
        self.targets: dict[str, Target] = {}
        # What each root gave, unless that is nothing only because an earlier root had it all.
        self.roots: dict[Path, list[Found]] = {}
        # The roots that the user named, unlike the conventional ones.
        self.named: list[Path] = []
        # The ids of the values that only keep a name from later sources.
        self.withheld: set[int] = set()
        self.project: Path | None = None
        self.may_read: Callable[[str], bool] = lambda path: True
        self._skills = skills
        self._seen: set[object] = set()
        # How often it met what it had seen before, or may not read.
        self._repeats = 0
        self._listings: dict[str, Entries] = {}
        self._manifests: dict[str, Manifests] = {}
        # Each plugin by its folder, and by each path that it lists.
        self._plugins: dict[str, Plugin] = {}

    def files(self, root: Path, *, is_optional: bool = False) -> list[Found]:
        """The files below a root, in sorted order. A named root may itself be one file.

        Only a named root gives other hosts' rules and commands.
        """
        top, repeats = os.path.normpath(root), self._repeats
        if not os.path.lexists(top) and not is_optional:
            self.report_missing(top)
        if os.path.isfile(top) and not is_optional:
            return self.file(root)
        self._note_targets([top, *filter(os.path.islink, map(str, root.parents))])
        archives: list[str] = []
        found = sorted(self.below(top, archives), key=lambda file: file.path.split(os.sep))
        if self._skills and not is_optional:
            found += self._rules(top, has_skills=bool(found) or self._repeats > repeats)
        if found:
            self._read_plugin_above(top)
        found = [self._placed(each, top) for each in found]
        # They come last, since an archive is often an older package of a folder beside it.
        for path in sorted(archives):
            rank = rank_of(_names_below(path, top)[:-1], "")
            unpacked = self._archive(path, is_named=False)
            found += [each._replace(rank=max(each.rank, rank)) for each in unpacked]
        if found or self._repeats == repeats:
            self.roots[root] = found
            if not is_optional:
                self.named.append(root)
        return found

    def file(self, path: Path) -> list[Found]:
        """One file, whatever its name."""
        top = os.path.normpath(path)
        self._note_targets(filter(os.path.islink, map(str, path.parents)))
        # Another format is tried too, so that its error names the cause.
        if is_archive(path.name) or path.suffix.lower() in (".gz", ".tgz", ".tar", ".7z", ".rar"):
            return self._archive(top, is_named=True)
        folder, dialect = os.path.dirname(top), file_dialect(path.name)
        self._read_plugin_above(top)
        if self._skills and not is_skill_file(path.name):
            dialect = dialect or folder_dialect(folder)
        if self._skills and dialect:
            found = [each._replace(dialect=dialect) for each in self._found(top, [])]
        else:
            found = list(self._found(top, self.entries(folder) if self._skills else []))
        return [self._placed(each, folder)._replace(rank=LIVE) for each in found]

    def manifests(self, folder: str) -> Manifests:
        if folder not in self._manifests:
            names = {entry.name for entry in self.entries(folder)}
            manifests = Manifests(folder, names, lambda p: self._exists(p) and self.may_read(p))
            self._manifests[folder] = manifests
            self.diagnostics += manifests.diagnostics
            self._note_plugins(folder, manifests)
        return self._manifests[folder]

    def entries(self, folder: str) -> Entries:
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder]

    def _archive(self, path: str, *, is_named: bool) -> list[Found]:
        return [f for each in self._found(path, []) for f in self._unpack(each, self, is_named)]

    def below(self, top: str, archives: list[str] | None = None) -> Iterator[Found]:
        """The files as they are met, with no rules, plugins or ranks. It adds to `archives`."""
        # An archive anywhere in a skill's folder is one of its resources.
        homes: set[str] = set()
        # Links wait until last, so that a file is known by its real place when it has one here.
        folders = deque([top])
        while folders:
            folder = folders.popleft()
            if self._visit(folder) is None:
                continue
            entries = self.entries(folder)
            if not MARKERS.isdisjoint(entry.name for entry in entries):
                self.manifests(folder)
            split = self._split_skills if self._skills else self._split_agents
            wanted, others = split(folder, entries, top)
            has_skill = bool(wanted) if self._skills else any(map(_is_skill, entries))
            if has_skill or os.path.dirname(folder) in homes:
                homes.add(folder)
            elif archives is not None:
                archives += (e.path for e in others if is_archive(e.name) and e.is_file())
            for entry in sorted(wanted, key=os.DirEntry.is_symlink):
                yield from self._found(entry.path, entries)
            for entry in others:
                if entry.is_dir(follow_symlinks=False):
                    folders.appendleft(entry.path)
                elif entry.is_symlink() and not os.path.isfile(entry.path):
                    folders.append(entry.path)

    def _split_skills(self, folder: str, entries: Entries, top: str) -> tuple[Entries, Entries]:
        """The files to load, and the entries in which to look further."""
        wanted = [entry for entry in entries if _is_skill(entry)]
        if not wanted:
            return [], entries
        return wanted, [entry for entry in entries if entry.name not in RESOURCE_FOLDERS]

    def _split_agents(self, folder: str, entries: Entries, top: str) -> tuple[Entries, Entries]:
        names, plugin = {entry.name for entry in entries}, self._plugins.get(folder)
        listed = plugin.agents if plugin else ()
        is_among_agents = not AGENT_FOLDERS.isdisjoint(_names_below(folder, os.path.dirname(top)))
        skill = next(filter(_is_skill, entries), None)
        if skill and is_among_agents:
            message = "skipped: this is a skill. Load it as one, or name the file after its agent."
            self.report("not-an-agent", "info", skill.path, message)
        has_parts = plugin or os.path.basename(folder) in HOST_FOLDERS or names & PARTS
        if skill and not (is_among_agents and folder == top):
            kept = AGENT_FOLDERS | HOST_FOLDERS | {"plugins"}
            entries = [e for e in entries if e.name in kept or _leads_to(e.path, listed)]
        elif has_parts and not is_among_agents:
            entries = [e for e in entries if e.name not in OTHER_PARTS or _leads_to(e.path, listed)]
        wanted = [
            entry
            for entry in entries
            if entry.name.lower().endswith(".md")
            and not (entry is skill or entry.is_dir(follow_symlinks=False))
            and (is_among_agents or not file_dialect(entry.name))
        ]
        return wanted, entries

    def _rules(self, top: str, has_skills: bool) -> Iterator[Found]:
        """Other hosts' rules and commands. Beside skills, only those that the root is meant for."""
        plain = folder_dialect(top)
        if has_skills and HOST_FOLDERS.isdisjoint(top.split(os.sep)[-2:-1]):
            plain = ""
        folders, visited = deque([(top, plain, "")]), set[str]()
        while folders:
            folder, plain, group = folders.popleft()
            if not self.may_read(folder):
                continue
            entries, real = self.entries(folder), os.path.realpath(folder)
            if real in visited or any(map(_is_skill, entries)):
                continue
            visited.add(real)
            for entry in entries:
                if not os.path.isdir(entry):
                    is_text = entry.name.lower().endswith(".md") and not _is_about(entry.name)
                    if dialect := file_dialect(entry.name) or (plain if is_text else ""):
                        for each in self._found(entry.path, []):
                            yield each._replace(dialect=dialect, plugin=group or None)
                elif not entry.name.startswith(".") and (plain or not has_skills):
                    own = folder_dialect(entry.path) if folder == top and not plain else ""
                    inner = "" if own else f"{group}:{entry.name}".removeprefix(":")
                    folders.append((entry.path, plain or own, inner))

    def _found(self, path: str, siblings: Entries) -> Iterator[Found]:
        """The file, unless it has been visited. A skill's `siblings` are its resources."""
        if status := self._visit(path):
            stamp = (status.st_size, status.st_ctime_ns, status.st_ino)
            if self._skills and len(siblings) > 1:
                resources = self._resources(path, siblings)
                has_files = any(is_bundled(entry.name) for entry in siblings)
                is_manual = self._is_manual(siblings)
                yield Found(path, status.st_mtime_ns, stamp, resources, has_files, is_manual)
            else:
                yield Found(path, status.st_mtime_ns, stamp)

    def _resources(self, file: str, siblings: Entries) -> tuple[str, ...]:
        """A skill's other files, as paths from its folder. Of too many, the nearest stay."""
        home, own_name = os.path.split(file)
        # A file of any other name may lie among anything, such as its owner's downloads.
        tops = [e for e in siblings if is_skill_file(own_name) or e.name in RESOURCE_FOLDERS]
        pending = deque((entry, entry.name) for entry in tops if not is_skill_file(entry.name))
        names: set[str] = set()
        links: list[tuple[str, str]] = []
        real_home = ""
        while pending:
            entry, name = pending.popleft()
            if entry.name.startswith("."):
                continue
            if len(names) + len(links) == MAX_RESOURCES:
                message = f"only {MAX_RESOURCES:,} bundled files are listed. Remove some."
                self.report("too-many-resources", "warning", home, message)
                break
            is_sample = name.partition("/")[0] in RESOURCE_FOLDERS
            if entry.is_symlink():
                real_home = real_home or real_folder(file)
            if entry.is_symlink() and not self._is_twin(entry.path, os.path.join(real_home, name)):
                if is_sample or not os.path.isfile(os.path.join(entry.path, "SKILL.md")):
                    links.append((entry.path, name))
            elif entry.is_dir():
                children = self.entries(entry.path)
                if is_sample or not any(is_skill_file(child.name) for child in children):
                    pending += ((child, f"{name}/{child.name}") for child in children)
            elif entry.is_file():
                names.add(name)
        listed = (os.path.join(home, name) for name in (own_name, *names))
        targets = set(map(os.path.realpath, listed)) if links else set()
        for link, name in links:
            if os.path.realpath(link) in targets:
                names.add(name)
            else:
                message = (
                    "this link is not listed: it must lead to a file of its skill. Copy it in."
                )
                self.report("resource-link", "warning", link, message)
        return tuple(sorted(names))

    def _is_twin(self, link: str, in_real_folder: str) -> bool:
        """Whether the link leads to its namesake beside the skill's real file."""
        return os.path.realpath(link) == os.path.normpath(in_real_folder) and self.may_read(link)

    def _is_manual(self, siblings: Entries) -> bool:
        """Whether Codex's file beside a skill says anything but plainly yes to implicit use."""
        folders = (entry.path for entry in siblings if entry.name.lower() == "agents")
        for entry in (entry for folder in folders for entry in self.entries(folder)):
            if entry.name.lower() in ("openai.yaml", "openai.yml"):
                if not self.may_read(entry.path):
                    return True
                self.stamps.setdefault(entry.path, stamp_of(entry.path))
                try:
                    text = _COMMENT.sub("", read_text(entry.path))
                except FileProblem as problem:
                    message = f"{problem} Until then, its skill comes only when it is called."
                    self.report("bad-manifest", "warning", entry.path, message)
                    return True
                if not all(as_flag(value) for value in _IMPLICIT.findall(text)):
                    return True
        return False

    def _note_plugins(self, folder: str, manifests: Manifests) -> None:
        if own := manifests.own:
            listed = self._plugins.get(folder, own)
            own = own._replace(agents=own.agents + listed.agents)
            self._plugins.update(dict.fromkeys((folder, *own.skills, *own.agents), own))
        for plugin in manifests.listed:
            # Several may share the marketplace's own folder, and have only what each lists.
            paths = [*plugin.skills, *plugin.agents]
            if plugin.root != folder or not paths:
                paths.append(plugin.root)
            for path in paths:
                self._plugins.setdefault(path, plugin)

    def _read_plugin_above(self, top: str) -> None:
        for _ in range(_LEVELS_BELOW_A_PLUGIN):
            top, name = os.path.split(top)
            if name in PARTS or name == "plugins":
                if self._exists(top) and os.access(top, os.R_OK):
                    self.manifests(top)
                return

    def _placed(self, found: Found, top: str) -> Found:
        """The file, with its plugin and its rank."""
        *folders, _ = _names_below(found.path, top)
        own = folders.pop() if self._skills and folders and not found.dialect else ""
        plugin = self._plugin_of(found.path)
        if plugin is None:
            rank = rank_of(folders, own)
            return found._replace(rank=rank) if rank else found
        rank = rank_of([name for name in folders if name != plugin.name], own)
        return found._replace(plugin=plugin.name, plugin_root=plugin.root, rank=rank)

    def _plugin_of(self, path: str) -> Plugin | None:
        if not self._plugins and f"{os.sep}plugins{os.sep}" not in path:
            return None
        part = ""
        while path:
            if path in self._plugins:
                return self._plugins[path]
            above, _, name = path.rpartition(os.sep)
            # A manifest is optional, and a project's own .claude/ belongs to no plugin.
            if part in PARTS and above.endswith(f"{os.sep}plugins"):
                return Plugin("-".join(name.split()), path)
            if name in HOST_FOLDERS:
                break
            path, part = above, name
        return None

    def _note_targets(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.targets.setdefault(path, target_of(path))

    def _exists(self, path: str) -> bool:
        return self.stamps.setdefault(path, stamp_of(path)) is not None

    def _visit(self, path: str) -> os.stat_result | None:
        """The status of a file or folder that may be read and has not been visited yet."""
        try:
            status = os.stat(path)
        except OSError as error:
            self.stamps.setdefault(path, None)
            if os.path.islink(path):
                message = f"the link leads nowhere ({error.strerror}). Repair or remove it."
                self.report("dangling-link", "warning", path, message)
            elif not isinstance(error, FileNotFoundError | NotADirectoryError):
                self._unreadable(path, error)
            return None
        self.stamps.setdefault(path, _stamp(status))
        # Some network file systems give every file the inode 0.
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        if identity in self._seen or not self.may_read(path):
            self._repeats += 1
            return None
        self._seen.add(identity)
        return status

    def _list(self, folder: str) -> Entries:
        if folder not in self.stamps:
            self.stamps[folder] = stamp_of(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not is_litter(entry.name)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._unreadable(folder, error)
            return []
        # What a link leads to can change while its folder does not.
        links = [entry.path for entry in entries if entry.is_symlink()]
        self._note_targets(links)
        for link in links:
            self._exists(link)
        return sorted(entries, key=lambda entry: entry.name)

    def report_missing(self, root: str) -> None:
        message = "the folder is gone, and what it last held stays in use. Restore it."
        self.report("missing-root", "error", root, message)

    def _unreadable(self, path: str, error: OSError) -> None:
        message = f"cannot be read ({error.strerror}). Check its permissions."
        self.report("unreadable", "error", path, message)

    def report(self, code: str, severity: Severity, path: str, message: str) -> None:
        """Add a diagnostic, once for each code and path."""
        if (code, path) not in self._seen:
            self._seen.add((code, path))
            self.diagnostics.append(Diagnostic(code, severity, Path(path), 1, message))


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".skill"))


def _is_skill(entry: os.DirEntry[str]) -> bool:
    return is_skill_file(entry.name) and not entry.is_dir(follow_symlinks=False)


def _is_about(name: str) -> bool:
    """Whether it describes its folder. "changelog.md" may well be a command."""
    stem = name.partition(".")[0]
    return stem.lower() == "readme" or stem in ("CHANGELOG", "LICENSE", "CONTRIBUTING", "AGENTS")


def _names_below(path: str, folder: str) -> list[str]:
    return path[len(folder) :].lstrip(os.sep).split(os.sep)


def _leads_to(path: str, targets: tuple[str, ...]) -> bool:
    return any(is_below(target, path) for target in targets)
