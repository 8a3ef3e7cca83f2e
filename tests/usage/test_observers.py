import json
import subprocess
import sys
from hashlib import sha256

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import DOCKER, SQL, assistant, three_skills, tool_round, user, write, write_skill

from promptkit import Kit, UsageLog

WRITER = """
from concurrent.futures import ThreadPoolExecutor
from promptkit import Kit, UsageLog
kit = Kit.load(observers=[UsageLog("usage.jsonl", include_query=True)])
list(ThreadPoolExecutor(4).map(kit.inject, ["x" * 9000] * 100))
"""


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line]


def test_a_record_tells_what_fired_and_a_failing_observer_costs_nothing(caplog):
    seen = []
    kit = Kit.load(three_skills(), observers=[lambda usage: 1 // 0, seen.append])
    kit.prepare({"messages": [user(SQL), assistant(), user(DOCKER)]})
    prompt = kit.build(SQL)
    assert (seen[0].skills, seen[0].added, seen[0].query) == (
        ("sql", "docker"),
        ("docker",),
        DOCKER,
    )
    assert (seen[1].source, seen[1].tokens, list(seen[1].scores)) == (
        "build",
        prompt.tokens,
        ["sql"],
    )
    assert "ZeroDivisionError" in caplog.text


def test_the_log_has_a_version_and_no_query_and_survives_a_torn_line(tmp_path):
    path = write(tmp_path / "usage.jsonl", '{"version": 1, "ski')
    Kit.load(three_skills(), observers=[UsageLog(path)]).inject(SQL)
    row = json.loads(path.read_text().splitlines()[1])
    assert (row["version"], row["skills"], "query" in row) == (1, ["sql"], False)


def test_threads_and_processes_share_one_log(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    assert [len(row["query"]) for row in rows(tmp_path / "usage.jsonl")] == [9000] * 300


def test_spans_join_the_apps_trace(kit, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    with trace.get_tracer("app").start_as_current_span("request") as parent:
        kit.inject(SQL)
    span = exporter.get_finished_spans()[0]
    assert (span.name, span.attributes["promptkit.skills"]) == ("promptkit.inject", ("sql",))
    assert span.parent.span_id == parent.get_span_context().span_id
    kit.inject("my zeppelin leaks", fallback="git")
    assert exporter.get_finished_spans()[-1].attributes["promptkit.fallback"] == ("git",)


def test_the_version_and_hash_are_those_of_the_text_that_was_sent(tmp_path, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    write_skill(tmp_path / "skills", "sql", SQL, "OLD-BODY", "version: 1.0")
    kit = Kit.load("skills", observers=[UsageLog("log")])
    kit.prepare({"messages": [user(SQL)]}, conversation="c7")
    write_skill(tmp_path / "skills", "sql", SQL, "NEW-BODY", "version: 2.0")
    kit.reload()
    kit.prepare({"messages": [user(SQL), *tool_round("chat", "rows")]}, conversation="c7")
    prompt = kit.build(SQL)
    old, new = (sha256(body).hexdigest()[:16] for body in (b"OLD-BODY", b"NEW-BODY"))
    _, running, fresh = rows(tmp_path / "log")
    assert (running["versions"], running["hashes"]) == ({"sql": "1.0"}, {"sql": old})
    assert (fresh["hashes"], prompt.hashes, prompt.versions) == (
        *[{"sql": new}] * 2,
        {"sql": "2.0"},
    )
    span = exporter.get_finished_spans()[1].attributes
    assert (span["promptkit.versions"], span["promptkit.hashes"]) == (("1.0",), (old,))
    assert span["gen_ai.conversation.id"] == running["conversation"] == "c7"


def test_context_is_logged_only_when_asked_for(tmp_path):
    seen, logs = [], [UsageLog("plain"), UsageLog("full", include_context=True)]
    Kit.load(three_skills(), observers=[*logs, seen.append]).build(SQL, context={"name": "Ada"})
    assert "Ada" not in (tmp_path / "plain").read_text() + repr(seen)
    assert rows(tmp_path / "full")[0]["context"] == seen[0].context == {"name": "Ada"}
