import copy
import json
import pickle
from datetime import date
from decimal import Decimal
from enum import Enum

import pytest
from attrs import evolve
from support import codes, write, write_agent, write_skill

from promptkit import Agent, ConfigError, Kit, Skill
from promptkit.authoring.json_values import plain_asset
from promptkit.kit import engine_of
from promptkit.syntax.context import holds, plain_context

PRO = {"plan": ("pro",)}
BROKEN = "Refunds: all of them"  # a description that makes the frontmatter invalid YAML


class Plan(Enum):
    PRO = "pro"


def load(tmp_path, keys, description="Handles refunds."):
    write_skill(tmp_path / "skills", "refunds", description, keys=keys)
    kit = Kit.load(tmp_path / "skills")
    return kit.skills.get("refunds"), [code for code in codes(kit) if code != "invalid-yaml"]


@pytest.mark.parametrize("description", ["Handles refunds.", BROKEN])
@pytest.mark.parametrize(
    "keys",
    [
        "when: {plan: pro}",
        "when:\n  plan:\n    - pro  # paying",
        "when:\n\tplan: [pro]",
        "When:\n  plan: 'pro'",
        "when: {plan: “pro”}",
        "when:\n\u00a0\u00a0plan: pro",
        "when：{plan: pro}",
        "when:{plan: pro}",
        "when {plan: pro}",
        "when\n  plan: pro",
        "  when: {plan: pro}",
        "  when:\n    plan: pro",
        "metadata:\n  when: {plan: pro}",
        "when: {plan: pro}\nwhen: the user asks",
    ],
)
def test_a_condition_is_read_as_people_type_it(tmp_path, keys, description):
    skill, _ = load(tmp_path, keys, description)
    assert skill.when == PRO and skill.description == description


@pytest.mark.parametrize("description", ["Handles refunds.", BROKEN])
@pytest.mark.parametrize(
    "keys",
    [
        "when: pro",
        "when: false",
        "when: [pro, team]",
        "when: plan=pro",
        "when = pro",
        "  when: pro",
        "when: pro plan only",
        "when: 专业版",
        "when: plan is pro and locale is en",
        "when: user.seats >= 5 && region != 'eu'",
        "metadata:\n  when: staff",
        "when: {plan: pro",
        "when: {plan: [pro}",
        "when: plan: pro",
        "when: {plan:pro}",
        "when:\n  plan:pro",
        "when:\nplan: pro",
        "when: {plan: pro, team}",
        "when: {plan: []}",
        "when: {plan: ''}",
        "when: {plan: {not: free}}",
        "when: {plan: [[pro]]}",
        "when:\n  plan: !free",
        "when:\n  - plan: pro",
        "when:\n  plan: pro\n locale: en",
        "when:\n  plan: pro\nlocale:en",
        "when:\n  plan: free\n  plan: pro",
        "when: {locale: en}\nwhen: {plan: pro}",
        "when: {plan: pro}\nmetadata: {when: {locale: en}}",
        "metadata:\n  note: a: b\n  when:\n    plan: pro",
        "metadata:\n  note: a: b\n  when: {plan: pro}",
    ],
)
def test_an_unclear_condition_withholds_the_file(tmp_path, keys, description):
    skill, found = load(tmp_path, keys, description)
    assert skill is None and "bad-when" in found


def test_an_edit_that_breaks_a_new_condition_hides_the_skill(tmp_path):
    write_skill(tmp_path / "skills", "refunds")
    kit = Kit.load(tmp_path / "skills")
    write_skill(tmp_path / "skills", "refunds", keys="when: {plan: [pro}")
    kit.reload()
    assert "refunds" not in kit.skills


@pytest.mark.parametrize(
    "keys",
    [
        "when: the user asks for a refund",
        "when: 'Trigger: the user asks for a refund'",
        "when: [before a release, after a merge]",
        "when:\nlicense: MIT",
        "when: the build is failing",
        "when: a changed file has > 500 lines",
        "when: 当用户要求退款时使用",
        "when: {}",
        "always: check the logs\ntemplate: report.md",
        "always: [lint]\ntemplate: {name: true}\npaths: {output: docs}",
        "always: false\ntemplate: false",
    ],
)
def test_other_uses_of_the_words_mean_nothing(tmp_path, keys):
    skill, found = load(tmp_path, keys)
    assert (skill.when, skill.paths, skill.always, skill.template) == ({}, (), False, False)
    assert found == []


def test_a_sentence_in_a_recovered_description_is_no_key(tmp_path):
    description = f"{BROKEN}\nWhen: a customer wants money back\nAlways: be polite"
    assert load(tmp_path, "", description)[0].description == description


def test_values_with_a_comma_between_them_get_a_warning(tmp_path):
    skill, found = load(tmp_path, "when:\n  plan: pro, team")
    assert found == ["bad-value"] and not holds(skill.when, {"plan": "pro"})


def test_the_fields_survive_the_cache(tmp_path, monkeypatch):
    keys = "when: {plan: [pro]}\npaths: '*.rs'\ntemplate: true\nalways: True"
    write_skill(tmp_path / "skills", "good", keys=f"{keys}\nmetadata: {{version: 1.10}}")
    write_skill(tmp_path / "skills", "bad", keys="when: {plan: []}")
    write_agent(tmp_path / "agents", "helper", keys=keys)
    cold = Kit.load("skills", "agents")
    monkeypatch.setattr("promptkit.catalog.loader.parse_file", None)
    warm = Kit.load("skills", "agents")
    assert (warm.skills, warm.agents, codes(warm)) == (cold.skills, cold.agents, ["bad-when"])
    for asset in (warm.skills["good"], warm.agents["helper"]):
        assert (asset.when, asset.paths, asset.template) == (PRO, ("*.rs",), True)
        assert asset.extra.keys().isdisjoint({"when", "paths", "template"})
        assert json.loads(json.dumps(plain_asset(asset)))["when"] == {"plan": ["pro"]}
    assert warm.skills["good"].always and warm.skills["good"].version == "1.10"


def test_a_value_that_no_field_takes_stays_in_extra():
    keys = "when: the user asks for a refund\ntemplate: reply.md\nalways: false"
    skill = Skill.parse(f"---\ndescription: Refunds.\n{keys}\n---\n", name="refunds")
    assert skill.extra == {"when": "the user asks for a refund", "template": "reply.md"}


def test_a_windows_file_keeps_its_condition(tmp_path):
    text = "\ufeff--- \r\ndescription: Refunds.\r\nwhen: \r\n  plan: pro \r\n---\r\nBody\r\n"
    assert Kit.load(write(tmp_path / "a" / "SKILL.md", text)).skills["a"].when == PRO


def test_values_are_no_matching_words(tmp_path):
    write_skill(tmp_path / "skills", "refunds", BROKEN, keys="when:\n  plan: platinum")
    assert Kit.load("skills").skills.rank("platinum plan") == []


@pytest.mark.parametrize(
    ("written", "allowed", "refused"),
    [
        ("NO", ["NO"], ["no", "false", "SE", None, ""]),
        ("true", [True, "true", "True"], [False, 1, "1", "yes"]),
        ("off", [False, "off"], [True, 0, None]),
        ("1", [1, 1.0, "1", Decimal("1.00")], [True, "1.0", "01", 11]),
        ("1.10", ["1.10", 1.1], ["1.1"]),
        ("007", ["007"], [7, "7"]),
        ("2026-01-31", [date(2026, 1, 31), "2026-01-31"], [date(2026, 1, 30)]),
        ("Zürich", ["Zürich", "Zu\u0308rich"], ["zürich"]),
        ("[pro, team]", ["team", ["x", "pro"], {"pro"}, Plan.PRO], ["p", [], {"pro": 1}]),
    ],
)
def test_the_type_of_the_context_value_says_how_to_compare(tmp_path, written, allowed, refused):
    when = load(tmp_path, f"when: {{key: {written}}}")[0].when
    held = [value for value in allowed + refused if holds(when, plain_context({"key": value}))]
    assert list(map(repr, held)) == list(map(repr, allowed))


def test_every_key_must_hold():
    when = Skill("a", "A.", when={"plan": Plan.PRO, "beta": True, "seats": [5, 10]}).when
    context = {"plan": "pro", "beta": "true", "seats": "10"}
    assert holds(when, context) and holds({}, {})
    for key in context:
        assert not holds(when, {name: context[name] for name in context if name != key})


def test_assets_in_code_are_still_plain_values():
    given = {"plan": ["pro"]}
    skill = Skill("a", "A.", when=given, paths="*.{ts,tsx}, docs/", version=2)
    given["plan"].append("free")
    assert (skill.when, skill.paths, skill.version) == (PRO, ("*.{ts,tsx}", "docs/"), "2")
    assert len({skill, pickle.loads(pickle.dumps(skill)), copy.deepcopy(skill), evolve(skill)}) == 1
    with pytest.raises(TypeError, match="read-only"):
        skill.when["plan"] = ("free",)


@pytest.mark.parametrize(
    "keywords",
    [
        {"when": "pro"},
        {"when": {"a": None}},
        {"when": {1: "a"}},
        {"template": "maybe"},
        {"paths": 1},
    ],
)
def test_an_unclear_value_in_code_is_refused(keywords):
    for kind in (Skill, Agent):
        with pytest.raises(ConfigError):
            kind("a", "A.", **keywords)


def test_agent_definitions_take_the_keys():
    keys = {"description": "Helps.", "when": {"beta": True}, "template": True}
    agent = Kit.load(agents={"helper": keys}).agents["helper"]
    assert agent.when == {"beta": ("true",)} and agent.template
    with pytest.raises(ConfigError, match=r"helper.*cannot be understood"):
        Kit.load(agents={"helper": keys | {"when": {"plan": []}}})


def test_a_context_is_a_snapshot():
    given = {"user": {"roles": ["staff"]}, "teams": {"b", "a"}}
    context = plain_context(given)
    given["user"]["roles"].append("admin")
    assert context == {"user": {"roles": ("staff",)}, "teams": ("a", "b")}
    assert plain_context(context) is context and plain_context(None) == {}
    for mapping in (context, context["user"]):
        with pytest.raises(TypeError):
            mapping.update(plan="pro")


def test_a_context_that_is_not_plain_data_is_refused():
    loop = {}
    loop["self"] = loop
    for given, message in [
        ("plan=pro", "must be a mapping"),
        ({"user": [{"key": b"secret"}]}, r"context\['user'\]\[0\]\['key'\] has the type bytes"),
        ({1: "secret"}, "keys of context"),
        ({"a": float("nan")}, "finite"),
        ({"a": 10**100}, "100 digits"),
        ({"a": Decimal("1e999999")}, "100 digits"),
        ({"a": [0] * 10_000}, "10,000 values"),
        ({"a": "secret" * 200_000}, "1,000,000 characters"),
        (loop, "16 levels"),
    ]:
        with pytest.raises(ConfigError, match=message) as caught:
            plain_context(given)
        assert "secret" not in str(caught.value)


def test_each_field_changes_what_identifies_a_definition():
    keys = set()
    for keywords in ({}, {"when": PRO}, {"paths": "a"}, {"always": True}, {"template": True}):
        catalog = engine_of(Kit.load(Skill("a", "A.", **keywords))).catalog
        keys.add(catalog.skill_build.loaded["a"].key)
    assert len(keys) == 5
