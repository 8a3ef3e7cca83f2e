"""An observer that appends each record to a JSON Lines file."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

from attrs import asdict

from promptkit.errors import ConfigError, check_path
from promptkit.usage.record import Usage

LOG_VERSION = 1
MAX_LOGGED_QUERY_CHARACTERS = 10_000


class UsageLog:
    """An observer that appends each `Usage` record to a JSON Lines file.

    Pass it in a kit's `observers`. Threads and processes can share a file on a local disk. The file
    is opened for each record, so it can be rotated by renaming.

    Args:
        path: The file. It and its folders are created at once if they are missing.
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
            self.path.open("ab").close()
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
        with self.path.open("a+b", buffering=0) as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                # A killed writer's torn line must not take this one with it.
                line = line if file.read(1) == b"\n" else b"\n" + line
            file.write(line)

    def __repr__(self) -> str:
        return f"UsageLog({str(self.path)!r})"
