"""The settings of a Kit, from keywords or from [tool.promptkit] in pyproject.toml."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from promptkit._base.files import FileProblem, read_text
from promptkit.errors import ConfigError, check_count, check_path, check_text, short_path, suggest
from promptkit.matching.ignored import check_patterns
from promptkit.matching.semantic import EmbeddingFunction, Progress
from promptkit.options import Options, SharedKeywords, check_switch, checked, is_number, must_be
from promptkit.rendering.budget import estimate_tokens
from promptkit.selection.judge import Judge
from promptkit.sources.resolve import Declared, anchored, is_function
from promptkit.sources.urls import is_url
from promptkit.usage.record import Observer

JUDGE_SECONDS = 5.0
_CODE_ONLY = ("count_tokens", "progress", "observers", "judge", "allow_sources")
_FILE_ONLY = ("skills", "agents", "enable_user")


class Settings(NamedTuple):
    """What is fixed when a kit loads. docs/settings.md says what each one means."""

    # The defaults of the kit's requests.
    options: Options
    top_k: int = 3
    eagerness: float = 0.5
    trigger_weight: float = 1.0
    tag_weight: float = 1.0
    semantic: bool | str | Path | EmbeddingFunction = False
    progress: Progress | None = None
    judge: Judge | None = None
    judge_always: bool = False
    judge_timeout: float = JUDGE_SECONDS
    template: str | Path | None = None
    count_tokens: Callable[[str], int] = estimate_tokens
    observers: tuple[Observer, ...] = ()
    store: str | None = None
    namespace: str | None = None
    store_expiry: int = 24 * 3600
    reload: bool = False
    poll_interval: float = 60.0
    cache: bool | str | Path = True
    allow_sources: tuple[str, ...] = ()
    lint_ignore: Sequence[str] = ()
    learn_from: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        # A URL may hold a password, and tracebacks show their locals.
        return "<Settings>"


def _as_observers(name: str, value: Any) -> object:
    observers = tuple(value) if isinstance(value, Iterable) else (value,)
    return must_be("a list of functions", lambda given: all(map(callable, given)))(name, observers)


def _as_texts(name: str, value: Any) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(text, str) for text in texts):
        raise ConfigError(f"{name} must be a list of texts.")
    return texts


def _as_paths(name: str, value: Any) -> tuple[Path, ...]:
    paths = value if isinstance(value, list | tuple) else (value,)
    return tuple(Path(check_path(name, path)).expanduser().absolute() for path in paths)


def _as_patterns(name: str, value: Any) -> tuple[str, ...]:
    return check_patterns(name, _as_texts(name, value))


_WEIGHT = must_be("a number, 0 or more", is_number)
_SECONDS = must_be("seconds above 0", lambda value: is_number(value) and value > 0)
_WHOLE_SECONDS = must_be("seconds above 0", lambda value: type(value) is int and value > 0)
_FUNCTION = must_be("a function", callable)
_NAME = must_be("a name", lambda value: isinstance(value, str) and value.strip())
_FOLDER = must_be("true, false or a folder", lambda v: isinstance(v, bool | str | os.PathLike))
_TEMPLATE = must_be("Jinja source or a file", lambda value: isinstance(value, str | os.PathLike))
_MODEL = must_be(
    "true, false, a model's name or folder, or a function",
    lambda value: isinstance(value, bool | str | os.PathLike) or callable(value),
)


class SettingKeywords(SharedKeywords, total=False):
    """The keywords of `Kit.load` and `Kit.discover`, each with its check."""

    conversation_budget: Annotated[int | None, check_count]
    trigger_weight: Annotated[float, _WEIGHT]
    tag_weight: Annotated[float, _WEIGHT]
    semantic: Annotated[bool | str | Path | EmbeddingFunction, _MODEL]
    progress: Annotated[Progress | None, _FUNCTION]
    judge: Annotated[Judge | None, _FUNCTION]
    judge_always: Annotated[bool, check_switch]
    judge_timeout: Annotated[float, _SECONDS]
    template: Annotated[str | Path | None, _TEMPLATE]
    count_tokens: Annotated[Callable[[str], int], _FUNCTION]
    observers: Annotated[Iterable[Observer], _as_observers]
    store: Annotated[str | None, check_text]
    namespace: Annotated[str | None, _NAME]
    store_expiry: Annotated[int, _WHOLE_SECONDS]
    reload: Annotated[bool, check_switch]
    poll_interval: Annotated[float, _SECONDS]
    cache: Annotated[bool | str | Path, _FOLDER]
    allow_sources: Annotated[Sequence[str], _as_texts]
    lint_ignore: Annotated[Sequence[str], _as_texts]
    ignore_patterns: Annotated[Sequence[str], _as_patterns]
    learn_from: Annotated[str | Path | Sequence[str | Path] | None, _as_paths]


def make_settings(keywords: Mapping[str, Any]) -> Settings:
    if keywords.get("cache", True) is None:
        # Elsewhere None means the default, but whoever writes this one wants no cache.
        raise ConfigError("cache must be true, false or a folder, not None.")
    given = checked(keywords, SettingKeywords, "setting")
    own = {name: given.pop(name) for name in Settings._fields if name in given}
    always = given.pop("always", ())
    return Settings(Options(kit_always=always, **given), **own)


def read_project_settings(project: Path) -> dict[str, Any]:
    """The [tool.promptkit] table, checked, with its paths made absolute."""
    path = project / "pyproject.toml"
    if not path.is_file():
        return {}
    import tomllib

    try:
        text = read_text(path)
        # Another tool's broken table is no reason to refuse a project that has none of ours.
        tools = tomllib.loads(text).get("tool", {}) if "promptkit" in text.lower() else {}
        table: object = next(
            (value for key, value in tools.items() if key.lower() == "promptkit"), {}
        )
        return _checked(table, project)
    except tomllib.TOMLDecodeError as error:
        hint = "TOML needs straight quotes and plain spaces."
        raise ConfigError(f"{short_path(path)}: {error}. {hint}") from error
    except (FileProblem, ConfigError) as error:
        raise ConfigError(f"{short_path(path)}: {error}") from error


def _source(text: str, project: Path) -> Path | Declared:
    full = anchored(text, project)
    return Declared(full) if is_url(text) or is_function(text) else Path(full)


def _checked(table: object, project: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ConfigError("tool.promptkit must be a table.")
    known = [
        name for name in [*SettingKeywords.__annotations__, *_FILE_ONLY] if name not in _CODE_ONLY
    ]
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for name, value in values.items():
        if name not in known:
            raise ConfigError(
                f'unknown setting "{name}" in [tool.promptkit].{suggest(name, known)}'
            )
        if any("\0" in str(each) for each in (value if isinstance(value, list) else [value])):
            raise ConfigError(f"{name} holds a NUL character. Remove it.")
    make_settings({name: value for name, value in values.items() if name not in _FILE_ONLY})
    if not isinstance(values.get("enable_user", False), bool):
        raise ConfigError("enable_user must be true or false.")
    for name in values.keys() & {"skills", "agents"}:
        folders = values[name] if isinstance(values[name], list) else [values[name]]
        if not all(isinstance(folder, str) for folder in folders):
            raise ConfigError(f"{name} must be a folder or a URL, or a list of them.")
        values[name] = [_source(text, project) for text in folders]
    if "learn_from" in values:
        texts = _as_texts("learn_from", values["learn_from"])
        values["learn_from"] = [
            Path(os.path.abspath(project / os.path.expanduser(t))) for t in texts
        ]
    for name in ("cache", "template", "semantic"):
        value = values.get(name)
        is_jinja = name == "template" and ("{{" in str(value) or "{%" in str(value))
        if isinstance(value, str) and not is_jinja:
            path = Path(os.path.abspath(project / os.path.expanduser(value)))
            values[name] = path if name != "semantic" or path.is_dir() else value
    return values
