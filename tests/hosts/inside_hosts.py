"""The hook, the MCP server and the proxy inside Claude Code and Codex: `make test-hosts`.

The file's name keeps it out of `make test`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import provider
import pytest
from provider import Provider
from support import REPOSITORY, SQL, times, write, write_agent, write_skill

MCP = ["-P", "-m", "promptkit", "mcp"]


@pytest.fixture(autouse=True)
def no_network():
    links = subprocess.run(["ip", "-j", "link", "show", "up"], capture_output=True, check=True)
    if [link["ifname"] for link in json.loads(links.stdout)] != ["lo"]:
        pytest.exit("The hosts must not reach a network. Run: make test-hosts", 1)


class Model(Provider):
    """Keeps its script for the conversation itself, apart from a host's requests for a title."""

    def answer(self, request):
        return super().answer(request) if request.get("tools") else "Done."

    @property
    def turns(self):
        return [request for request in self.requests if request.get("tools")]


class Host:
    def __init__(self, folder, model):
        self.model, self.base_url = model, model.url
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        # Outside the folders that either host reads by itself.
        self.skills, self.agents = folder / "library/skills", folder / "library/agents"
        skill = write_skill(self.skills, "sql", SQL, "SQL-BODY")
        write(skill.parent / "references/plans.md", "PLANS-FILE")
        write_agent(self.agents, "dba", "Looks after databases.", "PERSONA")
        subprocess.run(["git", "init", "--quiet", self.project], check=True)
        self.mcp_arguments = [*MCP, f"--skills={self.skills}", f"--agents={self.agents}"]
        self.environment = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(REPOSITORY),
        }

    def run(self, program, *arguments, **variables):
        ran = subprocess.run(
            [Path(os.environ["PROMPTKIT_HOSTS"], "node_modules/.bin", program), *arguments],
            env=self.environment | variables,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert self.model.turns, ran.stdout + ran.stderr
        return ran.stdout


class ClaudeCode(Host):
    hook_file, flags = ".claude/settings.json", ()

    def add_mcp(self):
        server = {"command": sys.executable, "args": self.mcp_arguments}
        config = json.dumps({"mcpServers": {"promptkit": server}})
        self.flags = (f"--mcp-config={config}", "--allowedTools=mcp__promptkit")

    def call(self, tool, arguments):
        return [(f"mcp__promptkit__{tool}", arguments)]

    def ask(self, text, again=False):
        return self.run(
            "claude",
            *("-p", text, *self.flags, *(["--continue"] if again else [])),
            ANTHROPIC_BASE_URL=self.base_url,
            ANTHROPIC_API_KEY="dummy",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        )


class Codex(Host):
    hook_file, servers = ".codex/hooks.json", ""
    # Codex's flag for automation stands in for approving our own hook in /hooks.
    flags = ("--dangerously-bypass-hook-trust",)

    def add_mcp(self):
        self.servers = f"""
            [mcp_servers.promptkit]
            command = {json.dumps(sys.executable)}
            args = {json.dumps(self.mcp_arguments)}
            env = {{PYTHONPATH = {json.dumps(str(REPOSITORY))}}}
            required = true
            startup_timeout_sec = 90
        """

    def call(self, tool, arguments):
        return [(f"mcp__promptkit.{tool}", arguments)]

    def ask(self, text, again=False):
        config = f"""
            model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{plugins = false, apps = false}}
            projects.{json.dumps(str(self.project))}.trust_level = "trusted"
            [model_providers.mock]
            name = "mock"
            base_url = "{self.base_url}/v1"
            wire_api = "responses"
            env_key = "MOCK_KEY"
            {self.servers}
        """
        home = write(self.home / ".codex/config.toml", config).parent
        return self.run(
            "codex",
            *("exec", *self.flags, *(["resume", "--last"] if again else []), text),
            CODEX_HOME=str(home),
            MOCK_KEY="dummy",
        )


def with_item_events(number, text, calls, plain=provider._responses):
    """Codex reads the output only from these events, and names an MCP tool in two parts."""
    whole, (created, *_, completed) = plain(number, text, calls)
    for item in whole["output"]:
        if "name" in item:
            item["namespace"], item["name"] = item["name"].split(".")
    done = [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
    return whole, [created, *done, completed]


@pytest.fixture(params=[ClaudeCode, Codex], ids=["claude", "codex"])
def host(request, tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "_responses", with_item_events)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    with Model() as model:
        yield request.param(tmp_path, model)


def install_hook(host, cli, *flags):
    write(host.project / host.hook_file, cli("hook", "--print-config", *flags).out)


def test_the_hook_sends_a_skill_once_in_a_session(host, cli):
    install_hook(host, cli, "--skills", host.skills)
    host.ask("hello there")
    assert times("SQL-BODY", host.model.turns[-1]) == 0
    for _ in range(2):
        host.ask(SQL, again=True)
        assert times("SQL-BODY", host.model.turns[-1]) == 1
    assert times(SQL, host.model.turns[-1]) >= 2


@pytest.mark.parametrize("host", [ClaudeCode], ids=["claude"], indirect=True)
def test_the_hook_sends_a_skill_again_after_a_rewind(host, cli):
    install_hook(host, cli, "--skills", host.skills)
    host.ask("hello there")
    [transcript] = host.home.glob(".claude/projects/*/*.jsonl")
    entries = map(json.loads, transcript.read_text().splitlines())
    *_, answer = (entry["uuid"] for entry in entries if entry["type"] == "assistant")
    host.ask(SQL, again=True)
    host.flags = ("--resume", transcript.stem, "--resume-session-at", answer)
    host.ask("good morning")
    assert times("SQL-BODY", host.model.turns[-1]) == 0
    host.flags = ()
    for _ in range(2):
        host.ask(SQL, again=True)
        assert times("SQL-BODY", host.model.turns[-1]) == 1


def test_the_hook_fetches_a_repository(host, cli):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"]):
        subprocess.run(["git", *words], cwd=host.skills, check=True, capture_output=True)
    install_hook(host, cli, "--skills", f"git+{host.skills.as_uri()}")
    host.ask(SQL)
    assert times("SQL-BODY", host.model.turns[-1]) == 1


def test_the_model_can_use_the_mcp_tools(host):
    host.add_mcp()
    host.model.script += [
        host.call("load_skill", {"name": "sql"}),
        host.call("read_skill_file", {"name": "sql", "path": "references/plans.md"}),
    ]
    host.ask("hello there")
    first, *_, last = host.model.turns
    assert times("search_skills", first) and not times("SQL-BODY", first)
    assert (times("SQL-BODY", last), times("PLANS-FILE", last)) == (1, 1)


@pytest.mark.parametrize("host", [ClaudeCode], ids=["claude"], indirect=True)
def test_an_mcp_prompt_gets_the_whole_task(host):
    host.add_mcp()
    plain, quoted = f"please: {SQL} | sort; $HOME *.sql #1", f"it's urgent,\n{SQL}"
    for typed, meant in ((plain, plain), (f'"{quoted}"', quoted)):
        host.ask(f"/mcp__promptkit__dba {typed}")
        *_, system, task = host.model.turns[-1]["messages"][0]["content"]
        assert (times("PERSONA", system), times("SQL-BODY", system)) == (1, 1)
        assert task["text"] == meant
    host.ask(f"/mcp__promptkit__dba {SQL} {'and so on ' * 100}LAST-WORD")
    *_, command, _, task = host.model.turns[-1]["messages"][0]["content"]
    assert "LAST-WORD" in command["text"] and "The task may go on" in task["text"]


def test_the_proxy_adds_a_skill_and_keeps_the_history(host, serve):
    flags = ("--skills", host.skills, "--agents", host.agents, "--no-agent")
    host.base_url = serve("proxy", "--upstream", host.model.url, *flags)
    host.ask("hello there")
    assert times("SQL-BODY", host.model.turns[-1]) == 0
    for text in (SQL, "thanks"):
        assert "Done." in host.ask(text, again=True)
        assert times("SQL-BODY", host.model.turns[-1]) == 1
