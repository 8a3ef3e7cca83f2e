"""Write a source's files into a new folder, within limits, and never outside it."""

import errno
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from promptkit._base.files import FileProblem
from promptkit._base.lazy import regex
from promptkit.sources.walk import is_litter

MAX_ENTRIES = 20_000
MAX_BYTES = 256 * 1024 * 1024
MAX_LEVELS = 64
MAX_LINK_BYTES = 4096
_MOST_NOTES = 100
_NAME_ERRORS = {
    errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ,
}  # fmt: skip
_NOT_ON_WINDOWS = regex(r"(?i).*[:. ]|.*:.*|(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")


def is_wanted(name: str) -> bool:
    return not any(map(is_litter, name.split("/")))


def check_size(entries: int, size: int) -> None:
    """Raises for a source that is over a limit."""
    if entries > MAX_ENTRIES:
        over = f"it has more than {MAX_ENTRIES:,} files and folders, which is the limit"
    elif size > MAX_BYTES:
        over = f"its files have more than {MAX_BYTES:,} bytes, which is the limit"
    else:
        return
    raise FileProblem("too-large", f"{over}. Split it, or name a smaller part.")


def safe_name(name: str) -> str:
    """The text as the name of one file or folder."""
    return re.sub(r"[\x00-\x1f/\\:*?\"<>|]", "-", name)[:60].strip(". ") or "source"


class Draft:
    """A copy that is being made. `root` is the name of the folder that gets the files."""

    def __init__(self, folder: Path, root: str) -> None:
        self.root = safe_name(root)
        self._top = folder / self.root
        self._top.mkdir(parents=True)
        self._sizes: dict[str, int] = {}
        self._folders: set[str] = set()
        self._links: dict[str, str] = {}
        self._notes: list[tuple[str, str]] = []
        self._size = 0

    def add(self, name: str, chunks: Iterable[bytes], is_executable: bool = False) -> None:
        if not (clean := self._accept(name)):
            return
        path, before = self._top / clean, self._size
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, flags, 0o755 if is_executable else 0o644)
        except OSError as error:
            if error.errno not in _NAME_ERRORS:
                raise
            return self.note(name, f"skipped: no file can have this name ({error.strerror}).")
        with open(descriptor, "wb") as file:
            for chunk in chunks:
                # What a source says of its sizes may be untrue.
                self._size += len(chunk)
                check_size(0, self._size)
                file.write(chunk)
        self._sizes[clean] = self._size - before
        # A file with a fresh time stamp is read again and again in case it is still changing.
        os.utime(path, (time.time() - 60,) * 2)

    def link(self, name: str, target: bytes) -> None:
        if clean := self._accept(name):
            self._links[clean] = target.decode("utf-8", "replace")

    def note(self, name: str, message: str) -> None:
        self._notes.append((name[:300], message))

    def finish(self) -> dict[str, Any]:
        """Make the links, last, so that no file is written through one. Gives the copy's record."""
        top = self._top.resolve()
        made = [name for name, target in self._links.items() if self._make_link(top, name, target)]
        for name in [name for name in made if not _stays_inside(top / name, top)]:
            (top / name).unlink()
            self.note(name, "skipped: the link leads to nothing in this source. Copy its file in.")
            if name.lower().endswith((".yaml", ".yml")):
                # It may restrict a skill. An unreadable file does so too, but an absent one not.
                (top / name).symlink_to(".absent")
        notes = self._notes[:_MOST_NOTES]
        if more := len(self._notes) - len(notes):
            notes.append(("", f"{more:,} more entries have faults."))
        return {"root": self.root, "sizes": self._sizes, "notes": notes}

    def _make_link(self, top: Path, name: str, target: str) -> bool:
        path = top / name
        try:
            if os.path.realpath(path.parent) != str(path.parent):
                raise ValueError("its folder is a link")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or error
            self.note(name, f"skipped: the link cannot be made ({cause}). Copy its file in.")
            return False
        return True

    def _accept(self, name: str) -> str | None:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", name):
            self.note(name, "skipped: its path leads outside the source. Use a relative path.")
        elif not parts or "\0" in name or (os.name == "nt" and _is_reserved(parts)):
            self.note(name, "skipped: no file can have this name.")
        elif len(parts) > MAX_LEVELS:
            self.note(name, f"skipped: it is over {MAX_LEVELS} folders deep. Move it up.")
        else:
            self._folders.update("/".join(parts[:end]) for end in range(1, len(parts)))
            check_size(len(self._sizes) + len(self._links) + len(self._folders) + 1, 0)
            return "/".join(parts)
        return None


def _is_reserved(parts: list[str]) -> bool:
    return any(map(_NOT_ON_WINDOWS.fullmatch, parts))


def _stays_inside(link: Path, top: Path) -> bool:
    # The system refuses a loop or a long chain at once, which realpath would follow.
    return os.path.exists(link) and Path(os.path.realpath(link)).is_relative_to(top)
