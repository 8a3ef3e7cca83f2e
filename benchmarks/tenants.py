"""Measure what a thousand tenants' views and kits cost: memory, watching, and the disk cache."""

import argparse
import random
import statistics
import tempfile
import threading
import time
import tracemalloc
from pathlib import Path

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


def watching(folders: list[Path], cache: Path) -> None:
    threads = threading.active_count()
    kits = [Kit.load(folder, cache=cache, reload=True) for folder in folders]
    figures = {"Threads": str(threading.active_count() - threads)}
    figures["Share of a core, just after the start"] = idle_share()
    figures["Share of a core, later"] = idle_share()
    rng, waits = random.Random(0), []
    for number in rng.sample(range(len(kits)), min(EDITS, len(kits))):
        time.sleep(2 * rng.random())
        waits.append(seconds_to_notice(kits[number], folders[number]))
    figures["An edit reaches its kit: median, worst"] = (
        f"{duration(statistics.median(waits))}, {duration(max(waits))}"
    )
    print_table("Watching", {label: {"Measured": value} for label, value in figures.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--skills", type=int, default=5, help="for each tenant")
    arguments = parser.parse_args()
    print(f"{arguments.tenants:,} kits of {arguments.skills} skills; {environment()}")
    views(arguments.tenants)
    with tempfile.TemporaryDirectory() as scratch:
        folders = write_tenants(Path(scratch), arguments.tenants, arguments.skills)
        disk_cache(folders, Path(scratch, "cache"))
        watching(folders, Path(scratch, "cache"))


if __name__ == "__main__":
    main()
