"""Folders that a deploy replaces while they are in use."""

import os
import shutil
from pathlib import Path

import pytest
from support import codes, write, write_agent, write_skill

from promptkit import ConfigError, Kit
from promptkit.catalog import loader


def point(link, target):
    os.symlink(target, "next")
    os.replace("next", link)


def mount(volume, version, inner=""):
    """Write a volume as Kubernetes does: a dated folder, the link ..data, and links into that."""
    dated, earlier = volume / f"..2030_{version}", list(volume.glob("..2030_*"))
    write(dated / inner / "SKILL.md", f"---\nname: tea\ndescription: Brews.\n---\n{version}")
    for name in ("note.md", "references/cups.md", "credentials.json"):
        write(dated / inner / name, version)
    point(volume / "..data", dated.name)
    for name in [] if earlier else os.listdir(dated):
        (volume / name).symlink_to(f"..data/{name}")
    for folder in earlier:
        shutil.rmtree(folder)


@pytest.mark.parametrize(("volume", "inner"), [("skills/tea", ""), ("skills", "tea")])
def test_a_kubernetes_volume_has_its_files_at_paths_that_last(tmp_path, volume, inner):
    mount(tmp_path / volume, "one", inner)
    kit = Kit.load("skills")
    mount(tmp_path / volume, "two", inner)
    kit.reload()
    tea = kit.skills["tea"]
    assert (tea.path, tea.instructions, codes(kit)) == (tmp_path / "skills/tea/SKILL.md", "two", [])
    assert [tea.read_resource(name) for name in ("note.md", "references/cups.md")] == ["two"] * 2
    with pytest.raises(ConfigError, match="secret"):
        tea.read_resource("credentials.json")


def test_a_linked_skill_file_brings_no_other_folders_files(tmp_path):
    write(tmp_path / "docs/tea.md", "---\ndescription: Brews.\n---\n")
    write(tmp_path / "docs/pay.md", "Private.")
    (tmp_path / "skills/tea").mkdir(parents=True)
    Path("skills/tea/SKILL.md").symlink_to("../../docs/tea.md")
    Path("skills/tea/pay.md").symlink_to("../../docs/pay.md")
    assert Kit.load("skills").skills["tea"].resources == ()


@pytest.fixture
def deploy_at(tmp_path, monkeypatch):
    """Three releases, and a way to deploy some of them before the reads with given numbers."""
    for release in ("r1", "r2", "r3"):
        write_agent(tmp_path / release / "agents", "cook", body=release)
        for name in ("a", "b", "c"):
            write_skill(tmp_path / release / "skills", name, body=release)
    point("current", "r1")
    real = loader.read_bytes

    def plan(releases):
        numbers = iter(range(1000))

        def read(path):
            if release := releases.get(next(numbers)):
                point("current", release)
            return real(path)

        monkeypatch.setattr(loader, "read_bytes", read)

    return plan


def releases_in(kit):
    return {kit.agents["cook"].system_prompt, *(each.instructions for each in kit.skills.values())}


@pytest.mark.parametrize("deploys", [{1: "r3"}, {3: "r3"}, {1: "r2", 2: "r3"}])
def test_a_swap_amid_a_start_gives_one_release(deploy_at, deploys):
    deploy_at(deploys)
    assert releases_in(Kit.load("current/skills", "current/agents")) == {"r3"}


def test_a_swap_and_its_rollback_amid_a_reload_give_one_release(deploy_at):
    kit = Kit.load("current/skills", "current/agents")
    point("current", "r2")
    for path in Path("r2").rglob("*.md"):
        os.utime(path, (1000, 1000))
    deploy_at({1: "r3", 2: "r2"})
    kit.reload()
    assert releases_in(kit) == {"r2"}


def test_swaps_that_never_end_leave_the_earlier_release_in_use(deploy_at):
    kit = Kit.load("current/skills", "current/agents")
    deploy_at({number: f"r{2 + number % 2}" for number in range(1000)})
    kit.reload()
    assert releases_in(kit) == {"r1"}
