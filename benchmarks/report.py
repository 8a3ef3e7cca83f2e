"""What the benchmarks print."""

import os
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def print_table(corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    """A Markdown table with a row for each key."""
    columns = list(next(iter(rows.values())))
    print(f"\n| {' | '.join([corner, *columns])} |\n|---|{'--:|' * len(columns)}")
    for label, cells in rows.items():
        print(f"| {' | '.join([label, *cells.values()])} |", flush=True)


def percent(outcomes: Iterable[bool]) -> float:
    listed = list(outcomes)
    return 100 * sum(listed) / len(listed)


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def environment(*packages: str) -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(": ")[2]
    parts = [processor, f"{os.cpu_count()} cores", f"Python {platform.python_version()}"]
    for package in packages:
        with suppress(PackageNotFoundError):
            parts.append(f"{package} {version(package)}")
    return ", ".join(parts)
