"""Time selection, loading and building beside bm25s, and measure memory."""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from datasets import Row, read_rows, read_sets, write_skills
from methods import Bm25s
from report import duration, environment, print_table

from promptkit import Kit
from promptkit.matching.languages import ENGLISH

_QUERIES = 1000
_FIRST_QUERY = "review this pull request"
_MEDIAN_SKILLS = 3
# The loader reads a file again for as long as it is younger than two seconds.
_SETTLE_SECONDS = 2.1
# A process of its own, because this one also holds the data and bm25s. Linux hands a parent's
# ru_maxrss down to its child, so there the peak is read from /proc.
_MEMORY_PROBE = """
import resource, sys
from promptkit import Kit
kit = Kit.load(sys.argv[1], cache=sys.argv[2])
for query in sys.stdin.buffer.read().decode().split("\\0"):
    kit.build(query)
if sys.platform == "linux":
    print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
T = TypeVar("T")


class Timings(defaultdict[str, list[float]]):
    def __init__(self) -> None:
        super().__init__(list)

    def run(self, name: str, work: Callable[..., T], *arguments: Any, **options: Any) -> T:
        started = time.perf_counter()
        result = work(*arguments, **options)
        self[name].append(time.perf_counter() - started)
        return result

    def beside(self, name: str, other: str) -> str:
        ours, theirs = median(self[name]), median(self[other])
        return f"{duration(ours)} ({ours / theirs:.2f})"


def start_bm25s(root: Path) -> Bm25s:
    return Bm25s([path.read_text(encoding="utf-8") for path in sorted(root.glob("*/SKILL.md"))])


def start_kit(root: Path, cache: Path | bool) -> Kit:
    # A new process would remember no stems.
    ENGLISH.clear()
    kit = Kit.load(root, cache=cache)
    kit.skills.select(_FIRST_QUERY)
    return kit


def reload(kit: Kit) -> None:
    kit.reload()
    kit.skills.select(_FIRST_QUERY)


def one_round(timings: Timings, root: Path, cache: Path, skill: Row, queries: list[str]) -> None:
    """Each step beside its baseline, so that a busy moment slows both."""
    gc.collect()
    peer = timings.run("index", start_bm25s, root)
    timings.run("warm", start_kit, root, cache)
    gc.collect()
    kit = timings.run("cold", start_kit, root, False)
    for query in queries:
        timings.run("select", kit.skills.select, query)
        timings.run("retrieve", peer.search, query)
    write_skills([skill | {"description": "An edited description."}], root)
    timings.run("reload", reload, kit)
    if kit.skills[skill["name"]].description != "An edited description.":
        raise SystemExit("reload() missed the edited file")
    write_skills([skill], root)


def time_build(timings: Timings, skills: list[Row], root: Path, queries: list[str]) -> str:
    """Give median-sized skills one trigger, so that each query selects them from all."""
    trigger = "median sized skills"
    # The pool's bodies are cut short, so the median is that of the labelled skills.
    whole = sorted((s for s in skills if s["is_whole"]), key=lambda skill: len(skill["body"]))
    middle = whole[len(whole) // 2 - 1 :][:_MEDIAN_SKILLS]
    write_skills([skill | {"triggers": [trigger]} for skill in middle], root)
    kit = Kit.load(root, cache=False)
    queries = [f"{trigger}: {query}" for query in queries]
    for query in queries:
        prompt = timings.run("whole", kit.build, query, budget=sys.maxsize)
        if len(prompt.matches) != _MEDIAN_SKILLS:
            raise SystemExit(f"build selected {len(prompt.matches)} skills for: {query}")
    for query in queries:
        fitted = timings.run("build", kit.build, query)
    sizes = ", ".join(f"{len(skill['body']):,}" for skill in middle)
    return (
        f"bodies of {sizes} characters, {prompt.tokens:,} tokens whole; "
        f"the default budget shortens {len(fitted.reductions)}"
    )


def peak_memory(root: Path, cache: Path, queries: list[str]) -> str:
    if sys.platform == "win32":
        return "not measured"
    command = [sys.executable, "-c", _MEMORY_PROBE, str(root), str(cache)]
    peak = subprocess.check_output(command, input="\0".join(queries).encode())
    return megabytes(int(peak))


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB"


def measure(skills: list[Row], queries: list[str], rounds: int, scratch: Path) -> dict[str, str]:
    root, cache, timings = write_skills(skills, scratch / "skills"), scratch / "cache", Timings()
    time.sleep(_SETTLE_SECONDS)
    memory = {
        "Peak memory, filling the cache": peak_memory(root, cache, queries),
        "Peak memory, warm start": peak_memory(root, cache, queries),
        "Cache on disk": megabytes(sum(path.stat().st_size for path in cache.iterdir())),
    }
    for _ in range(rounds):
        one_round(timings, root, cache, skills[0], queries)
    print(f"build at {len(skills):,} skills:", time_build(timings, skills, root, queries))
    return {
        "bm25s, one query": duration(median(timings["retrieve"])),
        "`select` (ratio to bm25s)": timings.beside("select", "retrieve"),
        "bm25s, read and index": duration(median(timings["index"])),
        "Cold load (ratio to bm25s)": timings.beside("cold", "index"),
        "Warm start (ratio to bm25s)": timings.beside("warm", "index"),
        "Reload after one edit (ratio to cold load)": timings.beside("reload", "cold"),
        "`build`, three skills, default budget": duration(median(timings["build"])),
        "`build`, three skills, all whole": duration(median(timings["whole"])),
        **memory,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/ and pool.jsonl.gz")
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 5000], metavar="N")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    arguments = parser.parse_args()
    authors, pool = read_sets(arguments.data).get("authors"), arguments.data / "pool.jsonl.gz"
    if not authors or not pool.is_file():
        parser.error(f"{arguments.data} needs routing/authors/ and {pool.name}")
    skills = [row | {"is_whole": True} for row in authors.skills]
    skills += [row | {"is_whole": False} for row in read_rows(pool)]
    if not all(2 * _MEDIAN_SKILLS <= size <= len(skills) for size in arguments.sizes):
        parser.error(f"a size must be from {2 * _MEDIAN_SKILLS} to {len(skills)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    queries = [row["query"] for row in authors.queries[:_QUERIES]]
    print(environment("numpy", "bm25s"))
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(skills[:size], queries, arguments.rounds, Path(scratch))
        for name, cell in figures.items():
            rows[name][f"{size:,} skills"] = cell
    print_table("", rows)


if __name__ == "__main__":
    main()
