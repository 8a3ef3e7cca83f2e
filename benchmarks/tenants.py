"""Measure what a thousand tenants' views and kits cost: memory, watching, and the disk cache."""

import argparse
import gc
import random
import statistics
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from zlib import crc32

import numpy as np
from report import duration, environment, print_table

from promptkit import Kit, Skill

SUBJECTS = ("refunds", "shipping", "invoices", "passwords", "discounts", "returns", "warranty")
IDLE_SECONDS = 10
EDITS = 10


def write_skill(folder: Path, number: int, body: str) -> None:
    subject = SUBJECTS[number % len(SUBJECTS)]
    path = folder / f"skill-{number}" / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\ndescription: Explains {subject} at {folder.name}.\n---\n{body}\n")


def write_tenants(root: Path, tenants: int, skills: int) -> list[Path]:
    folders = [root / f"tenant-{number}" for number in range(tenants)]
    for folder in folders:
        for number in range(skills):
            write_skill(folder, number, "Follow the shop's policy. " * 40)
    return folders


def views(tenants: int) -> None:
    """Each tenant has one skill of its own in a shared library, and sees 100 common ones too."""
    tags = ["common"] * 100 + [f"tenant-{number}" for number in range(tenants)]
    kit = Kit.load(
        Skill(f"skill-{number}", f"Explains {SUBJECTS[number % len(SUBJECTS)]}.", tags=[tag])
        for number, tag in enumerate(tags)
    )

    def view(number: int) -> Kit:
        return kit.view(only=["tag:common", f"tag:tenant-{number}"], context={"shop": number})

    started = time.process_time()
    for number in range(tenants):
        view(number)
    seconds = time.process_time() - started
    tracemalloc.start()
    kept = [view(number) for number in range(tenants)]
    for each in kept:
        each.build("How do refunds work?")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    figures = {"CPU for each": duration(seconds / tenants), "Memory": f"{held / 1e6:.1f} MB"}
    print_table("Views", {f"{tenants:,}, after a request through each": figures})


def disk_cache(folders: list[Path], cache: Path) -> None:
    rows = {}
    for label in ("First start", "Second start"):
        # An entry that is written again is a new file.
        before = {path: path.stat().st_ino for path in cache.glob("*.arrays")}
        started = time.process_time()
        for folder in folders:
            Kit.load(folder, cache=cache)
        seconds = time.process_time() - started
        after = {path: path.stat() for path in cache.glob("*.arrays")}
        written = sum(before.get(path) != status.st_ino for path, status in after.items())
        rows[label] = {
            "CPU for each kit": duration(seconds / len(folders)),
            "Entries written": f"{written:,}",
            "Entries kept": f"{len(after):,}",
            "Size": f"{sum(status.st_size for status in after.values()) / 1e6:.0f} MB",
        }
    print_table("Disk cache", rows)


def held_bytes(load: Callable[[int], Kit], numbers: range) -> int:
    """What these kits hold, after a request through each."""
    tracemalloc.start()
    kits = [load(number) for number in numbers]
    for kit in kits:
        kit.build("How do refunds work?")
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def disk_bytes(cache: Path) -> int:
    return sum(path.stat().st_size for path in cache.iterdir())


def write_library(folder: Path, skills: int) -> Path:
    """Bodies of about 7,000 characters, of made-up words that are as unevenly used as real ones."""
    rng = random.Random(0)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(3, 9))) for _ in range(30_000)]
    shares = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(skills):
        write_skill(folder, number, " ".join(rng.choices(words, cum_weights=shares, k=1000)))
    return folder


def overlays(folders: list[Path], library: Path, cache: Path) -> None:
    """The first kit indexes the library for itself, and the second for all that follow."""

    def load(number: int) -> Kit:
        return Kit.load([folders[number], library], cache=cache)

    first, second = load(0), load(1)
    before, started = disk_bytes(cache), time.process_time()
    load(2)
    seconds, later = time.process_time() - started, range(3, min(len(folders), 13))
    held = held_bytes(load, later)
    figures = {
        "CPU": duration(seconds),
        "Memory": f"{held / len(later) / 1e6:.1f} MB",
        "Disk": f"{(disk_bytes(cache) - before) / len(later) / 1e6:.1f} MB",
        "A selection": selection_time(second),
        "The same in the first kit": selection_time(first),
    }
    print_table("Overlays", {f"Each later kit, of {len(second.skills)} skills": figures})


def selection_time(kit: Kit) -> str:
    queries = [" ".join(skill.instructions.split()[:12]) for skill in kit.skills.values()][:200]
    started = time.process_time()
    for query in queries:
        kit.skills.select(query)
    return duration((time.process_time() - started) / len(queries))


def embed(texts: list[str]) -> list[np.ndarray]:
    """Stands in for a model of the default's width, since only memory and disk are measured."""
    return [np.random.default_rng(crc32(text.encode())).normal(size=384) for text in texts]


embed.cache_key = "benchmark"


def embeddings(folders: list[Path], scratch: Path) -> None:
    rows = {}
    Kit.load(folders[0], semantic=embed, cache=scratch / "imports")
    for tenants in (min(len(folders), size) for size in (20, 200)):
        cache = scratch / f"vectors-{tenants}"
        load = partial(Kit.load, semantic=embed, cache=cache)
        held = held_bytes(lambda number, load=load: load(folders[number]), range(tenants))
        sizes = {"Memory": held, "Disk": disk_bytes(cache)}
        rows[f"{tenants} kits"] = {name: f"{size / 1e6:.1f} MB" for name, size in sizes.items()}
    print_table("Embeddings", rows)


def idle_share() -> str:
    started, clock = time.process_time(), time.monotonic()
    time.sleep(IDLE_SECONDS)
    return f"{100 * (time.process_time() - started) / (time.monotonic() - clock):.1f}%"


def seconds_to_notice(kit: Kit, folder: Path) -> float:
    started = time.monotonic()
    write_skill(folder, 0, body := f"Edited at {started}.")
    while kit.skills["skill-0"].instructions != body:
        time.sleep(0.01)
    return time.monotonic() - started


def watching(title: str, folders: list[Path], cache: Path) -> None:
    threads = threading.active_count()
    kits = [Kit.load(folder, cache=cache, reload=True) for folder in folders]
    figures = {"Threads": str(threading.active_count() - threads)}
    figures["Share of a core, just after the start"] = idle_share()
    figures["Share of a core, later"] = idle_share()
    rng, waits = random.Random(0), []
    for number in rng.choices(range(len(kits)), k=EDITS):
        time.sleep(2 * rng.random())
        waits.append(seconds_to_notice(kits[number], folders[number]))
    figures["An edit reaches its kit: median, worst"] = (
        f"{duration(statistics.median(waits))}, {duration(max(waits))}"
    )
    print_table(title, {label: {"Measured": value} for label, value in figures.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--skills", type=int, default=5, help="for each tenant")
    parser.add_argument("--shared", type=int, default=360, help="skills below each overlay")
    parser.add_argument("--large", type=int, default=5000, help="skills in one watched kit")
    arguments = parser.parse_args()
    print(f"{arguments.tenants:,} kits of {arguments.skills} skills; {environment()}")
    views(arguments.tenants)
    with tempfile.TemporaryDirectory() as scratch:
        folders = write_tenants(Path(scratch), arguments.tenants, arguments.skills)
        disk_cache(folders, Path(scratch, "cache"))
        library = write_library(Path(scratch, "shared"), arguments.shared)
        overlays(folders, library, Path(scratch, "overlays"))
        embeddings(folders, Path(scratch))
        watching("Watching every tenant", folders, Path(scratch, "cache"))
        gc.collect()
        large = write_library(Path(scratch, "large"), arguments.large)
        watching(f"Watching one kit of {arguments.large:,}", [large], Path(scratch, "cache"))


if __name__ == "__main__":
    main()
