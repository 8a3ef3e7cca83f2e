"""Check that awkward input costs linear time, and that many conversations cost flat memory."""

import resource
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from promptkit import Kit, PromptkitError, Skill
from promptkit._base.delimiters import CLOSING, OPENING
from promptkit.subagents import merge_findings
from promptkit.syntax.parser import parse_file

REPOSITORY = Path(__file__).parent.parent
PIECES = (
    *(" ", "\n", "a", "a ", "a-", "-", "---\n", " ---\n", "=", "= ", "#", " #a", "\n# a", "(", "["),
    *('"', "“", ",", "a, ", "a: b\n", "\n  a: b", "\n- a", "<example>", "</example>", "<!--"),
    *("<example>user: a</example>", "user:", '\nuser: "', "*", "`", "```\n", "\n\n", "for ", ". "),
    *("not ", "中", "é", "$0", "\\", "1", f"\n{OPENING}\n{CLOSING}", "\n### when not to", "\t"),
)
SMALL, GROWTH = 15_000, 8
_KIT = Kit.load(REPOSITORY / "skills", REPOSITORY / "agents", cache=False)


def _header(key: str, text: str) -> None:
    parse_file(f"---\ndescription: a: b\n{key}: {text}x\n---\n{text}", "agent")


def _skill(text: str) -> None:
    skill = Skill("s", f"a {text}x", f"a{text}x", triggers=[f"a{text[:200]}"])
    Kit.load(skill, budget=500).build("/s a")


def _conversation(text: str) -> None:
    messages = [{"role": role, "content": text} for role in ("system", "user", "assistant", "user")]
    _KIT.prepare({"messages": messages})


WORK: dict[str, Callable[[str], object]] = {
    "file": lambda text: parse_file(f"{text}x", "agent"),
    "description": partial(_header, "description"),
    "tools": partial(_header, "tools"),
    "index and shorten": _skill,
    "prepare": _conversation,
    "triggers": _KIT.skills.by_triggers,
    "findings": lambda text: merge_findings([f"- [90] {text}"]),
}


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    with suppress(PromptkitError):
        work()
    return time.process_time() - started


def growth() -> None:
    print(f"{len(PIECES)} repeated patterns, at {SMALL:,} and {SMALL * GROWTH:,} characters")
    for name, work in WORK.items():
        rows = []
        for piece in PIECES:
            small, large = (
                seconds(partial(work, piece * (size // len(piece))))
                for size in (SMALL, SMALL * GROWTH)
            )
            rows.append((large, large / max(small, 1e-4), piece))
        large, ratio, piece = max(rows)
        print(f"  {name}: slowest {1000 * large:.0f} ms, {ratio:.1f} times the small ({piece!r})")


def scale() -> None:
    log = "2026-03-01 10:00:01 ERROR worker 7 lost its connection to the database\n" * 15_000
    query = f"{log}Why is this SQL query slow?"
    print(
        f"a query of {len(query):,} characters: {1000 * seconds(lambda: _KIT.build(query)):.0f} ms"
    )
    examples = [example for skill in _KIT.skills.values() for example in skill.examples]
    turns = [
        {"role": role, "content": f"{examples[number % len(examples)]} {number}"}
        for number in range(500)
        for role in ("user", "assistant")
    ]
    for label, history in (("never seen", turns[:-3]), ("its next turn", turns[:-1])):
        taken = seconds(partial(_KIT.prepare, {"messages": history}))
        print(f"a 500-turn conversation, {label}: {1000 * taken:.1f} ms")
    for number in range(1, 100_001):
        text = f"{examples[number % len(examples)]} case{number}"
        _KIT.prepare({"messages": [{"role": "user", "content": text}]})
        if number % 25_000 == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{number:,} conversations: peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    scale()
    growth()
