"""Append labels to a file of cases, so that a crash or a second writer damages none of it."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from promptkit._base.files import read_text
from promptkit.cases import CASE_VERSION, MAX_CASE_FILE_BYTES, Case, read_case_file
from promptkit.errors import ConfigError, short_path
from promptkit.usage.reading import is_usage_log

if sys.platform != "win32":
    import fcntl

_SUFFIXES = (".jsonl", ".yaml", ".yml")


class LabelFile:
    """The file is made by the first label.

    Raises:
        ConfigError: Labels could not be added to the file, or could not be read back from it.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(short_path(path))
        self._is_yaml = path.suffix.lower() != ".jsonl"
        if path.suffix.lower() not in _SUFFIXES:
            # A spreadsheet that has a CSV open would save over the new rows.
            raise ConfigError(
                f"Labels go to a .jsonl or .yaml file, and not to {self.name}. "
                "learn_from can name that file beside your others."
            )
        if is_usage_log(path):
            raise ConfigError(f"{self.name} is a usage log. Name another file for the labels.")
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
            raise ConfigError(f"{self.name} cannot be written. Check the path and its permissions.")
        if nearest == path:
            read_case_file(path)
            if self._is_yaml and not _is_a_plain_list(read_text(path, MAX_CASE_FILE_BYTES)):
                raise ConfigError(
                    f'Labels can only join a list whose cases start a line with "- ", and '
                    f"{self.name} is none. Name another file."
                )

    def append(self, cases: Sequence[Case]) -> None:
        """When it returns, all of them are on the disk. When it raises, none is."""
        data = b"".join(map(self._row, cases))
        if not data:
            return
        with self._locked("ab+") as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                data = data if file.read(1) == b"\n" else b"\n" + data
            if size + len(data) > MAX_CASE_FILE_BYTES:
                raise ConfigError(f"{self.name} is as large as cases can be. Name another file.")
            try:
                # On a full disk, the first write is short and only the next one fails.
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(size)
                raise

    def take_back(self, case: Case) -> None:
        """Remove the row that `append` wrote, and keep whatever has been added since."""
        row = self._row(case)
        with self._locked("rb+") as file:
            content = b"\n" + file.read()
            start = content.rfind(b"\n" + row)
            later = content[start + 1 + len(row) :]
            # In YAML, an indented line would be a key that someone has added to the case.
            if start < 0 or (self._is_yaml and later.startswith(b" ")):
                raise ConfigError(f"The label has been edited in {self.name}, so change it there.")
            file.seek(start)
            file.write(later)
            file.truncate()
            os.fsync(file.fileno())

    @contextmanager
    def _locked(self, mode: str) -> Iterator[IO[bytes]]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, mode, buffering=0) as file:
                if sys.platform != "win32":
                    fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        except OSError as error:
            raise ConfigError(f"{self.name} cannot be written: {error.strerror}.") from error

    def _row(self, case: Case) -> bytes:
        optional = {
            "skills": case.skills,
            "nothing": case.nothing,
            "agent": "none" if case.agent == "" else case.agent,
            "context": case.context,
            "labelled_by": case.labelled_by,
        }
        filled = {key: value for key, value in optional.items() if value}
        row = {"query": case.query, **filled, "version": CASE_VERSION}
        if not self._is_yaml:
            return f"{_json(row)}\n".encode()
        lines = "\n  ".join(f"{key}: {_json(value)}" for key, value in row.items())
        return f"- {lines}\n".encode()


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_a_plain_list(text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip() and line.lstrip()[0] != "#"]
    lines = lines[1:] if lines[:1] == ["---"] else lines
    return not lines or (lines[0][0] == "-" and not lines[-1].startswith(("...", "---")))
