"""Summarise PostgreSQL EXPLAIN (ANALYZE, FORMAT JSON) output from a file or stdin.

Self time is approximate: time in CTEs and InitPlans can be counted in more than one node.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]


def elapsed(node: Node, processes: int) -> float:
    """Return milliseconds over all loops, allowing for loops that ran in parallel."""
    loops = node["Actual Loops"]
    return float(node.get("Actual Total Time", 0) * loops / max(1, min(processes, loops)))


def symptoms(node: Node) -> Iterator[str]:
    """Yield the signs of trouble in one node."""
    actual, planned, loops = node["Actual Rows"], node["Plan Rows"], node["Actual Loops"]
    # Overestimates are not flagged: a node under a Limit stops early by design.
    if actual >= max(100, 10 * planned):
        yield f"underestimate: planned {planned} rows, got {actual}"
    removed = node.get("Rows Removed by Filter", 0) + node.get("Rows Removed by Join Filter", 0)
    if removed * loops >= 1000 and removed > 10 * actual:
        yield f"filter discards about {removed * loops:.0f} rows"
    if node.get("Sort Space Type") == "Disk":
        yield f"sort spilled {node['Sort Space Used']} kB to disk"
    if max(node.get("Hash Batches", 1), node.get("HashAgg Batches", 1)) > 1:
        yield "hash spilled to disk"
    if node.get("Heap Fetches", 0) >= 1000:
        yield f"{node['Heap Fetches']} heap fetches"


def walk(node: Node, processes: int = 1) -> Iterator[tuple[float, Node]]:
    """Yield (self time, node) for every node that ran."""
    if not node["Actual Loops"]:
        return
    below = node["Workers Launched"] + 1 if "Workers Launched" in node else processes
    children = node.get("Plans", [])
    own = elapsed(node, processes) - sum(elapsed(child, below) for child in children)
    yield max(own, 0.0), node
    for child in children:
        yield from walk(child, below)


def summarise(document: Any) -> Iterator[str]:
    """Yield report lines, slowest node first."""
    result = document[0] if isinstance(document, list) else document
    if "Execution Time" in result:
        yield f"Execution time: {result['Execution Time']:.1f} ms"
    for own, node in sorted(walk(result["Plan"]), key=lambda pair: -pair[0]):
        table = f" on {node['Relation Name']}" if "Relation Name" in node else ""
        counts = f"rows={node['Actual Rows']} loops={node['Actual Loops']}"
        time = f"{own:.1f}" if "Actual Total Time" in node else "?"
        yield f"{time:>9} ms  {node['Node Type']}{table} ({counts})"
        for symptom in symptoms(node):
            yield f"{'':14}! {symptom}"
    for trigger in result.get("Triggers", []):
        if "Time" in trigger:
            yield f"{trigger['Time']:9.1f} ms  Trigger {trigger['Trigger Name']}"


def main() -> int:
    """Print the summary; return 2 if the input is not an analysed plan."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", nargs="?", type=Path, help="JSON file (default: stdin)")
    args = parser.parse_args()
    try:
        data = args.plan.read_bytes() if args.plan else sys.stdin.buffer.read()
        print("\n".join(summarise(json.loads(data))))
    except OSError as error:
        print(error, file=sys.stderr)
        return 2
    except (ValueError, LookupError, TypeError) as error:
        print(f"expected EXPLAIN (ANALYZE, FORMAT JSON) output: {error!r}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
