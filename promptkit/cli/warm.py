"""`promptkit warm`."""

import os
import stat
from pathlib import Path
from typing import Any

from promptkit._base.disk_cache import default_folder
from promptkit._base.files import SOURCES_FOLDER
from promptkit._base.secret_files import has_secret_name
from promptkit.cli.flags import EMBEDDINGS, SOURCES, Flags, command_with
from promptkit.cli.loading import SAID_AT_LOAD, kit_arguments
from promptkit.cli.terminal import note, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.matching.onnx_model import keep_model
from promptkit.model import AGENT, SKILL, Kind
from promptkit.sources.base import Source
from promptkit.sources.remote import Remote
from promptkit.sources.resolve import resolve_sources
from promptkit.trust import OUTSIDE_PROJECT

# The hook keeps its conversations here.
_SESSIONS = "sessions"
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


@command_with("warm", SOURCES, EMBEDDINGS)
def warm_command(flags: Flags) -> None:
    """Fill the cache, so that any user can start from it, read-only and offline."""
    arguments = kit_arguments(flags, is_strict=True, reload=False)
    setting = arguments.get("cache", True)
    if not setting:
        raise ConfigError("The cache is switched off, so there is nothing to fill.")
    folder = (default_folder() if setting is True else Path(setting)).absolute()
    # A person's own cache folder has the skills of all their other projects too.
    is_personal = setting is True and not os.environ.get("PROMPTKIT_CACHE_DIR") and folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"{folder} cannot be written. Name another in PROMPTKIT_CACHE_DIR.")
    kit = _load(arguments, folder)
    say(f"Skills: {len(kit.skills)}. Agents: {len(kit.agents)}. The cache is in {folder}.")
    names = os.listdir(folder)
    if is_personal or not all(n.startswith("promptkit-") or n == _SESSIONS for n in names):
        why = "It may hold other projects" if is_personal else "It holds other files too"
        note(f"{why}, so it was not opened to others. Name a new folder in PROMPTKIT_CACHE_DIR.")
        return
    _open_to_others(folder)
    if closed := next((p for p in folder.parents if not p.stat().st_mode & stat.S_IXOTH), None):
        note(f"Others may not enter {closed}. Name a folder outside it in PROMPTKIT_CACHE_DIR.")


def _load(arguments: dict[str, Any], folder: Path) -> Kit:
    allowed = arguments.get("allow_sources", ())
    arguments["skills"] = _fetched(SKILL, arguments["skills"], allowed, folder)
    arguments["agents"] = _fetched(AGENT, arguments["agents"], allowed, folder)
    if model := arguments.get("semantic"):
        keep_model(model, folder)
    kit = Kit.load(**arguments)
    for diagnostic in kit.diagnostics:
        if diagnostic.code == OUTSIDE_PROJECT:
            raise ConfigError(str(diagnostic))
        if diagnostic.code in SAID_AT_LOAD:
            note(str(diagnostic))
    return kit


def _fetched(kind: Kind[Any], given: object, allowed: Any, folder: Path) -> list[Source]:
    """An app would soon settle for an earlier copy. A build must wait for the current one."""
    sources = resolve_sources(kind, given, allowed)
    for source in sources:
        if isinstance(source, Remote):
            source.check()
            source.resume(folder)
            source.refresh()
            if source.problem:
                raise ConfigError(f"{source.name}: {source.problem}")
    return sources


def _open_to_others(folder: Path) -> None:
    """Let anyone read all but conversations, and the keys and logins that a source came with."""
    for path in [*folder.rglob("*"), folder]:
        inner = path.relative_to(folder).as_posix()
        if path.is_symlink() or inner.startswith(f"{_SESSIONS}/"):
            continue
        mode = stat.S_IMODE(path.stat().st_mode)
        is_secret = inner.startswith(SOURCES_FOLDER) and path.is_file() and has_secret_name(inner)
        if inner == _SESSIONS or is_secret:
            path.chmod(mode & ~_FOR_OTHERS)
        else:
            path.chmod(mode | (0o055 if mode & stat.S_IXUSR else 0o044))
