"""Run the user's git in an empty repository, within limits on its time and its download.

Nothing is checked out. So no hook, filter or setting of the source's, or of the project's that
promptkit runs in, can take part.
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
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.sources import polled

MAX_DOWNLOAD_BYTES = 512 * 1024 * 1024
_SECONDS_BETWEEN_CHECKS = 0.1
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
# A local repository's server is started by us, and may as well send only what is asked for.
_LOCAL_SERVER = "git -c uploadpack.allowFilter -c uploadpack.allowAnySHA1InWant upload-pack"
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
_SETTINGS: tuple[str, ...] = ("protocol.ext.allow=never", "gc.auto=0", "maintenance.auto=false")
_SETTINGS += ("fetch.unpackLimit=1", "fetch.negotiationAlgorithm=noop")
_CREDENTIAL_HELPER = (
    r"""!f() { printf 'username=%s\npassword=%s\n' "$PROMPTKIT_USER" "$PROMPTKIT_PASSWORD"; }; f"""
)


class Git:
    """Runs the user's git, with no terminal to ask on, until one deadline."""

    def __init__(self, work: Path, remote: str) -> None:
        program = shutil.which("git")
        if not program:
            raise ConfigError("git is not installed, or not on the PATH. Install it.")
        self._work, self._deadline = work, time.monotonic() + polled.FETCH_SECONDS
        settings = (*_SETTINGS, f"core.hooksPath={os.devnull}")
        self._command = [os.path.abspath(program), *(w for s in settings for w in ("-c", s))]
        inherited = {k: v for k, v in os.environ.items() if not _OF_A_REPOSITORY.fullmatch(k)}
        self._remote, self._repository = remote, work / "repository"
        self._environment = inherited | _NEVER_ASK | {"GIT_DIR": str(self._repository)}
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

    def references(self, *names: str) -> dict[str, str]:
        """The commit of each of these names that the server has."""
        text = self.run("ls-remote", "--", self._remote, *names).read_text("utf-8", "replace")
        return {name: commit for commit, name in re.findall(r"(\w+)\t(.+)", text)}

    def start_repository(self, any_commit: str) -> None:
        """A new one, with the server's kind of hash and not with git's default."""
        shutil.rmtree(self._repository, ignore_errors=True)
        self._environment["GIT_DEFAULT_HASH"] = "sha256" if len(any_commit) == 64 else "sha1"
        self.run("init", "--quiet", "--bare", "--template=")

    def fetch(self, wanted: Iterable[str], *options: str) -> None:
        if self._remote.startswith("file:"):
            options += (f"--upload-pack={_LOCAL_SERVER}",)
        lines = "".join(f"{each}\n" for each in wanted)
        self.run(*_FETCH, *options, "--stdin", "--", self._remote, given=lines)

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
            self._wait(process)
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

    def _wait(self, process: "subprocess.Popen[bytes]") -> None:
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_CHECKS)
            if _size_of(self._repository / "objects") > MAX_DOWNLOAD_BYTES:
                raise ConfigError(
                    f"its download has more than {MAX_DOWNLOAD_BYTES:,} bytes, which is the limit. "
                    "Name a smaller subdirectory, on a server that allows partial clones."
                )
            if process.returncode is None and time.monotonic() > self._deadline:
                raise ConfigError(f"it gave no answer in {polled.FETCH_SECONDS:g} seconds.")


def _size_of(folder: Path) -> int:
    size = 0
    # git renames its files as it goes.
    with contextlib.suppress(FileNotFoundError):
        for path in folder.glob("*/*"):
            size += path.stat().st_size
    return size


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
