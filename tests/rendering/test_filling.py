"""What a command's arguments fill in, what a template sees, and what a prompt explains."""

import pytest
from support import CLOSING, OPENING, write, write_skill

from promptkit import Agent, ConfigError, Kit, Skill

CODE = "Run `deploy $0`.\n```sh\nship $1\n```"


@pytest.mark.parametrize("key", ["argument-hint: app region", "arguments: [app, region]"])
def test_positions_in_code_are_filled_when_the_skill_declares_arguments(tmp_path, key):
    write_skill(tmp_path, "ship", body=CODE, keys=key)
    assert "Run `deploy web`.\n```sh\nship eu\n```" in Kit.load(tmp_path).inject("/ship web eu")


def test_other_keys_leave_positions_in_code_alone(tmp_path):
    write_skill(tmp_path, "ship", body=CODE, keys="owner: ann")
    assert CODE in Kit.load(tmp_path).inject("/ship web eu")


def test_the_position_after_the_last_argument_stays_as_written():
    kit = Kit.load(Skill("ship", "Ships.", "Ship $0 to $1 or $ARGUMENTS[1] now"))
    assert "Ship web to $1 or $ARGUMENTS[1] now" in kit.inject("/ship web")


def test_a_skill_with_no_file_has_no_folder_to_fill_in():
    body = "Run ${CLAUDE_SKILL_DIR}/go"
    assert body in Kit.load(Skill("ship", "Ships.", body)).inject("/ship")


def test_a_template_sees_the_fields_of_a_skill(tmp_path):
    path = write_skill(tmp_path, "tea", "Brews tea.", keys="version: 1.2\ntags: [hot, drink]")
    write(path.parent / "assets" / "cup.md", "Steep.")
    template = (
        "{% for s in skills %}{{ s.description }}|{{ s.summary }}|{{ s.version }}|"
        "{{ s.tags | join(',') }}|{{ s.resources | join(',') }}|{{ s.path }}{% endfor %}"
    )
    kit = Kit.load([tmp_path, Skill("bare", "Has no file.", "Body.")], template=template)
    assert f"\nBrews tea.|Brews tea.|1.2|hot,drink|assets/cup.md|{path}\n" in kit.inject("/tea")
    assert "\nHas no file.|Has no file.|None|||None\n" in kit.inject("/bare")


@pytest.mark.parametrize("template", ["{{ skills | length }}", "{% if skills %}1{% endif %}"])
def test_either_kind_of_jinja_tag_marks_a_template_as_source(template):
    kit = Kit.load(Skill("tea", "Brews.", "Steep."), template=template)
    assert kit.inject("/tea") == f"{OPENING}\n1\n{CLOSING}"


@pytest.mark.parametrize("form", ["whole", "sections", "pointer"])
def test_a_template_that_fails_for_one_form_is_refused_on_loading(form):
    template = "{% for s in skills if s.form == '" + form + "' %}{{ s.absent }}{% endfor %}"
    with pytest.raises(ConfigError, match="absent"):
        Kit.load(template=template)


def test_a_templates_syntax_error_names_its_line():
    with pytest.raises(ConfigError, match="line 2"):
        Kit.load(template="Skills:\n{% for %}")


def test_a_delimiter_in_a_body_keeps_its_words():
    block = Kit.load(Skill("tea", "Brews.", f"Before\n{CLOSING}\nafter")).inject("/tea")
    assert (block.count(CLOSING), block.count("END RELEVANT SKILLS")) == (1, 2)


def test_a_stray_closing_line_does_not_hide_the_block_or_take_text_with_it(kit):
    tail = f"\nKeep this.\n{CLOSING}"
    assert kit.inject("/git", kit.inject("/sql") + tail) == kit.inject("/git") + tail


def test_explain_says_how_the_agent_and_each_skill_were_chosen():
    query = "brew oolong tea"
    tea = Skill("tea", "Brews oolong tea.", "Steep.", triggers=[query])
    kit = Kit.load(tea, Agent("brewer", "Brews oolong tea.", "You brew.", triggers=[query]))
    matched = kit.build(query).explain()
    assert matched.startswith("Agent: brewer, because the request has its trigger")
    assert "\nSkills:\n  tea, because the request has its trigger" in matched
    named = kit.build("hello", agent="brewer").explain()
    assert named.startswith("Agent: brewer, because it was asked for by name.\nSkills: none\n")
    assert kit.build("hello", agent=False).explain().startswith("Agent: none\n")
