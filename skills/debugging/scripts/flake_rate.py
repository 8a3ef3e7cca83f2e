"""Run a command repeatedly and report its failure rate with a 95% Wilson interval.

Exits 0 if every run passed, 1 if any failed, and 2 if the command could not start.
"""

import argparse
import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter


def wilson(failures: int, runs: int) -> tuple[float, float]:
    """Return the 95% interval for the failure rate, assuming independent runs."""
    z = 1.96
    centre = failures + z * z / 2
    margin = z * math.sqrt(failures * (runs - failures) / runs + z * z / 4)
    total = runs + z * z
    return max(0.0, (centre - margin) / total), min(1.0, (centre + margin) / total)


def run_once(command: list[str], timeout: float) -> tuple[str, str]:
    """Return the outcome of one run and the end of its output."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            code = process.wait(timeout)
            outcome = f"exit {code}" if code else "pass"
        except subprocess.TimeoutExpired:
            outcome = "timeout"
        finally:
            if process.poll() is None:
                # Stop its children too, or they would disturb the following runs.
                if sys.platform == "win32":
                    process.kill()
                else:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
        return outcome, log.read().decode(errors="replace")


def main() -> int:
    """Run the command and print the tally."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30, help="number of runs (default: 30)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds per run (default: 60)")
    parser.add_argument("command", nargs="+", help="the command, after --")
    args = parser.parse_args()
    if args.runs < 1 or not args.timeout > 0:
        parser.error("--runs and --timeout must be positive")

    outcomes: Counter[str] = Counter()
    for number in range(1, args.runs + 1):
        try:
            outcome, output = run_once(args.command, args.timeout)
        except OSError as error:
            parser.error(f"cannot run the command: {error}")
        if outcome != "pass" and outcome not in outcomes:
            print(f"First {outcome}, on run {number}:\n{output}".rstrip(), flush=True)
        outcomes[outcome] += 1

    failures = args.runs - outcomes["pass"]
    low, high = wilson(failures, args.runs)
    print(", ".join(f"{name}: {count}" for name, count in outcomes.most_common()))
    print(f"{failures}/{args.runs} failed (95% interval {low:.1%} to {high:.1%})")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
