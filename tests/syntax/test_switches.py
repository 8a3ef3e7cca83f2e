"""What an author has switched off in another host's way stays off."""

import asyncio

import pytest
from support import codes, names, wait_for, write, write_agent, write_skill

from promptkit import Agent, Kit
from promptkit.subagents import Runtime, ScriptedModel
from promptkit.syntax.permissions import ToolLimit

WIPE = "Wipes the staging database."
OFF = "policy:\n  allow_implicit_invocation: false\n"
POOL = ["read", "Write", "edit", "Bash", "webfetch", "jira_search", "subagent_run"]


def sidecar(tmp_path, text, name="openai.yaml"):
    return write(write_skill(tmp_path / "skills", "wipe", WIPE).parent / "agents" / name, text)


@pytest.mark.parametrize(
    ("text", "is_matched"),
    [
        (OFF, False),
        ("\ufeff" + OFF.replace("\n", "\r\n").replace("false", '"False" # careful'), False),
        ("policy: {allow_implicit_invocation: no}", False),
        ("interface: a: [\npolicy:\n\tallow-implicit-invocation:false", False),
        (OFF.replace("false", "flase"), False),
        (OFF + OFF.replace("false", "true"), False),
        (OFF.encode("utf-16"), False),
        (OFF.replace("false", "true"), True),
        (OFF.replace("false", "\n    'true'"), True),
        (OFF.replace("  allow", "  # allow"), True),
        ("interface:\n  display_name: Wipe\n", True),
    ],
)
def test_codexs_sidecar_keeps_a_skill_from_matching(tmp_path, text, is_matched):
    sidecar(tmp_path, text)
    kit = Kit.load("skills")
    assert bool(kit.inject(WIPE)) is is_matched
    assert names(kit.build("$wipe").skills) == ["wipe"]
    assert codes(kit) == (["bad-manifest"] if isinstance(text, bytes) else [])


def test_an_edited_sidecar_is_seen_by_the_watcher_and_past_the_cache(tmp_path):
    path = sidecar(tmp_path, OFF.replace("false", "true "), "openai.yml")
    kit = Kit.load("skills", reload=True)
    assert kit.inject(WIPE)
    write(path, OFF)
    wait_for(lambda: not kit.inject(WIPE))
    assert not Kit.load("skills").inject(WIPE)
    path.unlink()
    wait_for(lambda: kit.inject(WIPE))


def test_a_sidecar_binds_the_last_good_version_too(tmp_path):
    path = write_skill(tmp_path / "skills", "wipe", WIPE)
    kit = Kit.load("skills")
    write(path, "---\n")
    write(path.parent / "agents/openai.yaml", OFF)
    kit.reload()
    assert ("wipe" in kit.skills, kit.inject(WIPE)) == (True, "")


@pytest.mark.parametrize("key", ["disable-model-invocation: true", "infer: false", "disable: true"])
def test_a_manual_agent_comes_only_by_name(tmp_path, key):
    write_agent(tmp_path, "wiper", WIPE, keys=key)
    kit = Kit.load(agents=tmp_path, judge=lambda query, candidates: ["wiper"], judge_always=True)
    assert (kit.build(WIPE).agent, kit.agents.rank(WIPE)) == (None, [])
    assert kit.build(WIPE, agent="wiper").agent.name == "wiper"


def test_a_model_is_not_offered_a_manual_agent_and_cannot_start_it():
    offered = []

    class Model(ScriptedModel):
        async def respond(self, system, messages, tools, *rest):
            offered.extend(tool.description for tool in tools)
            return await super().respond(system, messages, tools, *rest)

    agents = [Agent("wiper", WIPE, disable_model_invocation=True), Agent("baker", "Bakes.")]
    model = Model({"go": [("subagent_run", {"agent": "wiper", "task": "wipe"}), "done"]})
    trace = asyncio.run(Runtime(Kit.load(agents=agents), model, []).run("go"))
    assert (trace.output, trace.children) == ("done", [])
    assert ("baker" in offered[0], "wiper" in offered[0]) == (True, False)


@pytest.mark.parametrize(
    ("block", "lost"),
    [
        ("permission:\n  edit: deny\n  bash: allow", ["Write", "edit"]),
        ("permission:\n\twebfetch: Deny\n\ttask: deny", ["webfetch", "subagent_run"]),
        ("permission: {bash: ask}", ["Bash"]),
        ("permission: {bash: dney}", ["Bash"]),
        ("permission: {bash: deny, bash: allow}", POOL),
        ('permission:\n  bash:\n    "*": allow\n    "git push": deny', ["Bash"]),
        ('permission:\n  bash:\n    "git *": allow', []),
        ("permission:\n  jira_*: deny", ["jira_search"]),
        ('permission:\n  "*": deny\n  read: allow\n  bash: {"ls *": allow}', POOL[1:]),
        ('tools: read, edit\npermission:\n  "*": deny\n  read: allow\n  bash: allow', POOL[1:]),
        ('permission:\n  read: allow\n  "*": deny', POOL),
        ("permission:\n  *: deny\n  read: allow", POOL),
        ("permission:\nedit: deny\nbash: deny", POOL),
        ("permission: deny", POOL),
        ("permission: allow", []),
        ("title: a: b\npermission:\n  bash: deny", ["Bash"]),
        ("permissions:\n- {action: shell, resource: 'rm *', effect: deny}", ["Bash"]),
        ("permissions:\n  allow: [read]\n  deny: ['Bash(rm:*)']", ["Bash"]),
        ("permissions:\n  contents: read", []),
    ],
)
def test_a_permission_block_withholds_tools(tmp_path, block, lost):
    write_agent(tmp_path, "viewer", keys=block)
    agent = Kit.load(agents=tmp_path).agents["viewer"]
    limit = ToolLimit(agent.tools, agent.disallowed_tools)
    assert [tool for tool in POOL if not limit.permits(tool)] == lost
    assert agent.extra.keys() & {"permission", "permissions"}


def test_a_block_that_cannot_be_understood_says_so(tmp_path):
    write_agent(tmp_path, "viewer", keys="permission: read-only")
    assert codes(Kit.load(agents=tmp_path)) == ["no-tools"]
