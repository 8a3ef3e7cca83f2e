"""The options of a Kit, from keywords or from [tool.promptkit] in pyproject.toml."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from attrs import Attribute, field, fields_dict, frozen
from attrs.validators import optional

from promptkit._base.files import FileProblem, read_text
from promptkit.errors import ConfigError, check_count, short_path, suggest
from promptkit.matching.embeddings import EmbeddingFunction, Progress
from promptkit.options import Names, as_selectors
from promptkit.rendering.budget import estimate_tokens
from promptkit.selection.judge import Judge
from promptkit.sources.resolve import Declared, anchored, is_function
from promptkit.sources.urls import is_url
from promptkit.usage.record import Observer

Validator = Callable[[Any, "Attribute[Any]", Any], None]
_CODE_ONLY = ("count_tokens", "progress", "observers", "judge", "allow_sources")
_FILE_ONLY = ("skills", "agents", "enable_user")


class Options(TypedDict, total=False):
    top_k: int
    budget: int
    conversation_budget: int | None
    eagerness: float
    trigger_weight: float
    tag_weight: float
    semantic: bool | str | Path | EmbeddingFunction
    reload: bool
    cache: bool | str | Path
    template: str | Path | None
    count_tokens: Callable[[str], int]
    store: str | None
    store_expiry: int
    progress: Progress | None
    observers: Iterable[Observer]
    always: Names
    menu: bool
    judge: Judge | None
    judge_always: bool
    judge_timeout: float
    forget_after: int | None
    switch_agent: bool
    match_tool_results: bool
    namespace: str | None
    poll_interval: float
    allow_sources: Sequence[str]


def _must_be(what: str, is_valid: Callable[[Any], bool]) -> Validator:
    def validate(_: object, attribute: "Attribute[Any]", value: object) -> None:
        if not is_valid(value):
            raise ConfigError(f"{attribute.name} must be {what}, not {value!r}.")

    return validate


def _is_number(value: object, most: float = 1e6) -> bool:
    return type(value) is not bool and isinstance(value, int | float) and 0 <= value <= most


def _count(_: object, attribute: "Attribute[Any]", value: object) -> None:
    check_count(attribute.name, value)


def _as_observers(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) else (value,)


def _as_selectors(value: Any) -> tuple[str, ...]:
    return () if value is None else as_selectors("always", value)


def _as_sources(value: Any) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(text, str) for text in texts):
        raise ConfigError("allow_sources must be a list of sources, as the settings write them.")
    return texts


_WEIGHT = _must_be("a number, 0 or more", _is_number)
_SWITCH = _must_be("true or false", lambda v: isinstance(v, bool))
_PATH = (str, os.PathLike)


@frozen(kw_only=True)
class Settings:
    top_k: int = field(default=3, validator=_count)
    budget: int = field(default=8000, validator=_count)
    conversation_budget: int | None = field(default=None, validator=optional(_count))
    eagerness: float = field(
        default=0.5, validator=_must_be("a number from 0 to 1", lambda v: _is_number(v, 1))
    )
    trigger_weight: float = field(default=1.0, validator=_WEIGHT)
    tag_weight: float = field(default=1.0, validator=_WEIGHT)
    semantic: bool | str | Path | EmbeddingFunction = field(
        default=False,
        validator=_must_be(
            "true, false, a model's name or folder, or a function",
            lambda v: isinstance(v, (bool, *_PATH)) or callable(v),
        ),
    )
    reload: bool = field(default=False, validator=_SWITCH)
    cache: bool | str | Path = field(
        default=True,
        validator=_must_be("true, false or a folder", lambda v: isinstance(v, (bool, *_PATH))),
    )
    template: str | Path | None = field(
        default=None,
        validator=_must_be("Jinja source or a file", lambda v: v is None or isinstance(v, _PATH)),
    )
    count_tokens: Callable[[str], int] = field(
        default=estimate_tokens, validator=_must_be("a function", callable)
    )
    store: str | None = field(
        default=None, repr=False, validator=_must_be("a URL", lambda v: isinstance(v, str | None))
    )
    store_expiry: int = field(
        default=24 * 3600, validator=_must_be("seconds above 0", lambda v: type(v) is int and v > 0)
    )
    lint_ignore: Sequence[str] = field(
        default=(),
        validator=_must_be(
            "a list of codes",
            lambda v: isinstance(v, list | tuple) and all(isinstance(code, str) for code in v),
        ),
    )
    progress: Progress | None = field(
        default=None, validator=optional(_must_be("a function", callable))
    )
    observers: tuple[Observer, ...] = field(
        default=(),
        converter=_as_observers,
        validator=_must_be("a list of functions", lambda v: all(map(callable, v))),
    )
    always: tuple[str, ...] = field(default=(), converter=_as_selectors)
    menu: bool = field(default=False, validator=_SWITCH)
    judge: Judge | None = field(default=None, validator=optional(_must_be("a function", callable)))
    judge_always: bool = field(default=False, validator=_SWITCH)
    judge_timeout: float = field(
        default=5.0, validator=_must_be("seconds above 0", lambda v: _is_number(v) and v > 0)
    )
    forget_after: int | None = field(default=None, validator=optional(_count))
    switch_agent: bool = field(default=False, validator=_SWITCH)
    match_tool_results: bool = field(default=False, validator=_SWITCH)
    namespace: str | None = field(
        default=None,
        validator=optional(_must_be("a name", lambda v: isinstance(v, str) and bool(v.strip()))),
    )
    poll_interval: float = field(
        default=60.0, validator=_must_be("seconds above 0", lambda v: _is_number(v) and v > 0)
    )
    allow_sources: tuple[str, ...] = field(default=(), repr=False, converter=_as_sources)


def make_settings(options: Mapping[str, Any]) -> Settings:
    for name in options:
        if name not in fields_dict(Settings):
            raise ConfigError(f'Unknown setting "{name}".{suggest(name, fields_dict(Settings))}')
    return Settings(**options)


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
    known = [name for name in [*fields_dict(Settings), *_FILE_ONLY] if name not in _CODE_ONLY]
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
    for name in ("cache", "template", "semantic"):
        value = values.get(name)
        is_jinja = name == "template" and ("{{" in str(value) or "{%" in str(value))
        if isinstance(value, str) and not is_jinja:
            path = Path(os.path.abspath(project / os.path.expanduser(value)))
            values[name] = path if name != "semantic" or path.is_dir() else value
    return values
