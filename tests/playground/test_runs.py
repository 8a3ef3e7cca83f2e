"""Kept runs and their routes, without a browser."""

import asyncio
import json
import signal
import subprocess
import sys
import threading

import httpx2
import pytest
from chat_server import ChatServer
from support import is_listening, wait_for

from promptkit import ConfigError, Kit, NotFoundError, Skill
from promptkit.formats.base import Message
from promptkit.playground import journal
from promptkit.playground.runs import MAX_KEPT_RUNS, Runs
from promptkit.subagents import AgentDone, Chunk, Runtime, ScriptedModel, Trace


async def ended(run):
    while run.status == "running":
        await asyncio.sleep(0.005)
    return run.journal.since(0)["updates"]


def test_a_streamed_answer_costs_in_proportion_to_its_length(monkeypatch):
    rendered, sent, line = [], [], "A line of the answer.\n"
    monkeypatch.setattr(journal, "render_markdown", lambda text: rendered.append(text) or text)

    async def stream():
        kept, position, trace = journal.Journal("task"), 0, Trace("task", status="completed")
        for _ in range(3000):
            await kept.add(Chunk("id", None, line), trace, is_latest=True)
            news = kept.since(position)
            position = news["next"]
            sent.append(json.dumps(news["updates"]))
        done = AgentDone("id", None, "", None, 0.0, trace.usage, True)
        await kept.add(done, trace, is_latest=True)
        return kept.since(0)["updates"]

    updates, answer = asyncio.run(stream()), line * 3000
    assert len("".join(rendered)) < 11 * len(answer)
    assert len("".join(sent)) < 15 * len(answer)
    assert [update["type"] for update in updates] == ["task", "html", "end"]
    assert updates[1]["html"] == answer


def test_only_the_latest_runs_are_kept(kit):
    async def main():
        runs, runtime = Runs(), Runtime(kit, ScriptedModel(["Done."] * 30))
        await ended(first := runs.start(runtime, "first"))
        for number in range(MAX_KEPT_RUNS):
            await ended(runs.start(runtime, f"task {number}"))
        with pytest.raises(NotFoundError, match="no longer kept"):
            runs.get(first.id)
        return [summary["task"] for summary in runs.summaries()]

    assert asyncio.run(main()) == [f"task {n}" for n in reversed(range(MAX_KEPT_RUNS))]


def test_a_run_can_be_stopped_before_it_has_a_prompt(kit):
    async def main():
        runs, runtime = Runs(), Runtime(kit, ScriptedModel(["Done."]))
        run = runs.start(runtime, "first")
        with pytest.raises(ConfigError, match="under way"):
            runs.start(runtime, "second")
        await run.stop()
        return run.status, (await ended(run))[-1]["status"]

    assert asyncio.run(main()) == ("stopped", "stopped")


def test_a_prompt_that_cannot_be_built_fails_the_run():
    kit = Kit.load(Skill("rules", "Rules.", "Text.", always=True), count_tokens=lambda text: 1 / 0)

    async def main():
        return await ended(Runs().start(Runtime(kit, ScriptedModel([])), "task"))

    end = asyncio.run(main())[-1]
    assert (end["status"], end["reason"]) == ("failed", "ZeroDivisionError: division by zero")


def test_the_answer_of_a_model_that_does_not_stream(kit):
    class Model:
        async def respond(self, *_):
            return Message("assistant", "*Done.*")

    async def main():
        return await ended(Runs().start(Runtime(kit, Model()), "task"))

    assert asyncio.run(main())[-2]["html"] == "<p><em>Done.</em></p>\n"


def test_the_routes_refuse_bad_input(playground, kit):
    model = ScriptedModel([])
    url = playground(kit, runtime=Runtime(kit, model)) + "/api/runs"
    refusal = httpx2.post(url, json={"task": " \n"})
    assert (refusal.status_code, refusal.json()) == (400, {"error": "The task is blank."})
    assert httpx2.post(f"{url}/stop", json={"id": "x"}).status_code == 400
    assert '"from"' in httpx2.get(f"{url}/x?from=-1").json()["error"]
    assert model.requests == []


@pytest.mark.parametrize("seconds", ["0", "-1", "nan"])
def test_a_bad_timeout(cli, seconds):
    ran = cli("playground", "--timeout", seconds)
    assert (ran.status, ran.err.startswith("error: Invalid value for '--timeout'")) == (2, True)


def test_the_timeout_stops_a_run(serve):
    with ChatServer() as model:
        model.replies["wait"] = [[threading.Event()]]
        url = serve("playground", "--model", "m", "--base-url", model.url, "--timeout", 1)
        run = httpx2.post(f"{url}/api/runs", json={"task": "wait"}, timeout=60).json()

        def end():
            last = httpx2.get(f"{url}/api/runs/{run['id']}", timeout=60).json()["updates"][-1]
            return last["type"] == "end" and (last["status"], last["reason"])

        assert wait_for(end) == ("stopped", "Timed out after 1 seconds.")


def test_ctrl_c_during_a_run_prints_no_traceback():
    with ChatServer() as model:
        model.replies["wait"] = [["Thinking", threading.Event()]]
        flags = ["--port", "0", "--model", "m", "--base-url", model.url]
        command = [sys.executable, "-m", "promptkit", "playground", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stderr if "http://" in line).split()[-1]
                wait_for(lambda: is_listening(int(url.rpartition(":")[2])), 60)
                httpx2.post(f"{url}/api/runs", json={"task": "wait"}, timeout=60)
                wait_for(lambda: model.requests)
                server.send_signal(signal.SIGINT)
                log = server.communicate(timeout=60)[1]
            finally:
                server.kill()
    assert "Traceback" not in log
