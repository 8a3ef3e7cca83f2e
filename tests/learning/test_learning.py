"""What `learn_from` changes about selection, and what it must leave alone."""

import random
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shop_traffic import AGENTS, SKILLS, SLANG, as_case, requests, share_right, write_cases
from support import REPOSITORY, names, starter_kit

from promptkit import Kit, Skill
from promptkit.learning import fit, regression
from promptkit.testing import read_cases, run_case

UNSEEN = requests(70, seed=1)
COURIER = "hi the courier never came today"


@pytest.fixture
def taught(tmp_path):
    def load(cases=None, skills=SKILLS, agents=None, **settings):
        file = write_cases(tmp_path / "traffic.jsonl", requests(280) if cases is None else cases)
        return Kit.load(skills, agents, learn_from=file, cache=False, **settings)

    return load


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    file = write_cases(tmp_path_factory.mktemp("cases") / "traffic.jsonl", requests(280))
    return Kit.load(SKILLS, learn_from=file, cache=False)


def test_cases_teach_customers_words_and_silence(kit):
    plain = Kit.load(SKILLS)
    assert share_right(plain, UNSEEN) < 0.3
    assert share_right(kit, UNSEEN) > 0.95
    assert plain.skills.select("hi a parcel of land") and not kit.skills.select(
        "hi a parcel of land"
    )


@pytest.mark.parametrize("text", ["thanks, bye", "hello again", "ok", "zorb flimflam", ""])
def test_small_talk_and_what_is_unlike_every_case_still_get_nothing(kit, text):
    assert not kit.skills.select(text)


def test_agents_learn_too(taught):
    cases = [{"query": text, "agent": label or "none"} for text, label in requests(280)]
    kit = taught(cases, skills=None, agents=AGENTS)
    chosen = [(kit.build(text).agent, label) for text, label in UNSEEN]
    assert sum((agent and agent.name) == label for agent, label in chosen) > 0.95 * len(UNSEEN)


def test_a_case_can_need_several_skills(taught):
    both = [{"query": f"{t} moving house", "skills": ["delivery", "billing"]} for t in "abcdefghij"]
    kit = taught([*requests(280), *both])
    assert {*names(kit.skills.select("we are moving house"))} == {"delivery", "billing"}
    # Two skills that are both needed are no doubt between two.
    assert not kit.build("moving house", fallback="*").fallback


@pytest.mark.parametrize("is_a_setting", [False, True])
def test_naming_a_policy_in_the_cases_changes_nothing(taught, is_a_setting):
    skills = [Skill("tone", "Sets the tone.", "Be kind.", always=not is_a_setting), *SKILLS]
    settings = {"always": "tone"} if is_a_setting else {}
    named = [{"query": t, "skills": ["tone", *filter(None, [name])]} for t, name in requests(280)]
    kits = [taught(cases, skills, **settings) for cases in (named, requests(280))]
    assert kits[0].skills.rank(COURIER) == kits[1].skills.rank(COURIER) != []


def test_requests_for_a_manual_only_skill_bring_no_other(taught):
    manual = Skill("delivery", "Tracks a parcel.", "Look.", disable_model_invocation=True)
    assert not taught(skills=[manual, *SKILLS[1:]]).build(COURIER).skills


def test_the_end_of_a_long_request_is_learned_too(taught):
    form = "This was sent through the contact form on our site. " * 22
    kit = taught([(form + text, label) for text, label in requests(140)])
    assert share_right(kit, [(form + text, label) for text, label in UNSEEN]) > 0.9


def test_in_a_large_library_a_skill_with_no_cases_is_still_found(taught, monkeypatch):
    monkeypatch.setattr(fit, "_MOST_OUTPUTS", 60)
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abdeiklmnoprstu", k=7)) for _ in range(200)]
    words = [rng.sample(vocabulary, 6) for _ in range(160)]
    skills = [Skill(f"s{n:03}", " ".join(own), "Do it.") for n, own in enumerate(words)]
    asked = [(f"help me with {' '.join(own[:2])}", f"s{n:03}") for n, own in enumerate(words)]
    idle = [(f"help me with {text}", None) for text, _ in requests(60)]
    kit = taught([*asked[:120], *idle], skills)
    assert share_right(kit, asked[120:]) == 1


def test_a_case_that_only_forbids_a_skill_teaches_that(taught):
    case = {"query": "is the parcel tape recyclable", "not_skills": ["delivery"]}
    assert Kit.load(SKILLS).skills.select(case["query"])
    assert not taught([*requests(280), case]).skills.select(case["query"])


def test_a_persons_label_beats_a_models_wherever_it_stands(taught):
    by_person = as_case("Where is my zorb?", "stock")
    by_model = as_case("where is my  zorb", "login", labelled_by="model:m")
    for cases in ([by_person, by_model], [by_model, by_person]):
        assert names(taught([*cases, *requests(280)]).skills.select("where is my zorb")) == [
            "stock"
        ]


def test_a_skill_with_no_cases_is_found_by_its_own_text(taught):
    vouchers = Skill("vouchers", "Redeems a gift voucher or a discount code.", "Check the code.")
    # Before the skill was written, such requests needed nothing.
    earlier = [(f"hi my voucher {word}", None) for word in ("today", "again", "right now")]
    kit = taught([*requests(700), *earlier], skills=[*SKILLS, vouchers])
    assert "vouchers" in names(kit.skills.select("how do I redeem a gift voucher"))


@pytest.mark.parametrize("kind", ["twenty", "one skill", "only nothing"])
def test_few_or_narrow_cases_make_routing_no_worse(kind, tmp_path):
    rng = random.Random(0)
    asks = ["how do i", "can you", "why does my", "please help me", "what is the best way to"]
    things = ["speed up this join", "index a big table", "read a query plan", "fix a slow select"]
    about_sql = [(f"{a} {b} {rng.random():.0%}", "sql-tuning") for a in asks for b in things]
    cases = {
        "twenty": [*about_sql[:14], *((f"{ask} bake bread", None) for ask in asks), ("hi", None)],
        "one skill": [(f"{t} {end}", n) for t, n in about_sql for end in ("now", "for me", "here")],
        "only nothing": [(text, None) for text, _ in requests(200)],
    }[kind]
    plain, learned = starter_kit(), starter_kit(learn_from=write_cases(tmp_path / "c.jsonl", cases))
    routing = read_cases(plain, REPOSITORY / "skills/routing.yaml")
    assert [
        str(c) for c in routing if run_case(plain, c).passed > run_case(learned, c).passed
    ] == []
    for text in (f"{ask} bake a cake" for ask in asks):
        assert len(learned.skills.select(text)) <= len(plain.skills.select(text))


def test_a_few_cases_are_themselves_routed_as_labelled(taught):
    kit = taught([("the postie left no card", "delivery"), ("a parcel of land", None)])
    assert names(kit.skills.select("the postie left no card")) == ["delivery"]
    assert not kit.skills.select("a parcel of land")


def test_triggers_and_calls_by_name_outrank_the_cases(taught):
    kit = taught(skills=[*SKILLS, Skill("sport", "Games.", "Cheer.", triggers=["football score"])])
    assert names(kit.build("hi football score today").skills) == ["sport"]
    assert names(kit.build(f"/billing {COURIER}").skills) == ["billing"]


def test_what_a_view_or_a_condition_hides_stays_hidden(kit, taught):
    view = kit.view(exclude="delivery")
    assert names(kit.skills.select(COURIER)) == ["delivery"]
    assert not view.build(COURIER).skills
    assert "delivery" not in view.build(COURIER).explain() + view.skills.why(COURIER, "billing")
    for_members = Skill("delivery", "Tracks a parcel.", "Look.", when={"plan": "pro"})
    limited = taught(skills=[for_members, *SKILLS[1:]])
    assert not limited.build(COURIER).skills
    assert limited.build(COURIER, context={"plan": "pro"}).skills


def test_eagerness_still_moves_the_bar(kit):
    texts = [f"{a[0]} {b[1]}" for a in SLANG.values() for b in SLANG.values()]
    counts = [sum(len(kit.build(t, eagerness=e).skills) for t in texts) for e in (0, 0.5, 1)]
    assert counts[0] < counts[1] < counts[2]


def test_a_judge_and_a_fallback_are_needed_less(taught):
    def asked_by(load):
        asked = []
        kit = load(judge=lambda query, candidates: asked.append(query))
        for text, label in UNSEEN:
            if label:
                kit.build(text)
        return len(asked)

    assert asked_by(taught) < asked_by(lambda **settings: Kit.load(SKILLS, **settings)) / 4
    kit = taught(fallback="*")
    assert len(kit.build(COURIER).skills) == 1
    assert len(kit.build("my zeppelin wobbles").skills) == len(SKILLS)


def test_no_judge_is_paid_where_the_cases_clearly_want_nothing(taught):
    asked = []
    kit = taught(judge=lambda query, candidates: asked.append(query))
    for text in ("hi job vacancy today", "my zeppelin wobbles"):
        kit.build(text)
    assert asked == ["my zeppelin wobbles"]


def test_a_later_turn_brings_a_learned_skill(kit):
    said = [COURIER, "Sorry!", "also i was overcharged again"]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    assert "BILLING-BODY" in str(kit.prepare({"messages": messages}))


def test_no_cases_text_reaches_a_prompt_or_an_explanation(taught):
    kit = taught([*requests(280), ("courier lost the order of Quenneville", "delivery")])
    prompt = kit.build(COURIER)
    assert "the labelled requests" in prompt.explain()
    assert "uenneville" not in prompt.text + prompt.explain() + kit.skills.why(COURIER, "delivery")


WORDS = [word for phrases in SLANG.values() for word in phrases] + [
    "parcel",
    "the",
    "天气",
    "😀",
    "",
]


@given(st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join))
def test_reasons_agree_with_the_selection_and_evidence_with_the_score(kit, query):
    selected = names(kit.skills.select(query))
    for name in kit.skills:
        assert (" is selected: " in kit.skills.why(query, name)) == (name in selected)
    for match in kit.skills.rank(query):
        assert sum(part.score for part in match.evidence) == pytest.approx(match.score, abs=1e-3)
        assert 0 <= match.confidence <= 1


def test_the_order_of_the_cases_does_not_matter(kit, taught):
    other = taught(requests(280)[::-1])
    for text, _ in UNSEEN:
        assert other.skills.rank(text) == kit.skills.rank(text)


def test_many_cases_are_solved_in_blocks_with_progress(taught, monkeypatch):
    monkeypatch.setattr(regression, "_LAST_BLOCK", 60)
    monkeypatch.setattr(regression, "_BLOCK", 50)
    monkeypatch.setattr(regression, "_MOST_WEIGHTS", 7000)
    steps = []
    kit = taught(progress=lambda done, total: steps.append((done, total)))
    assert share_right(kit, UNSEEN) > 0.95
    assert len(steps) > 5 and steps[-1][0] == steps[-1][1]


class Synonyms:
    """An embedding function that knows what two unlike words have in common."""

    def __init__(self):
        self.is_down, self.count = False, 0

    def __call__(self, texts):
        if self.is_down:
            raise ConnectionError
        self.count += len(texts)
        vectors = np.full((len(texts), 256), 0.01)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().replace("mailman", "postie").split():
                vector[zlib.crc32(word.encode()) % 256] += 1
        return vectors


def test_embeddings_carry_a_lesson_to_other_words(kit, taught):
    model = Synonyms()
    semantic = taught(semantic=model)
    assert model.count < 280 * 1.25
    assert names(semantic.skills.select("mailman"))[:1] == ["delivery"]
    assert not kit.skills.select("mailman")
    model.is_down = True
    assert names(semantic.skills.select("track my parcel")) == ["delivery"]
