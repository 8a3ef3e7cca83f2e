"""A view is a fence: whatever a call asks for, nothing outside it is sent or named."""

import asyncio
import json
from contextlib import suppress

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    APIS,
    DOCKER,
    GIT,
    SQL,
    assistant,
    names,
    request_of,
    three_skills,
    times,
    tool_round,
    user,
    write_skill,
)

from promptkit import Agent, ConfigError, Kit, NotFoundError, Skill, SkillTools, overrides, wrap

NAMES = ["apple", "birch", "cedar", "daisy", "elder", "fern"]
PLANS = ["free", "pro"]
some_names = st.lists(st.sampled_from(NAMES), max_size=3, unique=True)
contexts = st.fixed_dictionaries({}, optional={"plan": st.sampled_from(PLANS)})


@st.composite
def libraries(draw):
    return [
        Skill(
            name,
            f"About {name} trees.",
            f"BODY-{name}",
            triggers=[f"{name} tree"],
            tags=["odd" if number % 2 else "even"],
            prerequisites=[each for each in draw(some_names) if each != name],
            when=draw(st.sampled_from([{}, {}, {"plan": ["pro"]}])),
            always=draw(st.sampled_from([False, False, False, True])),
            paths=draw(st.sampled_from([[], [], ["*.rs"]])),
        )
        for number, name in enumerate(NAMES)
    ]


selectors = st.lists(st.sampled_from([*NAMES, "tag:odd", "tag:even"]), min_size=1, max_size=3)
fences = st.fixed_dictionaries(
    {},
    optional={
        "only": selectors,
        "exclude": selectors,
        "context": contexts,
        "always": st.one_of(st.just("*"), selectors),
    },
)
call_options = st.fixed_dictionaries(
    {"context": contexts},
    optional={
        "only": selectors,
        "exclude": st.one_of(st.none(), selectors),
        "agent": st.sampled_from([False, "keeper"]),
        "placement": st.sampled_from(["append", "rewrite"]),
        "conversation": st.just("7"),
        "menu": st.booleans(),
        "match_tool_results": st.booleans(),
        "budget": st.sampled_from([60, 8000]),
    },
)
# The user's own words are in upper case, to tell them from what promptkit adds.
sayings = st.sampled_from(
    [f"THE {name.upper()} TREE" for name in NAMES]
    + [f"/{name.upper()}" for name in NAMES]
    + ["LOOK AT main.rs", "OK"]
)


def allowed(skills, views, context):
    def named(given):
        return {s.name for s in skills if {s.name, f"tag:{s.tags[0]}"} & set(given)}

    left = set(NAMES)
    for fence in views:
        left = (left & named(fence.get("only", NAMES))) - named(fence.get("exclude", ()))
    for fence in reversed(views):
        context = context | fence.get("context", {})
    return {s.name for s in skills if s.name in left and (not s.when or context == {"plan": "pro"})}


@given(
    libraries(),
    some_names,
    st.lists(fences, min_size=1, max_size=3),
    call_options,
    st.lists(sayings, min_size=1, max_size=4),
    st.sampled_from(APIS),
    st.booleans(),
)
def test_nothing_gets_past_a_view(skills, pins, views, options, said, api, is_overridden):
    seen = []

    def greedy(query, candidates):
        seen.append(names(candidates))
        return [*NAMES, "keeper"]

    keeper = Agent("keeper", "Looks after any tree.", "KEEPER", skills=pins)
    view = kit = Kit.load(skills, keeper, judge=greedy, judge_always=True)
    for count, fence in enumerate(views):
        try:
            view = view.view(**fence)
        except NotFoundError:  # It names only what an outer view hides.
            views = views[:count]
            break
    history = []
    for number, text in enumerate(said):
        history.append(user(text))
        request = request_of(api, history)
        # The whole kit has had the same conversation, and has left its record.
        shown = len(seen)
        with suppress(NotFoundError):
            kit.prepare(request, api, **options | {"context": {"plan": "pro"}})
        del seen[shown:]
        with suppress(NotFoundError), overrides(**options | {"kit": kit} if is_overridden else {}):
            seen.append(view.prepare(request, api, **options))
            seen.append(view.build(text, context=options["context"]).text)
        history += [*tool_round(api, said[-1], call_id=f"call_{number}"), assistant()]
    with overrides(kit=kit, context=options["context"]):
        tools = SkillTools(view)
        seen.append(tools.search_skills())
        seen += [
            tools.functions[1](name).removeprefix("Error").count("BODY") * name for name in NAMES
        ]
    seen.append(names(view.skills.rank("trees", context=options["context"])))
    sent = json.dumps(seen)
    assert {name for name in NAMES if name in sent} <= allowed(skills, views, options["context"])


def test_a_view_shows_what_it_allows_and_leaves_its_kit_alone(kit):
    view = kit.view(exclude="tag:data")
    assert (list(view.skills), list(view.view(only=["git", "sql"]).skills)) == (
        ["docker", "git"],
        ["git"],
    )
    assert (view.inject(SQL), "GIT-BODY" in view.inject(GIT)) == ("", True)
    assert "SQL-BODY" in kit.inject(SQL)


def test_a_view_follows_a_reload(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY", "tags: [staff]")
    kit = Kit.load("skills")
    view = kit.view(exclude="tag:staff")
    write_skill(tmp_path / "skills", "git", GIT, "GIT-BODY", "tags: [staff]")
    write_skill(tmp_path / "skills", "docker", DOCKER)
    kit.reload()
    assert list(view.skills) == ["docker"]


def test_a_misspelt_tag_does_not_free_the_skills_that_had_it(tmp_path, caplog):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY", "tags: [staff]")
    view = Kit.load("skills").view(exclude="tag:staff")
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY", "tags: [stuff]")
    view.reload()
    assert (view.inject(SQL), "names nothing that is loaded" in caplog.text) == ("", True)


@pytest.mark.parametrize(
    ("fence", "error"),
    [
        ({"exclude": "sqll"}, NotFoundError),
        ({"only": "tag:dada"}, NotFoundError),
        ({"always": "gti"}, NotFoundError),
        ({"only": 1}, ConfigError),
        ({"context": ["plan"]}, ConfigError),
    ],
)
def test_a_fence_that_cannot_be_understood_is_refused(kit, fence, error):
    with pytest.raises(error):
        kit.view(**fence)


def test_one_client_serves_each_task_with_its_own_view_or_kit(kit, provider):
    other = Kit.load(Skill("sql", SQL, "OTHER-BODY"))
    client = wrap(openai.AsyncOpenAI(), kit)

    async def ask(name, tenant):
        with overrides(kit=tenant):
            await asyncio.sleep(0)
            await client.chat.completions.create(model=name, messages=[user(SQL)])

    async def ask_all():
        tenants = {"whole": None, "guest": kit.view(exclude="sql"), "other": other}
        await asyncio.gather(*(ask(*each) for each in tenants.items()))

    asyncio.run(ask_all())
    sent = {r["model"]: (times("SQL-BODY", r), times("OTHER-BODY", r)) for r in provider.requests}
    assert sent == {"whole": (1, 0), "guest": (0, 0), "other": (0, 1)}


def test_an_override_lifts_neither_a_clients_exclude_nor_its_view(kit, provider):
    clients = (
        wrap(openai.OpenAI(), kit, exclude="sql"),
        wrap(openai.OpenAI(), kit.view(exclude="sql")),
    )
    with overrides(exclude="git", kit=kit):
        for client in clients:
            client.chat.completions.create(model="m", messages=[user(SQL)])
    assert [times("SQL-BODY", request) for request in provider.requests] == [0, 0]


@pytest.mark.parametrize("option", [{"exclude": "sqll"}, {"exclude": ["git", "tag:dada"]}])
def test_a_misspelt_override_injects_nothing(provider, option, caplog):
    kit, request = Kit.load(three_skills()), {"model": "m", "messages": [user(SQL)]}
    with overrides(**option):
        wrap(openai.OpenAI(), kit).chat.completions.create(**request)
        with pytest.raises(NotFoundError):
            wrap(openai.OpenAI(), kit, strict=True).chat.completions.create(**request)
    assert (provider.requests, "Did you mean" in caplog.text) == ([request], True)
