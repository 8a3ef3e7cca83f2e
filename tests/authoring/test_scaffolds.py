import pytest
from support import write

from promptkit import Kit


def test_the_starter_passes_strict_lint_and_its_own_cases(cli):
    assert cli("init").status == 0
    linted, evaluated = cli("lint", "--strict"), cli("eval")
    assert (linted.status, linted.out) == (0, "")
    assert evaluated.status == 0, evaluated.out


def test_init_overwrites_nothing(cli, tmp_path):
    mine = write(tmp_path / "skills/debugging/SKILL.md", "mine")
    assert "skipped skills/debugging" in cli("init").out
    assert (mine.read_text(), list(mine.parent.iterdir())) == ("mine", [mine])


@pytest.mark.parametrize("kind", ["skill", "agent"])
def test_new_files_are_clean_and_go_where_the_project_keeps_them(cli, tmp_path, kind):
    (tmp_path / ".claude" / f"{kind}s").mkdir(parents=True)
    assert cli("new", kind, "fire-kiln").out.startswith(f"created .claude/{kind}s/fire-kiln")
    assert "fire-kiln" in getattr(Kit.discover(), f"{kind}s")
    assert cli("lint", "--strict", "--spec").status == 0
    assert "exists already" in cli("new", kind, "fire-kiln").err
    assert 'Try "my-kiln"' in cli("new", kind, "../My Kiln").err


def test_init_shadows_none_of_the_projects_own(cli, tmp_path):
    write(tmp_path / ".claude/agents/reviewer.md", "---\ndescription: Mine.\n---\n")
    cli("init")
    assert Kit.discover().agents["reviewer"].description == "Mine."
