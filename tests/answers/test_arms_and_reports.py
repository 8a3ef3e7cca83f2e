import json
import random
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import program, write, write_skill

from promptkit.answers.statistics import Tally, interval, p_value


def passed(summary):
    return {name: arm["passed"] for name, arm in summary["arms"].items()}


def set_price(price):
    write_skill(
        Path("skills"), "installation", "Price a standard installation.", f"It is £{price}."
    )


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.check_output([program("git"), *identity, *arguments], text=True)


def test_no_skills_the_selected_and_all_side_by_side(answers, report, tmp_path):
    missed = "- {query: 'How much to have one put in?', answer: {contains: '449'}}"
    write(tmp_path / "evals/more.yaml", missed)
    summary = report("evals", "--compare", "--budget", 60)
    assert passed(summary) == {"none": 0, "selected": 2, "all": 3}
    tokens = [arm["input_tokens"] for arm in summary["arms"].values()]
    assert tokens[0] < tokens[1] < tokens[2]
    ran = answers("evals", "--compare")
    assert "Against whole library: no clear difference" in ran.out
    assert "lost (1/1 → 0/1, may be noise) evals/more.yaml:1" in ran.out


def test_the_whole_library_keeps_to_what_a_context_may_see(answers, shop, tmp_path):
    write_skill(tmp_path / "skills", "staff", "Staff prices.", "SECRET", "when: {role: staff}")
    answers("--compare")
    assert len(shop.requests) == 6 and "SECRET" not in str(shop.requests)


@pytest.mark.parametrize("flags", [(), ("--skills", "skills")])
def test_against_a_git_ref(report, shop, tmp_path, monkeypatch, flags):
    for name in ("skills", "evals"):
        shutil.move(name, tmp_path / "bot" / name)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First")
    monkeypatch.chdir("bot")
    set_price(49)
    git("add", ".")
    before = git("status", "--porcelain")
    summary = report("--against", "HEAD", "--repeat", 5, *flags)
    assert passed(summary) == {"selected": 5, "against": 10}
    difference = summary["differences"]["against"]
    [flip] = difference["flipped"]
    assert (difference["verdict"], flip["change"], flip["counts"]) == ("worse", "lost", "5/5 → 0/5")
    # The request that did not change is asked once for both sides.
    assert (len(shop.requests), git("status", "--porcelain")) == (15, before)


@pytest.mark.parametrize("other", ["old", "old/skills"])
def test_against_a_folder_that_lacks_a_skill(report, other):
    git("init", "-q")
    shutil.copytree("skills/refunds", "old/skills/refunds")
    assert passed(report("--against", other)) == {"selected": 2, "against": 1}


def test_against_the_original_prompt(report, shop, tmp_path):
    write(tmp_path / "prompt.md", "It costs £449.\n")
    assert passed(report("--against", "prompt.md")) == {"selected": 2, "against": 1}
    assert "It costs £449." in [request["messages"][0]["content"] for request in shop.requests]


@pytest.mark.parametrize("other", ["nowhere", "--output=x", "evals", ""])
def test_a_wrong_name_to_compare_with_costs_no_call(answers, shop, other):
    git("init", "-q")
    ran = answers(f"--against={other}")
    assert (ran.status, other in ran.err, shop.requests) == (1, True, [])


def test_a_model_that_ignores_its_prompt_shows_no_difference(report, shop):
    chance = random.Random(1)
    shop.answer = lambda request: chance.choice(["£449 in 5 days", "No idea."])
    summary = report("--compare", "--repeat", 8, "--jobs", 1)
    assert {each["verdict"] for each in summary["differences"].values()} == {"unclear"}
    for arm in summary["arms"].values():
        assert 0 < arm["interval"][0] < arm["pass_rate"] < arm["interval"][1] < 100


def test_an_outage_is_no_difference(report, shop):
    shop.answer = lambda request: shop.parrot(request) if "SKILLS" in str(request) else 400
    summary = report("--compare", "--repeat", 5)
    assert summary["arms"]["none"]["errors"] == 10
    difference = summary["differences"]["none"]
    assert (difference["verdict"], difference["p_value"], difference["flipped"]) == (
        "unclear",
        1,
        [],
    )


def test_the_statistics_agree_with_the_textbook():
    assert interval(Tally(8, 10)) == (49.0, 94.3)
    won, lost = (Tally(1, 1), Tally(0, 1)), (Tally(0, 1), Tally(1, 1))
    assert p_value([won] * 9 + [lost]) == pytest.approx(22 / 1024)
    assert p_value([(Tally(3, 4), Tally(1, 4))]) == pytest.approx(34 / 70)


def test_noise_is_called_a_difference_at_most_one_time_in_twenty():
    chance = random.Random(0)

    def is_called():
        rates = [chance.random() for _ in range(12)]
        runs = [[sum(chance.random() < r for _ in range(4)) for _ in "ab"] for r in rates]
        return p_value([(Tally(a, 4), Tally(b, 4)) for a, b in runs]) < 0.05

    assert sum(is_called() for _ in range(400)) <= 20


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_an_answer_stays_text_in_every_report(answers, shop, tmp_path):
    said = "</div><script>alert(1)</script><img src=x> ]]> & {{ 7 * 7 }} [red] \x1b[2J 5 days"
    shop.answer = lambda request: said
    row = {"prompt": "x", "assertions": ["y"], "files": ["<b>.pdf"]}
    write(tmp_path / "skills/refunds/evals/evals.json", json.dumps([row]))
    ran = answers("--compare", "--html", "out/a.html", "--junit", "out/a.xml")
    assert (ran.status, "\x1b" in ran.out) == (1, False)
    page = Page((tmp_path / "out/a.html").read_text())
    assert (page.texts.count(said), page.tags & {"script", "img"}) == (6, set())
    suite = ElementTree.parse(tmp_path / "out/a.xml").find("testsuite")
    counts = [suite.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["3", "1", "0", "1"]
    assert said.replace("\x1b", "\ufffd") in suite.find("testcase/failure").text


def test_a_sample_of_the_json_report(report, shop):
    shop.answer = lambda request: "5 days"
    summary = report()
    assert [summary[key] for key in ("version", "cases", "failed", "calls")] == [1, 2, 1, 2]
    [run] = summary["results"][0]["arms"]["selected"]
    assert run.pop("input_tokens") > run.pop("output_tokens") > 0
    assert run == {
        "passed": False,
        "text": "5 days",
        "skills": ["installation"],
        "failures": ['The answer lacks "449".', 'The answer does not match "£\\d+".'],
        "cause": "not followed",
        "explanation": "The skill installation was present and not followed.",
        "is_estimate": True,
    }
