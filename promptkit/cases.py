"""A case, and the files of cases: YAML, JSON Lines, JSON and CSV."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from attrs import asdict, field, frozen

from promptkit._base.files import FileProblem, is_litter, read_bytes, read_text
from promptkit.errors import ConfigError, nearest, short_path, suggest
from promptkit.syntax.context import plain_context
from promptkit.syntax.expected_answer import ANSWER_KEYS, Answer, looks_like_an_answer, read_answer
from promptkit.syntax.sheet import sheet_rows
from promptkit.syntax.values import as_flag, as_text, canonical_key, split_list
from promptkit.syntax.yaml import Parsed, YamlSyntaxError, parse_yaml

CASE_VERSION = 1
MAX_CASE_FILE_BYTES = 64 * 1024 * 1024
# YAML would take the "#42" of a query for a comment, and test the rest without a word.
_ANSWER_KEY = r"(?:(?:not[-_ ]?)?contains|matches|rubric):"
_UNQUOTED = r"((?![\"'|>]).* #\S.*)$"
_PROSE_KEY = rf"(?:query:|user:|{_ANSWER_KEY}(?! +\[))"
_PROSE_VALUE = re.compile(rf"^([ -]*+{_PROSE_KEY} ++){_UNQUOTED}", re.M | re.I)
_PROSE_LIST = re.compile(rf"^( *+){_ANSWER_KEY} *+\n(?:\1 *+- .*+\n?)++", re.M | re.I)
_PROSE_ITEM = re.compile(rf"^( *+- ++){_UNQUOTED}", re.M)
# It would also make two texts of an unquoted 1,299 in a list.
_SPLIT_NUMBER = re.compile(
    rf"""(?:^|[{{,]) *+{_ANSWER_KEY} *+\[(?:"[^"]*+"|'[^']*+'|[^]["'])*?\d,\d""", re.M | re.I
)
_SHEETS = (".csv", ".tsv")
_DATA_SUFFIXES = (".jsonl", ".json", *_SHEETS)
CASE_SUFFIXES = (".yaml", ".yml", *_DATA_SUFFIXES)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_LISTS_OF_NAMES = ("skills", "relevant", "not_skills", "irrelevant")
_EXPECTATIONS = (*_LISTS_OF_NAMES, "nothing", "agent")
_KEYS = ("query", "conversation", *_EXPECTATIONS, "context", "labelled_by", "answer")
_JSON_CELLS = {"context": re.compile(r"\s*\{"), "conversation": re.compile(r'\s*\[\s*["{]')}
_ANSWER_COLUMNS = {
    canonical_key(prefix + key): key for key in ANSWER_KEYS for prefix in ("", "answer", "answer.")
}
_BY_SPELLING = {canonical_key(key): key for key in (*_KEYS, "should_trigger", "version")}
_BY_SPELLING |= {"prompt": "query", "skill": "skills", "labeledby": "labelled_by"}


@frozen
class Case:
    """A request, with the skills and agent that it must or must not get, or with its answer.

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
        labelled_by: Who set the expectations, such as `"model:NAME"`. Empty means a person.
        answer: What a model's answer must be like, or `None`. `run_case` does not check it.
    """

    messages: tuple[tuple[str, str], ...]
    place: str = ""
    skills: tuple[str, ...] = ()
    relevant: tuple[str, ...] = ()
    not_skills: tuple[str, ...] = ()
    nothing: bool = False
    agent: str | None = None
    context: Mapping[str, Any] = field(factory=dict, hash=False)
    labelled_by: str = ""
    answer: Answer | None = None

    @property
    def query(self) -> str:
        """The text of the last message."""
        return self.messages[-1][1]

    @property
    def tests_routing(self) -> bool:
        """Whether it expects anything of the skills or the agent, and not only of the answer."""
        names = self.skills + self.relevant + self.not_skills
        return bool(names) or self.nothing or self.agent is not None

    @property
    def is_model_labelled(self) -> bool:
        """Whether a model set the expectations. A person's case for the same request wins."""
        return self.labelled_by.lower().startswith("model")

    def __str__(self) -> str:
        return " → ".join(users_texts(self))


def users_texts(case: Case) -> list[str]:
    return [text for role, text in case.messages if role == "user"]


def request_key(*texts: str) -> str:
    """The same for requests that differ only in capitals, spacing or their closing marks."""
    return " ".join(" ".join(texts).casefold().split()).rstrip(".!? 。！？")


def key_of(case: Case) -> str:
    return request_key(*users_texts(case))


def read_case_file(file: Path, owner: str | None = None, is_shared: bool = False) -> list[Case]:
    """`owner` is the skill in whose evals/ the file lies.

    A file that `is_shared` also holds tests of that skill's output, which are left out.
    """
    try:
        if is_shared and b"should_trigger" not in read_bytes(file, MAX_CASE_FILE_BYTES):
            return []
        rows = case_rows(file, is_ours=owner is None)
    except FileProblem as problem:
        raise ConfigError(f"{short_path(file)}:{problem.line}: {problem}") from problem
    cases, name, is_data = [], str(short_path(file)), file.suffix.lower() in _DATA_SUFFIXES
    for line, row in rows:
        if is_shared and not (isinstance(row, Mapping) and "should_trigger" in row):
            continue
        try:
            cases.append(_consistent(_case(row, f"{name}:{line}", owner, is_data)))
        except ConfigError as error:
            raise ConfigError(f"{name}:{line}: {error}") from error
    return cases


def files_in(folder: Path) -> list[Path]:
    """A workbook that was never exported is among them, so that reading it says what to do."""
    # Excel keeps "~$NAME" beside a file that is open.
    files = [f for f in sorted(folder.iterdir()) if not (is_litter(f.name) or f.name[:2] == "~$")]
    readable = [file for file in files if file.suffix.lower() in CASE_SUFFIXES]
    workbooks = [file for file in files if file.suffix.lower() in _WORKBOOKS]
    # An export may have the sheet's name after the workbook's.
    return readable + [w for w in workbooks if not any(f.stem.startswith(w.stem) for f in readable)]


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
        "labelled_by": case.labelled_by,
        "answer": case.answer and {k: list(v) for k, v in asdict(case.answer).items() if v},
    }
    lines += [f"{key}: {dumped(v, default_flow_style=True)}" for key, v in values.items() if v]
    return "- " + "\n  ".join(lines) + "\n"


def case_rows(file: Path, is_ours: bool) -> list[tuple[int, Any]]:
    """Each row with its line; in plain JSON, with its position in the list.

    Unless the file `is_ours`, a version above its list is that of a skill or of another format.
    """
    if file.suffix.lower() in _WORKBOOKS:
        raise FileProblem("bad-case", "a workbook cannot be read. Save its sheet as CSV (UTF-8).")
    text = unicodedata.normalize("NFC", read_text(file, MAX_CASE_FILE_BYTES)).replace("\u00a0", " ")
    if file.suffix.lower() in _SHEETS:
        return _sheet(text)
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
        is_case = _has_request(value)
        if is_ours and (problem := _version_problem(value.get("version"))):
            raise FileProblem("bad-case", problem)
        value, places = [value] if is_case else [row for rows in lists for row in rows], []
    if not isinstance(value, list):
        raise FileProblem("bad-case", 'expected a list of cases, each starting "- query:".')
    return list(zip(places or range(1, len(value) + 1), value, strict=False))


def _has_request(keys: Iterable[str]) -> bool:
    return any(_known_key(key) in ("query", "conversation") for key in keys)


def _sheet(text: str) -> list[tuple[int, Any]]:
    rows = sheet_rows(text, _has_request)
    if rows is None and text.strip():
        message = 'the CSV needs a header row with a column "query", and one such as "skills".'
        raise FileProblem("bad-case", message)
    for line, row in rows or ():
        if any(_known_key(key) == "context" and cell[0] != "{" for key, cell in row.items()):
            message = 'a "context" cell must be a JSON object, such as {"plan": "pro"}.'
            raise FileProblem("bad-case", message, line)
    return [(line, _with_answer(row, line)) for line, row in rows or ()]


def _with_answer(row: dict[str, str], line: int) -> dict[str, Any]:
    """A sheet has a column for each key of the answer, and a line in its cell for each text."""
    answer, others = dict[str, Any](), dict[str, Any]()
    for column, cell in row.items():
        if key := _answer_key(column):
            answer[key] = _texts_in(cell, key, line)
        elif _known_key(column) == "answer" and cell.startswith("{"):
            answer |= _json(cell, line)
        else:
            others[column] = cell
    return others | {"answer": answer} if answer else others


def _texts_in(cell: str, key: str, line: int) -> Any:
    if cell.startswith('["'):
        return _json(cell, line)
    # Taken for one text, a list would be found in no answer, and so pass every one.
    if key == "not_contains" and (";" in cell or cell.startswith("['")):
        message = 'give each text of "not_contains" its own line in the cell, or write ["a", "b"].'
        raise FileProblem("bad-case", message, line)
    return [text for text in cell.split("\n") if text.strip()]


@lru_cache(maxsize=1024)
def _answer_key(column: str) -> str | None:
    """A column that is misspelt keeps its name, for the error to show."""
    if key := _ANSWER_COLUMNS.get(canonical_key(column)):
        return key
    is_a_slip = _known_key(column) is None and nearest(column, ANSWER_KEYS, 0.85)
    return column if is_a_slip else None


def _version_problem(version: object) -> str | None:
    """What is no number, such as "2.1.0", is a data set's own column."""
    text = "" if version is None else str(version)
    if re.fullmatch(r"\d+(?:\.0+)?", text) and float(text) > CASE_VERSION:
        return (
            f"the case has version {text}, and this release reads version {CASE_VERSION}. "
            'Upgrade promptkit, or rename a "version" that means something else.'
        )
    return None


def _yaml(text: str) -> Parsed:
    if found := _SPLIT_NUMBER.search(text):
        message = 'a comma between digits would part a number. Put each text in quotes: ["1,299"].'
        raise FileProblem("bad-case", message, text.count("\n", 0, found.end()) + 1)
    text = _PROSE_LIST.sub(lambda items: _PROSE_ITEM.sub(_quoted, items[0]), text)
    try:
        return parse_yaml(_PROSE_VALUE.sub(_quoted, text))
    except YamlSyntaxError as error:
        message = f'not valid YAML: {error}. Indent with spaces, and quote text that has ": ".'
        raise FileProblem(error.code, message, error.line) from error


def _quoted(line: re.Match[str]) -> str:
    return line[1] + json.dumps(line[2].strip(), ensure_ascii=False)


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
    values = _known_values(row, is_data)
    if problem := _version_problem(values.get("version")):
        raise ConfigError(problem)
    names = {key: _names(values[key]) if key in values else () for key in _LISTS_OF_NAMES}
    if "should_trigger" in values:
        if owner is None:
            raise ConfigError('"should_trigger" needs the file to be in a loaded skill\'s evals/.')
        names["skills" if _flag(values, "should_trigger") else "not_skills"] = (owner,)
    listed = [key for key in ("skills", "relevant") if key in values]
    wanted = {name.lower() for key in listed for name in names[key]}
    expects_none = bool(listed) and wanted <= {"nothing"}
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
        labelled_by=as_text(values.get("labelled_by", "")),
        answer=read_answer(values["answer"]) if "answer" in values else None,
    )


def _known_values(row: Any, is_data: bool) -> dict[str, Any]:
    """Rows of a data set have other columns too; a key in YAML is meant to count."""
    if not isinstance(row, Mapping):
        raise ConfigError('a case must have keys, such as "query" and "skills".')
    values = {}
    for key, value in row.items():
        known = _known_key(key)
        if known == "answer" and is_data and not looks_like_an_answer(value):
            continue
        if known:
            # Beside a "query", a column "prompt" holds something else, such as a system prompt.
            if known not in values or canonical_key(key) == canonical_key(known):
                values[known] = value
        elif "should_trigger" not in row:
            may_be_other = is_data and not looks_like_an_answer(value)
            if problem := _key_problem(key, may_be_other):
                raise ConfigError(problem)
    return _from_cells(values) if is_data else values


@lru_cache(maxsize=1024)
def _known_key(key: str) -> str | None:
    return _BY_SPELLING.get(canonical_key(key))


@lru_cache(maxsize=1024)
def _key_problem(key: str, is_data: bool) -> str | None:
    if not is_data and canonical_key(key) in _ANSWER_COLUMNS:
        return f'"{key}" belongs under "answer". Indent it below that key.'
    # Data sets have columns "label" and "answers" of their own, which are no slips.
    known = [each for each in _KEYS if not (is_data and each in ("labelled_by", "answer"))]
    hint = suggest(key, known, cutoff=0.8 if is_data else 0.5)
    return f'unknown key "{key}".{hint}' if hint or not is_data else None


def _from_cells(values: Mapping[str, Any]) -> dict[str, Any]:
    """A sheet, and JSON that was made of one, has only text: an empty cell, or JSON in a cell."""
    filled = {key: value for key, value in values.items() if value != ""}
    for key, opening in _JSON_CELLS.items():
        if isinstance(cell := filled.get(key), str) and opening.match(cell):
            try:
                filled[key] = _json(cell, 1)
            except FileProblem as problem:
                raise ConfigError(f'"{key}" is {problem}') from problem
    if filled.keys().isdisjoint((*_EXPECTATIONS, "answer")):
        # With nothing else to go by, "skills": "" is an empty list.
        filled |= {key: [] for key in ("skills", "relevant") if key in values}
    return filled


def _names(value: object) -> tuple[str, ...]:
    return split_list(value.replace(";", ",") if isinstance(value, str) else value)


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
    if not (case.tests_routing or case.answer):
        raise ConfigError(
            'the case expects nothing. Add "skills", "not_skills", "nothing", "agent" or "answer". '
            'In a sheet, write "nothing" under "skills" for a request that needs none.'
        )
    if (wanted and case.nothing) or {*wanted} & {*case.not_skills}:
        raise ConfigError("the case both wants a skill and forbids it.")
    return case
