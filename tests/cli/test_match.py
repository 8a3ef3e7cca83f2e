import json

import pytest
from support import SQL, starter_kit, write, write_skill


def test_render_writes_only_the_prompt_and_announces_the_starter(cli):
    ran = cli("render", "-", stdin="review my pull request for security problems")
    prompt = starter_kit().build("review my pull request for security problems")
    assert (ran.status, ran.out) == (0, prompt.text + "\n")
    assert "starter library" in ran.err
    assert prompt.agent.name == "reviewer"
    assert {skill.name for skill in prompt.skills} == {"code-review", "security-review"}


def test_render_with_nothing_fitting_keeps_the_system_prompt(cli):
    assert cli("render", "good morning!", "--system", "Be kind.").out == "Be kind.\n"


def test_flags_reach_the_kit(cli, tmp_path):
    write_skill(tmp_path / "one", "tea", keys="triggers: [blue moon]", body="word " * 500)
    write_skill(tmp_path / "two", "coffee", keys="triggers: [blue moon]", body="word " * 500)
    agents = json.dumps({"cook": {"description": "Cooks.", "prompt": "You cook."}})
    folders = ["--skills", "one", "--skills", "two", "--agents-json", agents, "--agent", "cook"]
    ran = cli("render", "blue moon", *folders, "--top-k", 1, "--budget", 200, "--json")
    result = json.loads(ran.out)
    assert (result["agent"], result["skills"], ran.err) == ("cook", ["tea"], "")
    assert result["reductions"][0]["form"] == "pointer"


def test_match_gives_scores_and_reasons(cli):
    table = cli("match", SQL, "--why", "database-migrations", "--details").out
    assert "Selected: sql-tuning" in table
    assert "sql-tuning ranks first" in table
    best = json.loads(cli("match", SQL, "--json").out)["matches"][0]
    assert best["selected"] and best["evidence"]


def test_list_and_show(cli):
    listed = json.loads(cli("list", "--json").out)
    assert (len(listed["skills"]), len(listed["agents"]), listed["diagnostics"]) == (10, 5, [])
    assert "tools: Read; Grep; Glob" in cli("show", "reviewer").out
    assert json.loads(cli("show", "sql-tuning", "--json").out)["skill"]["resources"]


def test_text_cannot_act_on_the_terminal(cli, tmp_path):
    header = 'name: "a\\e[2J"\ndescription: "kiln [red]x[/blue] \\e]0;t\\a \\x9b"'
    write(tmp_path / "skills" / "a" / "SKILL.md", f"---\n{header}\n---\n\x1b[31m")
    for arguments in (["list"], ["list", "--json"], ["show", "a\x1b[2J"], ["match", "kiln"]):
        ran = cli(*arguments)
        assert ran.status == 0
        assert not set(ran.out + ran.err) & set("\x1b\x07\x9b")
    assert "[red]x[/blue]" in cli("list").out


def test_a_broken_skill_is_reported_not_replaced_by_the_starter(cli, tmp_path):
    write(tmp_path / "skills" / "a" / "SKILL.md", "---\nname: a\n---\n")
    assert cli("list").err.startswith("skills/a/SKILL.md:1: error: no description.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "sql-tunning"], 'Did you mean "sql-tuning"'),
        (["render", "x", "--agent", "reviwer"], 'Did you mean "reviewer"'),
        (["match", "x", "--why", "debuging"], 'Did you mean "debugging"'),
        (["render", "x", "--skills", "absent"], "does not exist"),
        (["render", "x", "--top-k", "many"], "--top-k"),
        (["render", "x", "--agents-json", "{oops"], "--agents-json"),
        (["render", "x", "--agents-json", '{"a": {}}'], "description"),
        (["render"], "QUERY"),
        (["rendr"], 'Did you mean "render"'),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, message):
    ran = cli(*arguments)
    [line] = [line for line in ran.err.splitlines() if "starter library" not in line]
    assert (ran.status != 0, ran.out) == (True, "")
    assert message in line


def test_match_gives_no_likelihood_for_a_skill_that_is_always_sent(cli):
    row = cli("match", SQL, "--always", "database-migrations").out.splitlines()[3]
    assert row.split()[:3] == ["✓", "database-migrations", "always"]
