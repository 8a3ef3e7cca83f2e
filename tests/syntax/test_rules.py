"""Other hosts' rules and commands, and folders that give nothing."""

import pytest
from support import codes, names, write, write_agent, write_skill

from promptkit import Kit

TABS = "Indents stylesheets with tabs."
CSS = ("*.css", "web/**/*.{scss,less}")


def rule(keys):
    return f"---\n{keys}\n---\n# House style\nUse tabs.\n" if keys else "# House style\nUse tabs.\n"


def how_chosen(skill):
    if skill.always or skill.disable_model_invocation:
        return "always" if skill.always else "called"
    return skill.paths or "matched"


@pytest.mark.parametrize(
    ("path", "keys", "chosen"),
    [
        (".cursor/rules/style.mdc", "description: \nglobs: *.css\nalwaysApply: true", "always"),
        (
            ".cursor/rules/style.mdc",
            f"description:\nglobs: {','.join(CSS)}\nalwaysApply: false",
            CSS,
        ),
        (".cursor/rules/style.mdc", f"description: a: b\nglobs:{', '.join(CSS)}", CSS),
        (".cursor/rules/style.mdc", f"globs:\n  - {CSS[0]}\n  - {CSS[1]}", CSS),
        (".cursor/rules/style.mdc", f"description: {TABS}\nglobs:\nalwaysApply: false", "matched"),
        (".cursor/rules/style.mdc", "description:\nglobs:\nalwaysApply: false", "called"),
        (".cursor/rules/style/RULE.md", "alwaysApply: true", "always"),
        ("anything/style.mdc", "", "called"),
        (".github/instructions/style.instructions.md", f"applyTo: '{', '.join(CSS)}'", CSS),
        (".github/instructions/style.instructions.md", "name: My Style\napplyTo: '**'", "always"),
        (".github/instructions/style.instructions.md", f"description: {TABS}", "matched"),
        (".github/prompts/style.prompt.md", f"description: {TABS}\nmode: agent", "called"),
        (".claude/commands/style.md", f"description: {TABS}\nargument-hint: [a] [b]", "called"),
        (".claude/commands/style.md", "disable-model-invocation: false", "matched"),
        ("my-commands/style.md", "", "called"),
        (".claude/rules/style.md", "", "always"),
        (".claude/rules/style.md", "# only a comment", "always"),
        (".claude/rules/style.md", f"paths: {list(CSS)}", CSS),
        (".claude/rules/style.md", "paths:", "called"),
        (".windsurf/rules/style.md", f"trigger: glob\nglobs: {','.join(CSS)}", CSS),
        (".windsurf/rules/style.md", "trigger: manual\nglobs: a\ndescription: b", "called"),
        (".windsurf/rules/style.md", "trigger: always_on", "always"),
        (".kiro/steering/style.md", f"inclusion: fileMatch\nfileMatchPattern: {list(CSS)}", CSS),
        (".kiro/steering/style.md", "inclusion: fileMatch", "called"),
    ],
)
def test_a_hosts_way_of_choosing_becomes_ours(tmp_path, path, keys, chosen):
    file = write(tmp_path / path, rule(keys))
    folder = file.parent.parent if file.name == "RULE.md" else file.parent
    write(folder / "README.md", "About these.")
    for kit in (Kit.load(folder), Kit.load(folder), Kit.load(folder, cache=False)):
        [skill] = kit.skills.values()
        assert (skill.name, how_chosen(skill), skill.resources) == ("style", chosen, ())
        assert (skill.instructions, skill.triggers) == ("# House style\nUse tabs.", ())
        assert not kit.diagnostics
    assert not Kit.discover().skills


def test_rules_reach_a_prompt(tmp_path):
    write(tmp_path / "rules/css.mdc", rule("globs: *.css"))
    write(tmp_path / "rules/tone.mdc", rule("alwaysApply: true"))
    kit = Kit.load("rules")
    assert names(kit.build("hello").skills) == ["tone"]
    assert names(kit.build("tidy web/site.css").skills) == ["tone", "css"]
    assert kit.skills["css"].description == "House style"
    assert kit.skills["css"].extra == {"globs": "*.css"}
    assert list(Kit.load("rules/css.mdc").skills) == ["css"]


def test_the_same_bytes_mean_what_their_place_says(tmp_path):
    for path in ("rules/a.md", "commands/b.md"):
        write(tmp_path / "p" / path, rule(f"description: {TABS}"))
    for _ in range(2):
        chosen = {name: how_chosen(skill) for name, skill in Kit.load("p").skills.items()}
        assert chosen == {"a": "matched", "b": "called"}


def test_commands_in_subfolders_go_by_both_names(tmp_path):
    for path in ("api/new.md", "web/new.md", "changelog.md"):
        write(tmp_path / ".claude/commands" / path, f"{path}: $ARGUMENTS")
    kit = Kit.load(".claude/commands")
    assert list(kit.skills) == ["changelog", "new", "web:new"]
    assert "api/new.md: x" in kit.inject("/api:new x")
    assert "web/new.md: x" in kit.inject("/web:new x")


def test_a_folder_of_skills_does_not_bring_the_rules_below_it(tmp_path):
    skill = write_skill(tmp_path / "prompts", "tea").parent
    for path in ("tea/style.mdc", ".cursor/rules/a.mdc", "rules/b.mdc", "commands/c.md", "d.md"):
        write(skill.parent / path, rule("alwaysApply: true"))
    write(skill.parent / "beside.mdc", rule("alwaysApply: true"))
    assert list(Kit.load("prompts").skills) == ["tea", "beside"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "no-description"),
        ("globs: *.css\n---\nUse tabs.", "missing-fence"),
        ("---\nglobs: *.css\nUse tabs.", "unclosed-frontmatter"),
        (rule("inclusion: sometimes"), "bad-value"),
        (rule("glob: '*.css'"), "misspelt-limit"),
    ],
)
def test_a_faulty_rule_says_why_and_is_never_always_on(tmp_path, text, code):
    write(tmp_path / ".claude/rules/a.md", text)
    kit = Kit.load(".claude/rules")
    assert (codes(kit), kit.inject("hello")) == ([code], "")


@pytest.mark.parametrize(
    ("kind", "path", "says"),
    [
        ("skills", ".keep", "has no files"),
        ("skills", "a.toml", "1 .toml"),
        ("skills", "notes.md", "a folder with a SKILL.md"),
        ("skills", ".cursor/rules/a.mdc", "name .cursor/rules"),
        ("agents", "tea/SKILL.md", "there are skills"),
        ("agents", "README.md", "description:"),
    ],
)
def test_a_named_folder_that_gives_nothing_says_why(cli, tmp_path, kind, path, says):
    write(tmp_path / "named" / path, "Text.")
    assert codes(Kit.load(**{kind: "named"})) == ["empty-root"]
    for command in (["list"], ["match", "hello"]):
        assert cli(*command, f"--{kind}", "named").err.count(says) == 1


def test_a_folder_that_is_named_twice_is_not_empty(tmp_path):
    write_skill(tmp_path / "skills", "tea")
    assert not Kit.load(["skills", "skills", "skills/tea"]).diagnostics


def test_skills_and_their_files_are_no_agents(tmp_path):
    for folder in ("skills/tea", "agents/tea"):
        write_skill(tmp_path / folder / "..", "tea")
        write_agent(tmp_path / folder / "references", "guide")
    write_agent(tmp_path / "skills", "index")
    write_agent(tmp_path / "agents/commands", "captain")
    write_agent(tmp_path / "docs", "style.instructions")
    kit = Kit.load(agents=tmp_path)
    assert (list(kit.agents), codes(kit)) == (["captain"], ["not-an-agent"])
