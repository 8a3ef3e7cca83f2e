"""When a judge is asked, what it may decide, and what happens when it fails."""

import asyncio
import threading
from itertools import repeat

import pytest
from support import SQL, assistant, names, three_skills, times, user

from promptkit import Agent, Candidate, ConfigError, Kit, Skill

VAGUE = "the thing takes ages whenever someone opens the report"
OTHER = "we shipped something bad and must go back"
AGENTS = [Agent("dba", "Tunes databases.", "DBA-PROMPT"), Agent("poet", "Writes verse.", "POET")]


class Judge:
    def __init__(self, *answer):
        self.answer, self.calls = list(answer), []

    def __call__(self, query, candidates):
        self.calls.append((query, candidates))
        return [name for name in self.answer if name in names(candidates)]


def chat(*messages):
    return {"messages": list(messages)}


def test_a_paraphrase_gets_the_skill_and_the_agent_that_the_judge_names():
    judge, records = Judge("sql", "dba"), []
    assert Kit.load(three_skills(), AGENTS).build(VAGUE).text == ""
    prompt = Kit.load(three_skills(), AGENTS, judge=judge, observers=[records.append]).build(VAGUE)
    assert (names(prompt.skills), prompt.agent.name) == (["sql"], "dba")
    assert [(query, sorted(names(shown))) for query, shown in judge.calls] == [
        (VAGUE, ["docker", "git", "sql"]),
        (VAGUE, ["dba", "poet"]),
    ]
    assert isinstance(judge.calls[0][1][0], Candidate)
    assert prompt.judged == records[0].judged == ("skill", "agent")
    assert 0 < records[0].judge_ms <= records[0].duration_ms
    assert "Judge: decided the skills and the agent in" in prompt.explain()


@pytest.mark.parametrize(
    "query", [SQL, "/git", "thanks!", "ok", "", "muchas gracias", "감사합니다"]
)
def test_it_is_not_asked_about_a_sure_match_a_command_or_small_talk(query):
    judge = Judge("docker")
    prompt = Kit.load(three_skills(), judge=judge).build(query)
    assert (judge.calls, prompt.judged, "Judge" in prompt.explain()) == ([], (), False)


@pytest.mark.parametrize("none", [None, [], ()])
def test_when_always_asked_it_can_overrule_a_sure_match(none):
    kit = Kit.load(three_skills(), judge=lambda *_: none, judge_always=True)
    assert kit.build(SQL).text == ""


def test_a_large_library_is_shortlisted_and_top_k_holds():
    skills = [Skill(f"s{n}", f"Covers matter{n} and reports.") for n in range(80)]
    judge = Judge(*names(skills)[::-1])
    prompt = Kit.load(skills, judge=judge).build(VAGUE, top_k=2, exclude="s0")
    [(_, shown)] = judge.calls
    assert (len(shown), len(prompt.skills), "s0" in names(shown)) == (30, 2, False)


def fail(*_):
    raise RuntimeError("no credit")


@pytest.mark.parametrize(
    "judge", [fail, lambda *_: 7, lambda *_: ["wipe"], lambda *_: "Sure!", lambda *_: {"git": 1}]
)
def test_a_failure_or_nonsense_leaves_the_matchers_choice(judge, caplog):
    manual = Skill("wipe", "Wipes a slow database.", disable_model_invocation=True)
    prompt = Kit.load([*three_skills(), manual], judge=judge, judge_always=True).build(SQL)
    assert (names(prompt.skills), prompt.judged) == (["sql"], ())
    assert "The judge failed" in caplog.text


def test_a_name_outside_the_shortlist_is_ignored_beside_one_inside(caplog):
    kit = Kit.load(three_skills(), judge=lambda *_: ["git", "sql"])
    assert names(kit.build(VAGUE, exclude="git").skills) == ["sql"]
    assert "not on its shortlist" in caplog.text


def test_a_judge_that_hangs_is_left_behind(caplog):
    release = threading.Event()
    kit = Kit.load(
        three_skills(), judge=lambda *_: release.wait(60), judge_always=True, judge_timeout=0.05
    )
    assert names(kit.build(SQL).skills) == ["sql"]
    release.set()
    assert "no answer within 0.05 s" in caplog.text


@pytest.mark.parametrize("is_async", [False, True])
def test_a_judge_that_yields_has_the_same_time_limit(is_async):
    release = threading.Event()

    def judge(*_):
        release.wait(10)
        yield "git"

    async def async_judge():
        return judge()

    asked = (lambda *_: async_judge()) if is_async else judge
    kit = Kit.load(three_skills(), judge=asked, judge_always=True, judge_timeout=0.05)
    assert names(kit.build(SQL).skills) == ["sql"]
    release.set()
    assert names(Kit.load(three_skills(), judge=asked, judge_always=True).build(SQL).skills) == [
        "git"
    ]


def test_a_judge_that_yields_for_ever_is_cut_short():
    kit = Kit.load(three_skills(), judge=lambda *_: repeat("git"), judge_always=True)
    assert names(kit.build(SQL).skills) == ["git"]


def test_an_async_judge_that_hangs_is_cancelled():
    cancelled = threading.Event()

    async def judge(*_):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    assert Kit.load(three_skills(), judge=judge, judge_timeout=0.05).build(VAGUE).text == ""
    assert cancelled.wait(20)


def test_an_async_judge_serves_sync_callers_also_inside_a_loop():
    async def judge(*_):
        return ["sql"]

    async def in_a_loop():
        return kit.build(VAGUE)

    kit = Kit.load(three_skills(), judge=judge)
    assert names(kit.build(VAGUE).skills) == names(asyncio.run(in_a_loop()).skills) == ["sql"]


def test_async_callers_keep_their_loop_free_and_run_the_judge_on_it():
    async def main():
        everyone, loops = asyncio.Barrier(60), set()

        async def judge(*_):
            loops.add(asyncio.get_running_loop())
            await everyone.wait()
            return ["sql"]

        kit = Kit.load(three_skills(), judge=judge, judge_timeout=30)
        calls = [kit.build_async(VAGUE) for _ in range(30)]
        calls += [kit.prepare_async(chat(user(f"{VAGUE} {n}"))) for n in range(30)]
        results = await asyncio.gather(*calls)
        assert all("SQL-BODY" in str(result) for result in results)
        assert loops == {asyncio.get_running_loop()}

    asyncio.run(main())


def test_a_judge_that_uses_the_kit_does_not_call_itself():
    seen = []

    def judge(query, candidates):
        seen.append((kit.build(query).text, kit.prepare(chat(user(SQL)))))
        return ["sql"]

    kit = Kit.load(three_skills(), judge=judge)
    assert names(kit.build(VAGUE).skills) == ["sql"]
    assert seen == [("", chat(user(SQL)))]


@pytest.mark.parametrize("placement", ["append", "rewrite"])
def test_each_turn_is_judged_once_and_its_verdict_lasts(placement):
    judge = Judge("sql")
    kit = Kit.load(three_skills(), judge=judge)
    call = assistant(None) | {"tool_calls": [{"id": "c", "function": {"name": "look"}}]}
    history = [user(VAGUE)]
    first = kit.prepare(chat(*history), placement=placement)
    assert kit.prepare(chat(*history), placement=placement) == first
    for more in ([call, {"role": "tool", "content": OTHER}], [assistant(), user("thanks")]):
        history += more
        assert (
            kit.prepare(chat(*history), placement=placement)["messages"][0] == first["messages"][0]
        )
    assert (times("SQL-BODY", first), len(judge.calls)) == (1, 1)


def test_without_the_record_past_turns_fall_back_to_the_matcher():
    judge = Judge("git")
    history = chat(user(VAGUE), assistant(), user(OTHER))
    prepared = Kit.load(three_skills(), judge=judge).prepare(history)
    assert [query for query, _ in judge.calls] == [OTHER]
    assert times("GIT-BODY", prepared["messages"][-1]) == times("GIT-BODY", prepared) == 1


def test_a_hosts_notes_are_not_shown_to_the_judge():
    judge = Judge()
    Kit.load(three_skills(), judge=judge).build(f"<system-reminder>Mine.</system-reminder>{VAGUE}")
    assert judge.calls[0][0] == VAGUE


@pytest.mark.parametrize("setting", [{"judge": "gpt"}, {"judge_timeout": 0}, {"judge_always": 1}])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        Kit.load(**setting)
