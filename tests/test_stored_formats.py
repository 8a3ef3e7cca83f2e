"""What a release wrote must open in every later one. Add a sample for each new version."""

import io

from support import write

from promptkit.authoring.baseline import compare
from promptkit.conversation.record import Record
from promptkit.testing import Case, run_case
from promptkit.usage.stats import read_stats

LOG_1 = b"""{"version": 1, "source": "chat", "agent": "dba", "skills": ["sql"], "added": ["sql"], \
"scores": {"sql": 2.5}, "reductions": {"sql": "sections"}, "tokens": 90, "duration_ms": 0.4, \
"time": "2026-12-25T12:00:00.000+00:00"}"""
BASELINE_1 = """{"version": 1, "cases": [{"messages": [["user", "hello"]], \
"expects": [["sql"], [], [], false, null], "skills": ["sql"], "agent": null, "passed": true}]}"""
RECORD_1 = """{"version": 1, "turns": 2, "started": true, "agent": "dba", "persona": "P", \
"agent_model": "opus", "agent_tools": ["Read"], "agent_denied": [], "system_block": "A", \
"attached": [[1, "B"]], "sent": [{"name": "sql", "turn": -1, "score": 2.5, "form": "whole"}], \
"topic": ["sql"], "tokens": 9, "system_tokens": 4}"""
RECORD_2 = """{"version": 2, "turns": 2, "rounds": 1, "started": true, "agent": "dba", \
"persona": "P", "agent_model": null, "agent_tools": ["Read"], "agent_denied": [], "additions": \
[{"turn": -1, "round": 0, "text": "A", "tokens": 4, "sent": [{"name": "sql", "score": 2.5, \
"form": "whole", "reason": "matched", "version": "1.0", "digest": "0f", "tokens": 3, \
"is_conditional": false}], "agent": "dba", "listed": ["git"], "loaded": [], \
"is_compacted": false}], "topic": ["sql"], "agent_option": "", "budget": 8000, "clock": 2, \
"last_relevant": [["sql", 1]], "last_forgotten": 0, "was_cut": false, "verdicts": \
[["ab", ["sql"]]], "greeting": "e3", "marks": ["c4"]}"""
RECORD_3 = """{"version": 3, "turns": 1, "rounds": 0, "started": true, "agent": null, \
"persona": "", "agent_model": null, "agent_tools": null, "agent_denied": [], "additions": \
[{"turn": -1, "round": 0, "text": "A", "tokens": 4, "sent": [{"name": "git", "score": null, \
"form": "whole", "reason": "fallback", "version": null, "digest": "1e", "tokens": 3, \
"is_conditional": false}], "agent": null, "listed": [], \
"loaded": ["sql"], "is_compacted": false, "sources": [["sql", "0f"]]}], "topic": [], \
"agent_option": "", "budget": 8000, "clock": 1, "last_relevant": [], "last_forgotten": 0, \
"was_cut": false, "verdicts": [], "greeting": "", "marks": [], "context": "7a", \
"is_contested": true}"""


def test_usage_log_1():
    stats = read_stats(io.BytesIO(LOG_1))
    assert (stats.tokens, stats.fired, stats.agents) == (90, {"sql": 1}, {"dba": 1})


def test_baseline_1(kit, tmp_path):
    result = run_case(kit, Case((("user", "hello"),), skills=("sql",)))
    [change], new = compare(write(tmp_path / "baseline.json", BASELINE_1), [result])
    assert (change.before, change.verdict, new) == ("sql", "regressed", [])


def test_conversation_record_1():
    state = Record.from_json(RECORD_1)
    assert (state.texts, state.agent_tools, state.sent[0].name) == (
        ["P", "A", "B"],
        ("Read",),
        "sql",
    )


def test_conversation_record_2():
    state = Record.from_json(RECORD_2)
    assert (state.texts, state.listed, state.sent[0].version) == (["P", "A"], ["git"], "1.0")
    assert (state.verdicts, state.last_relevant) == ((("ab", ("sql",)),), (("sql", 1),))


def test_conversation_record_3():
    record = Record.from_json(RECORD_3)
    assert (record.sources, record.context, record.is_contested) == ({"sql": "0f"}, "7a", True)
    assert record.fallback == ("git",)
