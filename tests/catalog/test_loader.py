import os

import pytest
from support import codes, write, write_agent, write_skill

from promptkit import Agent, ConfigError, Kit, NotFoundError, Skill


def test_folders_are_searched_at_any_depth(tmp_path):
    root = tmp_path / "my skills 技能"
    write_skill(root / "a" / ".b", "deep")
    write_skill(root, "outer")
    write_skill(root / "outer", "inner")
    write_skill(root / "outer" / "assets", "sample")
    write_skill(root / "scripts", "in-a-category")
    write_skill(root / "node_modules", "vendored")
    write(root / "upper" / "Skill.MD", "---\ndescription: x\n---\n")
    write(root / "README.md", "# Skills")
    kit = Kit.load(root)
    assert set(kit.skills) == {"deep", "outer", "inner", "upper", "in-a-category"}
    assert not kit.diagnostics


def test_agent_folders_hold_other_files_too(tmp_path):
    write(tmp_path / "crew" / "plan.agent.md", "---\ndescription: x\n---\n")
    write(tmp_path / "v1.2.md", "---\ndescription: x\n---\n")
    write(tmp_path / "._v1.2.md", b"\0\5")
    write(tmp_path / "README.md", "# Agents\n\n---\nname: x\ndescription: y\n---\n")
    write(tmp_path / "notes.md", "Notes.")
    kit = Kit.load(agents=tmp_path)
    assert set(kit.agents) == {"plan", "v1.2"}
    assert [(d.path.name, d.severity) for d in kit.diagnostics] == [
        ("notes.md", "info"),
        ("v1.2.md", "warning"),
    ]


def test_a_large_body_is_verbatim(tmp_path):
    body = "    indented {{ x }} {y} \\1 %s\n" + "line\n" * 70_000 + "end"
    write_skill(tmp_path, "big", body=f"\n\n{body}\n")
    assert Kit.load(tmp_path).skills["big"].instructions == body


def test_links_load_once_and_never_loop(tmp_path):
    root = tmp_path / "skills"
    write_skill(root, "real")
    write_skill(tmp_path / "elsewhere", "linked")
    (root / "alias").symlink_to(root / "real")
    (root / "linked").symlink_to(tmp_path / "elsewhere" / "linked")
    (root / "up").symlink_to(root)
    (root / "gone").symlink_to(tmp_path / "nowhere")
    (root / "self").symlink_to(root / "self")
    kit = Kit.load([root, root])
    assert [skill.path.parent.name for skill in kit.skills.values()] == ["linked", "real"]
    assert codes(kit) == ["dangling-link"] * 2


def test_a_named_pipe_is_an_error_not_a_hang(tmp_path):
    (tmp_path / "pipe").mkdir()
    os.mkfifo(tmp_path / "pipe" / "SKILL.md")
    assert codes(Kit.load(tmp_path)) == ["unreadable"]


def test_the_first_of_a_name_wins(tmp_path):
    write_skill(tmp_path / "one" / "b", "tea", "Second.")
    write_skill(tmp_path / "one" / "a", "tea", "First.")
    write_skill(tmp_path / "two", "tea", "Third.")
    kit = Kit.load([tmp_path / "one", tmp_path / "two", Skill("tea", "Fourth.")], Agent("tea", "x"))
    assert kit.skills["tea"].description == "First."
    assert codes(kit) == ["shadowed"] * 3
    assert "tea" in kit.agents


def test_a_missing_root_raises_with_the_near_name(tmp_path):
    (tmp_path / "skills").mkdir()
    with pytest.raises(ConfigError, match='Did you mean "skills"'):
        Kit.load("skils")


def test_a_root_may_be_one_skill_or_one_file(tmp_path):
    path = write_skill(tmp_path, "tea")
    assert list(Kit.load(path).skills) == list(Kit.load(path.parent).skills) == ["tea"]


def test_resources_are_listed_and_confined(tmp_path):
    folder = write_skill(tmp_path / "skills", "tea").parent
    secret = write(tmp_path / "secret.txt", "secret")
    reference = write(folder / "references" / "deep" / "leaves.md", "Oolong")
    write(folder / "assets" / "logo.png", b"\x89PNG\0")
    (folder / "scripts").symlink_to(tmp_path)
    (folder / "references" / "out.md").symlink_to(secret)
    kit = Kit.load(tmp_path / "skills")
    tea = kit.skills["tea"]
    assert tea.resources == ("assets/logo.png", "references/deep/leaves.md")
    assert tea.read_resource("references/deep/leaves.md") == "Oolong"
    assert codes(kit) == ["resource-link"] * 2
    with pytest.raises(ConfigError, match="not UTF-8"):
        tea.read_resource("assets/logo.png")
    reference.unlink()
    reference.symlink_to(secret)
    for name in ("../../secret.txt", str(secret), "references/out.md", tea.resources[1], "\0"):
        with pytest.raises(NotFoundError):
            tea.read_resource(name)


def test_precedence_is_project_then_code_then_user(tmp_path):
    project, home = tmp_path / "project", tmp_path / "home"
    for number, folder in enumerate(["skills", ".claude/skills", ".agents/skills"]):
        write_skill(project / folder, f"s{number}")
    write_agent(project / "agents", "a", "project")
    write_agent(project / ".claude/agents", "b", "project")
    for name in "acd":
        write_agent(home / ".claude/agents", name, "user")
    given = {name: {"description": "code", "prompt": "Hi", "tools": []} for name in "bc"}
    kit = Kit.discover(project_root=project, user_home=home, enable_user=True, agents=given)
    assert list(kit.skills) == ["s0", "s1", "s2"]
    assert [each.description for each in kit.agents.values()] == ["project"] * 2 + ["code", "user"]
    assert (kit.agents["c"].tools, kit.agents["c"].system_prompt) == ((), "Hi")
    assert "d" not in Kit.discover(project, home).agents


def test_values_made_in_code_are_checked_and_frozen():
    assert Skill("a", "b", tags="x, y").tags == ("x", "y")
    assert len({Agent("a", "b", tools=["Read"]), Agent("a", "b", tools="Read")}) == 1
    with pytest.raises(ConfigError, match="description"):
        Skill("a", " ")
    with pytest.raises(ConfigError, match="Skill values, not Agent"):
        Kit.load(skills=Agent("a", "b"))
