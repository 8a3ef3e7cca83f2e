"""What a release wrote must open in every later one. Add a sample for each new version."""

import io

from support import write

from promptkit.authoring.baseline import compare
from promptkit.conversation.state import State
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


def test_usage_log_1():
    stats = read_stats(io.BytesIO(LOG_1))
    assert (stats.tokens, stats.fired, stats.agents) == (90, {"sql": 1}, {"dba": 1})


def test_baseline_1(kit, tmp_path):
    result = run_case(kit, Case((("user", "hello"),), skills=("sql",)))
    [change], new = compare(write(tmp_path / "baseline.json", BASELINE_1), [result])
    assert (change.before, change.verdict, new) == ("sql", "regressed", [])


def test_conversation_record_1():
    state = State.from_json(RECORD_1)
    assert (state.texts, state.agent_tools, state.sent[0].name) == (
        ["P", "A", "B"],
        ("Read",),
        "sql",
    )
