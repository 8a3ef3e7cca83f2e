import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DOCKER, SQL, names, starter_kit, three_skills

from promptkit import Agent, ConfigError, Kit, NotFoundError, Skill

SMALL_TALK = ["good morning!", "yes, do that", "", "???", "what's the weather in Oslo?", "你好"]


@pytest.fixture(scope="module")
def starter():
    return starter_kit(cache=False)


def library(*extra, **options):
    return Kit.load([*three_skills(), *extra], **options).skills


@pytest.mark.parametrize(
    ("trigger", "query", "found"),
    [
        ("git", "use GIT now", True),
        ("git", "a digit, on github", False),
        ("git", "用git提交", True),
        ("C++", "port it to c++17", True),
        ("C++", "plan c", False),
        ("C", "in C++ or C#", False),
        (".NET", "a .net app.", True),
        (".NET", "a fishing net at example.net", False),
        ("/deploy", "run /deploy now", True),
        ("/deploy", "deploy src/deploy", False),
        ("pull request", "this Pull-\nRequest", False),
        ("pull request", "this Pull-Request", True),
        ("pull request", "a pull \n request", True),
        ("pull request", "request a pull", False),
        ("数据库", "帮我优化数据库查询", True),
        ("茶", "我想喝茶了", True),
        ("PDF菜单", "生成pdf菜单吧", True),
        ("café", "the CAFE\u0301 menu", True),
        ("what's new", "what’s new?", True),
        ("(a+)+$", "match (a+)+$ please", True),
        ("🚀", "ship 🚀", True),
    ],
)
def test_triggers_match_whole_words_and_phrases(trigger, query, found):
    skills = library(Skill("x", "Handles things.", triggers=[trigger]))
    assert names(skills.by_triggers(query)) == ["x"] * found


def test_a_word_counts_most_as_a_trigger_and_least_in_the_body():
    skills = library(
        Skill("e", "Does a task.", "Mentions kiln."),
        Skill("d", "Does a kiln task."),
        Skill("kiln", "Does a task."),
        Skill("b", "Does a task.", tags=["kiln"]),
        Skill("a", "Does a task.", triggers=["kiln"]),
    )
    order = names(skills.rank("kiln"))
    assert (order[0], set(order[1:3]), order[3:]) == ("a", {"b", "kiln"}, ["d", "e"])


def test_trigger_and_tag_weights_are_settable():
    pair = Skill("a", "A task.", triggers=["kiln"]), Skill("b", "A task.", tags=["kiln"])
    assert names(library(*pair, tag_weight=10).rank("kiln")) == ["b", "a"]
    assert names(library(*pair, trigger_weight=0).rank("kiln")) == ["b"]


def test_a_specific_trigger_selects_against_stronger_words():
    special = Skill("x", "Handles things.", triggers=["blue moon"])
    assert {*names(library(special).select(f"{SQL}, once in a blue moon"))} == {"sql", "x"}
    assert names(library(special).select(f"{SQL}, once in a blue moon", 1)) == ["x"]


def test_an_example_attracts_requests_like_it():
    plain = Skill("x", "Handles things.")
    taught = Skill("x", "Handles things.", examples=["My sourdough starter smells of acetone."])
    for query in ("my sourdough starter smells of acetone", "why does a sourdough starter smell?"):
        assert not library(plain).select(query)
        assert names(library(taught).select(query)) == ["x"]


@pytest.mark.parametrize(
    "sentence",
    [
        "Do not use for spreadsheets.",
        "NOT for spreadsheets.",
        "For spreadsheets, see sheet-reader.",
        "Don’t use this skill when given spreadsheets.",
    ],
)
def test_an_exclusion_repels(sentence):
    def score(description):
        return library(Skill("pdf", description)).rank("extract tables from spreadsheets")[0].score

    assert score(f"Extract tables from PDFs. {sentence}") < score("Extract tables from PDFs.")
    assert not library(Skill("pdf", f"Extract tables. {sentence}")).rank("spreadsheets")


def test_use_this_skill_is_no_exclusion():
    skills = library(Skill("pdf", "Reads files. Use this skill when given invoices."))
    assert names(skills.rank("invoices")) == ["pdf"]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_libraries_speak_and_stay_silent(size):
    skills = Kit.load(three_skills()[:size]).skills
    assert names(skills.select(SQL)) == names(skills.select("slow query")) == ["sql"]
    assert not any(map(skills.select, [*SMALL_TALK, "write a poem about a wide river"]))


def test_the_starter_is_silent_on_small_talk(starter):
    assert [starter.build(query).text for query in SMALL_TALK] == [""] * len(SMALL_TALK)


def test_typos_are_corrected_only_when_unknown(starter):
    [match] = starter.skills.select("my dockerifle is too big")
    assert "dockerifle → dockerfile" in [part.text for part in match.evidence]
    assert not library(Skill("x", "Runs a test.")).rank("latest")


def test_chinese_needs_no_spaces(starter):
    assert names(starter.skills.select("帮我润色这份中文技术文档")) == ["chinese-tech-writing"]


LOG = "2026-03-01 10:00:01 INFO docker build image layer cached for git commit 4f2a\n" * 700
PROSE = "The Docker image that the team ships has layers, and each commit adds one. " * 700


@pytest.mark.parametrize("paste", [LOG, f"```\n{LOG}```", PROSE], ids=["log", "fence", "prose"])
def test_the_question_outweighs_a_long_paste(starter, paste):
    question = "Which index would speed up my SQL join?"
    for query in (f"{question}\n{paste}", f"{paste}\n{question}"):
        assert names(starter.skills.select(query))[0] == "sql-tuning"


def test_calls_can_be_limited():
    skills, both = library(), f"{SQL}; {DOCKER}"
    assert names(skills.select(both, only="docker")) == ["docker"]
    assert names(skills.select(both, only=["tag:DATA"])) == ["sql"]
    assert names(skills.select(both, exclude=["tag:data"])) == ["docker"]
    assert skills.select(both, only=[]) == skills.select(both, 0) == []
    assert names(skills.by_tag("Data")) == ["sql"]
    with pytest.raises(NotFoundError, match='Did you mean "docker"'):
        skills.select(both, exclude="dokcer")
    with pytest.raises(ConfigError, match="must be text"):
        skills.select(None)


def test_eagerness_only_adds(starter):
    queries = ["make the build faster", "is this safe?", "tidy the history", SQL, "plan my trip"]
    counts = [
        [len(starter_kit(eagerness=level).skills.select(query)) for query in queries]
        for level in (0, 0.5, 1)
    ]
    assert all(low <= middle <= high for low, middle, high in zip(*counts, strict=True))
    assert sum(counts[0]) < sum(counts[2])


def test_examples_route_agents():
    agents = [
        Agent("gardener", "Helps outdoors.", examples=["My roses have black spots"]),
        Agent("plumber", "Helps indoors.", examples=["The kitchen tap is dripping"]),
    ]
    kit = Kit.load(agents=agents)
    assert kit.build("black spots on roses").agent.name == "gardener"
    assert kit.build("good morning").agent is None


def test_why_names_the_cause(starter):
    why = starter.skills.why
    assert "is selected" in why(SQL, "sql-tuning")
    assert "shares no word" in why("zebra", "sql-tuning")
    assert "sql-tuning ranks first" in why(SQL, "database-migrations")
    assert "Raise top_k" in why(SQL, "sql-tuning", 0)
    assert "filter" in why(SQL, "sql-tuning", exclude="sql-tuning")


def test_a_match_survives_pickling(starter):
    [match] = starter.skills.rank(SQL, 1)
    assert pickle.loads(pickle.dumps(match)).evidence == match.evidence


WORDS = st.sampled_from(
    [*SQL.split(), "pull request", "中文", "```\n", "\n", "dockerifle", "\ud800"]
)


@given(st.lists(WORDS | st.text(max_size=6)).map(" ".join))
def test_evidence_adds_up_and_order_holds(starter, query):
    ranked = starter.skills.rank(query, 20)
    assert [m.score for m in ranked] == sorted((m.score for m in ranked), reverse=True)
    for match in ranked:
        assert sum(part.score for part in match.evidence) == pytest.approx(match.score, abs=1e-4)
    assert set(names(starter.skills.select(query))) <= set(names(ranked))


def test_a_skill_named_in_the_query_is_selected(starter):
    assert "api-design" in names(starter.skills.select(f"{SQL}, and follow api-design too"))


def test_frequent_words_score_the_same_in_a_large_library():
    common = [f"word{number}x" for number in range(150)]
    skills = [Skill(f"s{n}", f"Topic{n} " + " ".join(common[n % 3 :])) for n in range(400)]
    [match] = Kit.load(skills).skills.rank(" ".join(["topic7", *common]), 1)
    assert match.name == "s7"
    assert sum(part.score for part in match.evidence) == pytest.approx(match.score, rel=1e-4)
