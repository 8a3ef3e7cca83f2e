"""Time `promptkit lint` as the library grows, and `promptkit stats` on a million lines."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from datasets import read_rows, write_skills

from promptkit import Kit, Skill, UsageLog


def measure(label: str, *arguments: str | Path, folder: Path) -> None:
    """The quickest of three whole processes, without the disk cache."""
    command = [sys.executable, "-m", "promptkit", *map(str, arguments), "--no-cache"]
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        runs.append((time.perf_counter() - started, peak))
    print(f"{label}: {min(runs)[0]:.1f} s, {min(runs)[1]:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with real/ and pool.jsonl.gz")
    data = parser.parse_args().data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        log = folder / "usage.jsonl"
        Kit.load(Skill("sql", "Tunes SQL."), observers=[UsageLog(log)]).inject("/sql")
        line = log.read_bytes()
        for lines in (10_000, 1_000_000):
            with log.open("wb") as file:
                file.writelines(line for _ in range(lines))
            measure(f"stats, {lines:,} lines", "stats", log, folder=folder)
        measure("lint, real files", "lint", data / "real", folder=folder)
        pool = read_rows(data / "pool.jsonl.gz")
        for rows in (pool[::10], pool[::2], pool):
            root = write_skills(rows, folder / str(len(rows)))
            measure(f"lint, {len(rows):,} skills", "lint", root, folder=folder)


if __name__ == "__main__":
    main()
