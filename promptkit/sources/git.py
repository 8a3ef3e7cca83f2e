"""A git repository as a source, written as pip writes one: git+URL@REF#subdirectory=FOLDER.

Each fetch has a new, empty repository, and nothing is checked out. So no hook, filter or setting of
the source's, or of the project's that promptkit runs in, can take part.
"""

import atexit
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from promptkit._base.files import check_size, has_litter
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError, suggest
from promptkit.sources import polled
from promptkit.sources.mirror import MAX_LINK_BYTES, Copy, CopyWriter, Mirror
from promptkit.sources.origins import Origin
from promptkit.sources.remote import Remote
from promptkit.sources.urls import check_url, shown

_URL = regex(r"git\+((?:https?|ssh|git|file)://)([^/?#]*)(/[^?#]*)(?:#(.*))?", re.I)
_COMMIT = regex(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_BAD_REF = regex(r"^[-+/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|^$")
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_NEVER_ASK = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
# Inside a git hook, these point to the user's own repository.
_OF_A_REPOSITORY = regex(
    r"GIT_(?:DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|(?:ALTERNATE_)?OBJECT_DIRECTOR(?:Y|IES)|PREFIX"
    r"|NAMESPACE|SHALLOW_FILE|GRAFT_FILE|QUARANTINE_PATH|\w+_PATHSPECS|TRACE\w*|CURL_VERBOSE)"
)
_SETTINGS = ("protocol.ext.allow=never", "gc.auto=0", "maintenance.auto=false")
_CREDENTIAL_HELPER = (
    r"""!f() { printf 'username=%s\npassword=%s\n' "$PROMPTKIT_USER" "$PROMPTKIT_PASSWORD"; }; f"""
)


class _Entry(NamedTuple):
    mode: str
    blob: str
    size: int
    name: str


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
        origin = Origin(self.key, self.name, prefix, copy, is_remote=True, commit=copy.version)
        return origin, copy.root / self._folder

    def download(self, current: Copy | None) -> Copy:
        if current and self.pin:
            return current
        with self.mirror.scratch() as work:
            git = _Git(work)
            if self._login:
                git.log_in(self._server, self._login)
            commit = self.pin or self._resolve(git)
            if current and current.version == commit:
                return current
            name = unquote(self.repository.rstrip("/").removesuffix("/.git").rpartition("/")[2])
            export = partial(self._export, git, commit)
            return self.mirror.open(commit) or self.mirror.make(name.removesuffix(".git"), export)

    def _resolve(self, git: "_Git") -> str:
        ref = self._ref
        # In git's own order, with the commit that a tag leads to before the tag.
        names = [prefix + ref for prefix in ("", "refs/", "refs/tags/", "refs/heads/")]
        names = [name + peeled for name in names for peeled in ("^{}", "")]
        text = git.run("ls-remote", "--", self._remote, *names).read_text("utf-8", "replace")
        listed = {name: commit for commit, name in re.findall(r"(\w+)\t(.+)", text)}
        commit = next((listed[name] for name in names if name in listed), "")
        if _COMMIT.fullmatch(commit):
            return commit
        if ref == "HEAD":
            raise ConfigError("the repository has no default branch. Name one after an @.")
        is_short = re.fullmatch(r"[0-9a-fA-F]{4,}", ref)
        fix = "Write a commit's hash in full." if is_short else "Check its spelling."
        raise ConfigError(f'the repository has no branch or tag "{ref}". {fix}')

    def _export(self, git: "_Git", commit: str, writer: CopyWriter) -> str:
        hashing = ["--object-format=sha256"] if len(commit) == 64 else []
        git.run("init", "--quiet", "--bare", "--template=", *hashing)
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        try:
            git.run(*fetch, "--depth=1", "--", self._remote, commit)
        except ConfigError as error:
            # An older or a plain file server can give only whole histories.
            if not re.search("unadvertised object|does not support", str(error)):
                raise
            git.run(*fetch, "--", self._remote, "+refs/*:refs/all/*")
        entries = self._entries(git, commit)
        for entry in entries:
            if entry.mode == _SUBMODULE:
                writer.note(entry.name, "skipped: it is a submodule. Name it as a source itself.")
        entries = [entry for entry in entries if entry.mode != _SUBMODULE]
        asked = "".join(f"{entry.blob}\n" for entry in entries)
        with git.run("cat-file", "--batch", given=asked).open("rb") as blobs:
            for entry in entries:
                blobs.readline()
                data = blobs.read(entry.size)
                blobs.read(1)
                if entry.mode == _LINK:
                    writer.link(entry.name, data[:MAX_LINK_BYTES])
                    continue
                if data.startswith(b"version https://git-lfs."):
                    writer.note(entry.name, "it is in Git LFS, so only its pointer was fetched.")
                writer.add(entry.name, [data], is_executable=entry.mode == _EXECUTABLE)
        return commit

    def _entries(self, git: "_Git", commit: str) -> list[_Entry]:
        only = [self._folder] if self._folder else []
        listing = git.run("ls-tree", "-r", "-l", "-z", commit, "--", *only).read_bytes()
        entries, total = [], 0
        for found in re.finditer(rb"(\d+) \w+ (\w+) +(\d*)-?\t([^\0]*)\0", listing):
            mode, blob, size, name = (part.decode("utf-8", "replace") for part in found.groups())
            if not has_litter(name.removeprefix(self._folder)):
                entries.append(_Entry(mode, blob, int(size or 0), name))
                total += entries[-1].size
                check_size(entries=len(entries), size=total)
        if only and not entries:
            folders = git.run("ls-tree", "-r", "-d", "-z", "--name-only", commit).read_bytes()
            hint = suggest(self._folder, folders.decode("utf-8", "replace").split("\0"))
            raise ConfigError(f'the commit {commit[:12]} has no folder "{self._folder}".{hint}')
        if only and entries[0].name == self._folder and entries[0].mode in (_LINK, _SUBMODULE):
            raise ConfigError(f'"{self._folder}" is a link or a submodule. Name what it leads to.')
        return entries


def _subdirectory(fragment: str) -> str:
    key, _, value = fragment.partition("=")
    parts = [p for p in unquote(value).replace("\\", "/").split("/") if p not in ("", ".")]
    if fragment and (key != "subdirectory" or ".." in parts or re.search("&|%00", value)):
        raise ConfigError(
            'After "#", a git source takes only subdirectory=FOLDER, from the repository\'s root.'
        )
    return "/".join(parts)


class _Git:
    """Runs the user's git, with no terminal to ask on, until one deadline."""

    def __init__(self, work: Path) -> None:
        program = shutil.which("git")
        if not program:
            raise ConfigError("git is not installed, or not on the PATH. Install it.")
        self._work, self._deadline = work, time.monotonic() + polled.FETCH_SECONDS
        settings = (*_SETTINGS, f"core.hooksPath={os.devnull}")
        self._command = [os.path.abspath(program), *(w for s in settings for w in ("-c", s))]
        inherited = {k: v for k, v in os.environ.items() if not _OF_A_REPOSITORY.fullmatch(k)}
        own = {"GIT_DIR": str(work / "repository"), "GIT_LITERAL_PATHSPECS": "1"}
        self._environment = inherited | _NEVER_ASK | own
        self._second_try: list[str] = []

    def log_in(self, server: str, login: str) -> None:
        """Hand git the login through its environment, and for this one server."""
        user, _, password = map(unquote, login.partition(":"))
        self._environment |= {"PROMPTKIT_USER": user, "PROMPTKIT_PASSWORD": password}
        if not password:
            # If it fails as a token, it is a name whose password the user's own helpers have.
            setting = f"--config-env=credential.{server}.username=PROMPTKIT_USER"
            self._second_try = [*self._command, setting]
        # Those helpers would otherwise answer first, or would store the login.
        self._command += ["-c", "credential.helper="]
        self._command += ["-c", f"credential.{server}.helper={_CREDENTIAL_HELPER}"]

    def run(self, *arguments: str, given: str = "") -> Path:
        """The file with its output. A pipe would stay open for as long as a shared ssh does."""
        source, output, errors = (self._work / name for name in ("in", "out", "errors"))
        source.write_bytes(given.encode())
        with source.open("rb") as stdin, output.open("wb") as out, errors.open("wb") as err:
            process = subprocess.Popen(
                [*self._command, *arguments],
                stdin=stdin,
                stdout=out,
                stderr=err,
                cwd=self._work,
                env=self._environment,
                start_new_session=True,
            )
        _RUNNING[process] = os.getpid()
        try:
            process.wait(max(0.0, self._deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise ConfigError(f"it gave no answer in {polled.FETCH_SECONDS:g} seconds.") from None
        finally:
            _stop(process)
            del _RUNNING[process]
        if not process.returncode:
            return output
        said = errors.read_text("utf-8", "replace")
        if self._second_try and "Authentication failed" in said:
            self._command, self._second_try = self._second_try, []
            return self.run(*arguments, given=given)
        raise ConfigError(_explained(said))


# Each git that is running, with the process that started it and must end it at its exit.
_RUNNING: dict["subprocess.Popen[bytes]", int] = {}


def _stop(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)  # with its ssh or its HTTP helper
        process.wait()


@atexit.register
def _stop_all() -> None:
    for process, owner in list(_RUNNING.items()):
        if owner == os.getpid():
            _stop(process)


def _explained(errors: str) -> str:
    lines = [line.removeprefix("fatal: ").strip(" .") for line in errors.splitlines()]
    distinct = list(dict.fromkeys(filter(None, lines)))
    # Times would make each failure a new one, to be logged again.
    said = re.sub(r" after \d+ ms", "", ". ".join(distinct[:2]))
    if "not our ref" in said:
        return "the repository has no such commit. Check the hash, and that it was pushed."
    if re.search("terminal prompts disabled|Permission denied|Host key|Authentication", said):
        return f"git failed: {said}. It must be able to fetch this without asking."
    return f"git failed: {said}"
