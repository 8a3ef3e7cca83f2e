"""`promptkit stats`."""

from collections.abc import Iterator
from typing import IO, Any

import click
from attrs import asdict

from promptkit.authoring.misses import Misses, find_misses
from promptkit.cli.flags import SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import kit_arguments
from promptkit.cli.terminal import note, one_line, print_json, print_table, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.matching.explain import percent
from promptkit.usage.reading import HOW_TO_LOG_QUERIES, LogLine, LogReader
from promptkit.usage.stats import Stats, read_stats

_SHOWN_MISSES, _SHOWN_SMALL_TALK = 50, 3
_LEGEND = """\
Fired     The times that it was added to a conversation.
In turns  The turns whose prompt had it. Once it has fired, it stays in the conversation.
Reduced   The turns in which the budget shortened or dropped it.
Rejected  The turns that got nothing or were unsure, where it was the best skill left out.
"""


@command_with("stats", SOURCES)
@click.argument("log", type=click.File("rb"))
@click.option("--misses", is_flag=True, help="List the requests that got nothing or were unsure.")
@click.option("--conversation", metavar="ID", help="Show this conversation, turn by turn.")
@click.option("--by-version", is_flag=True, help="Count each version of a skill apart.")
@json_option
def stats_command(
    flags: Flags,
    log: IO[bytes],
    misses: bool,
    conversation: str | None,
    by_version: bool,
    as_json: bool,
) -> None:
    """Sum up a usage log, or list its misses ("-" reads standard input)."""
    if by_version and (misses or conversation is not None):
        raise click.UsageError("--by-version goes with neither --misses nor --conversation.")
    if misses:
        _show_misses(find_misses(_lines(log, conversation)), as_json)
    elif conversation is not None:
        _show_conversation(sorted(_lines(log, conversation), key=lambda line: line.time), as_json)
    else:
        kit, stats = Kit.load(**kit_arguments(flags)), read_stats(log, by_version)
        _check_lines(log, stats.requests, stats.skipped_lines)
        _show_stats(kit, stats, as_json)


def _lines(log: IO[bytes], conversation: str | None) -> Iterator[LogLine]:
    """All of them, or those of one conversation."""
    reader, count, has_ids, is_found = LogReader(log), 0, False, False
    for line in reader:
        count += 1
        has_ids |= line.conversation is not None
        if conversation in (None, line.conversation):
            is_found = True
            yield line
    _check_lines(log, count, reader.skipped_lines)
    if conversation is not None and not is_found:
        hint = "" if has_ids else " It has no ids at all: pass conversation=ID with each request."
        raise ConfigError(f'{log.name} has no conversation "{conversation}".{hint}')


def _check_lines(log: IO[bytes], read: int, skipped: int) -> None:
    if skipped and not read:
        raise ConfigError(f"{log.name} has no usage record that this release can read.")
    if skipped:
        note(f"Lines skipped as torn or unknown: {skipped:,}.")


def _show_stats(kit: Kit, stats: Stats, as_json: bool) -> None:
    unused = {
        "skills": [name for name in kit.skills if name not in stats.names],
        "agents": [name for name in kit.agents if name not in stats.agents],
    }
    if stats.older_lines:
        note(
            f"Lines of an earlier release: {stats.older_lines:,}. If one lacks the query or the "
            "conversation's id, it counts as a turn even inside a tool loop."
        )
    if as_json:
        counts = asdict(stats, recurse=False, filter=lambda field, _: field.name != "names")
        print_json(counts | {"never_fired": unused})
        return
    _print_totals(stats)
    counters = stats.fired, stats.present, stats.reduced, stats.rejected
    by_use = [name for counter in (stats.present, *counters) for name, _ in counter.most_common()]
    if by_use:
        rows = [(n, *(f"{counter[n]:,}" for counter in counters)) for n in dict.fromkeys(by_use)]
        print_table(["Skill", "Fired", "In turns", "Reduced", "Rejected"], rows)
        say(f"\n{_LEGEND}")
    if stats.agents:
        print_table(["Agent", "In turns"], [(a, f"{n:,}") for a, n in stats.agents.most_common()])
        say()
    for kind, names in unused.items():
        if names:
            say(one_line(f"{kind.capitalize()} that never fired: {', '.join(names)}"))
    if stats.got_nothing or stats.unsure:
        say("To list the turns that got nothing or were unsure, add --misses.")
    if not (kit.skills or kit.agents):
        note("To see what never fires, run this in the project or pass --skills.")


def _print_totals(stats: Stats) -> None:
    def share(count: int) -> str:
        return f"{count:,} ({count / max(stats.turns, 1):.0%})"

    period = f", from {stats.first} to {stats.last}" if stats.first else ""
    say(f"Users' turns: {stats.turns:,}{period}")
    say(f"Got nothing: {share(stats.got_nothing)}")
    say(f"Got a skill, but unsure: {share(stats.unsure)}")
    say(f"Model calls: {stats.requests:,}")
    say(
        f"Tokens injected: {stats.tokens:,} ({stats.tokens / max(stats.requests, 1):,.0f} a call)\n"
    )


def _show_misses(misses: Misses, as_json: bool) -> None:
    listed = misses.most_frequent()
    if as_json:
        rows = [{"count": count, **_plain(line)} for count, line in listed]
        left_out = {"small_talk": misses.small_talk, "without_query": misses.without_query}
        print_json({"turns": misses.turns, "misses": rows, **left_out})
    else:
        _print_misses(misses, listed)
    if misses.turns and not misses.has_queries:
        note(HOW_TO_LOG_QUERIES)


def _print_misses(misses: Misses, listed: list[tuple[int, LogLine]]) -> None:
    total = misses.counts.total() + misses.without_query
    say(f"Of {misses.turns:,} turns, {total:,} got nothing or were unsure.")
    for count, line in listed[:_SHOWN_MISSES]:
        rejected = f" Best rejected: {_rejected(line)}." if line.rejected else ""
        say(f"\n{count:>6,}  {one_line(line.query, 200)}")
        say(f"{'':>6}  {one_line(f'Got {_got(line)}.{rejected}')}")
    say()
    if len(listed) > _SHOWN_MISSES:
        say(f"{len(listed) - _SHOWN_MISSES:,} more requests; --json has them all.")
    if misses.without_query and misses.has_queries:
        say(f"Not listed, since the log lacks their text: {misses.without_query:,}.")
    if usual := misses.small_talk.most_common(_SHOWN_SMALL_TALK):
        examples = ", ".join(f'"{one_line(text)}"' for text, _ in usual)
        say(f"Not counted, as small talk: {misses.small_talk.total():,}, such as {examples}.")
    if listed:
        say("To label them: promptkit teach LOG --judge MODEL, or promptkit playground --log LOG")


def _show_conversation(lines: list[LogLine], as_json: bool) -> None:
    # The log may begin in the middle of a turn.
    turns: list[list[LogLine]] = []
    for line in lines:
        if line.is_new_turn or not turns:
            turns.append([])
        turns[-1].append(line)
    if as_json:
        print_json({"turns": [*map(_plain_turn, turns)]})
    else:
        for number, calls in enumerate(turns, 1):
            _print_turn(number, calls)
    if not any(line.query for line in lines):
        note(HOW_TO_LOG_QUERIES)


def _print_turn(number: int, calls: list[LogLine]) -> None:
    line, turn = calls[0], _plain_turn(calls)
    facts = {
        "Time": line.moment,
        "Got": _got(line),
        "Best rejected": _rejected(line),
        "Added": ", ".join(turn["added"]),
        "In the prompt": ", ".join(turn["skills"]),
        "As a fallback": ", ".join(line.fallback),
        "Agent": line.agent,
        "Model calls": str(len(calls)),
        "Responses": ", ".join(turn["response_ids"]),
    }
    say(f"{number}. {one_line(line.query, 500) or '(no text)'}")
    say("".join(f"   {label:<14} {one_line(fact)}\n" for label, fact in facts.items() if fact))


def _got(line: LogLine) -> str:
    if not line.matched:
        return "nothing" if line.got_nothing else "nothing new"
    how = " (judged)" if "skill" in line.judged else " (unsure)" if line.unsure else ""
    return ", ".join(line.matched) + how


def _rejected(line: LogLine) -> str:
    return f"{line.rejected} ({percent(line.rejected_confidence)})" if line.rejected else ""


def _plain(line: LogLine) -> dict[str, Any]:
    fields = "query", "matched", "unsure", "judged", "rejected", "rejected_confidence", "agent"
    where = {"time": line.moment, "conversation": line.conversation}
    return {name: getattr(line, name) for name in fields} | where


def _plain_turn(calls: list[LogLine]) -> dict[str, Any]:
    return _plain(calls[0]) | {
        "added": list(dict.fromkeys(name for line in calls for name in line.added)),
        "skills": calls[-1].skills,
        "fallback": calls[-1].fallback,
        "requests": len(calls),
        "response_ids": [line.response_id for line in calls if line.response_id],
    }
