"""Read a folder of labelled routing sets. README.md, here, describes its layout."""

import gzip
import json
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

Row = dict[str, Any]
_HEADER = ("name", "description", "tags", "triggers", "examples")
_FILES = ("skills", "queries", "near-misses", "off-topic", "conversations")
_SAMPLE = 1000


@dataclass
class RoutingSet:
    name: str
    skills: list[Row]
    queries: list[Row]
    near_misses: list[Row]
    off_topic: list[Row]
    conversations: list[Row]


def read_rows(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_sets(data: Path, kind: str = "routing") -> dict[str, RoutingSet]:
    """The sets of authors' requests, or with kind="people" those of end users' own words."""
    sets = {}
    for skills in sorted(data.glob(f"{kind}/*/skills.jsonl")):
        files = [skills.with_name(f"{name}.jsonl") for name in _FILES]
        parts = [read_rows(file) if file.exists() else [] for file in files]
        sets[skills.parent.name] = RoutingSet(skills.parent.name, *parts)
    if not sets:
        raise SystemExit(f"{data} has no {kind}/*/skills.jsonl")
    return sets


def read_off_topic(data: Path) -> dict[str, list[str]]:
    kinds = defaultdict(list)
    for row in read_rows(data / "routing" / "off-topic.jsonl"):
        kinds[row["kind"]].append(row["query"])
    return kinds


def sample(rows: list[Row]) -> list[Row]:
    """The same rows each time, so that every benchmark asks the same requests."""
    return random.Random(0).sample(rows, min(_SAMPLE, len(rows)))


def write_skills(rows: list[Row], root: Path) -> Path:
    for row in rows:
        keys = {key: row[key] for key in _HEADER if row.get(key)}
        header = yaml.safe_dump(keys, allow_unicode=True, width=100_000)
        (root / row["name"]).mkdir(parents=True, exist_ok=True)
        text = f"---\n{header}---\n{row['body'] or row['description']}\n"
        (root / row["name"] / "SKILL.md").write_text(text, encoding="utf-8")
    return root


def with_typos(query: str) -> str:
    """Swap the two middle letters of the two longest words."""
    for word in sorted(set(re.findall(r"\b[a-z]{6,}\b", query)), key=lambda w: (-len(w), w))[:2]:
        middle = len(word) // 2
        left, right = word[:middle], word[middle:]
        query = query.replace(word, left[:-1] + right[0] + left[-1] + right[1:])
    return query
