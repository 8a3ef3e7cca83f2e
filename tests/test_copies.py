"""Frameworks deep-copy their agents, with whatever those hold."""

from copy import deepcopy

from support import SQL, write_skill

from promptkit import Kit, SkillTools


def test_a_copy_keeps_its_limits_and_follows_the_files(tmp_path):
    write_skill(tmp_path, "sql", SQL, "First.")
    write_skill(tmp_path, "staff")
    kit = Kit.load(tmp_path)
    view = kit.view(exclude="staff")
    copied, tools, library, prompt = deepcopy([view, SkillTools(view), view.skills, kit.build(SQL)])
    assert list(library) == list(copied.skills) == ["sql"] and "First." in prompt.text
    write_skill(tmp_path, "sql", SQL, "Second.")
    kit.reload()
    assert "Second." in copied.inject(SQL) and "Second." in tools.load_skill("sql")
