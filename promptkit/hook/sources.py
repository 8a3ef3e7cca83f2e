"""How the hook loads its sources without holding up a prompt.

The hook reads the last copy of a URL. Another process runs this module to fetch the next.
"""

import contextlib
import sys
import time
from typing import TYPE_CHECKING, Any

from promptkit._base.disk_cache import default_folder
from promptkit.engine import start_engine
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.settings import make_settings
from promptkit.sources.resolve import Declared, remote_source
from promptkit.sources.urls import is_url

if TYPE_CHECKING:
    from subprocess import Popen

    from promptkit.sources.remote import Remote

REFRESH_SECONDS = 15 * 60
_RETRY_SECONDS = 3 * 60
# Claude Code ends a hook after 30 seconds.
_FIRST_WAIT_SECONDS = 10.0


class HookKit(Kit):
    """A kit for a process that ends in a moment."""

    def __init__(self, skills: Any, agents: Any, **options: Any) -> None:
        skills = _with_copies(skills, time.monotonic() + _FIRST_WAIT_SECONDS)
        self._start(start_engine(skills, agents, make_settings(options), is_hook=True))


def _with_copies(given: Any, deadline: float) -> Any:
    if isinstance(given, list):
        return [_with_copies(each, deadline) for each in given]
    url = given.text if isinstance(given, Declared) else given
    return _stored(remote_source(url), deadline) if is_url(url) else given


def _stored(source: "Remote", deadline: float) -> "Remote":
    """Start it from its last copy, and fetch if that is due. It waits only for the first."""
    # Never the project's cache folder, whose copies would be of the project's making.
    source.resume(default_folder())
    latest = source.mirror.latest()
    age = abs(time.time() - latest.asked_at)
    if source.has_copy:
        is_due = not source.pin and age > REFRESH_SECONDS
    else:
        is_due = age > _RETRY_SECONDS or not latest.problem
    # Noted first, so that the next prompt does not start another fetch.
    waiting = latest.problem if source.has_copy else "it is still being fetched."
    if is_due and source.mirror.set_latest(latest.copy, waiting):
        process = _fetch_apart(source.url)
        if not source.has_copy:
            from subprocess import TimeoutExpired

            with contextlib.suppress(TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
            source.resume(default_folder())
    elif is_due and not source.has_copy:
        raise ConfigError(f"{default_folder()} cannot be written. Set PROMPTKIT_CACHE_DIR.")
    return source


def _fetch_apart(url: str) -> "Popen[bytes]":
    # Imported late, as above: most prompts fetch nothing.
    import subprocess

    # A host waits until the hook's output is closed, so the child must not share it.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(url.encode("utf-8", "surrogateescape"))
    return process


def _fetch(url: str) -> None:
    source = remote_source(url)
    source.resume(default_folder())
    try:
        source.check()
        source.refresh()
        problem = source.problem
    except ConfigError as error:
        problem = str(error).removeprefix(f"{source.name}: ")
    if problem:
        source.mirror.set_latest(source.mirror.latest().copy, problem)


if __name__ == "__main__":
    _fetch(sys.stdin.buffer.read().decode("utf-8", "surrogateescape"))
