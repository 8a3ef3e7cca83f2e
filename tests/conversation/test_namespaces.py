"""Several kits on one Redis."""

import json

import pytest
import redis
from support import SQL, assistant, times, user, write_skill

from promptkit import Kit, Skill

OPENING = {"messages": [user(SQL)]}
LATER = {"messages": [user(SQL), assistant(), user("go on")]}


def kit_at(folder, body, store, **settings):
    write_skill(folder, "sql", SQL, body)
    return Kit.load(folder, store=store, **settings)


@pytest.mark.parametrize("options", [{}, {"conversation": "1"}])
def test_two_apps_are_apart_by_default_and_are_warned(store, tmp_path, options, caplog):
    kit_at(tmp_path / "a", "A-BODY", store).prepare(OPENING, **options)
    Kit.load(Skill("sql", SQL, "A-BODY"), store=store).prepare(OPENING, **options)
    others = (
        kit_at(tmp_path / "b", "B-BODY", store),
        Kit.load(Skill("sql", SQL, "B-BODY"), store=store),
    )
    assert [times("B-BODY", kit.prepare(LATER, **options)) for kit in others] == [1, 1]
    assert "has no namespace" in caplog.text


def test_a_deploy_of_edited_skills_keeps_running_conversations(store, tmp_path):
    kit_at(tmp_path / "a", "OLD-BODY", store).prepare(OPENING)
    deployed = kit_at(tmp_path / "a", "NEW-BODY", store)
    assert times("OLD-BODY", deployed.prepare(LATER)) == 1
    assert times("NEW-BODY", deployed.prepare(OPENING)) == 1


@pytest.mark.parametrize(("namespace", "body"), [("shop", "OLD-BODY"), ("shop:2", "NEW-BODY")])
def test_a_namespace_decides_wherever_the_files_are(store, tmp_path, namespace, body, caplog):
    kit_at(tmp_path / "a", "OLD-BODY", store, namespace="shop").prepare(OPENING)
    moved = kit_at(tmp_path / "b", "NEW-BODY", store, namespace=namespace)
    assert (times(body, moved.prepare(LATER)), caplog.text) == (1, "")


@pytest.fixture
def released(store, tmp_path):
    """A store with a held conversation, under the key and in the form of record 1."""
    block = Kit.load(Skill("sql", SQL, "OLD-BODY")).inject(SQL)
    Kit.load(store=store, namespace="x").prepare({"input": SQL}, "responses", conversation="7")
    record = {"version": 1, "turns": 0, "started": True, "agent": None, "persona": ""}
    record |= {"agent_model": None, "agent_tools": None, "agent_denied": [], "attached": []}
    record |= {"sent": [{"name": "sql", "turn": -1, "score": 2.5, "form": "whole"}]}
    record |= {"system_block": block, "topic": ["sql"], "tokens": 20, "system_tokens": 20}
    with redis.Redis.from_url(store, decode_responses=True) as client:
        for key in [*client.scan_iter()]:
            client.delete(key)
            client.set(key.replace(":x:", ":"), json.dumps(record), ex=600)
    return store


def continued(kit):
    request = {"input": "go on", "previous_response_id": "resp_1"}
    return kit.prepare(request, "responses", conversation="7")


@pytest.mark.parametrize(("body", "count"), [("OLD-BODY", 1), ("ANOTHER-BODY", 0)])
def test_a_record_without_a_namespace_is_adopted_by_the_kit_whose_text_it_has(
    released, tmp_path, body, count
):
    kit = kit_at(tmp_path / "skills", body, released, namespace="shop")
    assert times("OLD-BODY", continued(kit)) == count


def test_migrate_adopts_them_all_and_keeps_their_expiry(released, tmp_path, cli):
    kit = kit_at(tmp_path / "skills", "NEW-BODY", released, namespace="shop")
    ran = cli("migrate", "--store", released, "--namespace", "shop")
    with redis.Redis.from_url(released) as client:
        expiries = [client.ttl(key) for key in client.scan_iter("*:shop:*")]
    assert (ran.out, min(expiries) > 0) == (f"Records adopted: {len(expiries)}.\n", True)
    assert times("OLD-BODY", continued(kit)) == 1
    assert cli("migrate", "--store", released, "--namespace", "shop").out == "Records adopted: 0.\n"
