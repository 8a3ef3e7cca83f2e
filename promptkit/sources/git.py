"""A git repository as a source, written as pip writes one: git+URL@REF#subdirectory=FOLDER."""

import re
from pathlib import Path
from urllib.parse import unquote

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.sources.git_command import Git
from promptkit.sources.git_tree import ALL_REFERENCES, Tree
from promptkit.sources.mirror import Copy, CopyWriter, Mirror
from promptkit.sources.origins import Origin
from promptkit.sources.remote import Remote
from promptkit.sources.urls import check_url, shown

_URL = regex(r"git\+((?:https?|ssh|git|file)://)([^/?#]*)(/[^?#]*)(?:#(.*))?", re.I)
_COMMIT = regex(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_BAD_REF = regex(r"^[-+/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|^$")
_SHORT_COMMIT = regex(r"[0-9a-fA-F]{7,}")


class Repository(Remote):
    def __init__(self, url: str) -> None:
        check_url(url)
        match = _URL.fullmatch(url)
        if not match:
            raise ConfigError(
                f'"{shown(url)}" is no git source. Write git+https://HOST/PATH, '
                "git+ssh://git@HOST/PATH or git+file:///PATH, then @REF if you want one."
            )
        scheme, authority, path, fragment = match.groups("")
        scheme, self._ref, self._at = scheme.lower(), "HEAD", ""
        if "@" in path:
            path, _, ref = path.rpartition("@")
            self._ref, self._at = unquote(ref), f"@{unquote(ref)}"
        self.repository = shown(f"git+{scheme}{authority}{path}")
        # Any user of the machine can read git's command line, so the login is kept off it.
        self._remote = self.repository.removeprefix("git+")
        self._server = scheme + authority.rpartition("@")[2]
        self._login = authority.rpartition("@")[0]
        if self._login and not scheme.startswith("http"):
            user = self._login.partition(":")[0]
            self._remote, self._login = self._server.replace("//", f"//{user}@", 1) + path, ""
        self._folder = _subdirectory(fragment)
        self.pin = self._ref.lower() if _COMMIT.fullmatch(self._ref) else ""
        super().__init__(url)
        login, _, host = unquote(authority).rpartition("@")
        if host.lstrip("[").startswith("-") or (login[:1] == "-" and "ssh" in scheme):
            raise ConfigError(f'{self.name}: a host or a user cannot start with "-".')
        if re.search(r"^[^\[]*:\D", host):
            raise ConfigError(f'{self.name}: write "/" after the host, in place of ":".')
        if _BAD_REF.search(self._ref):
            raise ConfigError(f'{self.name}: after "@" must come a branch, a tag or a commit.')

    def mirror_in(self, cache: Path | None) -> Mirror:
        return Mirror(cache, f"{self.repository}#{self._folder}", self._ref)

    def locate(self, copy: Copy) -> tuple[Origin, Path]:
        prefix = f"{self.repository}{self._at}#"
        commit = _commit_of(copy)
        origin = Origin(self.key, self.name, prefix, copy, is_remote=True, commit=commit)
        return origin, copy.root / self._folder

    def download(self, current: Copy | None) -> Copy:
        known = _commit_of(current) if current else ""
        if current and _SHORT_COMMIT.fullmatch(self._ref) and known.startswith(self._ref.lower()):
            return current
        with self.mirror.scratch() as work:
            git = Git(work, self._remote)
            if self._login:
                git.log_in(self._server, self._login)
            commit = self.pin or self._resolve(git)
            if current and known == commit:
                return current
            copy = self.mirror.open(commit) or self._copy(git, commit, current)
        copy.details["commit"] = commit
        return copy

    def _copy(self, git: Git, commit: str, current: Copy | None) -> Copy:
        tree = Tree(git, commit, self._folder)
        # A folder that is followed is named by its files, so a commit elsewhere changes nothing.
        version = tree.version if self._folder and not self.pin else commit
        if current and current.version == version:
            return current

        def fill(writer: CopyWriter) -> str:
            tree.write(writer)
            writer.details = {"commit": commit}
            return version

        name = unquote(self.repository.rstrip("/").removesuffix("/.git").rpartition("/")[2])
        return self.mirror.open(version) or self.mirror.make(name.removesuffix(".git"), fill)

    def _resolve(self, git: Git) -> str:
        ref = self._ref
        # In git's own order, with the commit that a tag leads to before the tag.
        names = [prefix + ref for prefix in ("", "refs/", "refs/tags/", "refs/heads/")]
        names = [name + peeled for name in names for peeled in ("^{}", "")]
        listed = git.references(*names)
        commit = next((listed[name] for name in names if name in listed), "")
        if _COMMIT.fullmatch(commit):
            return commit
        if ref == "HEAD":
            raise ConfigError("the repository has no default branch. Name one after an @.")
        if _SHORT_COMMIT.fullmatch(ref):
            return _in_full(git, ref.lower())
        is_short = re.fullmatch(r"[0-9a-fA-F]{4,}", ref)
        fix = "Write 7 or more digits of a commit's hash." if is_short else "Check its spelling."
        raise ConfigError(f'the repository has no branch or tag "{ref}". {fix}')


def _commit_of(copy: Copy) -> str:
    """The latest that is known to have the copy's files."""
    return str(copy.details.get("commit", copy.version))


def _in_full(git: Git, short: str) -> str:
    """No server looks up a short hash, so this takes the history, without its files."""
    git.start_repository(next(iter(git.references().values()), ""))
    git.fetch([ALL_REFERENCES], "--filter=tree:0")
    commits = git.run("rev-list", "--all").read_text().split()
    found = [commit for commit in commits if commit.startswith(short)]
    if not found:
        raise ConfigError(f'the repository has no branch, tag or commit "{short}".')
    if len(found) > 1:
        raise ConfigError(f'{len(found)} commits start with "{short}". Write more of the hash.')
    return found[0]


def _subdirectory(fragment: str) -> str:
    key, _, value = fragment.partition("=")
    parts = [p for p in unquote(value).replace("\\", "/").split("/") if p not in ("", ".")]
    if fragment and (key != "subdirectory" or ".." in parts or re.search("&|%00", value)):
        raise ConfigError(
            'After "#", a git source takes only subdirectory=FOLDER, from the repository\'s root.'
        )
    return "/".join(parts)
