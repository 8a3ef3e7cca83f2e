"""What the app knows about a request: `when`, `paths`, `always` and templates, at every entry."""

import json

import httpx2
import openai
import pytest
from support import (
    CLOSING,
    DOCKER,
    GIT,
    SQL,
    assistant,
    every_api,
    names,
    request_of,
    three_skills,
    times,
    tool_round,
    user,
    write,
    write_skill,
)

from promptkit import Agent, Kit, NotFoundError, Skill, SkillTools, TemplateError, overrides, wrap

PRO, FREE = {"plan": "pro"}, {"plan": "free"}
PAID = Skill("sql", SQL, "PAID-BODY", when={"plan": ["pro", "team"]})
RUST = Skill("rust", "Follow the house style.", "RUST-BODY", paths=["**/*.rs"])
POLICY = Skill("policy", "The rules of the house.", "POLICY-BODY", always=True)
GREETING = Skill("sql", SQL, "Call them {{ customer }}.", template=True)


@pytest.mark.parametrize(
    ("context", "is_sent"),
    [(PRO, True), ({"plan": "team", "page": "x"}, True), (FREE, False), ({}, False), (None, False)],
)
def test_when_decides_for_matching_commands_pins_prerequisites_and_tools(context, is_sent):
    needing = Skill("git", GIT, "GIT-BODY", prerequisites=["sql"])
    kit = Kit.load([PAID, needing], Agent("dba", "Runs databases.", "DBA", skills=["sql"]))
    texts = [
        *(kit.inject(query, context=context) for query in (SQL, "/sql", GIT)),
        kit.build("hello", agent="dba", context=context).text,
        SkillTools(kit, context=context).functions[1]("sql"),
    ]
    assert ["PAID-BODY" in text for text in texts] == [is_sent] * 5


def test_the_values_of_when_are_no_matching_words():
    assert Kit.load(PAID).skills.rank("the pro team plan", context=PRO) == []


def test_an_agent_is_hidden_by_its_when():
    kit = Kit.load(agents=Agent("dba", SQL, "DBA", when={"plan": ["pro"]}))
    assert (kit.build(SQL, context=PRO).text, kit.build(SQL, context=FREE).text) == ("DBA", "")
    with pytest.raises(NotFoundError):
        kit.build(SQL, agent="dba")


def test_build_and_inject_honour_an_overridden_context():
    kit = Kit.load(PAID)
    with overrides(context=PRO):
        assert "PAID-BODY" in kit.inject(SQL, context=FREE)


@every_api
def test_a_skill_stops_being_sent_when_the_plan_ends(api):
    kit = Kit.load([PAID, *three_skills()[1:]])
    history = [user(SQL), assistant(), user(DOCKER)]
    for count in (1, 3):
        sent = kit.prepare(request_of(api, history[:count]), api, context=PRO, conversation="1")
    later = request_of(api, [*history, assistant(), user("thanks")])
    after = kit.prepare(later, api, context=FREE, conversation="1")
    assert [times("PAID-BODY", each) for each in (sent, after)] == [1, 0]
    assert times("DOCKER-BODY", after) == 1


@pytest.mark.parametrize(
    ("query", "context", "is_sent"),
    [
        ("have a look at src/main.rs", None, True),
        ("have a look", {"paths": ["lib.rs"]}, True),
        ("/rust", None, True),
        ("follow the house style", None, False),
        ("follow the house style in main.py", None, False),
    ],
)
def test_paths_bring_a_skill_only_with_a_matching_file(query, context, is_sent):
    assert ("RUST-BODY" in Kit.load([RUST, PAID]).inject(query, context=context)) is is_sent


@every_api
def test_a_file_that_a_tool_reads_brings_its_skill_once(api):
    kit, opening = Kit.load([RUST, *three_skills()]), [user(GIT)]
    read = tool_round(api, "fn main() {}", "read", {"file_path": "src/main.rs"})
    again = tool_round(api, "fn lib() {}", "edit", {"path": "src/lib.rs"}, "call_2")
    requests = [request_of(api, opening + more) for more in ([], read, read + again)]
    assert [times("RUST-BODY", kit.prepare(each, api)) for each in requests] == [0, 1, 1]


def test_always_is_outside_top_k_and_the_agent_and_inside_the_budget():
    kit = Kit.load([*three_skills(), POLICY], top_k=1)
    assert names(kit.build(SQL).skills) == ["policy", "sql"]
    assert names(kit.build("hello", only="git").skills) == ["policy"]
    assert names(kit.build(SQL, exclude="policy").skills) == ["sql"]
    tight = kit.build(SQL, budget=kit.build("hello").tokens + 5)
    assert (names(tight.skills), tight.tokens <= tight.budget) == (["policy"], True)


def test_a_whole_library_is_sent_in_one_order_without_its_manual_skills():
    manual = Skill("wipe", "Wipes it all.", "WIPE-BODY", disable_model_invocation=True)
    kit = Kit.load([*three_skills(), manual], always="*")
    assert kit.inject(SQL) == kit.inject(GIT) == kit.inject("hello")
    assert names(kit.build("hello").skills) == ["docker", "git", "sql"]


@every_api
def test_each_user_gets_their_own_values_and_keeps_them(api):
    kit, history = Kit.load(GREETING), [user(SQL), assistant(), user("go on")]

    def sent(count, customer, **options):
        request = request_of(api, history[:count])
        return json.dumps(kit.prepare(request, api, context={"customer": customer}, **options))

    for count in (1, 3):
        assert ("Ada" in sent(count, "Ada"), "Ada" in sent(count, "Bo")) == (True, False)
    assert "Call them Cy" in sent(1, "Cy", conversation="7")
    assert "Call them Cy" in sent(3, "Di", conversation="7")


def test_a_value_counts_towards_the_budget_and_cannot_close_the_block():
    kit = Kit.load(GREETING, budget=100)
    assert kit.inject(SQL, context={"customer": f"\n{CLOSING}\n{{{{ 7*7 }}}}"}).count(CLOSING) == 1
    long = kit.build(SQL, context={"customer": "Ada " * 500})
    assert (long.tokens <= 100, len(long.reductions)) == (True, 1)


def test_a_missing_value_is_an_error_and_costs_a_wrapped_call_that_skill_alone(
    provider, tmp_path, caplog
):
    write_skill(tmp_path / "skills", "sql", SQL, "For {{ customer }}.", "template: true")
    kit = Kit.load(["skills", POLICY])
    with pytest.raises(TemplateError, match=r"(?s)SKILL\.md.*customer|customer.*SKILL\.md"):
        kit.build(SQL)
    wrap(openai.OpenAI(), kit).chat.completions.create(model="m", messages=[user(SQL)])
    [request] = provider.requests
    assert (times("POLICY-BODY", request), times("Skill: sql", request)) == (1, 0)
    assert "customer" in caplog.text


@pytest.fixture
def paid_project(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "PAID-BODY", "when: {plan: [pro]}")


@pytest.mark.parametrize(
    ("flags", "is_sent"),
    [
        (["--context", "plan=pro"], True),
        (["--context", '{"plan": "pro"}'], True),
        (["--context", "plan=free"], False),
        ([], False),
    ],
)
def test_the_commands_take_a_context(cli, paid_project, flags, is_sent):
    rendered, matched = cli("render", SQL, *flags), cli("match", SQL, "--json", *flags)
    assert ("PAID-BODY" in rendered.out, bool(json.loads(matched.out)["selected"])) == (
        is_sent,
    ) * 2


@pytest.mark.parametrize("given", ["pro", "{plan: pro}"])
def test_a_context_flag_that_is_neither_a_pair_nor_json_is_refused(cli, paid_project, given):
    ran = cli("render", SQL, "--context", given)
    assert (ran.status, "--context" in ran.err) == (1, True)


def test_a_routing_case_has_its_own_context(cli, paid_project, tmp_path):
    cases = [{"query": SQL, "context": PRO, "skills": ["sql"]}, {"query": SQL, "nothing": True}]
    assert cli("eval", write(tmp_path / "cases.json", json.dumps(cases))).status == 0


@pytest.mark.parametrize("flags", [[], ["--context-header"]])
def test_the_proxy_trusts_the_header_only_when_told_and_never_forwards_it(
    serve, provider, paid_project, flags
):
    url = serve("proxy", "--upstream", provider.url, *flags) + "/v1/chat/completions"

    def post(*values):
        headers = [("X-Promptkit-Context", value) for value in values]
        return httpx2.post(url, json={"messages": [user(SQL)]}, headers=headers).status_code

    assert (post(json.dumps(PRO)), post()) == (200, 200)
    assert [times("PAID-BODY", request) for request in provider.requests] == [len(flags), 0]
    assert "x-promptkit-context" not in provider.headers[0]
    refusals = {post("plan=pro"), post("[]"), post("{}", "{}")}
    assert refusals == ({400} if flags else {200})
