"""What the hook may fetch, and how it does so without holding up a prompt.

The hook reads the last copy of a URL. Another process runs this module to fetch the next.
"""

import contextlib
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from promptkit.assets.sources import Declared, remote_source
from promptkit.assets.urls import is_url, shown
from promptkit.cache import default_folder
from promptkit.errors import ConfigError
from promptkit.matching.onnx_model import needs_download

if TYPE_CHECKING:
    from promptkit.assets.remote import Remote

REFRESH_SECONDS = 15 * 60
_RETRY_SECONDS = 3 * 60
# Claude Code ends a hook after 30 seconds.
_FIRST_WAIT_SECONDS = 10.0


def for_hook(
    arguments: dict[str, Any], flagged: dict[str, Any], note: Callable[[str], None]
) -> dict[str, Any]:
    """A Kit's arguments without what the user has not allowed. `flagged` has the user's own."""
    allowed = flagged.get("allow_sources", ())
    deadline = time.monotonic() + _FIRST_WAIT_SECONDS

    def vetted(given: Any) -> Any:
        if isinstance(given, list):
            return [*map(vetted, given)]
        if isinstance(given, Declared):
            if not given.is_among(allowed):
                flag = shlex.quote(f"--allow-source={shown(given.text)}")
                note(f"This project names a source that is not used. To allow it, add {flag}")
                return None
            if not is_url(given.text):
                return given
            given = given.text
        return _stored(remote_source(given), deadline) if is_url(given) else given

    changed = {"skills": vetted(arguments["skills"]), "copies": default_folder()}
    model = arguments.get("semantic")
    if model and "semantic" not in flagged and needs_download(model):
        note("This project's embedding model is not downloaded. Run: promptkit list")
        changed["semantic"] = False
    return arguments | changed


def _stored(source: "Remote", deadline: float) -> "Remote":
    # Never the project's cache folder, whose copies would be of the project's making.
    source.resume(default_folder())
    latest = source.copies.latest()
    age = abs(time.time() - latest.asked_at)
    if source.has_copy:
        is_due = not source.is_pinned and age > REFRESH_SECONDS
    else:
        is_due = age > _RETRY_SECONDS or not latest.problem
    # Noted first, so that the next prompt does not start another fetch.
    waiting = latest.problem if source.has_copy else "it is still being fetched."
    if is_due and source.copies.set_latest(latest.copy, waiting):
        process = _fetch_apart(source.url)
        if not source.has_copy:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
            source.resume(default_folder())
    elif is_due and not source.has_copy:
        raise ConfigError(f"{default_folder()} cannot be written. Set PROMPTKIT_CACHE_DIR.")
    return source


def _fetch_apart(url: str) -> "subprocess.Popen[bytes]":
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
        source.copies.set_latest(source.copies.latest().copy, problem)


if __name__ == "__main__":
    _fetch(sys.stdin.buffer.read().decode("utf-8", "surrogateescape"))
