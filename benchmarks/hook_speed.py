"""Time the whole `promptkit hook` process beside `python -c "import numpy"`."""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from datasets import read_rows, read_sets, write_skills
from report import duration, environment, print_table

from promptkit import Kit

_BASELINE = '`python -c "import numpy"`'
_HOOK = "`promptkit hook`"
_WARM_UP = 2
# The loader reads a file again for as long as it is younger than two seconds.
_SETTLE_SECONDS = 2.1


def _run(command: list[str], project: Path, stdin: str = "") -> tuple[float, str]:
    """As on a user's machine: with bytecode files, and with no limit on NumPy's threads."""
    dropped = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_NUM_THREADS", "CLAUDE_PROJECT_DIR")
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables["PROMPTKIT_CACHE_DIR"] = str(project.parent / "cache")
    started = time.perf_counter()
    ran = subprocess.run(
        command, input=stdin.encode(), cwd=project, env=variables, capture_output=True, timeout=120
    )
    if ran.returncode:
        raise SystemExit(ran.stderr.decode())
    return time.perf_counter() - started, ran.stdout.decode()


def measure(project: Path, prompts: list[str]) -> dict[str, list[float]]:
    config = _run([sys.executable, "-m", "promptkit", "hook", "--print-config"], project)[1]
    hook = shlex.split(json.loads(config)["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"])
    ways = [(_BASELINE, [sys.executable, "-c", "import numpy"]), (_HOOK, hook)]
    samples: dict[str, list[float]] = defaultdict(list)
    shuffler = random.Random(0)
    for number, prompt in enumerate(prompts):
        # A new session each time, so that no skill is skipped as already sent.
        event = json.dumps({"prompt": prompt, "session_id": str(number), "cwd": str(project)})
        shuffler.shuffle(ways)
        for way, command in ways:
            seconds, output = _run(command, project, event)
            if way == _HOOK and "additionalContext" not in output:
                raise SystemExit(f"The hook added nothing to: {prompt}")
            samples[way].append(seconds)
    return samples


def report(rows: list[dict], queries: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        kit = Kit.load(write_skills(rows, project / "skills"), cache=False)
        prompts = [query for query in queries if kit.skills.select(query)]
        if len(prompts) <= _WARM_UP:
            raise SystemExit("Too few requests select a skill. Raise --size.")
        time.sleep(_SETTLE_SECONDS)
        samples = measure(project, prompts[: _WARM_UP + rounds])
    warm = {way: samples[way][_WARM_UP:] for way in (_BASELINE, _HOOK)}
    table = {
        way: {"Median": duration(median(times)), "Quickest": duration(min(times))}
        for way, times in warm.items()
    }
    table["Ratio"] = {
        label: f"{pick(warm[_HOOK]) / pick(warm[_BASELINE]):.2f}"
        for label, pick in (("Median", median), ("Quickest", lambda times: min(times)))
    }
    print_table(f"{len(rows):,} skills", table)
    print(f"\nThe first prompt, which fills the cache: {duration(samples[_HOOK][0])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/ and pool.jsonl.gz")
    parser.add_argument(
        "--size", type=int, nargs="+", default=[500, 5000], help="default: 500 5000"
    )
    parser.add_argument("--rounds", type=int, default=40, help="default: 40")
    arguments = parser.parse_args()
    authors, pool = read_sets(arguments.data).get("authors"), arguments.data / "pool.jsonl.gz"
    if not authors or not pool.is_file():
        parser.error(f"{arguments.data} needs routing/authors/ and {pool.name}")
    if min(*arguments.size, arguments.rounds) < 1:
        parser.error("--size and --rounds must be 1 or more")
    rows = [*authors.skills, *read_rows(pool)]
    queries = [row["query"] for row in authors.queries]
    random.Random(0).shuffle(queries)
    print(environment("numpy"))
    for size in arguments.size:
        report(rows[:size], queries, arguments.rounds)


if __name__ == "__main__":
    main()
