"""An observer that appends each record to a JSON Lines file."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from attrs import asdict

from promptkit.errors import ConfigError, check_path
from promptkit.usage.record import Usage

LOG_VERSION = 1
MAX_LOGGED_QUERY_CHARACTERS = 10_000
# Opening these by name fails for a socket, and for a pipe that another user made.
_DESCRIPTORS = {
    f"{folder}{name}": number
    for number, stream in ((1, "stdout"), (2, "stderr"))
    for folder, name in (("/dev/", stream), ("/dev/fd/", number), ("/proc/self/fd/", number))
}


class UsageLog:
    """An observer that appends each `Usage` record to a JSON Lines file.

    Pass it in a kit's `observers`. Threads and processes can share a file on a local disk. The file
    is opened for each record, so it can be rotated by renaming.

    Args:
        path: The file, or a stream such as "/dev/stdout". A missing file is created at once.
        include_query: Whether lines hold the user's text, cut to 10,000 characters.
        include_context: Whether lines hold the request's context.

    Attributes:
        path: The file's absolute path.

    Raises:
        ConfigError: The file cannot be written.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        include_query: bool = False,
        include_context: bool = False,
    ) -> None:
        self.path = Path(check_path("The usage log", path)).expanduser().absolute()
        self._include_query, self._include_context = include_query, include_context
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._open().close()
        except OSError as error:
            raise ConfigError(
                f"The usage log {path} cannot be written: {error.strerror}."
            ) from error

    def __call__(self, usage: Usage) -> None:
        """Append the record as one line, with the format's `version` and `time` in ISO 8601."""
        row = {"version": LOG_VERSION, **asdict(usage, recurse=False)}
        row["time"] = datetime.fromtimestamp(usage.time, UTC).isoformat(timespec="milliseconds")
        query = row.pop("query")
        if self._include_query:
            row["query"] = query[:MAX_LOGGED_QUERY_CHARACTERS]
        if not self._include_context:
            del row["context"]
        line = json.dumps(row, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"
        # Single writes in append mode do not interleave. Opening each time follows rotation.
        with self._open() as file:
            if file.readable() and file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                # A killed writer's torn line must not take this one with it.
                line = line if file.read(1) == b"\n" else b"\n" + line
            file.write(line)

    def _open(self) -> BinaryIO:
        if descriptor := _DESCRIPTORS.get(str(self.path)):
            return open(descriptor, "wb", buffering=0, closefd=False)
        if self.path.is_file():
            return self.path.open("a+b", buffering=0)
        return open(self.path, "ab", buffering=0, opener=_open_at_once)

    def __repr__(self) -> str:
        return f"UsageLog({str(self.path)!r})"


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe that nobody reads is an error, where `open` would wait for a reader."""
    if sys.platform == "win32":
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)
    os.set_blocking(descriptor, True)
    return descriptor
