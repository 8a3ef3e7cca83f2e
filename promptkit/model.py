"""`Skill` and `Agent`, the two kinds of asset."""

import logging
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar, cast
from unicodedata import normalize

from attrs import Attribute, field, frozen

from promptkit._base.files import MAX_FILE_BYTES, FileProblem, Note, Withheld, decode
from promptkit._base.layouts import is_bundled, real_folder
from promptkit.errors import ConfigError, NotFoundError, check_path, check_text, not_found
from promptkit.syntax.context import When, as_when
from promptkit.syntax.globs import as_patterns
from promptkit.syntax.parser import parse_file
from promptkit.syntax.values import as_flag, split_list, split_tools

_logger = logging.getLogger("promptkit")


def _listed(value: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(value, tuple) and not value:  # as most fields of most files are
        return ()
    # A mapping would give its keys, so that {"Bash": False} would grant Bash.
    if isinstance(value, Mapping | bytes) or not isinstance(value, Iterable | None):
        raise ConfigError(f"expected text or a list of texts, not {value!r:.80}.")
    return tuple(filter(None, map(_text, () if value is None else value)))


def _texts(value: str | Iterable[str]) -> tuple[str, ...]:
    return split_list(value) if isinstance(value, str) else _listed(value)


def _sentences(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else _listed(value)


def _patterns(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return as_patterns(value if isinstance(value, str) else _listed(value))


def _tools(value: str | Iterable[str]) -> tuple[str, ...]:
    return split_tools(value) if isinstance(value, str) else _listed(value)


def _tools_or_all(value: str | Iterable[str] | None) -> tuple[str, ...] | None:
    tools = None if value is None else _tools(value)
    return None if tools == ("*",) else tools


def _path(value: str | Path | None) -> Path | None:
    return value if isinstance(value, Path | None) else Path(check_path("it", value))


def _text(value: object) -> str:
    """In a file, a number or a date is text, and so is an empty value."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | date | None):
        raise ConfigError(f"expected text, not {value!r:.80}.")
    return "" if value is None else str(value)


def _body(value: str | None) -> str:
    return "" if value is None else check_text("it", value)


def _optional_text(value: str | float | None) -> str | None:
    return _text(value) or None


def _flag(value: bool) -> bool:
    flag = value if isinstance(value, bool) else as_flag(value)
    if flag is None:
        raise ConfigError(f"expected True or False, not {value!r:.80}.")
    return flag


def _extra(value: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None) or not all(isinstance(k, str) for k in value or ()):
        raise ConfigError(f"expected a mapping whose keys are text, not {value!r:.80}.")
    return value or {}


def _naming_fields(kind: type, attributes: list[Any]) -> list[Any]:
    """Make each converter's error say which field was wrong."""

    def named(attribute: Any) -> Any:
        def convert(value: object) -> object:
            try:
                return attribute.converter(value)
            except ConfigError as error:
                raise ConfigError(f"{kind.__name__}.{attribute.name}: {error}") from None

        return attribute.evolve(converter=convert)

    return [named(each) if each.converter else each for each in attributes]


def _filled(asset: object, attribute: "Attribute[str]", value: object) -> None:
    if not isinstance(value, str) or not value.strip():
        kind = type(asset).__name__
        raise ConfigError(f"{kind}.{attribute.name} must be text that is not blank, not {value!r}.")


@lru_cache(maxsize=4096)
def _warn_once(message: str) -> None:
    """The same text is parsed again at each poll."""
    _logger.warning("%s", message)


# Only the subclasses need methods, and making them takes time at each start.
@frozen(init=False, repr=False, eq=False, getstate_setstate=False)
class _Asset:
    """What skills and agents have in common. `Skill` and `Agent` describe each field."""

    name: str = field(validator=_filled)
    description: str = field(validator=_filled)
    path: Path | None = field(default=None, converter=_path, kw_only=True)
    tags: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    triggers: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    examples: tuple[str, ...] = field(default=(), converter=_sentences, kw_only=True)
    when: When = field(default=None, converter=as_when, kw_only=True)
    paths: tuple[str, ...] = field(default=(), converter=_patterns, kw_only=True)
    template: bool = field(default=False, converter=_flag, kw_only=True)
    disable_model_invocation: bool = field(default=False, converter=_flag, kw_only=True)
    plugin: str | None = field(default=None, converter=_optional_text, kw_only=True)
    extra: Mapping[str, Any] = field(factory=dict, converter=_extra, hash=False, kw_only=True)
    # The folder variables that its body has, each with its value.
    _folders: tuple[tuple[str, str], ...] = field(
        default=(), kw_only=True, repr=False, alias="_folders"
    )

    @classmethod
    def parse(cls, text: str | bytes, *, name: str | None = None) -> Self:
        """Read the text of a `SKILL.md` or an agent's file, from a database for example.

        What would be a warning about a file goes to the `promptkit` logger.

        Args:
            text: The frontmatter and the body. Bytes must be UTF-8.
            name: The name to use if the frontmatter has none.

        Returns:
            The skill or agent, which has no `path`.

        Raises:
            ConfigError: The text has no name or no description, or could not load as a file.
        """
        kind: Kind[Any] = SKILL if issubclass(cls, Skill) else AGENT
        if not isinstance(text, str | bytes):
            raise ConfigError(f"A {kind.label}'s text must be a string, not {type(text).__name__}.")
        try:
            asset, notes = kind.parse(text, name)
        except FileProblem as problem:
            what = f'The {kind.label} "{name}"' if name else f"The {kind.label}"
            raise ConfigError(f"{what}, line {problem.line}: {problem}") from problem
        for note in notes:
            _warn_once(f'The {kind.label} "{asset.name}", line {note.line}: {note.message}')
        return cast(Self, asset)


@frozen(cache_hash=True, field_transformer=_naming_fields)
class Skill(_Asset):
    """Know-how that is added to a prompt when a request needs it.

    Attributes:
        name: What filters, pins and "/name" call it.
        description: What it is for. Requests are matched against this above all.
        instructions: The body, which goes into the prompt.
        path: Its `SKILL.md`, or None for a skill that was made in code.
        version: The author's version, as text.
        author: Who wrote it.
        tags: Words that attract requests, and that filters can name as "tag:NAME".
        triggers: Words or phrases that select it when a request holds them.
        prerequisites: Names of skills that come with it. Other text is shown as advice.
        allowed_tools: The tools that its file approves in advance. promptkit only reports them.
        examples: Requests that it is meant for, in users' words.
        when_to_use: More description, which is matched in the same way.
        disable_model_invocation: Only "/name" selects it.
        user_invocable: Whether "/name" may select it.
        resources: Its bundled files, as paths from its folder.
        extra: The frontmatter keys that have no field here.
        when: For each key, the values of which a request's context must have one.
        paths: Gitignore patterns. It is chosen unasked only when a matching file is in play.
        always: Whether it is in every prompt.
        template: Whether the body is sandboxed Jinja over the context.
        plugin: The plugin that it came with, or a command's subfolder. "plugin:name" finds it.

    Raises:
        ConfigError: The name or the description is blank, or a value cannot be understood.
    """

    instructions: str = field(default="", converter=_body, repr=False)
    version: str | None = field(default=None, converter=_optional_text, kw_only=True)
    author: str | None = field(default=None, converter=_optional_text, kw_only=True)
    prerequisites: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    allowed_tools: tuple[str, ...] = field(default=(), converter=_tools, kw_only=True)
    when_to_use: str = field(default="", converter=_text, kw_only=True)
    user_invocable: bool = field(default=True, converter=_flag, kw_only=True)
    resources: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)
    # Whether anything else in its folder may matter, in or outside the folders of `resources`.
    _has_files: bool = field(default=False, kw_only=True, repr=False, alias="_has_files")
    always: bool = field(default=False, converter=_flag, kw_only=True)

    def resource_path(self, name: str) -> Path:
        """The full path of one of `resources`, such as "references/api.md".

        Raises:
            NotFoundError: The skill has no such file, or it leads outside the skill's folder.
        """
        folder, inner = self._located(name)
        return folder / inner

    def _located(self, name: str) -> tuple[Path, Path]:
        """The real folder of a resource, and its real path from there."""
        if self.path is None or (wanted := self._listed_name(name, self.path.parent)) is None:
            raise not_found(f'file of the skill "{self.name}"', name, self.resources)
        # The listing was checked when it was made, but a link may have replaced the file since.
        try:
            target = (self.path.parent / wanted).resolve()
        except (OSError, RuntimeError) as error:
            raise NotFoundError(f'"{name}" cannot be read: {error}') from error
        folder = Path(real_folder(self.path))
        if not target.is_relative_to(folder):
            folder = self.path.parent.resolve()
        if not target.is_relative_to(folder):
            raise NotFoundError(f'"{name}" leads outside the folder of the skill "{self.name}".')
        inner = target.relative_to(folder)
        if inner != Path(wanted) and "/." in f"/{inner.as_posix()}":
            raise NotFoundError(f'"{name}" leads to a hidden file of the skill "{self.name}".')
        return folder, inner

    def _listed_name(self, name: str, folder: Path) -> str | None:
        """A model writes the path as the body does: whole, or in the author's letter case."""
        wanted = name.replace("\\", "/").removeprefix(f"{folder.as_posix()}/").removeprefix("./")
        if wanted in self.resources:
            return wanted
        wanted = normalize("NFC", wanted).casefold()
        alike = [each for each in self.resources if normalize("NFC", each).casefold() == wanted]
        return alike[0] if len(alike) == 1 else None

    def read_resource(self, name: str) -> str:
        """The text of one of `resources`, such as "references/api.md".

        Raises:
            NotFoundError: The skill has no such file, or it leads outside the skill's folder.
            ConfigError: The file is a secret, or is too large, unreadable or not UTF-8.
        """
        # Imported late: pathspec is slow to import, and most programs read no resource.
        from promptkit._base.secret_files import Secrets

        folder, inner = self._located(name)
        assert self.path
        try:
            return Secrets(folder, self.path.name).read(folder / inner)
        except FileProblem as problem:
            raise ConfigError(f"{name}: {problem}") from problem


@frozen(field_transformer=_naming_fields)
class Agent(_Asset):
    """A system prompt, with the tools and model that go with it.

    Attributes:
        name: What `agent=` calls it.
        description: When to use it. Requests are matched against this above all.
        system_prompt: The body, which follows the app's own system prompt.
        path: Its file, or None for an agent that was made in code.
        tools: The tools that it may use. None allows all, and an empty tuple allows none.
        disallowed_tools: Tools that it may never use.
        model: A model's ID, or an alias such as "sonnet" that the app maps to one.
        permission_mode: Claude Code's mode for it. promptkit only reports it.
        color: Its colour in Claude Code. promptkit only reports it.
        skills: Names of skills that are always in its prompt.
        examples: Requests that it is meant for, in users' words.
        tags: Words that attract requests.
        triggers: Words or phrases that choose it when a request holds them.
        extra: The frontmatter keys that have no field here.
        when: For each key, the values of which a request's context must have one.
        paths: Gitignore patterns. It is chosen unasked only when a matching file is in play.
        template: Whether the system prompt is sandboxed Jinja over the context.
        disable_model_invocation: Only the app can choose it, by name.
        plugin: The plugin that it came with. "plugin:name" finds it.

    Raises:
        ConfigError: The name or the description is blank, or a value cannot be understood.
    """

    system_prompt: str = field(default="", converter=_body, repr=False)
    tools: tuple[str, ...] | None = field(default=None, converter=_tools_or_all, kw_only=True)
    disallowed_tools: tuple[str, ...] = field(default=(), converter=_tools, kw_only=True)
    model: str | None = field(default=None, converter=_optional_text, kw_only=True)
    permission_mode: str | None = field(default=None, converter=_optional_text, kw_only=True)
    color: str | None = field(default=None, converter=_optional_text, kw_only=True)
    skills: tuple[str, ...] = field(default=(), converter=_texts, kw_only=True)


Asset = TypeVar("Asset", Skill, Agent)


class Kind(Generic[Asset]):
    """Skills or agents, for code that loads either."""

    def __init__(self, label: str, build: type[Asset]) -> None:
        self.label = label
        self.build: type[Asset] = build

    def parse(self, given: str | bytes, name: str | None) -> tuple[Asset, list[Note]]:
        """The asset in a text that has no file, and the warnings about it. Raises FileProblem."""
        data = given.encode("utf-8", "surrogatepass") if isinstance(given, str) else given
        if len(data) > MAX_FILE_BYTES:
            message = f"the text has {len(data):,} bytes, over the limit of {MAX_FILE_BYTES:,}."
            raise FileProblem("too-large", message)
        text = decode(data)
        parsed = parse_file(text, self.label)
        for note in parsed.notes:
            if note.severity == "error":
                raise Withheld(note.code, note.message, note.line)
        fields = dict(parsed.fields)
        name = fields.pop("name", "") or normalize("NFC", name or "").strip()
        if not name:
            raise FileProblem("no-name", 'no name. Add "name:" to the frontmatter.')
        asset = self.build(name, fields.pop("description"), parsed.body_in(text), **fields)
        return asset, parsed.notes


SKILL = Kind("skill", Skill)
AGENT = Kind("agent", Agent)


def bundle_folder(skill: Skill) -> Path | None:
    """The skill's folder, when it holds other files that may matter."""
    has_files = skill._has_files or any(is_bundled(n.partition("/")[0]) for n in skill.resources)
    return skill.path.parent if skill.path and has_files else None


def folder_variables(asset: Skill | Agent) -> dict[str, str]:
    """The folder that each placeholder stands for, such as "${CLAUDE_SKILL_DIR}"."""
    folders = {f"${{{name}}}": folder for name, folder in asset._folders}
    if isinstance(asset, Skill) and asset.path:
        folders |= dict.fromkeys(("${CLAUDE_SKILL_DIR}", "{baseDir}"), str(asset.path.parent))
    return folders


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def plugin(self) -> str | None: ...


def bare_name(asset: Named) -> str:
    return asset.name.removeprefix(f"{asset.plugin}:") if asset.plugin else asset.name


def full_name(asset: Named) -> str:
    """The name as "plugin:name", if it came with a plugin."""
    return f"{asset.plugin}:{bare_name(asset)}" if asset.plugin else asset.name


def body_of(asset: Skill | Agent) -> str:
    return asset.instructions if isinstance(asset, Skill) else asset.system_prompt
