"""What each part of the score does for a user, by margins that a refit should not close."""

import pytest
import yaml
from support import REPOSITORY, SQL, names, three_skills

from promptkit import Kit, Skill

OFFICE = {
    "expenses": "Submit an expense claim with receipts for the team budget.",
    "leave": "Book annual leave in the team calendar.",
    "hiring": "Schedule interviews with candidates who would join the team.",
    "onboarding": "Introduce a new colleague to the team and order their laptop.",
    "meetings": "Reserve a conference room and send the team an agenda.",
    "travel": "Arrange flights and hotels for a team offsite.",
    "training": "Enrol the team in courses and workshops.",
    "payroll": "Explain payslips, overtime and bonuses to the team.",
    "parking": "Apply for a permit for the staff garage.",
    "printing": "Clear a paper jam or replace the toner in a printer.",
}


def library(*skills):
    return Kit.load(list(skills), cache=False).skills


def office(**triggers):
    return [Skill(name, text, triggers=triggers.get(name, ())) for name, text in OFFICE.items()]


def scores(skills, query):
    ranked = {match.name: match.score for match in skills.rank(query, len(skills))}
    return dict.fromkeys(skills, 0.0) | ranked


def test_a_rare_word_counts_for_more_than_one_that_most_skills_have():
    found = scores(library(*office()), "team garage")
    assert found.pop("parking") > 2 * max(found.values())


def test_one_rare_word_beats_two_that_most_skills_have():
    topics = ["refunds", "invoices", "delivery", "discounts", "warranty", "exchanges", "payments"]
    skills = library(
        *(Skill(topic, f"Advise a customer of the shop on {topic}.") for topic in topics),
        Skill("safety", "Announce the recall of a dangerous product."),
    )
    assert names(skills.rank("our shop has a recall, and a customer is asking", 1)) == ["safety"]


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("convert this CSV to JSON", "importer", "exporter"),
        ("convert this JSON to CSV", "exporter", "importer"),
    ],
)
def test_word_order_separates_skills_with_the_same_words(query, right, wrong):
    skills = library(
        *three_skills(),
        Skill("importer", "Convert CSV to JSON."),
        Skill("exporter", "Convert JSON to CSV."),
    )
    found = scores(skills, query)
    assert found[right] > 1.05 * found[wrong]


def test_words_side_by_side_beat_the_same_words_apart():
    skills = library(
        *three_skills(),
        Skill("apart", "Explain a credit transfer, a card fee and a daily limit."),
        Skill("together", "Explain a credit card limit, a transfer and a daily fee."),
    )
    found = scores(skills, "raise my credit card limit")
    assert found["together"] > 1.05 * found["apart"]


def test_one_shared_word_rarely_selects_for_a_request_about_something_else():
    text = (REPOSITORY / "tests/routing/engineering.yaml").read_text(encoding="utf-8")
    listed = yaml.safe_load(text)["skills"]
    skills = library(*(Skill(s["name"], s["description"], s["body"]) for s in listed))
    queries = [
        "Do elephants have a better memory than dolphins, crows or chimpanzees?",
        "Which stars guide the migrations of Arctic terns and humpback whales?",
        "What secrets did Egyptian pharaohs bury beneath their pyramids?",
        "Suggest gentle yoga stretches for recovery after a marathon",
        "Is tuning a cello harder than a violin, a harp or a piano?",
        "My kitchen tap leaks and the plumber is on holiday until Easter",
    ]
    assert all(skills.rank(query) for query in queries)
    answered = [query for query in queries if skills.select(query)]
    assert len(answered) <= 1, answered


@pytest.mark.parametrize(
    ("trigger", "owners"),
    [
        pytest.param("help", ["hiring"], id="an everyday word"),
        pytest.param("team", ["hiring"], id="a word that most skills have"),
        pytest.param("head office", list(OFFICE)[:8], id="a phrase that many skills share"),
    ],
)
def test_a_vague_trigger_does_not_select_by_itself(trigger, owners):
    skills = library(*office(**{name: [trigger] for name in owners}))
    query = f"{trigger}: clear the paper jam and replace the toner in the printer"
    assert set(names(skills.by_triggers(query))) == set(owners)
    assert names(skills.select(query, 1)) == ["printing"]


def test_a_specific_trigger_selects_by_itself():
    skills = library(*office(hiring=["head office"]))
    query = "the printer at head office has a paper jam: clear it, replace toner"
    assert set(names(skills.select(query))) == {"printing", "hiring"}


def with_section(heading):
    body = (
        "Draw each figure from the warehouse.\n\n"
        f"## {heading}\n\n"
        "- Spreadsheet formulas, pivot tables and macros\n"
        f"- To {SQL}\n\n"
        "## Colours\n\n"
        "Choose a palette with enough contrast.\n"
    )
    return library(*three_skills(), Skill("charts", "Plot charts for a dashboard.", body))


@pytest.mark.parametrize(
    "heading", ["See also", "When not to use", "When NOT to Use This Skill", "Related skills"]
)
def test_a_section_about_other_skills_attracts_nothing(heading):
    skills = with_section(heading)
    assert scores(skills, "spreadsheet formulas, pivot tables and macros")["charts"] == 0
    assert scores(skills, SQL)["charts"] == 0
    assert names(skills.rank("a palette with enough contrast", 1)) == ["charts"]


def test_any_other_section_attracts():
    skills = with_section("When to use")
    assert names(skills.rank("spreadsheet formulas, pivot tables and macros", 1)) == ["charts"]
