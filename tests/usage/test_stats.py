import io
import json
import tracemalloc

from attrs import asdict, fields_dict
from hypothesis import given
from hypothesis import strategies as st
from openai import OpenAI
from support import DOCKER, SQL, assistant, three_skills, tool_round, user, write, write_skill

from promptkit import Kit, Skill, Usage, UsageLog, wrap
from promptkit.usage.reading import LogReader
from promptkit.usage.stats import read_stats

ZEPPELIN = "my zeppelin leaks"


def old_line(query, conversation=None, **fields):
    """As the first release wrote it."""
    row = {"version": 1, "source": "chat", "agent": None, "skills": [], "added": [], "scores": {}}
    row |= {"reductions": {}, "tokens": 0, "duration_ms": 0.4, "conversation": conversation}
    row |= {"time": "2026-12-25T12:00:00.000+00:00", "listed": [], "versions": {}, "hashes": {}}
    return json.dumps(row | {"judged": [], "judge_ms": 0.0, "query": query} | fields)


def test_stats_count_and_survive_a_torn_line(cli, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "word " * 500)
    write_skill(tmp_path / "skills", "docker", DOCKER)
    kit = Kit.discover(budget=200, observers=[UsageLog("log")])
    tokens = sum(kit.build(query).tokens for query in (SQL, SQL, "hello"))
    with open("log", "ab") as log:
        log.write(b'[1]\n{"version": 1, "skills": ["\xe4')
    stats = json.loads(cli("stats", "log", "--json").out)
    assert (stats["requests"], stats["tokens"], stats["skipped_lines"]) == (3, tokens, 2)
    assert stats["fired"] == stats["reduced"] == {"sql": 2}
    assert "Skills that never fired: docker" in cli("stats", "log").out


def test_memory_does_not_grow_with_the_log(tmp_path):
    Kit.load(observers=[UsageLog("log")]).inject("x")
    (tmp_path / "log").write_bytes((tmp_path / "log").read_bytes() * 20_000)
    tracemalloc.start()
    with open("log", "rb") as log:
        assert read_stats(log).requests == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_stats_split_a_skill_by_version(cli):
    for version in ("1", "2", "2"):
        Kit.load(Skill("sql", SQL, version=version), observers=[UsageLog("log")]).build(SQL)
    stats = json.loads(cli("stats", "log", "--by-version", "--json").out)
    assert {name.split()[0]: count for name, count in stats["fired"].items()} == {
        "sql@1": 1,
        "sql@2": 2,
    }


def test_turns_are_counted_and_not_model_calls(cli):
    kit = Kit.load(three_skills(), observers=[UsageLog("log")])
    for number in range(4):
        kit.prepare({"messages": [user(SQL)]}, conversation=number)
        kit.prepare({"messages": [user(SQL), *tool_round("chat", "rows")]}, conversation=number)
    stats = json.loads(cli("stats", "log", "--json").out)
    assert (stats["turns"], stats["requests"], stats["present"]) == (4, 8, {"sql": 4})
    shown = cli("stats", "log").out
    assert "Users' turns: 4" in shown
    assert all(shown.count(column) == 2 for column in ("Fired", "In turns", "Reduced", "Rejected"))


def test_misses_come_most_frequent_first_although_a_policy_is_always_sent(cli):
    log = UsageLog("log", include_query=True)
    kit = Kit.load(three_skills(), always="git", observers=[log])
    asked = ["my \x1b[2Jkite [b]tore", ZEPPELIN, SQL, f" {ZEPPELIN.upper()}!", ZEPPELIN]
    for query in asked:
        kit.prepare({"messages": [user(query)]})
        kit.prepare({"messages": [user(query), *tool_round("chat", "rows")]})
    found = json.loads(cli("stats", "log", "--misses", "--json").out)["misses"]
    assert [(each["count"], each["query"]) for each in found] == [(3, ZEPPELIN), (1, asked[0])]
    shown = cli("stats", "log", "--misses").out
    assert shown.index(ZEPPELIN) < shown.index("kite [b]tore")
    assert "Of 5 turns, 4 got nothing" in shown
    assert "\x1b" not in shown


def test_small_talk_is_counted_apart_from_the_misses(cli):
    kit = Kit.load(three_skills(), observers=[UsageLog("log", include_query=True)])
    for query in ("Thanks!", "thanks", ZEPPELIN):
        kit.build(query)
    found = json.loads(cli("stats", "log", "--misses", "--json").out)
    assert (len(found["misses"]), found["small_talk"]) == (1, {"thanks": 2})


def test_a_log_with_no_queries_says_how_to_record_them(cli):
    Kit.load(three_skills(), observers=[UsageLog("log")]).build(ZEPPELIN)
    ran = cli("stats", "log", "--misses")
    assert "1 got nothing" in ran.out
    assert "include_query=True" in ran.err
    assert "pass conversation=ID" in cli("stats", "log", "--conversation", "a").err


def test_one_conversation_is_shown_turn_by_turn(cli, provider):
    kit = Kit.load(three_skills(), observers=[UsageLog("log", include_query=True)])
    history = [user(SQL), *tool_round("chat", "rows"), assistant(), user(ZEPPELIN)]
    with OpenAI() as client:
        for name, end in (("a", 1), ("b", 1), ("a", 3), ("a", 5)):
            chat = wrap(client, kit, conversation=name).chat
            chat.completions.create(model="m", messages=history[:end])
    turns = json.loads(cli("stats", "log", "--conversation", "a", "--json").out)["turns"]
    assert [(turn["query"], turn["matched"], turn["response_ids"]) for turn in turns] == [
        (SQL, ["sql"], ["chat_1", "chat_3"]),
        (ZEPPELIN, [], ["chat_4"]),
    ]
    assert f"2. {ZEPPELIN}" in cli("stats", "log", "--conversation", "a").out
    assert cli("stats", "log", "--conversation", "c").status == 1


def test_a_log_of_the_first_release_gives_its_turns_and_misses(cli, tmp_path):
    lines = [
        old_line(SQL, "a", skills=["sql"], added=["sql"], scores={"sql": 2.5}),
        old_line(ZEPPELIN),
        old_line(SQL, "a", skills=["sql"], scores={"sql": 2.5}),
        old_line(ZEPPELIN),
        old_line("/git undo", skills=["git"], added=["git"]),
    ]
    write(tmp_path / "log", "\n".join(lines))
    stats = json.loads(cli("stats", "log", "--json").out)
    assert (stats["turns"], stats["requests"], stats["skipped_lines"]) == (4, 5, 0)
    [miss] = json.loads(cli("stats", "log", "--misses", "--json").out)["misses"]
    assert (miss["count"], miss["query"]) == (2, ZEPPELIN)


def test_every_field_of_a_record_is_read_back():
    seen, log = [], UsageLog("log", include_query=True, include_context=True)
    kit = Kit.load(three_skills(), observers=[seen.append, log], judge=lambda *_: "git")
    kit.prepare({"messages": [user(ZEPPELIN)]}, conversation="a", context={"plan": "pro"})
    with open("log", "rb") as file:
        [line] = LogReader(file)
    assert asdict(line) == asdict(seen[0]) | {"time": line.time, "is_inferred": False}
    assert abs(line.time - seen[0].time) < 0.002


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@given(st.sampled_from([*fields_dict(Usage), "version"]), JSON_VALUES)
def test_a_line_with_any_value_is_counted_or_skipped(key, value):
    row = json.loads(old_line(SQL, "a", skills=["sql"], added=["sql"])) | {key: value}
    stats = read_stats(io.BytesIO(json.dumps(row).encode()), by_version=True)
    assert stats.requests + stats.skipped_lines == 1
