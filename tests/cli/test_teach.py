import json
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from support import DOCKER, SQL, assistant, tool_round, user, wait_for, write, write_agent
from support import write_skill as add_skill

from promptkit import Kit, UsageLog

OUT = Path("evals/traffic.jsonl")
# The skills' own texts have none of these words.
TOPICS = {"ledger": "sql", "whale": "docker", "picnic": None}
OPENINGS = ["my", "our big", "the new", "that old", "this odd", "her tiny", "his last", "a second"]
ENDINGS = ["broke today", "is stuck", "looks wrong", "needs help", "went missing"]
TRAFFIC = [f"{a} {topic} {b}" for a in OPENINGS for topic in TOPICS for b in ENDINGS]


def asked(request):
    return request["messages"][-1]["content"]


def verdict(request):
    return json.dumps([name for word, name in TOPICS.items() if name and word in asked(request)])


def rows(path=OUT):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def teach(cli, provider, tmp_path):
    add_skill(tmp_path / "skills", "sql", SQL)
    add_skill(tmp_path / "skills", "docker", DOCKER)
    provider.answer = verdict

    def run(*arguments, requests=None):
        if requests:
            arguments = (write(tmp_path / "requests.txt", "\n".join(requests)), *arguments)
        return cli("teach", "--judge", "cheap", *arguments)

    return run


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_labels_are_saved_and_the_setting_that_is_printed_learns_them(teach, tmp_path, api):
    ran = teach("--judge-api", api, "--most", 90, requests=TRAFFIC)
    assert (ran.status, len(rows())) == (0, 90)
    for row in rows():
        name = TOPICS[next(word for word in TOPICS if word in row["query"])]
        label = {"skills": [name]} if name else {"nothing": True}
        assert row == {"query": row["query"], **label, "labelled_by": "model:cheap", "version": 1}
    before, after = map(float, re.findall(r"(?:Before|After) +([\d.]+)%", ran.out))
    assert before < 50 < 90 < after
    write(tmp_path / "pyproject.toml", ran.out[ran.out.index("[tool.promptkit]") :])
    assert [skill.name for skill in Kit.discover().build("where is the whale").skills] == ["docker"]


def test_the_figures_come_from_fits_that_never_saw_the_case(teach, provider):
    provider.answer = lambda request: json.dumps([["sql", "docker"][int(asked(request)[-1]) % 2]])
    words = [f"{a}{b}{c}o" for a in ("ba", "ke", "mi", "zu") for b in "lnrst" for c in "dgpv"]
    # Numbers all look alike to a fit, so these labels can only be learned by heart.
    noise = [f"{word} {7 * number // 11}" for number, word in enumerate(words)]
    assert float(re.search(r"After +([\d.]+)%", teach(requests=noise).out)[1]) < 90


def test_the_picks_are_varied_unsure_and_often_asked(teach):
    alike = [f"my ledger broke today, order {number}" for number in range(30)]
    teach("--most", 3, requests=[*alike, "kite repair", *["whale stuck"] * 5, *["picnic"] * 3])
    assert sorted(row["query"][:6] for row in rows()) == ["my led", "picnic", "whale "]


def test_a_request_in_doubt_comes_before_one_that_is_plain(teach):
    kit, vague = Kit.discover(), "a slow build"
    assert kit.skills.rank(vague)[0].confidence < 0.7 < kit.skills.rank(SQL)[0].confidence
    for number, requests in enumerate([[SQL, vague], [vague, SQL]]):
        teach("--most", 1, "--out", f"{number}.jsonl", requests=requests)
        assert rows(f"{number}.jsonl")[0]["query"] == vague


def test_what_has_a_label_anywhere_or_needs_none_is_not_asked(teach, provider, tmp_path):
    write(tmp_path / OUT, '{"query": "My ledger!", "nothing": true}')
    write(tmp_path / "more.csv", "query,skills\nour whale,sql\nold label,removed\n")
    write(tmp_path / "evals/routing.yaml", "- query: the picnic\n  nothing: true\n")
    requests = ["my  ledger", "our whale", "the picnic", "thanks!", "", "old label", "Old label."]
    ran = teach("--learn-from", "more.csv", requests=requests)
    assert [*map(asked, provider.requests)] == ["Old label."]
    assert 'learn_from = ["more.csv", "evals/traffic.jsonl"]' in ran.out
    assert "1 of the project's tests" in ran.out


def test_a_logs_verdicts_cost_nothing_and_its_follow_ups_and_calls_are_left_out(teach, provider):
    log = UsageLog("log", include_query=True)
    judged = Kit.discover(observers=[log], judge=lambda query, _: "sql" * ("ledger" in query) or [])
    for query in ("my ledger broke", "a picnic"):
        judged.prepare({"messages": [user(SQL), assistant(), user(query)]})
    plain = Kit.discover(observers=[log])
    plain.prepare({"messages": [user("my whale")]})
    plain.prepare({"messages": [user("/sql called by name")]})
    plain.prepare({"messages": [user("in a loop"), *tool_round("chat", "rows")]})
    plain.prepare({"messages": [user(SQL), assistant(), user("how long does that take?")]})
    teach("log")
    assert [*map(asked, provider.requests)] == ["my whale"]
    assert [(row["query"], row.get("skills"), row["labelled_by"]) for row in rows()] == [
        ("my ledger broke", ["sql"], "model:judge"),
        ("a picnic", None, "model:judge"),
        ("my whale", ["docker"], "model:cheap"),
    ]


def test_a_verdict_of_nothing_that_a_limit_forced_is_not_learned(teach):
    kit = Kit.discover(observers=[UsageLog("log", include_query=True)], judge=lambda *_: [])
    kit.build(f"{SQL} ledger", exclude="sql")
    teach("log")
    assert [(row["skills"], row["labelled_by"]) for row in rows()] == [(["sql"], "model:cheap")]


def test_only_the_whole_verdicts_of_a_first_release_log_are_taken(teach, provider, tmp_path):
    line = {"version": 1, "agent": None, "skills": ["sql"], "scores": {"sql": 0.4}, "tokens": 9}
    line |= {"reductions": {}, "judged": ["skill"], "time": "2026-12-25T12:00:00.000+00:00"}
    lines = [line | {"query": "odd", "added": ["sql"]}, line | {"query": "ledger", "added": []}]
    teach(write(tmp_path / "log", "\n".join(map(json.dumps, lines))))
    assert [*map(asked, provider.requests)] == ["ledger"]
    assert [row["skills"] for row in rows()] == [["sql"], ["sql"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffmy ledger, again\r\n\r\n  our whale\r\n"),
        ("a.csv", 'Chats;\n\nId;Customer message\n1;my ledger, again\n2;\n3;"our whale"\n'),
        ("a.csv", 'query\n"my ledger, again"\nour whale\n'),
        ("a.jsonl", '{"query": "my ledger, again", "text": "no"}\n"our whale"\n'),
    ],
)
def test_requests_come_as_lines_or_tables(teach, tmp_path, name, text):
    teach(write(tmp_path / "inbox" / name, text).parent)
    assert sorted(row["query"] for row in rows()) == ["my ledger, again", "our whale"]


def test_a_mistake_is_named_before_any_call(teach, cli, provider, tmp_path):
    Kit.discover(observers=[UsageLog("log")]).build(SQL)
    assert "include_query=True" in teach("log").err
    assert 'column "query"' in teach(write(tmp_path / "a.csv", "id,body\n1,whale\n")).err
    assert "no request" in teach(write(tmp_path / "empty.txt", "")).err
    assert "cannot be written" in teach("--out", "log/cases.jsonl", requests=TRAFFIC).err
    assert "holds the requests" in teach(write(tmp_path / "a.jsonl", '"a"'), "--out", "a.jsonl").err
    assert "--judge" in cli("teach").err
    assert (provider.requests, OUT.exists()) == ([], False)


def test_a_link_in_the_project_leads_no_label_out_of_it(teach, tmp_path_factory):
    Path("evals").symlink_to(outside := tmp_path_factory.mktemp("outside"))
    assert "leads out of the project" in teach(requests=TRAFFIC).err
    assert not [*outside.iterdir()]


def test_failures_are_tried_again_and_never_become_labels(teach, provider):
    scripts = {"my ledger": [429, 500], "my whale": ["Hm."], "a picnic": ['["invented"]'] * 2}
    provider.answer = lambda r: scripts[asked(r)].pop(0) if scripts[asked(r)] else verdict(r)
    ran = teach(requests=list(scripts))
    assert (ran.status, sorted(row["query"] for row in rows())) == (1, ["my ledger", "my whale"])
    assert (teach(requests=list(scripts)).status, len(rows())) == (0, 3)


@pytest.mark.parametrize(("answer", "most_calls"), [(401, 15), ("Hm.", 30)])
def test_a_model_that_always_fails_stops_the_run(teach, provider, answer, most_calls):
    provider.answer = lambda request: answer
    ran = teach(requests=TRAFFIC)
    assert (ran.status, "was stopped" in ran.err, OUT.exists()) == (1, True, False)
    assert len(provider.requests) <= most_calls


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_nothing_and_resumes(teach, provider, tmp_path, how):
    numbers, released = count(), threading.Event()
    provider.answer = lambda r: verdict(r) if next(numbers) < 5 or released.wait(60) else 500
    write(tmp_path / "requests.txt", "\n".join(TRAFFIC[:20]))
    command = [sys.executable, "-m", "promptkit", "teach", "requests.txt", "--judge=m", "--jobs=3"]
    # A shell that runs the tests in the background has them ignore SIGINT.
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for(lambda: len(provider.requests) == 8, 60)
        process.send_signal(how)
    assert (len(rows()), len(provider.requests)) == (5, 8)
    released.set()
    teach("requests.txt")
    assert sorted(row["query"] for row in rows()) == sorted(TRAFFIC[:20])
    assert len(provider.requests) == 8 + 15


def test_agents_are_labelled_too(teach, provider, tmp_path):
    write_agent(tmp_path / "agents", "keeper", "Looks after animals.")

    def answer(request):
        is_about_agents = "keeper" in request["messages"][0]["content"]
        return json.dumps(["keeper"] * ("whale" in asked(request))) if is_about_agents else "[]"

    provider.answer = answer
    teach(requests=["my whale", "a picnic"])
    assert {row["query"]: row["agent"] for row in rows()} == {
        "my whale": "keeper",
        "a picnic": "none",
    }


def test_a_skill_behind_a_when_is_labelled_with_only_the_context_that_it_needs(teach, tmp_path):
    add_skill(tmp_path / "skills", "sql", SQL, keys="when: {plan: pro}")
    kit = Kit.discover(observers=[UsageLog("log", include_query=True, include_context=True)])
    kit.build("my ledger", context={"name": "Ada"})
    teach("log")
    assert [(row["skills"], row["context"]) for row in rows()] == [(["sql"], {"plan": "pro"})]


@pytest.fixture
def writer(provider):
    numbers = count()

    def answer(request):
        wanted = int(re.match(r"Write (\d+)", asked(request))[1])
        word = {'"sql"': "ledger", '"docker"': "whale"}.get(asked(request).split()[7], "picnic")
        return json.dumps([f"{word} {next(numbers)}" for _ in range(wanted + 1)], indent=1)

    return answer


def test_with_no_requests_the_model_writes_some_for_each_skill_and_none(teach, provider, writer):
    provider.answer = writer

    def labels():
        return Counter((row["query"].split()[0], *row.get("skills", ())) for row in rows())

    teach("--most", 8)
    assert (labels().total(), len(labels())) == (8, 3)
    assert "Before" in teach().out
    assert labels() == {("ledger", "sql"): 6, ("whale", "docker"): 6, ("picnic",): 20}
    assert {row["labelled_by"] for row in rows()} == {"model:cheap"}
    provider.requests.clear()
    assert ("nothing to write" in teach().err, provider.requests) == (True, [])
