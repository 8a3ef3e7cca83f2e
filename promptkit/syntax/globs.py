"""Match file paths against the gitignore patterns of `paths`."""

import logging
import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.syntax.values import unquote

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec, RegexPattern

MAX_PATTERNS = 1_000
MAX_PATTERN_CHARACTERS = 1_024
MAX_DOUBLE_STARS = 3
MAX_PATH_CHARACTERS = 1_024
MAX_PATH_DEPTH = 64

_ITEM = regex(r"(?:\{[^{}\n]*+\}|[^,，、\n])++")
_CHOICES = regex(r"(?<!\\)\{([^{},]*+,[^{}]*+)\}")
_UNKNOWN_ROOT = regex(r"(?:[A-Za-z]:|~|\.\.)?/")
_STAR = "[^/]*"
_logger = logging.getLogger("promptkit")


def as_patterns(given: str | Iterable[str]) -> tuple[str, ...]:
    """The items of a list, or of text with commas. A comma in braces separates nothing."""
    if isinstance(given, str):
        text = given.strip()
        is_list = text.startswith("[") and text.endswith("]")
        items = _ITEM.findall(text[1:-1] if is_list else text)
        given = [unquote(item).strip("\"'") for item in items]
    return tuple(filter(None, map(str.strip, given)))


def matches_a_path(patterns: Iterable[str], paths: Iterable[str]) -> str | None:
    """The first path that the patterns match, as it was given.

    Nothing says where the project starts in an absolute path, so any of its folders may be the
    root. Patterns that cannot be understood match nothing.
    """
    patterns = tuple(patterns)
    for path in paths if patterns else ():
        if len(path) <= MAX_PATH_CHARACTERS and (plain := _plain_path(path)):
            spec = _usable_spec(patterns, plain[1])
            if spec is not None and spec.match_file(plain[0]):
                return path
    return None


def pattern_fault(patterns: tuple[str, ...]) -> str | None:
    """Why the patterns cannot be used, or None when they can."""
    try:
        _spec(patterns, from_anywhere=False)
    except ConfigError as error:
        return str(error)
    return None


def _plain_path(path: str) -> tuple[str, bool] | None:
    """The path with forward slashes and no root, and whether its root is unknown."""
    slashed = path.strip().replace("\\", "/")
    plain = posixpath.normpath(slashed) + ("/" if slashed.endswith("/") else "")
    root = _UNKNOWN_ROOT.match(plain)
    plain = plain[root.end() :].lstrip("/") if root else plain
    if plain in ("", ".", "./", "..") or plain.count("/") >= MAX_PATH_DEPTH:
        return None
    return plain, root is not None


@lru_cache(maxsize=8192)
def _usable_spec(patterns: tuple[str, ...], from_anywhere: bool) -> "GitIgnoreSpec | None":
    try:
        return _spec(patterns, from_anywhere)
    except ConfigError as error:
        # Going on without one pattern could drop an exclusion.
        _logger.warning("These paths match no file: %s", error)
        return None


def _spec(patterns: tuple[str, ...], from_anywhere: bool) -> "GitIgnoreSpec":
    # Imported late: it takes 40 ms, and most libraries have no `paths`.
    from pathspec import GitIgnoreSpec

    compiled = [_compiled(pattern, from_anywhere) for pattern in _without_braces(patterns)]
    if not any(pattern.include for pattern in compiled):
        raise ConfigError('every pattern excludes. Put one such as "**" before them.')
    return GitIgnoreSpec(cast(Any, compiled))


def _without_braces(patterns: tuple[str, ...]) -> list[str]:
    """Git has no "*.{ts,tsx}", but the hosts that read `paths` do."""
    finished: list[str] = []
    pending = list(reversed(patterns))
    while pending:
        if len(finished) + len(pending) > MAX_PATTERNS:
            raise ConfigError(f"there are over {MAX_PATTERNS:,} patterns. Use wildcards.")
        pattern = pending.pop()
        if len(pattern) > MAX_PATTERN_CHARACTERS:
            raise ConfigError(f"a pattern is over {MAX_PATTERN_CHARACTERS:,} characters.")
        if found := _CHOICES.search(pattern):
            before, after = pattern[: found.start()], pattern[found.end() :]
            pending += [before + choice.strip() + after for choice in found[1].split(",")]
        else:
            finished.append(pattern)
    return finished


def _compiled(pattern: str, from_anywhere: bool) -> "RegexPattern":
    from pathspec import GitIgnoreSpec, RegexPattern

    if pattern.count("**") > MAX_DOUBLE_STARS:
        raise ConfigError(f'"{pattern[:80]}" has "**" over {MAX_DOUBLE_STARS} times. Use fewer.')
    if re.search(r"\\[\w.]|\\\*[*.]", pattern):
        raise ConfigError(f'"{pattern[:80]}" has a backslash. Separate folders with "/".')
    sign = "!" if pattern.startswith("!") else ""
    glob = pattern.removeprefix("!")
    glob = glob[1:] if glob.startswith("./") else glob
    if from_anywhere and "/" in glob.rstrip("/"):
        glob = "**/" + glob.lstrip("/")
    try:
        parsed = list(GitIgnoreSpec.from_lines([sign + glob]).patterns)
    except (ValueError, re.error):
        parsed = []
    if not parsed or parsed[0].regex is None:
        raise ConfigError(f'"{pattern[:80]}" is not a gitignore pattern, such as "src/**/*.rs".')
    compiled = re.compile(_without_backtracking(parsed[0].regex.pattern))
    return RegexPattern(compiled, parsed[0].include)


def _without_backtracking(expression: str) -> str:
    """Between two stars of one name the first fit is as good as any, as in `fnmatch`.

    Trying them all would let a long name stall on a pattern such as "*a*a*a*a*b".
    """
    first, *pieces = expression.split(_STAR)
    for number, piece in enumerate(pieces, 1):
        is_between = number < len(pieces) and "/" not in piece.replace("[^/]", "")
        first += f"(?>{_STAR}?{piece})" if is_between else _STAR + piece
    return first
