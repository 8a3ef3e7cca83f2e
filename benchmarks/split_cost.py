"""Find the size of library from which selected skills cost less than sending everything.

Larger libraries are made by joining the model-written ones in benchmarks/support.
"""

import json
from pathlib import Path

from report import print_table

from promptkit import Kit, Skill
from promptkit.authoring.pricing import PROVIDERS, mean_cost
from promptkit.authoring.traffic import Traffic
from promptkit.testing import Case

PER_HOUR = 60
POLICY = Skill("general", "The rules.", "Be kind and brief at all times. " * 30, always=True)


def _rows(file: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def _figures(folders: list[Path]) -> dict[str, str]:
    skills = [
        Skill(f"{folder.name}-{row['name']}", row["description"], row["body"])
        for folder in folders
        for row in _rows(folder / "skills.jsonl")
    ]
    queries = [row["query"] for folder in folders for row in _rows(folder / "queries.jsonl")]
    figures = {}
    for fallback in (None, "*"):
        kit = Kit.load([POLICY, *skills], fallback=fallback, cache=False)
        for turns in (1, 4):
            traffic = Traffic(kit, least_turns=turns)
            for query in queries[:: len(folders)]:
                traffic.add_case(Case((("user", query),)))
            selected, everything = (
                mean_cost(each, PROVIDERS["openai"], PER_HOUR)
                for each in (traffic.selected, traffic.everything)
            )
            figures["Library's tokens"] = f"{traffic.library_tokens:,}"
            column = f"Turns: {turns}{', fallback' if fallback else ''}"
            figures[column] = f"{selected / everything - 1:+.0%}"
    return figures


def main() -> None:
    folders = sorted(
        path for path in Path(__file__).with_name("support").iterdir() if path.is_dir()
    )
    print_table("Libraries", {str(n): _figures(folders[:n]) for n in (1, 2, 3, 4, 6, 10)})


if __name__ == "__main__":
    main()
