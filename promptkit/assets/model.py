"""The two kinds of asset."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from attrs import Attribute, field, frozen

from promptkit.assets.reading import FileProblem, read_text
from promptkit.assets.values import split_list, split_tools
from promptkit.errors import ConfigError, NotFoundError, not_found


def _texts(value: str | Iterable[str]) -> tuple[str, ...]:
    return split_list(value) if isinstance(value, str) else tuple(value)


def _sentences(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _tools(value: str | Iterable[str]) -> tuple[str, ...]:
    return split_tools(value) if isinstance(value, str) else tuple(value)


def _tools_or_all(value: str | Iterable[str] | None) -> tuple[str, ...] | None:
    tools = None if value is None else _tools(value)
    return None if tools == ("*",) else tools


def _path(value: str | Path | None) -> Path | None:
    return Path(value) if isinstance(value, str) else value


def _filled(asset: object, attribute: "Attribute[str]", value: object) -> None:
    if not isinstance(value, str) or not value.strip():
        kind = type(asset).__name__
        raise ConfigError(f"{kind}.{attribute.name} must be text that is not blank, not {value!r}.")


@frozen(cache_hash=True)
class Skill:
    """Know-how that is added to a prompt when a request needs it."""

    name: str = field(validator=_filled)
    description: str = field(validator=_filled)
    instructions: str = field(default="", repr=False)
    path: Path | None = field(default=None, converter=_path, kw_only=True)
    version: str | None = field(default=None, kw_only=True)
    author: str | None = field(default=None, kw_only=True)
    tags: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    triggers: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    prerequisites: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    allowed_tools: tuple[str, ...] = field(default=(), converter=_tools, kw_only=True)
    examples: tuple[str, ...] = field(default=(), converter=_sentences, kw_only=True)
    when_to_use: str = field(default="", kw_only=True)
    disable_model_invocation: bool = field(default=False, kw_only=True)
    user_invocable: bool = field(default=True, kw_only=True)
    resources: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    # Whether anything else in its folder may matter, in or outside the folders of `resources`.
    _has_files: bool = field(default=False, kw_only=True, repr=False, alias="_has_files")
    extra: Mapping[str, Any] = field(factory=dict, kw_only=True, hash=False)

    def resource_path(self, name: str) -> Path:
        """Where one of `resources` is, such as "references/api.md". Never outside the folder."""
        wanted = name.replace("\\", "/").removeprefix("./")
        if self.path is None or wanted not in self.resources:
            raise not_found(f'file of the skill "{self.name}"', name, self.resources)
        folder = self.path.parent.resolve()
        # The listing was checked when it was made, but a link may have replaced the file since.
        try:
            target = (folder / wanted).resolve()
        except (OSError, RuntimeError) as error:
            raise NotFoundError(f'"{name}" cannot be read: {error}') from error
        if not target.is_relative_to(folder):
            raise NotFoundError(f'"{name}" leads outside the folder of the skill "{self.name}".')
        return target

    def read_resource(self, name: str) -> str:
        """The text of one of `resources`."""
        try:
            return read_text(self.resource_path(name))
        except FileProblem as problem:
            raise ConfigError(f"{name}: {problem}") from problem


@frozen
class Agent:
    """A system prompt, with the tools and model that go with it."""

    name: str = field(validator=_filled)
    description: str = field(validator=_filled)
    system_prompt: str = field(default="", repr=False)
    path: Path | None = field(default=None, converter=_path, kw_only=True)
    tools: tuple[str, ...] | None = field(default=None, converter=_tools_or_all, kw_only=True)
    disallowed_tools: tuple[str, ...] = field(default=(), converter=_tools, kw_only=True)
    model: str | None = field(default=None, kw_only=True)
    permission_mode: str | None = field(default=None, kw_only=True)
    color: str | None = field(default=None, kw_only=True)
    skills: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    examples: tuple[str, ...] = field(default=(), converter=_sentences, kw_only=True)
    tags: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    triggers: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    extra: Mapping[str, Any] = field(factory=dict, kw_only=True, hash=False)


Asset = TypeVar("Asset", Skill, Agent)
