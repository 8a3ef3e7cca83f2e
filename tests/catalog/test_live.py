import os
import shutil

import pytest
from support import codes, names, wait_for, write, write_agent, write_skill

from promptkit import Kit


def test_requests_never_read_files(tmp_path):
    write_skill(tmp_path / "skills", "tea", "Brews oolong tea.", "Steep.")
    kit = Kit.load("skills")
    shutil.rmtree(tmp_path / "skills")
    assert "Steep." in kit.inject("brew oolong tea")


@pytest.mark.parametrize("load", [Kit.discover, lambda: Kit.load("skills", "agents")])
def test_a_missing_folder_keeps_what_it_held_until_it_is_back(tmp_path, load):
    write_skill(tmp_path / "skills", "policy", body="Promise no date.", keys="always: true")
    write_agent(tmp_path / "agents", "cook")
    kit = load()
    for name in ("skills", "agents"):
        shutil.rmtree(tmp_path / name)
    for _ in range(2):
        kit.reload()
        assert "Promise no date." in kit.inject("hello") and "cook" in kit.agents
        assert codes(kit).count("missing-root") == 2
    for name in ("skills", "agents"):
        (tmp_path / name).mkdir()
    kit.reload()
    assert (len(kit.skills), len(kit.agents)) == (0, 0)


def test_watching_sees_additions_edits_and_deletions(tmp_path):
    kit = Kit.discover(reload=True)
    path = write_skill(tmp_path / "skills", "tea", "Brews oolong.")
    wait_for(lambda: "tea" in kit.skills)
    earlier = kit.skills
    write_skill(tmp_path / "skills", "tea", "Brews matcha.")
    wait_for(lambda: kit.skills.rank("matcha"))
    assert names(earlier.rank("oolong")) == ["tea"]
    path.unlink()
    wait_for(lambda: not kit.skills)


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path):
    path = write_skill(tmp_path, "tea", "Brews oolong.")
    os.utime(path, (1000, 1000))
    kit = Kit.load(tmp_path)
    write_skill(tmp_path, "tea", "Brews matcha.")
    os.utime(path, (1000, 1000))
    kit.reload()
    assert kit.skills["tea"].description == "Brews matcha."


def test_a_half_saved_file_keeps_its_last_good_version(tmp_path, caplog):
    path = write_agent(tmp_path, "cook", keys="tools: Read")
    kit = Kit.load(agents=tmp_path)
    for partial in ("", "--", "---\nname: cook\ndescription: Do", b"---\n\xe4\xb8"):
        write(path, partial)
        kit.reload()
        kit.reload()
        assert kit.agents["cook"].tools == ("Read",)
        assert "last good version" in kit.diagnostics[0].message
    assert len(caplog.records) == 3
    write_agent(tmp_path, "cook", keys="tools: Grep")
    kit.reload()
    assert (kit.agents["cook"].tools, kit.diagnostics) == (("Grep",), ())


def test_an_edit_that_breaks_a_template_keeps_its_last_good_version(tmp_path):
    def save(body):
        return write_skill(tmp_path / "skills", "tea", "Brews oolong tea.", body, "template: true")

    save("Steep {{ 1 + 2 }} minutes.")
    kit = Kit.load("skills")
    lines = save("Boil.\nSteep {{ 1 + }} minutes.").read_text().splitlines()
    kit.reload()
    [error] = kit.diagnostics
    assert (error.code, lines[error.line - 1]) == ("bad-template", "Steep {{ 1 + }} minutes.")
    assert "Steep 3 minutes." in kit.inject("/tea")
    save("Steep {{ 1 + 3 }} minutes.")
    kit.reload()
    assert ("Steep 4 minutes." in kit.inject("/tea"), kit.diagnostics) == (True, ())


def test_a_root_that_is_a_link_follows_a_deploy(tmp_path):
    write_skill(tmp_path / "v1", "old")
    write_skill(tmp_path / "v2", "new")
    (tmp_path / "current").symlink_to("v1")
    kit = Kit.load("current")
    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("v2")
    kit.reload()
    assert list(kit.skills) == ["new"]


def test_a_failed_reload_is_tried_again(tmp_path):
    failures = []

    def embed(texts):
        if failures:
            raise failures.pop()
        return [[1.0, len(text)] for text in texts]

    kit = Kit.load(tmp_path, reload=True, semantic=embed)
    failures.append(OSError("down"))
    os.utime(write_skill(tmp_path / ".git", "tea"), (1000, 1000))
    (tmp_path / ".git" / "tea").rename(tmp_path / "tea")
    wait_for(lambda: "tea" in kit.skills)
    assert not failures
