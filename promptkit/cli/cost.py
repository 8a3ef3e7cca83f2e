"""`promptkit cost`."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import click
from attrs import evolve

from promptkit.authoring.cases import case_files, learned_cases, read_cases
from promptkit.authoring.pricing import CACHE_SECONDS, PROVIDERS, Conversation, Prices, mean_cost
from promptkit.authoring.traffic import EXCHANGE_TOKENS, MESSAGE_TOKENS, Traffic
from promptkit.cli.flags import SELECTION, SOURCES, Flags, command_with, json_option
from promptkit.cli.loading import boundary_of, load_kit
from promptkit.cli.terminal import note, print_json, print_table, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of
from promptkit.sources.base import existing_path
from promptkit.usage.reading import is_usage_log

REPORT_VERSION = 1
_USUAL_PER_HOUR = 60.0
# A smaller difference, in percent, is within the error of the estimate.
_CLEAR_CHANGE = 5
_FEW_CONVERSATIONS = 30


@command_with("cost", SOURCES, SELECTION)
@click.argument("paths", nargs=-1, metavar="[CASES_OR_LOG]...")
@click.option(
    "--provider",
    type=click.Choice(list(PROVIDERS)),
    default="openai",
    help="Whose cache rules; openai is GPT-5.6 and later. [default: openai]",
)
@click.option(
    "--cached-price",
    type=click.FloatRange(0, 1),
    help="As a share of the input price, such as 0.1.",
)
@click.option("--write-price", type=click.FloatRange(1, 10), help="Likewise, such as 1.25.")
@click.option("--cache-minimum", type=click.IntRange(0), help="The fewest tokens that are cached.")
@click.option(
    "--per-hour",
    type=click.FloatRange(0, 1e9),
    help="New conversations in an hour. [default: from the log, or 60]",
)
@click.option(
    "--turns",
    type=click.IntRange(1, 1000),
    default=1,
    help="Lengthen shorter conversations to this many requests.",
)
@click.option(
    "--system-tokens", type=click.IntRange(0), default=0, help="Your own system prompt and tools."
)
@json_option
def cost_command(
    flags: Flags,
    paths: tuple[str, ...],
    provider: str,
    per_hour: float | None,
    turns: int,
    system_tokens: int,
    as_json: bool,
    **rules: Any,
) -> None:
    """Compare the input cost of selected skills with that of sending them all."""
    given = {name: value for name, value in rules.items() if value is not None}
    # No comparison holds for NaN, so it gets past click's ranges.
    if any(map(math.isnan, [*given.values(), per_hour or 0])):
        raise click.UsageError("A price or a rate must be a number, not nan.")
    prices = PROVIDERS[provider]._replace(**given)
    kit = load_kit(flags, starter=False)
    traffic = Traffic(kit, system_tokens, turns)
    _fill(traffic, kit, flags, paths)
    rate = (traffic.per_hour or _USUAL_PER_HOUR) if per_hour is None else per_hour
    report = _report(traffic, prices, rate, engine_of(kit).options.budget)
    report["assumptions"] = _assumptions(traffic, prices, rate)
    report["provider"] = provider
    if as_json:
        print_json(report)
    else:
        _print(report)


def _fill(traffic: Traffic, kit: Kit, flags: Flags, paths: Sequence[str]) -> None:
    if not kit.skills:
        raise ConfigError("No skills found here. Name yours with --skills.")
    if not paths:
        boundary_of(flags).check(case_files(kit))
    named = [existing_path(each, "cases or log") for each in paths]
    logs = [path for path in named if is_usage_log(path)]
    others = [path for path in named if path not in logs]
    cases = read_cases(kit, *others) if others or not logs else []
    if not (cases or paths):
        cases = learned_cases(kit)
    for case in cases:
        traffic.add_case(evolve(case, context={**flags.context, **case.context}))
    for log in logs:
        traffic.add_log(log, flags.context)
    if traffic.skipped_lines:
        note(f"Lines skipped as torn or unknown: {traffic.skipped_lines:,}.")
    if not traffic.selected:
        raise ConfigError(
            "No requests found. Name cases or a usage log, or write evals/routing.yaml."
        )


def _report(traffic: Traffic, prices: Prices, rate: float, budget: int) -> dict[str, Any]:
    selected = mean_cost(traffic.selected, prices, rate)
    everything = mean_cost(traffic.everything, prices, rate)
    change = round(100 * (selected / max(everything, 1e-9) - 1), 1)
    cheaper = "everything" if change > 0 else "selected"
    if abs(change) < _CLEAR_CHANGE:
        cheaper = "neither"
    settings = ["[tool.promptkit]", 'always = "*"']
    if traffic.library_tokens > budget:
        settings.append(f"budget = {1000 * math.ceil(1.1 * traffic.library_tokens / 1000)}")
    return {
        "version": REPORT_VERSION,
        "conversations": len(traffic.selected),
        "requests": sum(map(len, traffic.selected)),
        "prices": prices._asdict(),
        "per_hour": round(rate, 1),
        "selected": {"tokens": _mean_tokens(traffic.selected), "cost": round(selected)},
        "everything": {"tokens": _mean_tokens(traffic.everything), "cost": round(everything)},
        "change_percent": change,
        "cheaper": cheaper,
        "settings": "" if cheaper == "selected" else "\n".join(settings),
    }


def _mean_tokens(conversations: Sequence[Conversation]) -> int:
    return round(fmean(sum(request.total for request in each) for each in conversations))


def _assumptions(traffic: Traffic, prices: Prices, rate: float) -> list[str]:
    count, requests = len(traffic.selected), sum(map(len, traffic.selected))
    said = [
        f"A cached token costs {prices.cached_price:g} of the input price, and writing one costs "
        f"{prices.write_price:g}. Nothing under {prices.cache_minimum:,} tokens is cached.",
        f"{rate:,.6g} conversations start in an hour (--per-hour), and the cache lasts "
        f"{CACHE_SECONDS // 60} minutes.",
        f"A conversation has {requests / count:.1f} requests (--turns), and your own prompt has "
        f"{traffic.system_tokens:,} tokens (--system-tokens).",
        "Tokens are estimated, and neither output nor a judge is counted.",
    ]
    if prices.needs_markers:
        said.append("Your app adds cache markers after the system prompt and the last message.")
    if traffic.logged_starts or traffic.least_turns > 1:
        said.append(
            f"Where the text is not known, a first message has {MESSAGE_TOKENS} tokens and each "
            f"exchange adds {EXCHANGE_TOKENS}."
        )
    if traffic.least_turns > 1:
        said.append("The requests that --turns adds bring no new skill.")
    if traffic.logged_starts:
        said.append("A logged request with no conversation id is a conversation of its own.")
    if count < _FEW_CONVERSATIONS:
        said.append(
            "With so few conversations, how often two get the same skills is a rough guess."
        )
    return said


def _print(report: dict[str, Any]) -> None:
    arms = {"Selected skills": report["selected"], "Everything": report["everything"]}
    say(f"For each of {report['conversations']:,} conversations, on average:\n")
    rows = [(label, f"{arm['tokens']:,}", f"{arm['cost']:,}") for label, arm in arms.items()]
    print_table(["Prompt", "Input tokens", "Cost in full-price tokens"], rows)
    change = abs(report["change_percent"])
    verdicts = {
        "selected": f"Selected skills are cheaper, by {change:.0f}%.",
        "everything": f"Sending everything is cheaper: selected skills cost {change:.0f}% more.",
        "neither": "The two cost about the same.",
    }
    say(f"\n{verdicts[report['cheaper']]}")
    if report["settings"]:
        say(f"To send everything, add to this table of pyproject.toml:\n\n{report['settings']}")
    say(f"\nAssumed, for {report['provider']}:")
    for assumption in report["assumptions"]:
        say(f"- {assumption}")
