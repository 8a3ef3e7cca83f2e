"""Read files within the limits on their size, or raise a problem that names its cause."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from promptkit.errors import PromptkitError, Severity

MAX_FILE_BYTES = 4 * 1024 * 1024
# These hold for all the files of one archive or URL together.
MAX_SOURCE_ENTRIES = 20_000
MAX_SOURCE_BYTES = 256 * 1024 * 1024
# The part of the cache folder that has the copies of sources. It may lie below a root.
SOURCES_FOLDER = "promptkit-sources"
_LITTER = {
    ".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store",
    SOURCES_FOLDER,
}  # fmt: skip


class FileProblem(PromptkitError):
    """The reason why one file cannot be used."""

    def __init__(self, code: str, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.code = code
        self.line = line


class Withheld(FileProblem):
    """A limit cannot be understood, so no earlier version may stand in for the text."""


class Note(NamedTuple):
    """A finding in a file, before its path is attached. An error withholds the file."""

    code: str
    line: int
    message: str
    severity: Severity = "warning"


def is_litter(name: str) -> bool:
    """Whether a tool or a system left this file or folder, so that no source includes it."""
    # Kubernetes keeps a volume's files in "..data" and a dated twin, and links to them by name.
    return name in _LITTER or (name.startswith(("._", ".#", "..")) and name != "..")


def has_litter(path: str) -> bool:
    return any(map(is_litter, path.split("/")))


def check_size(*, entries: int = 0, size: int = 0) -> None:
    """Raise FileProblem for a source that is over a limit."""
    if entries > MAX_SOURCE_ENTRIES:
        over = f"it has more than {MAX_SOURCE_ENTRIES:,} files and folders"
    elif size > MAX_SOURCE_BYTES:
        over = f"its files have more than {MAX_SOURCE_BYTES:,} bytes"
    else:
        return
    raise FileProblem("too-large", f"{over}, which is the limit. Split it, or name a smaller part.")


def read_bytes(path: str | Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = os.stat(path)
        # Opening a named pipe would wait for a writer for ever.
        if not stat.S_ISREG(status.st_mode):
            raise FileProblem("unreadable", "not a regular file. Replace it with a text file.")
        if status.st_size > limit:
            raise FileProblem(
                "too-large",
                f"the file has {status.st_size:,} bytes, over the limit of {limit:,}. "
                "Split it into smaller files.",
            )
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        message = f"cannot be read ({error.strerror}). Check the path and its permissions."
        raise FileProblem("unreadable", message) from error


def decode(data: bytes) -> str:
    """UTF-8 text without its BOM, with plain line ends."""
    if b"\0" in data:
        message = "not UTF-8: it has NUL bytes, as UTF-16 and binary files do. Save it as UTF-8."
        raise FileProblem("encoding", message)
    try:
        text = data.decode("utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise FileProblem(
            "encoding",
            f"not UTF-8: the byte 0x{error.object[error.start]:02x} belongs to another encoding, "
            "such as Latin-1, GBK or UTF-16. Save the file as UTF-8.",
            error.object.count(b"\n", 0, error.start) + 1,
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def is_utf8(name: str) -> bool:
    """Python keeps a file name's other bytes as lone surrogates, which no request can carry."""
    return name.isascii() or name.encode(errors="replace").decode() == name


def read_text(path: str | Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit))
