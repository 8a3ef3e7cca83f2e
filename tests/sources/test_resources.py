"""Every ordinary file in a skill's folder can be read, and nothing else can."""

import pytest
from support import codes, wait_for, write, write_skill

from promptkit import Kit, NotFoundError, SkillTools
from promptkit.sources import walk


@pytest.fixture
def folder(tmp_path):
    folder = write_skill(tmp_path / "skills", "tea", body="See zz/last.md.").parent
    for name in ("forms.md", "templates/deep/cup.md", ".env", "assets/.key", ".cache/a.md"):
        write(folder / name, f"Text of {name}")
    write(write_skill(folder / "more", "staff", keys="when: {role: staff}").parent / "pay.md", "x")
    write_skill(folder / "assets", "sample")
    return folder


def test_hidden_files_and_other_skills_are_left_out(folder):
    (folder / "alias.md").symlink_to("forms.md")
    for link, target in (("env.md", ".env"), ("pay.md", "more/staff/pay.md")):
        (folder / link).symlink_to(target)
    kit = Kit.load("skills")
    listed = ("alias.md", "assets/sample/SKILL.md", "forms.md", "templates/deep/cup.md")
    assert kit.skills["tea"].resources == listed
    assert codes(kit) == ["resource-link"] * 2
    (folder / "forms.md").unlink()
    (folder / "forms.md").symlink_to(".env")
    for name in (".env", "more/staff/pay.md", "forms.md", f"{folder}/../tea/.env"):
        with pytest.raises(NotFoundError):
            SkillTools(kit).read_skill_file("tea", name)


def test_a_path_may_be_written_as_the_body_has_it(folder):
    tools = SkillTools(Kit.load("skills"))
    for path in ("FORMS.md", "./forms.md", f"{folder}/forms.md"):
        assert tools.read_skill_file("tea", path) == "Text of forms.md"
    assert tools.read_skill_file("tea", "templates/") == "templates/deep/cup.md"


def test_a_loose_file_does_not_own_its_neighbours(tmp_path):
    path = write(tmp_path / "downloads/tea.md", "---\ndescription: x\n---\n")
    write(path.parent / "taxes.txt", "x")
    write(path.parent / "references/a.md", "x")
    assert [s.resources for s in Kit.load(path).skills.values()] == [("references/a.md",)]


def test_a_readme_alone_does_not_put_the_folder_in_the_prompt(tmp_path):
    write(write_skill(tmp_path, "tea").parent / "README.md", "x")
    kit = Kit.load(tmp_path)
    assert (kit.skills["tea"].resources, "Folder:" in kit.inject("/tea")) == (("README.md",), False)


def test_of_many_files_the_nearest_and_the_mentioned_come_first(folder, monkeypatch):
    for number in range(150):
        write(folder / "data" / f"{number}.csv", "x")
    write(folder / "zz/last.md", "x")
    assert "read_skill_file: zz/last.md, forms.md" in SkillTools(Kit.load(folder)).load_skill("tea")
    monkeypatch.setattr(walk, "MAX_RESOURCES", 5)
    kit = Kit.load(folder)
    assert ("forms.md" in kit.skills["tea"].resources, codes(kit)) == (True, ["too-many-resources"])


def test_a_new_file_is_seen_by_the_watcher(folder):
    kit = Kit.load("skills", reload=True)
    write(folder / "templates/deep/pot.md", "Pot.")
    wait_for(lambda: "templates/deep/pot.md" in kit.skills["tea"].resources)
    assert kit.skills["tea"].read_resource("templates/deep/pot.md") == "Pot."
