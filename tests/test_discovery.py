"""Where the commands and `Kit.discover` look, and what they say of places they do not read."""

import json
import shlex

import pytest
from support import wait_for, write, write_agent, write_skill

from promptkit import ConfigError, Kit
from promptkit.kit import engine_of
from promptkit.sources.walk import stamp_of


@pytest.fixture
def listed(cli):
    def run(*flags, kind="skills"):
        return [each["description"] for each in json.loads(cli("list", "--json", *flags).out)[kind]]

    return run


@pytest.fixture
def web(tmp_path, monkeypatch):
    write(tmp_path / "repo/.git", "gitdir: elsewhere")
    write_skill(tmp_path / "skills", "outside", "Outside.")
    (folder := tmp_path / "repo/packages/web").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def test_commands_search_up_to_the_repository_and_the_nearest_wins(listed, cli, web, tmp_path):
    for name in ("git", "tea"):
        write_skill(tmp_path / "repo/.agents/skills", name, f"Root {name}.")
    assert listed() == ["Root git.", "Root tea."]
    cli("new", "skill", "fresh")
    (tmp_path / "repo/.agents/skills/fresh/SKILL.md").unlink()
    write_skill(web / ".claude/skills", "git", "Web git.")
    assert listed() == ["Web git.", "Root tea."]
    assert list(Kit.discover().skills) == ["git"]


def test_the_repositorys_settings_hold_in_a_subfolder(listed, web, tmp_path):
    write(tmp_path / "repo/pyproject.toml", '[tool.promptkit]\nskills = "lore"')
    write(web / "pyproject.toml", '[project]\nname = "web"')
    write_skill(tmp_path / "repo/lore", "tea", "Lore.")
    assert listed() == ["Lore."]


@pytest.mark.parametrize("is_home", [False, True])
def test_nothing_above_is_read_without_a_repository(cli, tmp_path, monkeypatch, is_home):
    write_skill(tmp_path / ".claude/skills", "private")
    if is_home:
        (tmp_path / ".git").mkdir()
        monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "notes").mkdir()
    monkeypatch.chdir(tmp_path / "notes")
    assert "private" not in cli("list").out


@pytest.mark.parametrize("host", [".github", ".cursor", ".gemini", ".opencode"])
def test_other_hosts_folders_count_while_the_usual_ones_hold_nothing(tmp_path, host):
    write_skill(tmp_path / host / "skills", "theirs")
    write_agent(tmp_path / host / "agents", "theirs")
    write(tmp_path / "agents/README.md", "Code for our agents.")
    kit = Kit.discover(reload=True)
    assert (list(kit.skills), list(kit.agents)) == (["theirs"], ["theirs"])
    write_skill(tmp_path / "skills", "ours")
    wait_for(lambda: (list(kit.skills), list(kit.agents)) == (["ours"], []))


def test_an_app_that_has_agents_or_names_its_skills_gets_nothing_new(listed, tmp_path):
    write_skill(tmp_path / ".codex/skills", "theirs", "Theirs.")
    assert list(Kit.discover(skills=write_skill(tmp_path / "own", "tea")).skills) == ["tea"]
    write_agent(tmp_path / "agents", "ours")
    assert not Kit.discover().skills
    assert listed() == ["Theirs."]


def test_the_users_other_folders_need_enable_user(tmp_path):
    write_skill(tmp_path / "home/.config/opencode/skills", "mine")
    assert not Kit.discover(user_home="home").skills
    assert list(Kit.discover(user_home="home", enable_user=True).skills) == ["mine"]


def test_a_repository_may_be_one_skill(tmp_path):
    write_skill(write_skill(tmp_path, "tea").parent, "green")
    assert list(Kit.discover("tea").skills) == ["tea", "green"]


def test_named_skills_bring_no_editors_agents(listed, tmp_path):
    write_skill(tmp_path / "lore", "tea")
    write_agent(tmp_path / ".github/agents", "theirs", "Theirs.")
    assert listed(kind="agents") == ["Theirs."]
    assert listed("--skills", "lore", kind="agents") == []


def test_a_copy_for_another_host_is_not_reported_as_unread(cli, tmp_path):
    for folder in ("skills", ".cursor/skills"):
        write_skill(tmp_path / folder, "tea")
    assert cli("list").err == ""


@pytest.mark.parametrize("has_own", [False, True])
@pytest.mark.parametrize("folder", ["my lore/drinks", "packs/a/skills", "$(x)"])
def test_the_flag_that_is_named_reads_skills_that_lie_elsewhere(
    cli, listed, tmp_path, folder, has_own
):
    write_skill(tmp_path / folder, "tea", "Elsewhere.")
    write_skill(tmp_path / "tests/fixtures", "sample")
    if has_own:
        write_skill(tmp_path / "skills", "own")
    [hint] = [line for line in cli("list").err.splitlines() if "To read them: " in line]
    assert listed(*shlex.split(hint.partition("To read them: ")[2])) == ["Elsewhere."]


def test_unread_agents_and_rules_are_named_too(cli, tmp_path):
    write_agent(tmp_path / "team/agents", "cook")
    write(tmp_path / "src/agents/prompt.md", "Plain text.")
    write(tmp_path / ".cursor/rules/a.mdc", "Rule.")
    said = cli("list").err
    assert ("--agents=team\n" in said, "--skills=.cursor/rules\n" in said) == (True, True)
    write_skill(tmp_path / "skills", "tea")
    assert cli("list", "--agents", "team").err == ""


def test_the_project_variable_is_the_projects_folder(cli, web, tmp_path):
    write_skill(tmp_path / "repo/skills", "go", body="Run ${CLAUDE_PROJECT_DIR}/go")
    write_skill(tmp_path / "app/.claude/skills", "go", body="Run ${CLAUDE_PROJECT_DIR}/go")
    write_skill(tmp_path / "bot/skills", "go", body="Run ${CLAUDE_PROJECT_DIR}/go")
    assert f"Run {tmp_path}/repo/go" in cli("render", "/go").out
    assert f"Run {tmp_path}/repo/go" in Kit.load(tmp_path / "bot/skills").inject("/go")
    assert f"Run {tmp_path}/bot/go" in Kit.discover(tmp_path / "bot").inject("/go")
    assert f"Run {tmp_path}/app/go" in Kit.load(tmp_path / "app/.claude/skills").inject("/go")


def test_a_manifest_that_hides_the_skills_is_named_before_the_starter_takes_over(cli, tmp_path):
    write(tmp_path / ".claude-plugin/marketplace.json", '{"plugins": [],}')
    assert "marketplace.json:1: warning: the manifest was ignored" in cli("list").err


@pytest.mark.parametrize(
    "edited",
    [".claude-plugin/plugin.json", "lore/tea/agents/openai.yaml", "agents/README.md"],
)
def test_the_watchers_quick_check_covers_every_file_that_decides(tmp_path, edited):
    write(tmp_path / ".claude-plugin/plugin.json", '{"skills": "./lore"}')
    write(write_skill(tmp_path / "lore", "tea").parent / "agents/openai.yaml", "")
    write(tmp_path / "agents/README.md", "")
    live = engine_of(Kit.discover()).live
    assert not live.stamps_differ(stamp_of)
    write(tmp_path / edited, "edited")
    assert live.stamps_differ(stamp_of)


@pytest.mark.parametrize(
    "file", ["skills/tea/SKILL.md", ".codex/skills/tea/SKILL.md", "agents/a.md"]
)
@pytest.mark.parametrize("is_repository", [False, True])
def test_an_app_that_starts_below_its_project_is_stopped(tmp_path, file, is_repository):
    write(tmp_path / file, "---\ndescription: Brews.\n---\n")
    write(tmp_path / "src/app/agents/__init__.py", "")
    if is_repository:
        (tmp_path / ".git").mkdir()
    with pytest.raises(ConfigError, match="but the project in"):
        Kit.discover("src/app")


def test_an_empty_project_loads_with_a_warning(web, caplog):
    assert not Kit.discover().skills
    assert "No skills or agents were found" in caplog.text


def test_agents_in_folders_of_any_name_are_named_and_web_pages_are_not(cli, tmp_path):
    write_agent(tmp_path / "sales/inbound", "coach")
    write_agent(tmp_path / "docs", "guide")
    write(tmp_path / "blog/post.md", "---\ntitle: News\ndescription: What is new.\n---\n")
    assert "To read them: --agents=sales\n" in cli("list").err
