import pytest
from support import write, write_skill

from promptkit import ConfigError, Kit


def test_project_settings_apply_and_keywords_beat_them(tmp_path):
    write_skill(tmp_path / "app" / "prompts", "tea")
    settings = '\ufeff[tool.promptkit]\r\nskills = "prompts"\r\nBudget = 50\r\ntop-k = 1\r\n'
    write(tmp_path / "app" / "pyproject.toml", settings)
    assert list(Kit.discover("app").skills) == ["tea"]
    assert Kit.discover("app").build("x").budget == 50
    assert Kit.discover("app", budget=70).build("x").budget == 70


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("budgit = 1", 'Did you mean "budget"'),
        ("top_k = -1", "top_k must be"),
        ('reload = "yes"', "reload must be"),
        ("eagerness = 2", "from 0 to 1"),
        ("skills = 3", "folder"),
        ('cache = "/a\\u0000"', "NUL"),
        ('skills = "absent"', "does not exist"),
        ("skills = “x”", "straight quotes"),
    ],
)
def test_a_bad_setting_names_its_cause(tmp_path, line, message):
    write(tmp_path / "pyproject.toml", f"[tool.promptkit]\n{line}\n")
    with pytest.raises(ConfigError, match=message):
        Kit.discover()


def test_an_unknown_keyword_suggests_the_near_one():
    with pytest.raises(ConfigError, match='Did you mean "top_k"'):
        Kit.load(topk=1)


def test_the_library_never_falls_back_to_the_starter():
    kit = Kit.discover()
    assert (len(kit.skills), kit.build("review my pull request").text) == (0, "")


@pytest.mark.parametrize("options", [{"is_brief": True}, {"copies": "folder"}])
def test_the_hooks_short_cuts_are_no_settings(options):
    with pytest.raises(ConfigError, match="Unknown setting"):
        Kit.load(**options)
