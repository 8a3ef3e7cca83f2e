"""Several kits on one Redis."""

import json

import pytest
import redis
from support import SQL, assistant, times, user, write_skill

from promptkit import ConfigError, Kit, Skill

OPENING = {"messages": [user(SQL)]}
LATER = {"messages": [user(SQL), assistant(), user("go on")]}


def kit_at(folder, body, store, **settings):
    write_skill(folder, "sql", SQL, body)
    return Kit.load(folder, store=store, **settings)


def test_a_kit_of_files_is_refused_without_a_namespace(store, tmp_path):
    with pytest.raises(ConfigError, match="needs a namespace"):
        kit_at(tmp_path, "BODY", store)


@pytest.mark.parametrize("options", [{}, {"conversation": "1"}])
def test_kits_defined_in_code_are_kept_apart_by_their_text(store, options):
    Kit.load(Skill("sql", SQL, "A-BODY"), store=store).prepare(OPENING, **options)
    later = Kit.load(Skill("sql", SQL, "B-BODY"), store=store).prepare(LATER, **options)
    assert (times("A-BODY", later), times("B-BODY", later)) == (0, 1)


@pytest.mark.parametrize(("namespace", "count"), [("shop", 1), ("shop:2", 0)])
def test_a_namespace_decides_wherever_the_files_are(store, tmp_path, namespace, count):
    kit_at(tmp_path / "a", "OLD-BODY", store, namespace="shop").prepare(OPENING)
    moved = kit_at(tmp_path / "b", "NEW-BODY", store, namespace=namespace)
    assert times("OLD-BODY", moved.prepare(LATER)) == count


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


def test_migrate_adopts_them_all_and_keeps_their_expiry(released, tmp_path, cli):
    kit = kit_at(tmp_path / "skills", "NEW-BODY", released, namespace="shop")
    ran = cli("migrate", "--store", released, "--namespace", "shop")
    with redis.Redis.from_url(released) as client:
        expiries = [client.ttl(key) for key in client.scan_iter("*:shop:*")]
    assert (ran.out, min(expiries) > 0) == (f"Records adopted: {len(expiries)}.\n", True)
    assert times("OLD-BODY", continued(kit)) == 1
    assert cli("migrate", "--store", released, "--namespace", "shop").out == "Records adopted: 0.\n"
