"""A case, and the files of cases: YAML, JSON Lines and JSON."""

import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from promptkit._base.files import FileProblem, read_bytes, read_text
from promptkit.errors import ConfigError, short_path, suggest
from promptkit.syntax.context import plain_context
from promptkit.syntax.values import as_flag, as_text, canonical_key, split_list
from promptkit.syntax.yaml import Parsed, YamlSyntaxError, parse_yaml

MAX_CASE_FILE_BYTES = 64 * 1024 * 1024
# YAML would take the "#42" of a query for a comment, and test the rest without a word.
_UNQUOTED_PROSE = re.compile(r"^([ -]*+(?:query|user): ++)((?![\"'|>]).* #\S.*)$", re.M | re.I)
CASE_SUFFIXES = (".yaml", ".yml", ".jsonl", ".json")
_KEYS = (
    "query",
    "conversation",
    "skills",
    "relevant",
    "not_skills",
    "irrelevant",
    "nothing",
    "agent",
    "context",
)
_BY_SPELLING = {canonical_key(key): key for key in (*_KEYS, "should_trigger")}
_BY_SPELLING |= {"prompt": "query", "skill": "skills"}


@frozen
class Case:
    """A request, and the skills and agent that it must or must not get.

    A conversation is judged on its last request, which still holds the skills of earlier turns.
    `str()` gives the user's messages, which suits a test's id.

    Attributes:
        messages: The conversation as `(role, text)` pairs, ending with the user's.
        place: Where the case was read, as `file:line`. Plain JSON gives the case's position in
            place of a line.
        skills: The names of skills that must all be in the prompt.
        relevant: The names of skills of which at least one must be in the prompt.
        not_skills: The names of skills that must not be in the prompt.
        nothing: Whether the prompt must have no skill but those that every prompt has.
        agent: The name of the agent that must be chosen, `""` for no agent, or `None` to accept any
            outcome.
        context: What the app knows about the request.
    """

    messages: tuple[tuple[str, str], ...]
    place: str = ""
    skills: tuple[str, ...] = ()
    relevant: tuple[str, ...] = ()
    not_skills: tuple[str, ...] = ()
    nothing: bool = False
    agent: str | None = None
    context: Mapping[str, Any] = field(factory=dict, hash=False)

    @property
    def query(self) -> str:
        """The text of the last message."""
        return self.messages[-1][1]

    def __str__(self) -> str:
        return " → ".join(text for role, text in self.messages if role == "user")


def read_case_file(file: Path, owner: str | None = None, is_shared: bool = False) -> list[Case]:
    """`owner` is the skill in whose evals/ the file lies.

    A file that `is_shared` also holds tests of that skill's output, which are left out.
    """
    try:
        if is_shared and b"should_trigger" not in read_bytes(file, MAX_CASE_FILE_BYTES):
            return []
        rows = _rows(file)
    except FileProblem as problem:
        raise ConfigError(f"{short_path(file)}:{problem.line}: {problem}") from problem
    cases, name, is_data = [], short_path(file), "json" in file.suffix.lower()
    for line, row in rows:
        if is_shared and not (isinstance(row, Mapping) and "should_trigger" in row):
            continue
        try:
            cases.append(_consistent(_case(row, f"{name}:{line}", owner, is_data)))
        except ConfigError as error:
            raise ConfigError(f"{name}:{line}: {error}") from error
    return cases


def files_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.suffix.lower() in CASE_SUFFIXES]


def case_text(case: Case) -> str:
    """The case as an item for a YAML file. What a user or an assistant said is always quoted."""
    import yaml

    def dumped(value: object, **style: Any) -> str:
        text: str = yaml.safe_dump(value, allow_unicode=True, width=float("inf"), **style)
        return text.removesuffix("...\n").strip()

    said = [(role, dumped(text, default_style='"')) for role, text in case.messages]
    lines = [f"query: {said[0][1]}"]
    if len(said) > 1:
        lines = ["conversation:", *(f"  - {role}: {text}" for role, text in said)]
    values = {
        "context": json.loads(json.dumps(case.context, default=str)),
        "skills": list(case.skills),
        "relevant": list(case.relevant),
        "not_skills": list(case.not_skills),
        "nothing": case.nothing,
        "agent": "none" if case.agent == "" else case.agent,
    }
    lines += [f"{key}: {dumped(v, default_flow_style=True)}" for key, v in values.items() if v]
    return "- " + "\n  ".join(lines) + "\n"


def _rows(file: Path) -> list[tuple[int, Any]]:
    """Each row with its line; in plain JSON, with its position in the list."""
    text = unicodedata.normalize("NFC", read_text(file, MAX_CASE_FILE_BYTES)).replace("\u00a0", " ")
    if file.suffix.lower() == ".jsonl":
        return [(n, _json(line, n)) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    places: list[int] = []
    if file.suffix.lower() == ".json":
        value = _json(text, 1)
    else:
        parsed = _yaml(text)
        value, places = parsed.value or [], parsed.places
    if isinstance(value, Mapping):
        lists = [item for item in value.values() if isinstance(item, list)]
        is_case = any(_BY_SPELLING.get(canonical_key(key)) in _KEYS[:2] for key in value)
        value, places = [value] if is_case else [row for rows in lists for row in rows], []
    if not isinstance(value, list):
        raise FileProblem("bad-case", 'expected a list of cases, each starting "- query:".')
    return list(zip(places or range(1, len(value) + 1), value, strict=False))


def _yaml(text: str) -> Parsed:
    try:
        return parse_yaml(_UNQUOTED_PROSE.sub(lambda line: line[1] + _quoted(line[2]), text))
    except YamlSyntaxError as error:
        message = f'not valid YAML: {error}. Indent with spaces, and quote text that has ": ".'
        raise FileProblem(error.code, message, error.line) from error


def _quoted(text: str) -> str:
    return json.dumps(text.strip(), ensure_ascii=False)


def _json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " JSON needs straight quotes." if "“" in text or "”" in text else ""
        message = f"not valid JSON: {getattr(error, 'msg', 'nested too deeply')}.{hint}"
        raise FileProblem(
            "bad-case", message, first_line + getattr(error, "lineno", 1) - 1
        ) from error


def _case(row: Any, place: str, owner: str | None, is_data: bool) -> Case:
    """Rows of a data set have other columns too; a key in YAML is meant to count."""
    if not isinstance(row, Mapping):
        raise ConfigError('a case must have keys, such as "query" and "skills".')
    values = {}
    for key, value in row.items():
        if known := _BY_SPELLING.get(canonical_key(key)):
            # Beside a "query", a column "prompt" holds something else, such as a system prompt.
            if known not in values or canonical_key(key) == canonical_key(known):
                values[known] = value
        elif "should_trigger" not in row:
            hint = suggest(key, _KEYS, cutoff=0.8 if is_data else 0.5)
            if hint or not is_data:
                raise ConfigError(f'unknown key "{key}".{hint}')
    names = {key: split_list(values.get(key)) for key in _KEYS[2:6]}
    if "should_trigger" in values:
        if owner is None:
            raise ConfigError('"should_trigger" needs the file to be in a loaded skill\'s evals/.')
        names["skills" if _flag(values, "should_trigger") else "not_skills"] = (owner,)
    listed = [key for key in ("skills", "relevant") if key in values]
    expects_none = bool(listed) and all(names[key] in ((), ("nothing",)) for key in listed)
    agent = as_text(values["agent"]) if "agent" in values else None
    # A data set's column of that name often holds a passage of text.
    context = values.get("context") or None
    context = None if is_data and not isinstance(context, Mapping) else context
    return Case(
        _messages(values),
        place,
        skills=() if expects_none else names["skills"],
        relevant=() if expects_none else names["relevant"],
        not_skills=names["not_skills"] + names["irrelevant"],
        nothing=expects_none or ("nothing" in values and _flag(values, "nothing")),
        agent="" if agent and agent.lower() in ("none", "false") else agent,
        context=plain_context(context),
    )


def _flag(values: Mapping[str, Any], key: str) -> bool:
    if (flag := as_flag(values[key])) is None:
        raise ConfigError(f'"{key}" must be true or false.')
    return flag


def _messages(values: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    turns, query = values.get("conversation"), as_text(values.get("query"))
    messages = []
    # What is no list of turns is the conversation's id, as in a log.
    for turn in turns if isinstance(turns, list) else []:
        if isinstance(turn, Mapping) and "role" in turn:
            messages.append((as_text(turn["role"]), as_text(turn.get("content"))))
        elif isinstance(turn, Mapping) and len(turn) == 1 and {"user", "assistant"} & {*turn}:
            messages += [(role, as_text(text)) for role, text in turn.items()]
        else:
            messages.append(("user", as_text(turn)))
    if query and messages[-1:] != [("user", query)]:
        messages.append(("user", query))
    if not messages or messages[-1][0] != "user" or not messages[-1][1]:
        raise ConfigError(
            'a case needs a "query", or a "conversation" that ends with the user. '
            "Write a conversation as a list of turns."
        )
    return tuple(messages)


def _consistent(case: Case) -> Case:
    wanted = case.skills + case.relevant
    if not (wanted or case.not_skills or case.nothing or case.agent is not None):
        raise ConfigError(
            'the case expects nothing. Add "skills", "not_skills", "nothing" or "agent".'
        )
    if (wanted and case.nothing) or {*wanted} & {*case.not_skills}:
        raise ConfigError("the case both wants a skill and forbids it.")
    return case
