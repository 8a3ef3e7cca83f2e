import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DOCKER, GIT, SQL, assistant, three_skills, user, write, write_skill

from promptkit import Kit, UsageLog
from promptkit.authoring.pricing import PROVIDERS, Prices, Request, mean_cost

BUSY = 1e6


@pytest.fixture
def library(tmp_path):
    """Three skills that the cases ask for, and others, each of about 300 tokens."""

    def make(others):
        described = [(skill.name, skill.description) for skill in three_skills()]
        for name, description in described + [(f"z{n}", f"Zebra{n}.") for n in range(others)]:
            write_skill(tmp_path / "skills", name, description, "Do it with care. " * 50)
        asked = {"sql": SQL, "docker": DOCKER, "git": GIT}
        rows = [{"query": query, "skills": [name]} for name, query in asked.items()]
        write(tmp_path / "evals/routing.json", json.dumps(rows * 10))

    return make


@pytest.fixture
def cost(cli):
    return lambda *flags: json.loads(cli("cost", "--json", *flags).out)


def request(system, total, identity="same", continues=False, policies=0):
    return Request(0, policies, system, total, identity, continues)


@pytest.mark.parametrize(
    ("conversation", "per_hour", "expected"),
    [
        ([request(900, 1000)], BUSY, 1000),
        ([request(2000, 2100)], BUSY, 2000 * 0.1 + 100 * 1.25),
        ([request(2000, 2100)], 0, 2100 * 1.25),
        ([request(900, 1100)], BUSY, 1100 * 1.25),
        ([request(900, 1100), request(900, 1300, continues=True)], BUSY, 1375 + 110 + 200 * 1.25),
        ([request(900, 1000), request(900, 1300, continues=True)], BUSY, 1000 + 1300 * 1.25),
    ],
)
def test_costs_worked_out_by_hand(conversation, per_hour, expected):
    prices = Prices(0.1, 1.25, 1024)
    assert mean_cost([conversation] * 2, prices, per_hour) == pytest.approx(expected)


def test_prompts_that_differ_share_their_policies_only_where_no_marker_is_needed():
    unlike = [[request(3000, 3000, identity, policies=2000)] for identity in "ab"]
    assert mean_cost(unlike, Prices(0.1, 1, 1024), BUSY) == pytest.approx(200 + 1000)
    assert mean_cost(unlike, Prices(0.1, 1, 1024, needs_markers=True), BUSY) == 3000


@given(st.integers(0, 9000), st.integers(0, 900), st.floats(0, 1000), st.sampled_from([*PROVIDERS]))
def test_a_cost_lies_between_all_cached_and_all_written(system, more, per_hour, provider):
    prices, total = PROVIDERS[provider], system + more
    cost = mean_cost([[request(system, total)]], prices, per_hour)
    assert total * prices.cached_price - 1e-6 <= cost <= total * prices.write_price + 1e-6


def test_fewer_tokens_can_cost_more_and_the_setting_mends_it(cli, cost, library, tmp_path):
    library(others=3)
    report = cost()
    assert report["selected"]["tokens"] < report["everything"]["tokens"] / 4
    assert (report["version"], report["cheaper"]) == (1, "everything")
    ran = cli("cost")
    for text in ("Sending everything is cheaper", 'always = "*"', "1,024 tokens", "in an hour"):
        assert text in ran.out
    write(tmp_path / "pyproject.toml", report["settings"])
    assert (cost()["selected"], cost()["cheaper"]) == (report["everything"], "neither")


@pytest.mark.parametrize(
    "flags",
    [
        ("--provider", "no-cache"),
        ("--cached-price", 0.5),
        ("--cache-minimum", 4096),
        ("--per-hour", 1),
    ],
)
def test_other_rules_give_another_verdict(cost, library, flags):
    library(others=3)
    assert (cost(*flags)["cheaper"], cost(*flags)["settings"]) == ("selected", "")


def test_a_large_library_pays_and_is_measured_past_the_budget(cost, library):
    library(others=40)
    assert cost()["cheaper"] == "selected"
    assert cost()["everything"]["tokens"] > 10_000
    assert "budget = " in cost("--cached-price", 0)["settings"]


def test_a_log_costs_what_its_conversations_cost_as_cases(cli, cost, library, tmp_path):
    library(others=3)
    kit = Kit.discover(observers=[UsageLog("usage.jsonl")])
    messages = [user(SQL), assistant("Done. " * 55), user(DOCKER)]
    for name in "abc":
        for end in (1, 3):
            kit.prepare({"messages": messages[:end]}, conversation=name)
    with open("usage.jsonl", "a") as log:
        log.write('{"version": 1, "tor')
    write(tmp_path / "c.json", json.dumps([{"conversation": messages, "skills": "sql"}] * 3))
    logged, cases = cost("usage.jsonl"), cost("c.json")
    assert (logged["conversations"], logged["requests"]) == (3, 6)
    for arm in ("selected", "everything"):
        assert logged[arm] == pytest.approx(cases[arm], rel=0.1)
    assert "torn or unknown: 1" in cli("cost", "usage.jsonl").err


def test_a_quiet_log_finds_the_cache_cold(cost, library, tmp_path):
    library(others=3)
    Kit.discover(observers=[UsageLog("one.jsonl")]).build(SQL)
    row, start = json.loads((tmp_path / "one.jsonl").read_text()), datetime(2026, 1, 1, tzinfo=UTC)
    for seconds, cheaper in ((10, "everything"), (3600, "selected")):
        times = (start + timedelta(seconds=n * seconds) for n in range(30))
        lines = (json.dumps(row | {"time": time.isoformat()}) for time in times)
        assert cost(write(tmp_path / "usage.jsonl", "\n".join(lines)))["cheaper"] == cheaper


def test_longer_conversations_and_the_apps_own_prompt_count(cost, library):
    library(others=0)
    assert cost("--turns", 4)["requests"] == 120
    assert cost("--system-tokens", 500)["selected"]["tokens"] == cost()["selected"]["tokens"] + 500


def test_a_project_with_no_cases_is_priced_on_what_it_learns_from(cost, library, tmp_path):
    library(others=0)
    (tmp_path / "evals/routing.json").rename("traffic.json")
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nlearn_from = "traffic.json"')
    assert cost()["conversations"] == 30


def test_with_nothing_to_price_it_says_so(cli, library, tmp_path):
    library(others=0)
    ran = cli("cost", write(tmp_path / "usage.jsonl", ""))
    assert (ran.status, "No requests found" in ran.err) == (1, True)
    assert cli("cost", "--cached-price", "nan").status == 2


def test_eval_claims_no_saving(cli, library):
    library(others=3)
    [line] = [line for line in cli("eval").out.splitlines() if line.startswith("tokens")]
    assert "may cost less" in line and "promptkit cost" in line


def test_the_whole_library_from_the_fallback_is_cached_like_everything(cost, library, tmp_path):
    library(others=3)
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nfallback = "*"\ntop_k = 0')
    kit = Kit.discover(observers=[UsageLog("usage.jsonl")])
    queries = ["my zeppelin image", "my zeppelin branch", "my zeppelin index"]
    assert len({kit.build(query).fallback for query in queries}) == 3
    write(tmp_path / "c.json", json.dumps([{"query": each, "skills": "sql"} for each in queries]))
    for report in (cost("c.json"), cost("usage.jsonl")):
        assert report["selected"] == report["everything"]


def test_a_case_is_priced_by_a_fit_that_never_saw_it(cli, cost, library, tmp_path):
    library(others=0)
    rows = [{"query": "my zeppelin leaks", "skills": "git"}, {"query": SQL, "skills": "sql"}]
    learned = write(tmp_path / "learned.json", json.dumps(rows))
    asked = write(tmp_path / "asked.json", json.dumps(rows[:1]))
    assert "Do it" in cli("render", rows[0]["query"], "--learn-from", learned).out
    assert cost(asked, "--learn-from", learned)["selected"] == cost(asked)["selected"]
