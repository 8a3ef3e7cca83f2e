"""Read the manifests of plugins and marketplaces: what each is called, and where its files are."""

import json
import os
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from promptkit._base.files import FileProblem, read_text
from promptkit._base.lazy import regex
from promptkit.errors import Diagnostic

MAX_PLUGINS = 10_000
MAX_PATHS = 10_000
MAX_NAME_CHARACTERS = 100

_PLUGIN_FILES = (
    ".claude-plugin/plugin.json",
    ".codex-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    ".github/plugin/plugin.json",
    ".plugin/plugin.json",
    "gemini-extension.json",
    "plugin.json",
)
_MARKETPLACE_FILES = (
    ".claude-plugin/marketplace.json",
    ".agents/plugins/marketplace.json",
    ".cursor-plugin/marketplace.json",
    ".github/plugin/marketplace.json",
    ".plugin/marketplace.json",
)
# A folder with none of these entries has no manifest.
MARKERS = frozenset(name.partition("/")[0] for name in _PLUGIN_FILES + _MARKETPLACE_FILES)
PARTS = frozenset({"skills", "agents", "commands"})
_REMOTE = regex(r"\w[\w+.-]+:|git@")
_ROOT_VARIABLE = regex(r"^\$\{\w*PLUGIN_ROOT\}")


class Plugin(NamedTuple):
    name: str
    root: str
    # What its manifest lists, as full paths. The usual folders count without being listed.
    skills: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()


class Manifests:
    """The plugins that one folder's manifests describe. A fault costs only the entry that has it.

    `exists` is asked about every path that the result depends on.
    """

    def __init__(self, folder: str, names: Container[str], exists: Callable[[str], bool]) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._folder, self._names, self._exists = folder, names, exists
        self.own = self._own()
        marketplaces = self._files(_MARKETPLACE_FILES)
        self.listed = [plugin for file in marketplaces for plugin in self._listed_in(file)]

    def _files(self, places: tuple[str, ...]) -> Iterator[str]:
        for place in places:
            path = os.path.join(self._folder, *place.split("/"))
            if place.partition("/")[0] in self._names and self._exists(path):
                yield path

    def _own(self) -> Plugin | None:
        """A plugin for several hosts has a manifest for each. The first one names it."""
        plugins = []
        for file in self._files(_PLUGIN_FILES):
            # Many programs have a bare plugin.json, and it is no business of ours.
            is_bare = file == os.path.join(self._folder, "plugin.json")
            if not is_bare or any(part in self._names for part in PARTS):
                keys = self._read(file, is_quiet=is_bare)
                if not is_bare or "name" in keys:
                    plugins.append(self._plugin(keys, self._folder, file))
        if not plugins:
            return None
        return plugins[0]._replace(
            skills=tuple(dict.fromkeys(path for each in plugins for path in each.skills)),
            agents=tuple(dict.fromkeys(path for each in plugins for path in each.agents)),
        )

    def _listed_in(self, file: str) -> Iterator[Plugin]:
        keys = self._read(file)
        entries, metadata = keys.get("plugins", []), keys.get("metadata")
        if not isinstance(entries, list) or len(entries) > MAX_PLUGINS:
            self._fault(file, f'"plugins" must be a list of at most {MAX_PLUGINS:,} plugins.')
            return
        base = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
        base = _inside(self._folder, self._folder, base)
        sources = [entry.get("source") if isinstance(entry, dict) else None for entry in entries]
        if count := sum(map(_is_remote, sources)):
            message = f"plugins that lie in other repositories are not fetched: {count:,}."
            self.diagnostics.append(Diagnostic("remote-plugin", "info", Path(file), 1, message))
        for number, (entry, source) in enumerate(zip(entries, sources, strict=True), 1):
            if _is_remote(source):
                continue
            source = source.get("path") if isinstance(source, dict) else source
            # Many write the whole path although they give a pluginRoot.
            starts = [base, self._folder] if base else [self._folder]
            roots = filter(None, (_inside(self._folder, start, source) for start in starts))
            if root := next(filter(self._exists, roots), None):
                yield self._plugin(entry, root, file)
            else:
                problem = f'the "source" of plugin {number}, {_shown(source)}, is not here.'
                self._fault(file, f"{problem} Give a path from the marketplace's folder.")

    def _plugin(self, keys: Mapping[str, Any], root: str, file: str) -> Plugin:
        name = keys.get("name", "")
        if not isinstance(name, str) or len(name) > MAX_NAME_CHARACTERS:
            self._fault(file, f'"name" must be text of at most {MAX_NAME_CHARACTERS} characters.')
            name = ""
        # It is typed as part of a command.
        name = "-".join((name.strip() or os.path.basename(root)).split())
        skills, agents = (self._paths(keys, key, root, file) for key in ("skills", "agents"))
        return Plugin(name, root, skills, agents)

    def _paths(self, keys: Mapping[str, Any], key: str, root: str, file: str) -> tuple[str, ...]:
        value = keys.get(key) or []
        given = value if isinstance(value, list) else [value]
        if len(given) > MAX_PATHS:
            self._fault(file, f'"{key}" has over {MAX_PATHS:,} paths. List their folders.')
            return ()
        paths, missing = [], []
        for item in given:
            text = item.get("path") if isinstance(item, dict) else item
            if (path := _inside(root, root, text)) and self._exists(path):
                paths.append(path)
            else:
                missing.append(text)
        if missing:
            more = f" and {len(missing) - 1} more" if missing[1:] else ""
            problem = f'"{key}" lists {_shown(missing[0])}{more}, which the plugin does not have.'
            self._fault(file, f"{problem} Give paths from the plugin's folder.")
        return tuple(paths)

    def _read(self, file: str, *, is_quiet: bool = False) -> dict[str, Any]:
        try:
            return read_json_object(file)
        except FileProblem as problem:
            if not is_quiet:
                self._fault(file, f"the manifest was ignored: {problem}", problem.line)
            return {}

    def _fault(self, file: str, message: str, line: int = 1) -> None:
        self.diagnostics.append(Diagnostic("bad-manifest", "warning", Path(file), line, message))


def read_json_object(path: str) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        cause, line = getattr(error, "msg", "too large a value"), getattr(error, "lineno", 1)
        message = f"not valid JSON ({cause}). Use straight quotes, and no comment or last comma."
        raise FileProblem("invalid-json", message, line) from error
    if not isinstance(value, dict):
        raise FileProblem("invalid-json", "not a JSON object. Put its keys between { and }.")
    return value


def _is_remote(source: object) -> bool:
    if isinstance(source, dict):
        return bool(source.get("source", "local") != "local")
    return isinstance(source, str) and bool(_REMOTE.match(source))


def _inside(root: str, start: str, given: object) -> str | None:
    """The path from `start`, unless it leaves `root`. A pattern stands for its folder."""
    if not isinstance(given, str) or not given.strip() or not given.isprintable():
        return None
    plain = _ROOT_VARIABLE.sub(".", given.strip()).replace("\\", "/")
    if "*" in plain:
        plain = plain.partition("*")[0].rpartition("/")[0]
    path = os.path.normpath(os.path.join(start, plain))
    return path if is_below(path, root) else None


def is_below(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies in it, going by their names."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _shown(value: object) -> str:
    return json.dumps(value[:80], ensure_ascii=False) if isinstance(value, str) else "(no text)"
