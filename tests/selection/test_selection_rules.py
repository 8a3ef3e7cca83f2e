"""How filters, commands and pinned skills bear on one another."""

import pytest
from support import assistant, names, times, user

from promptkit import Agent, Kit, Skill

ALLOWING = [{}, {"only": "deploy"}, {"only": "tag:ops"}, {"exclude": "tea"}]
FORBIDDING = [
    {"only": "tea"},
    {"only": "tag:kitchen"},
    {"only": []},
    {"exclude": "deploy"},
    {"exclude": "tag:ops"},
    {"only": "deploy", "exclude": "deploy"},
]


@pytest.fixture
def kit():
    deploy = Skill(
        "deploy", "Ships a release.", "DEPLOY-BODY", tags=["ops"], disable_model_invocation=True
    )
    tea = Skill("tea", "Brews oolong tea.", "TEA-BODY", tags=["kitchen"], triggers=["oolong tea"])
    return Kit.load([deploy, tea])


@pytest.mark.parametrize("filters", ALLOWING + FORBIDDING, ids=str)
def test_a_command_obeys_the_filters(kit, filters):
    expected = int(filters in ALLOWING)
    assert kit.build("/deploy", **filters).text.count("DEPLOY-BODY") == expected
    for history in ([user("/deploy")], [user("hello"), assistant(), user("/deploy")]):
        assert times("DEPLOY-BODY", kit.prepare({"messages": history}, **filters)) == expected


def test_a_command_that_is_filtered_out_is_matched_like_other_text(kit):
    assert names(kit.build("/deploy brew oolong tea").skills) == ["deploy"]
    assert names(kit.build("/deploy brew oolong tea", only="tea").skills) == ["tea"]


def test_only_leaves_pinned_skills_and_exclude_removes_them(kit):
    agent = Agent("operator", "Runs servers.", "You run servers.", skills=["deploy"])
    assert names(kit.build("hello", agent=agent, only="tea").skills) == ["deploy"]
    assert names(kit.build("hello", agent=agent, exclude="deploy").skills) == []
