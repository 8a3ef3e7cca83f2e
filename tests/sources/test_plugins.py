"""Plugins and marketplaces: their manifests, their names, and copies that must not win."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import codes, names, wait_for, write, write_agent, write_skill

from promptkit import Kit, NotFoundError, Skill, SkillTools
from promptkit.sources.plugins import MAX_PATHS, MAX_PLUGINS

GATEWAY, SENSORS = "Configures the payment gateway.", "Configures the rainfall sensors."
MARKETPLACE = ".claude-plugin/marketplace.json"


def manifest(folder, place=".claude-plugin/plugin.json", **keys):
    return write(folder / place, json.dumps(keys))


@pytest.fixture
def two(tmp_path):
    for plugin, description in (("billing", GATEWAY), ("weather", SENSORS)):
        manifest(tmp_path / "all" / f"{plugin}-1.0", name=plugin)
        write_skill(tmp_path / "all" / f"{plugin}-1.0/skills", "setup", description, plugin.upper())
    return tmp_path / "all"


def test_the_first_keeps_the_bare_name_and_both_have_a_full_one(two):
    kit = Kit.load(two)
    assert list(kit.skills) == ["setup", "weather:setup"]
    assert kit.skills["billing:setup"] is kit.skills["setup"]
    assert not kit.diagnostics
    asks = ["/setup", "/billing:setup", "/weather:setup", "configure the rainfall sensors"]
    got = [kit.build(ask).skills[0].plugin for ask in asks]
    assert got == ["billing", "billing", "weather", "weather"]
    assert "setup is selected" in kit.skills.why(GATEWAY, "billing:setup")


@pytest.mark.parametrize(("exclude", "left"), [("setup", []), ("billing:setup", ["weather:setup"])])
def test_no_spelling_gets_past_an_exclusion(two, exclude, left):
    needy = Skill("needy", "Needs it.", prerequisites=["billing:setup"])
    kit = Kit.load([two, needy])
    assert list(kit.view(exclude=exclude).skills) == [*left, "needy"]
    for ask in ("/setup", "/billing:setup", "$billing:setup", "/needy", GATEWAY):
        assert "BILLING" not in kit.inject(ask, exclude=exclude)
    for tools in (SkillTools(kit, exclude=exclude), SkillTools(kit, only="needy")):
        with pytest.raises(NotFoundError):
            tools.load_skill("billing:setup")
    assert "BILLING" in SkillTools(kit, only="setup").load_skill("billing:setup")


def test_a_plugins_links_stay_within_it(two):
    write_skill(two / "weather-1.0/skills", "forecast", keys="prerequisites: [setup]")
    for plugin in ("billing", "weather"):
        write_agent(two / f"{plugin}-1.0/agents", "helper", keys="skills: [setup]")
    kit = Kit.load(two, two)
    assert names(kit.build("/forecast", agent=False).skills) == ["weather:setup", "forecast"]
    assert names(kit.build("", agent="weather:helper").skills) == ["weather:setup"]
    assert names(kit.build("", agent="helper").skills) == ["setup"]


def test_one_text_in_two_plugins_is_matched_once(two):
    write_skill(two / "weather-1.0/skills", "setup", GATEWAY, "BILLING")
    kit = Kit.load(two)
    assert names(kit.skills.select(GATEWAY)) == ["setup"]
    assert names(kit.skills.select(GATEWAY, exclude="billing:setup")) == ["weather:setup"]
    assert "same text" in kit.skills.why(GATEWAY, "weather:setup")


def test_ones_own_skill_replaces_a_plugins_until_that_is_called(two, tmp_path):
    write_skill(tmp_path / "mine", "setup", "Sets up the office.")
    kit = Kit.load([tmp_path / "mine", two])
    assert (kit.inject(SENSORS), codes(kit)) == ("", ["shadowed"] * 2)
    assert "WEATHER" in kit.inject("/weather:setup")


@pytest.mark.parametrize(
    "place",
    [
        ".claude-plugin/plugin.json",
        ".codex-plugin/plugin.json",
        ".cursor-plugin/plugin.json",
        ".github/plugin/plugin.json",
        "gemini-extension.json",
        "plugin.json",
    ],
)
@pytest.mark.parametrize("root", ["", "skills", "skills/tea", "skills/tea/SKILL.md"])
def test_each_hosts_manifest_names_the_plugin(tmp_path, place, root):
    write(tmp_path / "p" / place, '\ufeff{\r\n"name": "tea room"\r\n}')
    write_skill(tmp_path / "p/skills", "tea", body="Run ${CLAUDE_PLUGIN_ROOT}/go")
    assert f"Run {tmp_path}/p/go" in Kit.load(tmp_path / "p" / root).inject("/tea-room:tea")


def test_another_programs_plugin_json_is_left_alone(tmp_path):
    write_skill(tmp_path / "skills", "tea")
    write(tmp_path / "plugin.json", "[1, 2]")
    kit = Kit.load(tmp_path)
    assert (kit.skills["tea"].plugin, kit.diagnostics) == (None, ())


def test_a_plugin_needs_no_manifest_in_a_folder_of_plugins(tmp_path):
    for plugin in "ab":
        write_skill(tmp_path / "plugins" / plugin / "skills", "tea", body=plugin)
    assert list(Kit.load("plugins").skills) == ["tea", "b:tea"]


@pytest.mark.parametrize(
    ("place", "keys"),
    [
        (MARKETPLACE, {"source": "./all/garden"}),
        (MARKETPLACE, {"source": ".\\all\\garden\\"}),
        (MARKETPLACE, {"source": "garden", "base": "./all"}),
        (MARKETPLACE, {"source": "./all/garden", "base": "./all"}),
        (MARKETPLACE, {"source": "./all/garden/skills"}),
        (MARKETPLACE, {"source": "./all/garden/skills/prune"}),
        (MARKETPLACE, {"source": "./", "skills": ["./all/garden/skills/prune"]}),
        (MARKETPLACE, {"source": "./all", "skills": "./garden/skills/*"}),
        (".agents/plugins/marketplace.json", {"source": {"source": "local", "path": "all/garden"}}),
        (".github/plugin/marketplace.json", {"source": "all/garden"}),
    ],
)
def test_a_marketplace_leads_to_its_plugins(tmp_path, place, keys):
    write_skill(tmp_path / "all/garden/skills", "prune")
    write_skill(tmp_path / "unlisted/skills", "other")
    remote = [{"source": {"source": "github", "repo": "a/b"}}, {"source": "https://a.test/b.git"}]
    plugins = [*remote, {"name": "orchard", **keys}]
    manifest(tmp_path, place, plugins=plugins, metadata={"pluginRoot": keys.get("base")})
    kit = Kit.discover()
    assert [(skill.name, skill.plugin) for skill in kit.skills.values()] == [("prune", "orchard")]
    assert codes(kit) == ["remote-plugin"]


def test_a_manifest_lists_agents_and_commands_are_none(tmp_path):
    manifest(tmp_path, name="crew", agents=["./cook.md", "./hands/"])
    for folder, name in ((".", "cook"), ("hands", "deck"), ("commands", "sail")):
        write_agent(tmp_path / folder, name)
    write_agent(write_skill(tmp_path / "more", "knots").parent / "references", "bowline")
    assert set(Kit.discover().agents) == set(Kit.load(agents=".").agents) == {"cook", "deck"}


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ({"source": "./gone"}, '"./gone"'),
        ({"source": "../outside"}, '"../outside"'),
        ({"source": "./good", "skills": ["../../outside"]}, '"../../outside"'),
        ({"source": "./good", "skills": ["."] * (MAX_PATHS + 1)}, "over 10,000"),
        ({"source": "./good", "name": ["a"]}, "must be text"),
        ("good", "plugin 1"),
    ],
)
def test_a_bad_entry_is_reported_once_and_costs_no_other(tmp_path, entry, says):
    write_skill(tmp_path / "outside/skills", "secret")
    write_skill(tmp_path / "repo/good/skills", "tea")
    manifest(tmp_path / "repo", MARKETPLACE, plugins=[entry, {"source": "./good"}])
    kit = Kit.discover("repo")
    assert (list(kit.skills), codes(kit)) == (["tea"], ["bad-manifest"])
    assert says in kit.diagnostics[0].message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{\n"name": "a",\n}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"name": "a"}'.encode("utf-16"), "UTF-8"),
        ("[]", "not a JSON object"),
        (json.dumps({"plugins": [0] * (MAX_PLUGINS + 1)}), "at most 10,000"),
    ],
    ids=range(5),
)
def test_a_broken_manifest_costs_no_skill(tmp_path, text, says):
    write_skill(tmp_path / "p/skills", "tea")
    write(tmp_path / "p" / MARKETPLACE, text)
    kit = Kit.load("p")
    assert (list(kit.skills), codes(kit)) == (["tea"], ["bad-manifest"])
    assert says in kit.diagnostics[0].message


_KEYS = st.sampled_from(["name", "source", "path", "skills", "agents", "metadata", "pluginRoot"])
_PATHS = ["./", "..", "../outside", "/", "good", "good/skills", "*", "a\0", "\ud800", "local", "~"]
_VALUES = st.recursive(
    st.sampled_from([None, True, 1, *_PATHS]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)
_ENTRY = st.fixed_dictionaries(
    {"source": st.sampled_from(_PATHS) | _VALUES}, optional={"name": _VALUES, "skills": _VALUES}
)


@given(st.lists(_ENTRY | _VALUES, max_size=3), _VALUES, _VALUES)
def test_no_manifest_raises_or_leads_outside(entries, metadata, own):
    with tempfile.TemporaryDirectory() as name:
        repo = Path(name, "repo")
        write_skill(Path(name, "outside/skills"), "secret")
        write_skill(repo / "good/skills", "tea")
        manifest(repo, MARKETPLACE, plugins=[*entries, {"source": "good"}], metadata=metadata)
        write(repo / "good/.claude-plugin/plugin.json", json.dumps(own))
        assert list(Kit.discover(repo, cache=False).skills) == ["tea"]


def test_an_edited_manifest_is_seen_by_the_watcher_and_past_the_cache(two):
    kit = Kit.load(two, reload=True)
    manifest(two / "weather-1.0", name="climate")
    wait_for(lambda: "climate:setup" in kit.skills)
    assert names(Kit.load(two).skills.select(SENSORS)) == ["climate:setup"]


@pytest.mark.parametrize(
    "copy",
    [
        ".archive/deploy",
        ".deploy",
        "_old/deploy",
        "Copy of deploy",
        "archive/deploy",
        "a/tests/fixtures/deploy",
        ".cursor/skills/deploy",
        "a/tests/plugins/demo/skills/deploy",
    ],
)
def test_a_copy_does_not_beat_the_live_skill(tmp_path, copy):
    write(tmp_path / "one" / copy / "SKILL.md", "---\nname: deploy\ndescription: Stale.\n---\n")
    write_skill(tmp_path / "two", "deploy", "Live.")
    assert [s.description for s in Kit.load(["one", "two"]).skills.values()] == ["Live."]
    write_skill(tmp_path / "one/z", "deploy", "Live.")
    assert [s.description for s in Kit.load("one").skills.values()] == ["Live."]


def test_a_skill_may_be_called_test_and_lie_below_a_hidden_root(tmp_path):
    write_skill(tmp_path / ".hidden/tests", "test", "First.")
    write_skill(tmp_path / "two", "test", "Second.")
    assert Kit.load([".hidden/tests", "two"]).skills["test"].description == "First."


@pytest.mark.parametrize("keys", ["", "template: true"])
def test_an_agent_gets_the_folders_of_its_plugin_and_project(tmp_path, keys):
    body = "Run ${CLAUDE_PLUGIN_ROOT}/go in ${CLAUDE_PROJECT_DIR}."
    write_agent(tmp_path / "plugins/shop/agents", "clerk", body=body, keys=keys)
    prompt = Kit.discover(agents="plugins").build("hello", agent="clerk")
    assert prompt.text == f"Run {tmp_path}/plugins/shop/go in {tmp_path}."


@pytest.mark.parametrize("call", ["/tea", "/tea now"])
def test_base_dir_is_the_skills_folder_except_as_another_languages_variable(tmp_path, call):
    write_skill(tmp_path, "tea", body="{baseDir}/go ${baseDir} {{baseDir}}")
    assert f"{tmp_path}/tea/go ${{baseDir}} {{{{baseDir}}}}" in Kit.load(tmp_path).inject(call)
