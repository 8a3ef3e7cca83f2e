"""Find the file paths that a user's text or a tool call names."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

from promptkit._base.lazy import regex
from promptkit.syntax.globs import MAX_PATH_CHARACTERS

MAX_PATHS = 1_000

# Chinese, Japanese, Korean and Thai prose touches a path with no space between.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_BARE_NAMES = frozenset({
    "Brewfile", "Caddyfile", "CODEOWNERS", "Containerfile", "Dockerfile", "Gemfile", "Jenkinsfile",
    "Justfile", "LICENSE", "Makefile", "Pipfile", "Podfile", "Procfile", "Rakefile", "README",
    "Vagrantfile",
})  # fmt: skip
_NOT_FILES = frozenset({"e.g", "i.e", "a.m", "p.m", "u.s", "and/or", "n/a", "i/o", "w/o", "w/"})
_PRODUCTS = frozenset({
    "Angular.js", "Backbone.js", "Chart.js", "D3.js", "Ember.js", "Express.js", "Nest.js",
    "Next.js", "next.js", "Node.js", "node.js", "Nuxt.js", "React.js", "Three.js", "three.js",
    "Vue.js", "vue.js",
})  # fmt: skip
_PATH_KEYS = ("path", "paths", "file", "files", "filename", "filenames", "dir", "directory")
_COMMAND_KEYS = {"command", "commands", "cmd", "script", "args", "argv"}
# What a file says about other files does not put those in play.
_CONTENT_KEYS = ("content", "contents", "text", "string", "str", "body", "code", "newsource")
_TOKEN = regex(
    r"[\w+]{2,200}+://[!#-&*-;=?-Z^_a-z~]*+"
    # Web frameworks name folders "[id]" and "(group)".
    r"|(?:[A-Za-z]:(?=[/\\]))?"
    r"(?:[\w./\\@~+-]++|(?<=[/\\])(?:\[[\w.]++\]|\([\w-]++\)(?=[/\\])))++\(?"
)
_FILE_NAME = regex(r"(?:^|\w|\])\.[A-Za-z][A-Za-z0-9_+-]*+\Z")
_PROSE_BEFORE = regex(f"^[{_UNSPACED}]++(?=[A-Za-z@]|\\./)")
_PROSE_AFTER = regex(f"(\\.[A-Za-z][A-Za-z0-9]*+)(?=[{_UNSPACED}])")
_PATCHED = regex(
    r"^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |rename (?:from|to) )(.++)"
    r"|^--- (?:a/)?+([^\t\n]++).*+\n\+\+\+ (?:b/)?+([^\t\n]++)",
    re.M,
)


def paths_in(text: str) -> tuple[str, ...]:
    """The words that look like paths, each once, in order. Web addresses are none."""
    return _bounded(_in_text(text))


def paths_in_call(arguments: object) -> tuple[str, ...]:
    """The paths in a tool call's arguments: a mapping, JSON, a shell command or a patch."""
    key = "command"
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return _bounded(_in_value(key, str(arguments)))
    found: list[str] = []
    pending, seen = [(key, arguments)], set()
    while pending:
        key, value = pending.pop()
        if isinstance(value, str):
            found += _in_value(key, value)
        elif isinstance(value, Mapping | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Mapping):
                pending += reversed([(str(name), item) for name, item in value.items()])
            else:
                pending += [(key, item) for item in reversed(value)]
    return _bounded(found)


def _bounded(paths: Iterable[str]) -> tuple[str, ...]:
    unique = tuple(path for path in dict.fromkeys(paths) if 0 < len(path) <= MAX_PATH_CHARACTERS)
    half = MAX_PATHS // 2
    return unique if len(unique) <= MAX_PATHS else unique[:half] + unique[-half:]


def _in_value(key: str, value: str) -> Iterable[str]:
    is_profile = key.lower().endswith(("profile", "profiles"))
    key = key.lower().replace("_", "").replace("-", "")
    if key.endswith(_CONTENT_KEYS):
        return ()
    if "\n" in value:
        patches = list(_PATCHED.finditer(value))
        named = [name.strip() for patch in patches for name in patch.groups() if name]
        if named:
            return [name for name in named if name != "/dev/null"]
    elif key.endswith(_PATH_KEYS) and not is_profile and "://" not in value:
        return [value.strip()]
    if key in _COMMAND_KEYS or len(value.split(maxsplit=1)) == 1:
        return _in_text(value)
    return ()


def _in_text(text: str) -> Iterator[str]:
    for token in dict.fromkeys(_TOKEN.findall(text)):
        if token.isalnum() and token.isascii():
            if token in _BARE_NAMES:
                yield token
        elif "://" in token:
            if token.startswith("file://"):
                yield unquote(token.removeprefix("file://").rstrip(".,;:"))
        elif len(token) <= MAX_PATH_CHARACTERS:
            words = [token] if token.isascii() else _without_prose(token)
            yield from filter(None, map(_as_path, words))


def _without_prose(token: str) -> list[str]:
    words = _PROSE_AFTER.sub("\\1 ", token).split()
    return [_PROSE_BEFORE.sub("", word) for word in words]


def _as_path(word: str) -> str | None:
    has_folder = "/" in word or "\\" in word
    if word.endswith("(") and not has_folder:
        return None  # a call, such as response.json()
    word = word.removeprefix("@").rstrip(".(-")
    if word.lower() in _NOT_FILES or word in _PRODUCTS:
        return None
    if has_folder:
        is_command = word[0] in "/\\" and word[1:].replace("-", "").isalnum()
        return word if not is_command and any(map(str.isalpha, word)) else None
    is_file = "@" not in word and ".." not in word and _FILE_NAME.search(word)
    return word if is_file or word in _BARE_NAMES else None
