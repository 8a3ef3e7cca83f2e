"""What part of a message is the request, and how many subjects it has."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import names

from promptkit import Kit, Skill
from promptkit.matching.clauses import may_have_clauses, split_clauses, without_declined
from promptkit.matching.envelopes import without_host_text
from promptkit.matching.query import read_query
from promptkit.matching.text import words

KILN = "program the kiln for a stoneware glaze firing"
BREAD = "feed my sourdough starter before baking loaves"
BIKE = "adjust the derailleur and replace the bicycle chain"
FILLER = "We have all been waiting on this for quite a while now and would like to hear back. "


@pytest.fixture(scope="module")
def skills():
    library = [
        Skill("kiln", "Program a kiln for stoneware glaze firing.", "Ramp.", triggers=["cone ten"]),
        Skill("bread", "Feed a sourdough starter and bake loaves.", "Fold."),
        Skill("bike", "Adjust a derailleur or replace a bicycle chain.", "Shift."),
        Skill("taxes", "File an income tax return and claim deductions.", "Add."),
        Skill("roses", "Prune roses and treat them for aphids.", "Cut."),
    ]
    return Kit.load(library, cache=False).skills


def selected(skills, query, **options):
    return set(names(skills.select(query, **options)))


@pytest.mark.parametrize("joint", [". ", "? Also, ", " and ", "\n"])
def test_a_weak_second_subject_gets_its_skill(skills, joint):
    assert selected(skills, f"{KILN} at cone ten, slowly{joint}prune roses") == {"kiln", "roses"}


def test_three_subjects_get_three_skills_within_top_k(skills):
    request = f"{KILN}. {BREAD}. {BIKE}."
    assert selected(skills, request) == {"kiln", "bread", "bike"}
    assert len(selected(skills, request, top_k=2)) == 2


def test_a_filter_holds_for_every_subject(skills):
    assert selected(skills, f"{KILN}. {BREAD}.", exclude="bread") == {"kiln"}
    assert selected(skills, f"Hi,\n\n{FILLER * 40}{BREAD}. {FILLER * 40}", only="kiln") == set()


def test_a_sentence_that_is_said_twice_is_one_subject(skills):
    assert "kiln" in selected(skills, f"{KILN} near roses. " * 2)


def test_a_second_sentence_about_nothing_adds_nothing(skills):
    assert selected(skills, f"{KILN}. My sister returns on Friday.") == {"kiln"}


@pytest.mark.parametrize(("before", "after"), [(0, 40), (40, 0), (40, 40)])
@pytest.mark.parametrize("opening", ["Dear team,\n\n", "I have a problem.\n\n", ""])
def test_a_long_letter_keeps_its_subject(skills, opening, before, after):
    letter = f"{opening}{FILLER * before}Please {BIKE}. {FILLER * after}\n\nThanks!"
    assert selected(skills, letter) == {"bike"}


def test_a_question_about_a_long_text_is_not_about_its_subjects():
    article = f"{FILLER * 30}Then we fired it to cone ten. {FILLER * 30}"
    query = read_query(f"Translate this into Welsh:\n\n{article}")
    assert query.ask == query.letter == "Translate this into Welsh:"
    assert "cone ten" in query.pasted


@pytest.mark.parametrize(
    "diff",
    [
        "diff --git a/n b/n\nindex 1a..2b 100644\n--- a/n\n+++ b/n\n@@ -1 +1 @@\n-old\n+cone ten",
        "--- n.txt\n+++ n.txt\n@@ -1,2 +1,2 @@\n keep\n\n+fire to cone ten",
        "@@ -1 +1 @@\r\n+fire to cone ten\r\n",
    ],
)
def test_an_unfenced_diff_is_a_paste(skills, diff):
    assert selected(skills, f"{diff}\n\nPlease {BIKE}") == {"bike"}


@pytest.mark.parametrize(
    "refusal",
    [
        "Don't fire to cone ten, just {}",
        "Do not use the kiln skill. Please {}",
        "I don’t need a glaze firing. Can you {}?",
        "No cone ten, only {}",
        "This isn't about the kiln: {}",
        "Rather than a glaze firing, {}",
        "Skip the kiln firing and {}",
        "{}, not the kiln firing",
        "{} without using the kiln",
        "No hagas el cone ten, solo {}",
        "Bitte kein cone ten, nur {}",
        "Не надо cone ten, просто {}",
        "cone ten は不要です。{}",
    ],
)
def test_a_declined_subject_is_not_selected(skills, refusal):
    assert selected(skills, refusal.format(BIKE)) == {"bike"}


@pytest.mark.parametrize(
    "request_",
    [
        "Don't forget to fire to cone ten",
        "I don't know how to reach cone ten, help",
        "The kiln doesn't reach cone ten, just stalls",
        "Don't fire my pots to cone ten",
        "No heat in the kiln, it stalls before cone ten",
        "I don't want my glaze firing anymore, what now?",
    ],
)
def test_a_complaint_or_a_reminder_declines_nothing(request_):
    assert without_declined(request_) == request_


@pytest.mark.parametrize(
    "wrapper",
    [
        "<system-reminder>\nWe fire to cone ten.\n</system-reminder>",
        "<environment_context>\n<cwd>/cone ten</cwd>\n</environment_context>",
        "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nFire to cone ten.\n</INSTRUCTIONS>",
        "<skill>\n<name>kiln</name>\ncone ten\n</skill>",
    ],
)
def test_a_hosts_text_is_not_the_request(skills, wrapper):
    assert selected(skills, f"{wrapper}\nhello") == set()
    assert selected(skills, f"{wrapper}\n{BIKE}\n{wrapper}") == {"bike"}


@pytest.mark.parametrize("text", ["<system-reminder> cone ten", "<INSTRUCTIONS>a</INSTRUCTIONS>"])
def test_a_persons_own_tags_are_text(text):
    assert without_host_text(text) == text


def test_one_word_triggers_do_not_take_the_place_of_a_better_fit():
    library = [
        Skill("glazes", "Mix a celadon glaze for stoneware bowls.", "Mix.", triggers=["celadon"]),
        Skill("recipes", "Celadon glaze recipes for stoneware bowls.", "Weigh."),
        Skill("shop", "Sell what you make.", "Price.", triggers=["stoneware"]),
        Skill("museum", "Plan a visit.", "Walk.", triggers=["stoneware"]),
    ]
    skills = Kit.load(library, cache=False).skills
    assert selected(skills, "a celadon glaze for stoneware bowls") >= {"glazes", "recipes"}


def test_a_specific_trigger_takes_a_place_within_top_k(skills):
    assert "kiln" in selected(skills, f"{BREAD}. {BIKE}. cone ten", top_k=2)


def test_pieces_of_words_find_an_example():
    library = [
        Skill("on", "Switches.", "Do.", examples=["turn the lamp on", "lights on please"]),
        Skill("off", "Switches.", "Do.", examples=["turn the lamp off", "lights off please"]),
        Skill("refund", "Money.", "Do.", examples=["Rückerstattung beantragen"]),
    ]
    skills = Kit.load(library, cache=False).skills
    for request, name in [
        ("turn the fan off", "off"),
        ("turn the fan on", "on"),
        ("Erstattungsantrag", "refund"),
    ]:
        best = skills.rank(request)[0]
        assert best.name == name
        assert sum(part.score for part in best.evidence) == pytest.approx(best.score, rel=1e-4)


PIECES = [
    KILN,
    BREAD,
    "don't ",
    ". ",
    ", ",
    "\n",
    " and ",
    "<skill>",
    "</skill>",
    "@@ -1 +1 @@",
    "+",
]


@given(st.lists(st.sampled_from([*PIECES, FILLER * 30]) | st.text(max_size=5)).map("".join))
def test_any_message_gives_a_short_ask_and_at_most_top_k_skills(skills, text):
    assert len(read_query(text).ask) <= 2001
    chosen = names(skills.select(text, top_k=2, exclude="bread"))
    assert len(set(chosen)) == len(chosen) <= 2
    assert "bread" not in chosen


REFUSALS = """do not|don't|dont|don’t|no|not|no need to|there is no need for|
never mind the|forget about|
i'm not|it isn't|this is not|asking for|interested in|about|a|the|for|looking for|rather than|
instead of|leave|out|skip|but|but not|without|using|just|only|thanks|and|please|want|,|.|tests"""


@given(st.lists(st.sampled_from(REFUSALS.replace("\n", "").split("|")), max_size=7))
@settings(max_examples=1500)
def test_the_quick_look_for_a_negation_misses_no_refusal(pieces):
    ask = " ".join([*pieces, "sql"]).replace(" ,", ",").replace(" .", ".")
    with mock.patch("promptkit.matching.clauses._has_negation", return_value=True):
        thorough = without_declined(ask)
    assert read_query(ask).ask == thorough


@given(st.lists(st.sampled_from(["a b", "and", "as well as", "e", *".?;\n\")'\t ,"]), max_size=8))
@settings(max_examples=1000)
def test_the_quick_look_for_clauses_misses_none(pieces):
    for ask in ("".join(pieces), " ".join(pieces)):
        assert may_have_clauses(ask, words(ask)) or not split_clauses(ask)
