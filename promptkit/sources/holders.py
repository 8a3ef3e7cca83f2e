"""Let processes that share a folder tell which of them are still running.

Each keeps a file of its own locked. Unlike a process's number, that works across containers.
"""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from promptkit._base.forking import after_fork

if sys.platform != "win32":
    import fcntl


class Holder:
    """This process, as the others see it."""

    def __init__(self) -> None:
        self._files: list[tuple[Path, int]] = []
        self._temporary: Path | None = None
        # A forked child goes on using what its parent held at that moment.
        self.forks = 0
        self._reset()
        after_fork(self, Holder._reset)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._count_fork)
        atexit.register(self._leave)

    def _reset(self) -> None:
        self._name, self._lock = os.urandom(8).hex(), threading.Lock()

    def _count_fork(self) -> None:
        self.forks += 1

    def name_in(self, folder: Path) -> str:
        """Raises OSError when the folder cannot be written."""
        path = folder / f"{self._name}.alive"
        with self._lock:
            if not path.exists():
                folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                folder.mkdir(mode=0o700, exist_ok=True)
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
                self._files.append((path, descriptor))
                if sys.platform != "win32":
                    # Where nothing can be locked, `is_running` takes everyone to be running.
                    with contextlib.suppress(OSError):
                        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return self._name

    def temporary_folder(self) -> Path:
        """A private folder that goes with the last of this process and its forks."""
        with self._lock:
            if self._temporary is None or not self._temporary.is_dir():
                self._temporary = Path(tempfile.mkdtemp(prefix="promptkit-"))
            return self._temporary

    def _leave(self) -> None:
        for path, descriptor in self._files:
            with contextlib.suppress(OSError):
                os.close(descriptor)
                if not is_running(path.parent, path.stem):
                    path.unlink()
        self._files = []
        if self._temporary:
            others = self._temporary.glob("*/*.alive")
            if not any(is_running(path.parent, path.stem) for path in others):
                shutil.rmtree(self._temporary, ignore_errors=True)


def is_running(folder: Path, name: str) -> bool:
    path = folder / f"{name}.alive"
    try:
        if sys.platform == "win32":
            path.unlink()  # Refused while its owner has it open.
        else:
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


HOLDER = Holder()
