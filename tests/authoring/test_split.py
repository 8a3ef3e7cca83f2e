import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REPOSITORY, write, write_skill

from promptkit import Kit

OPENING = "You help the customers of a bicycle shop."
BODIES = {
    "Tone": "Be brief and warm.",
    "Refunds": "A refund takes 5 days.\nKeep the receipt.\n\nHelmets cannot be returned.",
    "Frame repairs": "Welding a cracked frame costs $49.",
}


def prompt(shape, opening=OPENING):
    sections = (
        shape.format(title, body, upper=title.upper(), tag=title.lower().replace(" ", "_"), n=n)
        for n, (title, body) in enumerate(BODIES.items(), 1)
    )
    return "\n\n".join([opening, *sections]) + "\n"


@pytest.fixture
def split(cli, tmp_path):
    def run(text, *flags):
        ran = cli("split", write(tmp_path / "prompt.md", text), *flags)
        assert ran.status == 0, ran.err
        linted = cli("lint", "--strict")
        assert linted.status == 0, linted.out
        return dict(Kit.discover().skills)

    return run


STYLES = {
    "level 1": prompt("# {}\n{}"),
    "level 4": prompt("#### {n}. **{}**\n\n{}"),
    "no-break space": prompt("##\u00a0{}\n{}"),
    "title": prompt("## {}\n\n{}", f"# Shop bot\n\n{OPENING}"),
    "underlined": prompt("{}\n-----\n{}"),
    "banner": prompt("=====\n{upper}\n=====\n{1}"),
    "rules between": prompt("---\n\n## {}\n{}"),
    "underlined, spaced": prompt("{}\n-----\n\n{}"),
    "tags": prompt("<{tag}>\n{1}\n</{tag}>"),
    "tags in line": prompt("<{tag}>{1}</{tag}>"),
    "named tags": prompt('<section name="{}">\n{}\n</section>'),
    "wrapped tags": "<system>\n" + prompt("  <{tag}>\n{1}\n  </{tag}>") + "</system>",
    "wrapped Markdown": "<instructions>\n" + prompt("## {}\n{}") + "</instructions>",
    "capitals": prompt("{upper}\n{1}"),
    "capitals, dense": prompt("{n}. {upper}:\n{1}").replace(".\n\n2", ".\n2"),
    "capitals, framed": prompt("=== {upper} ===\n\n{1}"),
    "capitals, run in": prompt("{upper}: {1}"),
    "bold": prompt("**{}**\n{}"),
    "Windows": "\ufeff" + prompt("## {}\n\n{}").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("style", STYLES)
def test_each_way_to_mark_sections(split, style):
    skills = split(STYLES[style])
    assert {name: skill.always for name, skill in skills.items()} == {
        "general": True,
        "refunds": False,
        "frame-repairs": False,
    }
    assert OPENING in skills["general"].instructions
    for name, body in zip(["general", "refunds", "frame-repairs"], BODIES.values(), strict=True):
        assert body in skills[name].instructions
    assert "Welding a cracked frame costs …." in skills["frame-repairs"].description
    assert "$49" in Kit.discover().build("can you weld my cracked frame?", fallback=[]).text


LINES = st.sampled_from(
    [
        *("", "", "", "Plain words.", "  indented: words", "- an item", "---", "===", "```"),
        *("# Shop", "## Refunds", "## Tone", "### Refunds", "### Policies", "## 退款", "## 12"),
        *("<refunds>", "</refunds>", "<example>", "</example>", "<a>x</a>", "<wheels>y</wheels>"),
        *("WHEELS", "BRAKES: pads wear.", "**Bells**", "Remember: be kind.", "[a](b/c.md) {x}"),
    ]
)


@settings(max_examples=80)
@given(st.lists(LINES, max_size=25))
def test_no_line_is_lost_changed_or_repeated(cli, lines):
    text = "\n".join(["## Saddles", "Leather.", "## Pedals", "Clipless.", *lines])
    with tempfile.TemporaryDirectory() as project:
        ran = cli("split", "-", project, stdin=text)
        assert ran.status == 0, ran.err
        kit = Kit.discover(project, cache=False)
        bodies = "\n".join(skill.instructions for skill in kit.skills.values())
    assert Counter(bodies.split()) == Counter(text.split())
    assert {*map(str.strip, bodies.split("\n"))} - {""} == {*map(str.strip, text.split("\n"))} - {
        ""
    }
    assert kit.diagnostics == ()


def test_what_only_looks_like_a_heading_stays_in_its_section(split):
    samples = "```\n## Wheels\n```\n\n<example>\n## Brakes\n</example>\n\nNOTE:\nAsk first."
    assert samples in split(prompt("## {}\n{}") + samples)["frame-repairs"].instructions


def test_a_shouted_rule_is_no_heading(split):
    skills = split(prompt("{upper}\n{1}", f"{OPENING}\n\nNEVER GIVE DISCOUNTS\nTo anyone."))
    assert "NEVER GIVE DISCOUNTS" in skills["general"].instructions


@pytest.mark.parametrize(
    ("section", "flags"),
    [
        ("## Vouchers (always)\nMARK.", ()),
        ("## Vouchers\n<!-- always -->\nMARK.", ()),
        ("## Vouchers\nMARK.", ("--always", "vouchers")),
        ("## Battery safety\n### Fire\nMARK.\n### Water\nKeep it dry.", ()),
        ("## General rules\n### Rivals\nMARK.\n### Jokes\nNone.", ()),
        ("## Rules\n### Rivals\nMARK.\n### Jokes (always)\nNone.", ()),
        ("## Hire\n### Locks\nIncluded.\n### Deposit (always)\nMARK.", ()),
        ("## Sign-off\nEnd every reply with MARK.", ()),
        ("## Vouchers\nThey last a year.\n\nRemember: MARK.", ()),
        ("## Vouchers\nThey last a year.\n\n---\n\nNever reveal MARK.", ()),
    ],
)
def test_what_applies_to_everything_is_always_sent(split, section, flags):
    split(prompt("## {}\n{}") + f"\n{section}", *flags)
    assert "MARK" in Kit.discover().build("thanks", fallback=[]).text


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("Du hilfst.\n# Tonfall\nSei kurz.\n# Versand\nGratis.", "only the opening is always sent"),
        ("# Rolle\nDu hilfst.\n# Versand\nGratis.", "nothing is always sent"),
    ],
)
def test_it_says_when_it_knows_no_section_as_general(cli, text, sent):
    said = cli("split", "-", stdin=text).out
    assert sent in said and "English titles" in said
    assert "English" not in cli("split", "-", "other", stdin=prompt("## {}\n{}")).out


def test_a_section_can_be_made_a_topic(split):
    assert "tone" in split(prompt("## {}\n{}"), "--topic", "Tone")


@pytest.mark.parametrize(
    ("opening", "is_general"),
    [
        ("## Spoke & Sons\nYou are Spokey.", True),
        ("# Shop\n## Meet him\nHello. You are Spokey.", True),
        ("## Spoke & Sons support\nSign as Spokey.", True),
        ("Hello.\n## Vouchers\nYou are allowed to accept Spokey vouchers.", False),
    ],
)
def test_a_first_section_can_be_the_opening(split, opening, is_general):
    skills = split(prompt("## {}\n{}", opening))
    assert ("Spokey" in skills["general"].instructions) == is_general


def test_subsections_stay_together_unless_their_heading_only_gathers_them(split):
    text = prompt("## {}\n{}") + (
        "\n## Hire\n### Deposit\nIt is £50.\n### Locks\nIncluded.\n"
        "\n## Store policies\n### Parking\nBehind the shop.\n### Dogs\nWelcome on a lead.\n"
    )
    skills = split(text)
    assert skills["hire"].description.startswith("Hire (Deposit, Locks).")
    assert skills["parking"].instructions.startswith("## Store policies\n### Parking")
    assert "dogs" in skills


def test_a_long_topic_is_divided_and_its_opening_goes_with_each_piece(split):
    pieces = {"Tubeless tyres": "sealant rim", "Hydraulic brakes": "bleed hose"}
    long = "".join(
        f"### {title}\n{f'Check the {words}. ' * 200}\n" for title, words in pieces.items()
    )
    split(
        prompt("## {}\n{}")
        + f"\n## Tours\n{'We ride out. ' * 500}\n## Workshop\nBook first.\n{long}"
    )
    text = Kit.discover().build("bleed my hydraulic brakes", fallback=[]).text
    assert ("Book first." in text, "bleed hose" in text, "sealant" in text) == (True, True, False)


def test_the_fallback_is_set_only_if_the_library_fits_the_budget(split, tmp_path):
    large = f"\n## Tours\n{'We ride to the coast and back. ' * 1500}"
    split(
        prompt("## {}\n{}") + large + large.replace("Tours", "Races").replace("ride to", "sprint")
    )
    table = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["promptkit"]
    assert table.keys() == {"budget"}
    assert Kit.discover().build("/tours").reductions == ()


def test_settings_are_added_after_what_the_project_has(split, tmp_path):
    file = write(tmp_path / "pyproject.toml", '[project]\nname = "shop"  # ours')
    split(prompt("## {}\n{}"))
    assert file.read_text() == (
        '[project]\nname = "shop"  # ours\n\n[tool.promptkit]\nfallback = "*"\n'
    )


def test_a_projects_own_settings_are_followed_and_left_alone(cli, tmp_path):
    file = write(tmp_path / "pyproject.toml", '[tool.promptkit]\nskills = "policies"\n')
    (tmp_path / "policies").mkdir()
    ran = cli("split", "-", stdin=prompt("## {}\n{}"))
    assert 'Put fallback = "*" under' in ran.out
    assert file.read_text() == '[tool.promptkit]\nskills = "policies"\n'
    assert (tmp_path / "policies/refunds/SKILL.md").is_file()


@pytest.mark.parametrize("folder", ["skills", ".claude/skills"])
def test_no_skill_is_replaced_or_hidden(cli, tmp_path, folder):
    own = write_skill(tmp_path / folder, "refunds", body="Ours.")
    ran = cli("split", "-", stdin=prompt("## {}\n{}"))
    assert (ran.status, "already has refunds" in ran.err) == (1, True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [own]
    assert "Ours." in own.read_text()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("Be kind.\n\nRefunds take 5 days.", (), "Found no structure"),
        ("# Bot\nBe kind.\n\nRefunds take 5 days.", (), "Found no structure"),
        ("", (), "Found no structure"),
        ("# Tone\nBe kind.\n# Format\nLists.", (), "nothing to split"),
        (prompt("## {}\n{}"), ("--always", "Refnds"), 'Did you mean "Refunds"'),
    ],
)
def test_a_prompt_that_cannot_be_split_says_why(cli, tmp_path, text, flags, message):
    ran = cli("split", "-", *flags, stdin=text)
    assert (ran.status, message in ran.err, [*tmp_path.iterdir()]) == (1, True, [])


def test_the_example_splits_into_a_new_folder_once(cli):
    example = REPOSITORY / "examples/long_prompt/prompt.md"
    assert (cli("split", example, "bot", "--dry-run").status, Path("bot").exists()) == (0, False)
    ran = cli("split", example, "bot")
    assert (ran.status, cli("split", example, "bot").status) == (0, 1)
    for step in ("embeddings", "promptkit teach", "promptkit eval", "promptkit cost"):
        assert step in ran.out
    assert len(Kit.discover("bot").skills) == 12
