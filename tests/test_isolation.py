"""Random users share one kit. None gets what is hidden from them, or what belongs to another."""

import asyncio
import json
import random
from dataclasses import dataclass, field

import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from support import APIS, assistant, request_of, tool_round, user, write_agent, write_skill

from promptkit import Kit, PromptkitError, SkillTools, overrides, wrap
from promptkit.integrations.langchain import SkillsMiddleware
from promptkit.subagents import Runtime, ScriptedModel

SUBJECTS = ["refunds", "passwords", "invoices", "warranties", "mortgages", "passports"]
DESKS = ["dismissals", "shipping", "gardening"]
TAGS = ["acme", "globex", "staff"]
VIEWS = [{}, {}, {"exclude": "tag:staff"}, {"exclude": "tag:acme"}, {"only": "tag:acme"}]


@dataclass
class File:
    """Its name, and `{name}-TEXT`, occur nowhere but in the file and in others' links to it."""

    name: str
    tag: str
    is_for_pro: bool
    is_policy: bool = False
    is_deleted: bool = False


@dataclass
class Person:
    name: str
    view: dict
    plan: str
    conversation: str | None
    api: str
    exclude: str | None = None
    history: list = field(default_factory=list)

    @property
    def limits(self):
        return {"context": {"plan": self.plan, "name": self.name}, "exclude": self.exclude}

    def may_see(self, file):
        tag = f"tag:{file.tag}"
        is_excluded = tag in (self.view.get("exclude"), self.exclude)
        is_in_view = self.view.get("only", tag) == tag
        return is_in_view and not is_excluded and (self.plan == "pro" or not file.is_for_pro)


class World:
    def __init__(self, seed, root):
        self.random, self.root, self.judged = random.Random(seed), root, []
        self.skills = [self.write_skill(number) for number in range(len(SUBJECTS))]
        self.agents = [self.write_agent(number) for number in range(len(DESKS))]
        self.settings = {"cache": False, "menu": seed % 3 == 0, "budget": (8000, 250)[seed % 2]}
        if seed % 4 == 0:
            self.settings |= {"judge": self.judge, "judge_always": True}
        if seed % 5 < 2:
            self.settings["fallback"] = ("*", "tag:staff")[seed % 5]
        self.kit = self.load()
        self.people = [self.person(number) for number in range(6)]
        self.views = {each.name: self.kit.view(**each.view) for each in self.people}
        # What each would get with a kit to themselves.
        self.alone = {each.name: self.load().view(**each.view) for each in self.people}

    def load(self):
        return Kit.load(self.root / "skills", self.root / "agents", **self.settings)

    def keys(self, file):
        when = "when: {plan: [pro]}\n" if file.is_for_pro else ""
        return f"tags: [{file.tag}]\ntemplate: true\nexampels: [a typo]\n{when}"

    def write_skill(self, number):
        chance = self.random.random
        file = File(f"skill{number}x", TAGS[number % 3], chance() < 0.4, chance() < 0.25)
        keys = self.keys(file) + f"always: {file.is_policy}\ntriggers: [{SUBJECTS[number]}]\n"
        if chance() < 0.3:
            keys += f"prerequisites: [skill{self.random.randrange(len(SUBJECTS))}x]"
        body = f"{file.name}-TEXT for {{{{ name }}}}.\n\n## More\n{'Go on. ' * 15}{file.name}-END"
        write_skill(self.root / "skills", file.name, f"Help with {SUBJECTS[number]}.", body, keys)
        return file

    def write_agent(self, number):
        file = File(f"agent{number}x", TAGS[number], self.random.random() < 0.4)
        keys = self.keys(file) + f"triggers: [{DESKS[number]}]\nskills: [skill{5 - number}x]"
        body = f"{file.name}-TEXT for {{{{ name }}}}."
        write_agent(self.root / "agents", file.name, f"Handles {DESKS[number]}.", body, keys)
        return file

    def person(self, number):
        pick = self.random.choice
        conversation = pick([None, None, "7", f"own {number}"])
        api = pick(APIS) if self.random.random() < 0.2 else "chat"
        name = f"Person{number}x"
        return Person(name, pick(VIEWS), pick(["pro", "pro", "free"]), conversation, api)

    def judge(self, query, candidates):
        self.judged += [each.name for each in candidates]
        return [each.name for each in candidates if each.score > 0]

    def words(self, is_opening):
        if is_opening:
            return self.random.choice(["refunds and shipping", "passwords"])
        called = f"$skill{self.random.randrange(len(SUBJECTS))}x"
        return self.random.choice(
            [*SUBJECTS, *DESKS, called, "go on", "go on", "my zeppelin leaks"]
        )

    def change_something(self, person):
        roll = self.random.random()
        if roll < 0.15:
            person.plan = "free" if person.plan == "pro" else "pro"
        elif roll < 0.22:
            person.exclude = self.random.choice([None, *(f"tag:{tag}" for tag in TAGS)])
        # A deletion is riskiest together with a change of plan, so it comes with some of those.
        if roll < 0.06 and person.history:
            files = [*self.skills, *self.agents]
            [file] = self.random.choices(files, [1 + 4 * each.is_for_pro for each in files])
            paths = f"skills/{file.name}/SKILL.md", f"agents/{file.name}.md"
            for path in paths:
                (self.root / path).unlink(missing_ok=True)
            file.is_deleted = True
            for kit in (self.kit, *self.alone.values()):
                kit.reload()

    def check(self, person, sent, has_policy=True):
        text = json.dumps([sent, self.judged], default=str)
        self.judged.clear()
        for file in [*self.skills, *self.agents]:
            if not person.may_see(file):
                # A name that the person typed is their own, and a deleted one is no secret.
                secret = f"{file.name}-TEXT" if file.is_deleted else file.name
                assert secret not in text.replace(f"${file.name}", ""), (file, person)
            elif has_policy and file.is_policy and not file.is_deleted:
                assert f"{file.name}-TEXT" in text and f"{file.name}-END" in text, (file, person)
        for other in self.people:
            assert other is person or other.name not in text, (other, person)


def next_request(world, person):
    if person.history and world.random.random() < 0.2:
        person.history += tool_round(person.api, "rows", call_id=f"call_{len(person.history)}")
    else:
        person.history += [assistant()] if person.history else []
        person.history.append(user(world.words(is_opening=not person.history)))
    if len(person.history) > 6 and world.random.random() < 0.2:
        person.history = person.history[-1:] if person.api != "chat" else person.history[-3:]
    return request_of(person.api, person.history)


@pytest.mark.parametrize("seed", range(60))
def test_conversations_that_share_a_kit_stay_apart(seed, tmp_path):
    world, prepared = World(seed, tmp_path), 0
    for _ in range(50):
        person = world.random.choice(world.people)
        world.change_something(person)
        request = next_request(world, person)
        with overrides(conversation=person.conversation, **person.limits):
            try:
                sent = world.views[person.name].prepare(request, person.api)
            except PromptkitError as error:
                assert "always sent" in str(error)
                world.check(person, str(error), has_policy=False)
                continue
            world.check(person, sent)
            prepared += 1
            if person.conversation != "7":
                assert sent == world.alone[person.name].prepare(request, person.api)
            world.judged.clear()
    assert prepared or world.settings["budget"] < 8000


@pytest.mark.parametrize("conversation", [None, "7"])
def test_people_who_differ_only_in_their_views_each_get_their_own_skills(conversation, tmp_path):
    for seed in range(1, 20, 2):
        world = World(seed, tmp_path / str(seed))
        world.settings["budget"] = 8000
        options = {"context": {"plan": "pro", "name": "Ada"}, "conversation": conversation}
        shared, history = world.load(), []
        kits = [(shared.view(**view), world.load().view(**view)) for view in VIEWS]
        for _ in range(4):
            history.append(user(world.words(is_opening=not history)))
            for view, alone in kits:
                request = {"messages": history}
                assert view.prepare(request, **options) == alone.prepare(request, **options)
            history.append(assistant())


def by_build(world, kit, words, provider):
    prompt = kit.build(words)
    return prompt.text, prompt.explain()


def by_fallback(world, kit, words, provider):
    prompt = kit.build("my zeppelin leaks", fallback="*")
    return prompt.text, prompt.explain(), prompt.fallback


def by_always(world, kit, words, provider):
    with overrides(always="*"):
        return by_build(world, kit, words, provider)


def by_wrap(world, kit, words, provider):
    with overrides(kit=kit):
        client = wrap(openai.OpenAI(), world.kit)
        client.chat.completions.create(model="m", messages=[user(words)])
    return provider.requests[-1]


def by_wrap_with_a_typo(world, kit, words, provider):
    with overrides(exclude="skill9x"):
        return by_wrap(world, kit, words, provider)


def by_adapter(world, kit, words, provider):
    agent = create_agent(ChatOpenAI(model="m"), middleware=[SkillsMiddleware(kit)])
    agent.invoke({"messages": [user(words)]})
    return provider.requests[-1]


def by_subagents(world, kit, words, provider):
    named = [{"task": f"Child: {words}", "agent": each.name} for each in world.agents]
    calls = [("subagent_run", each) for each in (world.random.choice(named), {"task": "Child"})]
    model = ScriptedModel({words: [calls, "Done."], "Child": ["Ok."], named[0]["task"]: ["Ok."]})
    runtime = Runtime(kit, model)
    asyncio.run(runtime.run(words))
    return [each.system for each in model.requests], runtime.schema()


def by_skill_tools(world, kit, words, provider):
    search, load, _ = SkillTools(kit).functions
    # A refusal repeats the name that the model gave, and must add no other.
    loaded = [load(each.name).replace(f'"{each.name}".', "") for each in world.skills]
    return search(words), search(""), loaded, load("skill9x")


def by_errors(world, kit, words, provider):
    errors, typos = [], [{"fallback": "skill9x"}, {"always": "skill9x"}]
    for options in ({"only": "skill9x"}, {"exclude": "agent9x"}, {"agent": "agent9x"}, *typos):
        with pytest.raises(PromptkitError) as raised:
            kit.build(words, **options)
        errors.append(str(raised.value))
    return errors


WITH_A_PROMPT = [
    by_build,
    by_fallback,
    by_always,
    by_wrap,
    by_wrap_with_a_typo,
    by_adapter,
    by_subagents,
]


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_every_way_in_obeys_the_same_limits(seed, tmp_path, provider):
    world = World(seed, tmp_path)
    for person in world.people:
        world.change_something(person)
        for way in [*WITH_A_PROMPT, by_skill_tools, by_errors]:
            words = world.words(is_opening=False)
            with overrides(**person.limits):
                try:
                    sent = way(world, world.views[person.name], words, provider)
                except PromptkitError as error:
                    assert way is by_wrap_with_a_typo
                    world.check(person, str(error), has_policy=False)
                else:
                    world.check(person, sent, has_policy=way in WITH_A_PROMPT)


@pytest.mark.parametrize("seed", range(8))
def test_a_view_lists_and_reports_only_its_own_files(seed, tmp_path):
    world = World(seed, tmp_path)
    for person in world.people:
        view = world.kit.view(**person.view, context={"plan": person.plan})
        visible = [each for each in [*world.skills, *world.agents] if person.may_see(each)]
        assert [*view.skills, *view.agents] == [each.name for each in visible]
        assert len(view.diagnostics) == len(visible)
        world.check(person, [str(each) for each in view.diagnostics], has_policy=False)
