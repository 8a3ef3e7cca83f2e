"""The files of one commit that a source needs. No others are downloaded, if the server agrees."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptkit._base.disk_cache import digest
from promptkit._base.files import check_size, has_litter
from promptkit.errors import ConfigError, suggest
from promptkit.sources.git_command import Git
from promptkit.sources.mirror import MAX_LINK_BYTES, CopyWriter

_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_MOST_LINKS_IN_A_ROW = 8
# What an older server, or a plain file server, says when it can give only whole histories.
_ONLY_WHOLE = "unadvertised object|does not support"
ALL_REFERENCES = "+refs/*:refs/all/*"


class _Entry(NamedTuple):
    name: str
    mode: str
    blob: str


class Tree:
    """A folder of a commit, with whatever its links lead to elsewhere in that commit."""

    def __init__(self, git: Git, commit: str, folder: str) -> None:
        self._git, self._commit, self._folder = git, commit, folder
        git.start_repository(commit)
        self._fetch([commit], "--depth=1", *(["--filter=blob:none"] if folder else []))
        listing = git.run("ls-tree", "-r", "-z", commit).read_bytes().decode("utf-8", "replace")
        rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", listing)
        self._all = {name: _Entry(name, mode, blob) for mode, blob, name in rows}
        self._below: dict[str, list[_Entry]] = {}
        for entry in self._all.values():
            for path in _ways_to(entry.name):
                self._below.setdefault(path, []).append(entry)
        self._entries = self._needed()
        self._check_folder()

    @property
    def version(self) -> str:
        """The same for every commit in which these files are the same."""
        return digest(ascii(self._entries).encode()).hex()

    def write(self, writer: CopyWriter) -> None:
        for entry in self._entries:
            if entry.mode == _SUBMODULE:
                writer.note(entry.name, "skipped: it is a submodule. Name it as a source itself.")
        for entry, data in self._read([e for e in self._entries if e.mode != _SUBMODULE]):
            if entry.mode == _LINK:
                writer.link(entry.name, data[:MAX_LINK_BYTES])
                continue
            if data.startswith(b"version https://git-lfs."):
                writer.note(entry.name, "it is in Git LFS, so only its pointer was fetched.")
            writer.add(entry.name, [data], is_executable=entry.mode == _EXECUTABLE)

    def _needed(self) -> list[_Entry]:
        needed: set[_Entry] = set()
        paths, seen = {self._folder}, {self._folder}
        for _ in range(_MOST_LINKS_IN_A_ROW):
            # Each link that is met, with the rest of the path if it is met on the way.
            links: list[tuple[_Entry, str]] = []
            for path in paths:
                entries = self._entries_at(path)
                needed.update(entries)
                links += [(e, path[len(e.name) :]) for e in entries if e.mode == _LINK]
            check_size(entries=len(needed))
            targets = dict(self._read([link for link, _ in links]))
            paths = {_destination(link.name, targets[link], rest) for link, rest in links} - seen
            seen |= paths
            paths = set(filter(self._is_worth_following, paths))
        return sorted(needed)

    def _entries_at(self, path: str) -> list[_Entry]:
        """The files below a path, or else the link or submodule that it passes through."""
        on_the_way = (self._all[each] for each in _ways_to(path) if each in self._all)
        entries = self._below.get(path) or list(on_the_way)
        return [each for each in entries if not has_litter(each.name.removeprefix(path))]

    def _is_worth_following(self, path: str) -> bool:
        """A link to the whole repository, or to a folder of data, must not exceed the limits."""
        if path in _ways_to(self._folder):
            return False
        entries = self._entries_at(path)
        has_text = any(each.name.lower().endswith((".md", ".mdc")) for each in entries)
        return len(entries) == 1 or has_text or any(each.mode == _LINK for each in entries)

    def _check_folder(self) -> None:
        if self._folder and not self._entries:
            hint = suggest(self._folder, self._below.keys() - self._all.keys())
            commit = self._commit[:12]
            raise ConfigError(f'the commit {commit} has no folder "{self._folder}".{hint}')
        is_real = self._folder in self._below and self._folder not in self._all
        has_files = any(each.mode not in (_LINK, _SUBMODULE) for each in self._entries)
        if self._folder and not (is_real or has_files):
            raise ConfigError(f'"{self._folder}" leads out of the repository. Name its target.')

    def _read(self, entries: Sequence[_Entry]) -> Iterator[tuple[_Entry, bytes]]:
        if not entries:
            return
        git, blobs = self._git, [entry.blob for entry in entries]
        # In one request. Left to itself, git would ask for each blob as it came to it.
        objects = git.run("rev-list", "--objects", "--missing=print", "--no-walk", self._commit)
        absent = re.findall(r"(?m)^\?(\w+)", objects.read_text("utf-8", "replace"))
        if missing := set(absent).intersection(blobs):
            self._fetch(sorted(missing), "--filter=blob:none")
        asked = "".join(f"{blob}\n" for blob in blobs)
        sizes = git.run("cat-file", "--batch-check=%(objectsize)", given=asked).read_text().split()
        check_size(size=sum(map(int, sizes)))
        with git.run("cat-file", "--batch", given=asked).open("rb") as output:
            for entry, size in zip(entries, sizes, strict=True):
                output.readline()
                yield entry, output.read(int(size))
                output.read(1)

    def _fetch(self, wanted: list[str], *options: str) -> None:
        try:
            self._git.fetch(wanted, *options)
        except ConfigError as error:
            if not re.search(_ONLY_WHOLE, str(error)):
                raise
            self._git.start_repository(self._commit)
            self._git.fetch([ALL_REFERENCES])


def _ways_to(path: str) -> list[str]:
    """The root, each folder above the path, and the path."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(len(parts) + 1)]


def _destination(link: str, target: bytes, rest: str) -> str:
    text = target[:MAX_LINK_BYTES].decode("utf-8", "replace")
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), text) + rest)
