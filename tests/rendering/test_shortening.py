"""What is left of a skill that does not fit, with one token for each word."""

import pytest

from promptkit import Agent, Kit, Skill


def count_words(text):
    return len(text.split())


def words(count, mark="word"):
    return " ".join([mark] * count)


def build(body, budget, query="", description="Covers it."):
    kit = Kit.load(Skill("guide", description, body), count_tokens=count_words)
    return kit.build(f"/guide {query}", budget=budget)


def pinned(budget, **bodies):
    kit = Kit.load([Skill(n, "Covers it.", b) for n, b in bodies.items()], count_tokens=count_words)
    agent = Agent("owner", "Owns things.", "You own things.", skills=list(bodies))
    return kit.build("hello", agent=agent, budget=budget)


def forms(prompt):
    return {reduction.name: reduction.form for reduction in prompt.reductions}


PARAGRAPHS = [words(40, f"para{n}") for n in range(20)]


def test_a_block_that_just_fits_is_whole():
    body = "\n\n".join(PARAGRAPHS)
    whole = build(body, 10_000)
    exact = build(body, whole.tokens)
    assert (exact.block, exact.reductions, exact.budget) == (whole.block, (), whole.tokens)
    assert forms(build(body, whole.tokens - 1)) == {"guide": "sections"}


def test_a_body_with_no_headings_fills_the_room_with_its_first_paragraphs():
    prompt = build("\n\n".join(PARAGRAPHS), 400)
    kept = [text for text in PARAGRAPHS if text in prompt.block]
    assert "\n\n".join(PARAGRAPHS[: len(kept)]) in prompt.block
    assert 300 < prompt.tokens <= 400


def test_a_long_opening_leaves_room_for_the_section_that_is_asked_for():
    section = f"## Kiln\n\n{words(100)}"
    prompt = build("\n\n".join([*PARAGRAPHS, section]), 400, "kiln")
    assert PARAGRAPHS[0] in prompt.block
    assert section in prompt.block
    assert prompt.reductions[0].omitted == ()


def test_an_opening_that_fits_keeps_its_layout():
    opening = "First.\n\n\n\nSecond."
    assert opening in build(f"{opening}\n\n## Long\n\n{words(500)}", 100).block


def test_a_subsection_comes_with_every_heading_above_it():
    body = f"Intro.\n\n## Pots\n\n{words(200)}\n\n### Firing\n\n{words(200)}\n\n#### Kiln\n\nHot."
    prompt = build(body, 100, "kiln")
    assert "Intro.\n\n## Pots\n\n### Firing\n\n#### Kiln\n\nHot." in prompt.block


def test_a_heading_does_not_come_without_anything_under_it():
    body = f"Intro.\n\n## Pots\n\n### Glaze\n\n{words(200)}\n\n## Kiln\n\nHot."
    prompt = build(body, 100, "kiln")
    assert "Intro.\n\n## Kiln\n\nHot." in prompt.block
    assert prompt.reductions[0].omitted == ("Pots", "Glaze")


def test_a_rare_word_of_the_query_outweighs_one_that_most_sections_repeat():
    common = [f"## Part {n}\n\n{words(10, 'clay')} {words(90)}" for n in range(8)]
    rare = f"## Part 8\n\nkiln {words(99)}"
    block = build("\n\n".join(["Intro.", *common, rare]), 180, "clay kiln").block
    assert (rare in block, "clay" in block) == (True, False)


def test_of_two_sections_the_one_that_says_more_of_the_query_is_kept():
    passing, thorough = (f"## Part\n\n{words(n, 'kiln')} {words(100 - n)}" for n in (1, 8))
    block = build(f"Intro.\n\n{passing}\n\n{thorough}", 180, "kiln").block
    assert (thorough in block, passing in block) == (True, False)


def test_a_skill_that_is_short_stays_whole_beside_a_pointer():
    prompt = pinned(100, long=words(500), short="SHORT-BODY")
    assert (forms(prompt), "SHORT-BODY" in prompt.block) == ({"long": "pointer"}, True)


def test_more_room_never_drops_a_skill_and_the_last_go_first():
    bodies = {name: words(500) for name in ("one", "two", "three", "four")}
    counts = []
    for budget in range(0, 120, 3):
        kept = [skill.name for skill in pinned(budget, **bodies).skills]
        assert kept == list(bodies)[: len(kept)]
        counts.append(len(kept))
    assert (counts, set(counts)) == (sorted(counts), {0, 1, 2, 3, 4})


@pytest.mark.parametrize(("budget", "form"), [(400, "sections"), (40, "pointer"), (1, "dropped")])
def test_a_reduction_says_what_the_whole_skill_needs(budget, form):
    body = "\n\n".join(PARAGRAPHS)
    prompt = build(body, budget)
    [reduction] = prompt.reductions
    assert (reduction.form, reduction.full_tokens) == (form, count_words(body))
    assert f"guide needs {count_words(body)} tokens" in prompt.explain()


def test_a_pointer_has_the_description_on_one_line():
    assert "Fires clay pots.\n" in build(words(500), 100, description="Fires\n clay  pots.").block


def test_a_pointer_cuts_a_long_description_between_words():
    block = build(words(500), 200, description=words(100, "earthenware")).block
    assert 3 < block.count("earthenware") < 100
    assert block.count("earthenware…") == 1
