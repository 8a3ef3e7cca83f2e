"""Read, Grep and Glob, confined to one folder."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import islice, product
from math import prod
from pathlib import Path

import regex
from pathspec import GitIgnoreSpec

from promptkit._base.files import FileProblem, is_litter
from promptkit._base.secret_files import Secrets
from promptkit.errors import ConfigError
from promptkit.sources.base import PathLike, existing_path

MAX_RESULTS = 200
MAX_SEARCH_SECONDS = 10
_LINE_CHARACTERS = 500
_MAX_PATTERN_CHARACTERS = 1000


def file_tools(root: PathLike = ".") -> list[Callable[..., str]]:
    """Make the read-only tools `Read`, `Grep` and `Glob`, confined to one folder.

    They refuse any path that leaves the folder, by `..` or by a link. They also keep back
    secrets: `.env` files, keys, credentials, `.git`, and what a `.gitignore` lists.

    Args:
        root: The folder that the tools may read.

    Returns:
        The three functions in that order, for the `tools` of a `Runtime`.

    Raises:
        ConfigError: `root` does not exist.
    """
    folder = existing_path(root, "tools'").resolve()

    def Read(path: str, offset: int = 1, limit: int = 1000) -> str:
        """Read a text file with line numbers: `limit` lines, from line `offset`."""
        try:
            lines = Secrets(folder).read(_inside(folder, path)).removesuffix("\n").split("\n")
        except FileProblem as problem:
            raise ConfigError(f"{path}: {problem}") from problem
        start = max(offset, 1)
        shown = lines[start - 1 : start - 1 + max(limit, 1)]
        numbered = [f"{number}\t{_clipped(line, 4)}" for number, line in enumerate(shown, start)]
        if (end := start + len(shown)) <= len(lines):
            numbered.append(f"[{len(lines)} lines in all. Continue with offset={end}.]")
        return "\n".join(numbered) or f"The file has only {len(lines)} lines."

    def Grep(pattern: str, path: str = ".", glob: str = "*", ignore_case: bool = False) -> str:
        """Search the contents of files for a regular expression. Gives path:line:text."""
        return _listed(_search(folder, pattern, path, glob, ignore_case))

    def Glob(pattern: str, path: str = ".") -> str:
        """Find files by name, such as *.py, src/**/*.ts or *.{yml,yaml}."""
        return _listed(name for name, _ in _files(folder, path, pattern, Secrets(folder)))

    return [Read, Grep, Glob]


def _inside(root: Path, name: str) -> Path:
    given = root / str(name).replace("\0", "")
    target = Path(os.path.realpath(given))
    if not target.is_relative_to(root):
        raise ConfigError(f'"{name}" is outside the folder that you may read.')
    # A link to a file keeps its own name, which may be what marks it as a secret.
    return Path(os.path.realpath(given.parent), given.name) if target.is_file() else target


def _files(root: Path, path: str, pattern: str, secrets: Secrets) -> Iterator[tuple[str, Path]]:
    """Matching files, less secrets, what git ignores, and links that lead out."""
    start = _inside(root, path)
    if start.is_file():
        yield start.relative_to(root).as_posix(), start
        return
    if not start.is_dir():
        raise ConfigError(f'"{path}" does not exist.')
    pattern = pattern.removeprefix(start.as_posix())
    if ".." in pattern.split("/") or len(pattern) > 200 or pattern.count("*") > 6:
        raise ConfigError("Use a short pattern with few stars that stays inside the folder.")
    wanted = GitIgnoreSpec.from_lines(_expand_braces(pattern.removeprefix("./")))
    # A folder of built files that is asked for by name is searched, though git ignores it.
    is_built = secrets.is_ignored(start)
    for parent, folders, names in os.walk(start):
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if not is_litter(name) and (is_built or not secrets.is_ignored(here / name))
        )
        for file in (here / name for name in sorted(names)):
            if wanted.match_file(file.relative_to(start)) and not secrets.is_secret(file):
                yield file.relative_to(root).as_posix(), file


def _expand_braces(pattern: str) -> list[str]:
    pieces = regex.split(r"\{([^{}]*)\}", pattern)
    choices = [piece.split(",") if number % 2 else [piece] for number, piece in enumerate(pieces)]
    if prod(map(len, choices)) > MAX_RESULTS:
        raise ConfigError("The pattern has too many alternatives.")
    return ["".join(each) for each in product(*choices)]


def _search(folder: Path, pattern: str, path: str, glob: str, ignore_case: bool) -> Iterator[str]:
    if len(pattern) > _MAX_PATTERN_CHARACTERS or regex.search(r"\{\d*,?\d{4}", pattern):
        raise ConfigError("The pattern is too long, or repeats too often.")
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ConfigError(f"The pattern is not a regular expression: {error}") from error
    # A model's pattern can backtrack for ever, and `re` could be neither stopped nor interrupted.
    deadline, skipped = time.monotonic() + MAX_SEARCH_SECONDS, 0
    secrets = Secrets(folder)
    for name, file in _files(folder, path, glob, secrets):
        try:
            for number, line in enumerate(secrets.read(file).split("\n"), 1):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if compiled.search(line, timeout=left, concurrent=True):
                    yield f"{name}:{number}:{_clipped(line)}"
        except FileProblem:
            skipped += 1
        except TimeoutError:
            yield f"[Stopped after {MAX_SEARCH_SECONDS} seconds. Narrow the pattern or the path.]"
            return
    if skipped:
        yield f"[Not searched, as secret, binary, unreadable or too large: {skipped} files.]"


def _clipped(line: str, factor: int = 1) -> str:
    most = factor * _LINE_CHARACTERS
    return line if len(line) <= most else f"{line[:most]}…"


def _listed(results: Iterator[str]) -> str:
    lines = list(islice(results, MAX_RESULTS + 1))
    if len(lines) > MAX_RESULTS:
        lines[-1] = f"[Only the first {MAX_RESULTS} are shown. Narrow the search.]"
    return "\n".join(lines) or "Nothing matches."
