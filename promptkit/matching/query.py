"""Tell what a person asks from the code, logs or documents that they pasted with it."""

import re

from promptkit.markdown import lines_with_code_flag

MAX_SCANNED_CHARACTERS = 128 * 1024
_MAX_ASK_CHARACTERS = 2000
_ASK_END_CHARACTERS = 400
_MIN_PASTED_LINES = 4
_MACHINE_START = re.compile(r"\s{2}|\t|[\[{}<$#/|]|\d{2,}[-:/.]|(?:INFO|WARN|ERROR|DEBUG|TRACE)")
_MACHINE_TOKEN = re.compile(r"[=_{}\[\]<>;/\\|]|\w\(|\d[:.-]\d|\w\.\w")


def focus(query: str) -> tuple[str, str]:
    """The ask, and what was pasted."""
    if len(query) <= _MAX_ASK_CHARACTERS and "\n" not in query:
        return query, ""
    if len(query) > MAX_SCANNED_CHARACTERS:
        half = MAX_SCANNED_CHARACTERS // 2
        query = f"{query[:half]}\n{query[-half:]}"
    prose, pasted = _split_lines(query)
    if not prose:
        prose, pasted = pasted, []
    if sum(map(len, prose)) <= _MAX_ASK_CHARACTERS:
        return "\n".join(prose), "\n".join(pasted)
    # People put their question before or after a long paste, on a short line of its own.
    ends = [prose[0], prose[-1]]
    asks = [line for line in ends if len(line) <= _ASK_END_CHARACTERS]
    asks = [line for line in asks if line.rstrip().endswith(("?", "？", ":", "："))] or asks
    asks = asks or [ends[0][:_ASK_END_CHARACTERS], ends[1][-_ASK_END_CHARACTERS:]]
    return "\n".join(asks), "\n".join(prose + pasted)


def _split_lines(query: str) -> tuple[list[str], list[str]]:
    outside: list[str] = []
    fenced: list[str] = []
    for line, is_code in lines_with_code_flag("\n".join(query.splitlines()), nested=False):
        if line.strip():
            (fenced if is_code else outside).append(line)
    if len(outside) < _MIN_PASTED_LINES:
        return outside, fenced
    is_machine = [_looks_machine_written(line) for line in outside]
    if sum(is_machine) < _MIN_PASTED_LINES - 1:
        return outside, fenced
    prose = [line for line, machine in zip(outside, is_machine, strict=True) if not machine]
    return prose, fenced + [line for line, m in zip(outside, is_machine, strict=True) if m]


def _looks_machine_written(line: str) -> bool:
    if line.rstrip().endswith(("?", "？")):
        return False
    if _MACHINE_START.match(line) or line.rstrip().endswith((";", "{", "}")):
        return True
    tokens = line[:300].split()
    return sum(_MACHINE_TOKEN.search(token) is not None for token in tokens) > len(tokens) / 3
