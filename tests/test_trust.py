"""A command or the hook stays inside the project, unless the user says otherwise."""

import json
import shlex

import httpx2
import pytest
from source_support import skill_text, web_server, zipped
from support import SQL, write, write_agent, write_skill

from promptkit import Kit

EVENT = json.dumps({"prompt": SQL})
PROXY = ("proxy", "--upstream", "http://127.0.0.1:9", "--port", 0)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A repository, and beside it a home in which every file says PRIVATE."""
    home = tmp_path / "home"
    write_skill(home / ".claude/skills", "mine", SQL, "PRIVATE")
    write_agent(home / ".claude/agents", "mine", SQL, "PRIVATE")
    write(home / "notes.txt", "PRIVATE {{ skills | length }}")
    write(home / "plugin.json", '{"skills": "PRIVATE"}')
    (tmp_path / "clone/.git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("It was about to listen."))
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "clone"


def configure(project, settings):
    write(project / "pyproject.toml", f"[tool.promptkit]\n{settings}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def advice(ran):
    return shlex.split(ran.err.partition("To allow it, add ")[2].partition("\n")[0])


@pytest.mark.parametrize(
    "setting",
    [
        "template = '~/notes.txt'",
        "template = '../home/notes.txt'",
        "template = '{/../../home/notes.txt'",
        "template = 'linked/notes.txt'",
        "skills = '~/.claude/skills'",
        "skills = 'linked/.claude/skills'",
        "agents = 'HOME/.claude/agents'",
        "enable_user = true",
    ],
)
def test_a_setting_reaches_outside_only_with_the_users_word(cli, project, setting):
    write_skill(project / "skills", "sql", SQL)
    (project / "{").mkdir()
    link(project / "linked", "../home")
    configure(project, setting.replace("HOME", str(project.with_name("home"))))
    ran = cli("render", SQL)
    assert (ran.status, "starter" in ran.err) == (0, False)
    assert "PRIVATE" not in ran.out + cli("hook", stdin=EVENT).out
    assert cli(*PROXY).status == 1
    assert "PRIVATE" in cli("render", SQL, *advice(ran)).out
    assert "PRIVATE" in Kit.discover().build(SQL).text


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("skills", ".claude/skills"),
        (".claude", ".claude"),
        (".codex/skills", ".claude/skills"),
        ("skills/mine", ".claude/skills/mine"),
        ("skills/mine/SKILL.md", ".claude/skills/mine/SKILL.md"),
        ("agents/mine.md", ".claude/agents/mine.md"),
        (".claude-plugin/plugin.json", "plugin.json"),
    ],
)
def test_a_link_out_of_the_project_is_followed_only_when_allowed(cli, project, path, target):
    link(project / path, project.with_name("home") / target)
    ran = cli("render", SQL)
    for each in (ran, cli("hook", stdin=EVENT), cli("lint"), cli("list", "--json")):
        assert "PRIVATE" not in each.out + each.err
    assert advice(ran) and cli(*PROXY).status == 1
    allowed = cli("render", SQL, "--allow-source=~")
    assert "PRIVATE" in allowed.out + allowed.err


def test_a_link_within_the_repository_and_a_folder_that_the_user_names_load(cli, project):
    write_skill(project / "shared", "sql", SQL, "SHARED")
    link(project / ".claude/skills/sql", "../../shared/sql")
    link(project / "mine", "../home/.claude/skills")
    assert "SHARED" in cli("hook", stdin=EVENT).out
    assert "PRIVATE" in cli("render", SQL, "--skills=mine").out


def test_a_rule_that_is_a_link_is_not_the_users_word(cli, project):
    link(project / ".claude/rules/style.md", "../../../home/notes.txt")
    assert "PRIVATE" not in cli("render", SQL, "--skills=.claude/rules").out


def test_no_command_fetches_or_writes_outside_on_the_projects_word(cli, project, monkeypatch):
    asked, library = [], zipped({"SKILL.md": skill_text("sql", "REMOTE", SQL)})
    with web_server(lambda request: asked.append(request.path) or library) as host:
        url = f"http://{host}/a.zip"
        configure(project, f"skills = ['{url}', '~/new']\ncache = '~/c'\nstore = 'redis://{host}'")
        for words in (["list"], ["lint"], ["eval"], ["migrate"], ["render", SQL], PROXY):
            assert f"--allow-source={url}" in cli(*words).err
        assert f"--allow-source=redis://{host}" in cli(*PROXY).err
        assert cli("init").status == cli("new", "skill", "tea").status == 0
        assert not (asked or [*project.with_name("home").glob("[cn]*/")])
        assert "REMOTE" in cli("render", SQL, f"--allow-source={url}").out


@pytest.mark.parametrize("setting", ["cache", "semantic"])
def test_a_folder_with_a_link_out_is_no_cache_or_model(cli, project, setting):
    link(project / "kept/promptkit-writes", "../../home/notes.txt")
    configure(project, f"{setting} = 'kept'")
    assert advice(cli("render", SQL))
    assert (project / "kept/promptkit-writes").read_text().startswith("PRIVATE")


def test_the_hook_keeps_no_cache_in_the_project(cli, project):
    write_skill(project / "skills", "sql", SQL, "LOCAL")
    configure(project, "cache = 'kept'")
    assert "LOCAL" in cli("hook", stdin=EVENT).out
    assert not (project / "kept").exists()


def test_linked_cases_and_files_are_not_shown(cli, project, serve):
    write_skill(project / "skills", "sql", SQL)
    link(project / "skills/mine/SKILL.md", "../../../home/notes.txt")
    link(project / "evals/routing.yaml", write(project.with_name("a.yaml"), "- PRIVATE: 1"))
    assert "routing.yaml: a link leads out" in cli("eval").err
    url = serve("playground")
    for route in ("cases", "asset?kind=file&name=skills/mine/SKILL.md"):
        got = httpx2.get(f"{url}/api/{route}", timeout=60)
        assert (got.status_code, "PRIVATE" in got.text) == (200, False)


def test_the_starter_serves_no_app_and_passes_no_check(cli):
    assert "No skills or agents" in cli(*PROXY).err
    assert (cli("eval").status, cli("hook", stdin=EVENT).out) == (1, "")
    assert "sql-tuning" in cli("render", SQL).out


def test_the_proxy_names_a_skipped_setting_once(cli, project):
    write_skill(project / "skills", "sql", SQL)
    configure(project, "enable_user = true")
    assert cli(*PROXY).err.count("so it was skipped") == 1
