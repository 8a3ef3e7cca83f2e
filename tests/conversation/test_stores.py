"""Which records are forgotten, and how replicas share them through Redis."""

import socket

import pytest
import redis
from support import assistant, times, user, write_skill

from promptkit import ConfigError, Kit
from promptkit.conversation import redis_connection, stores

EXPIRY = 100_000


@pytest.fixture
def server(store):
    with redis.Redis.from_url(store) as client:
        yield client


@pytest.fixture
def release(tmp_path):
    """Give two skills a new text, which shows whether a turn was remembered or replayed."""

    def write_all(mark):
        for name in ("notes", "plans"):
            write_skill(tmp_path / "skills", name, body=f"{mark}-{name}")

    write_all("OLD")
    return write_all


def send(kit, *texts, **options):
    history = [message for text in texts for message in (user(text), assistant())][:-1]
    return kit.prepare({"messages": history}, **options)


def test_memory_forgets_the_conversation_that_was_used_least_recently(release, monkeypatch):
    monkeypatch.setattr(stores, "MAX_REMEMBERED_STATES", 6)
    kit = Kit.load("skills")
    for name in ("busy", "idle", "other"):
        send(kit, "/notes", conversation=name)
    release("NEW")
    kit.reload()
    assert times("OLD-notes", send(kit, "/notes", "yes", conversation="busy")) == 1
    assert times("OLD-notes", send(kit, "/notes", "no", conversation="busy")) == 1
    assert times("NEW-notes", send(kit, "/notes", "yes", conversation="idle")) == 1


def test_a_record_that_is_replaced_gives_back_its_room(release, monkeypatch):
    kit = Kit.load("skills")
    monkeypatch.setattr(stores, "MAX_REMEMBERED_CHARACTERS", 3 * len(kit.inject("/notes")))
    send(kit, "/notes")
    for number in range(6):
        release(f"V{number}")
        kit.reload()
        send(kit, "/plans")
    assert times("OLD-notes", send(kit, "/notes", "yes")) == 1


def test_memory_keeps_only_as_much_text_as_its_limit_allows(release, monkeypatch):
    kit = Kit.load("skills")
    monkeypatch.setattr(stores, "MAX_REMEMBERED_CHARACTERS", 3 * len(kit.inject("/notes")))
    for number in range(8):
        send(kit, "/notes", conversation=f"c{number}")
        release(f"V{number:02}")
        kit.reload()
    assert times("V07-notes", send(kit, "/notes", "yes", conversation="c4")) == 1
    assert times("V06-notes", send(kit, "/notes", "yes", conversation="c7")) == 1


def test_an_opening_with_its_reply_is_a_running_conversation(release):
    kit = Kit.load("skills")
    send(kit, "/notes")
    release("NEW")
    kit.reload()
    assert times("OLD-notes", kit.prepare({"messages": [user("/notes"), assistant()]})) == 1


def test_a_replica_prefers_a_later_record_in_redis_to_its_own(release, store):
    old = Kit.load("skills", store=store)
    release("NEW")
    new = Kit.load("skills", store=store)
    send(old, "/notes")
    second = send(new, "/notes", "/plans")
    assert (times("OLD-notes", second), times("NEW-plans", second)) == (1, 1)
    assert send(old, "/notes", "/plans", "yes")["messages"][:-2] == second["messages"]


def test_a_replica_prefers_its_own_later_record_to_one_in_redis(release, store, server):
    kit = Kit.load("skills", store=store)
    send(kit, "/notes")
    opening = set(server.keys())
    second = send(kit, "/notes", "/plans")
    server.delete(*set(server.keys()) - opening)
    release("NEW")
    kit.reload()
    assert send(kit, "/notes", "/plans", "yes")["messages"][:-2] == second["messages"]


def test_a_record_expires_and_reading_it_renews_it(release, store, server):
    kit = Kit.load("skills", store=store, store_expiry=EXPIRY)
    send(kit, "/notes")
    [key] = server.keys()
    assert EXPIRY / 2 < server.ttl(key) <= EXPIRY
    server.expire(key, EXPIRY // 10)
    send(kit, "/notes", "yes")
    assert EXPIRY / 2 < server.ttl(key) <= EXPIRY


def test_memory_carries_on_while_redis_is_left_alone(release, store, server, monkeypatch, caplog):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", EXPIRY)
    kit = Kit.load("skills", store=store, namespace="app")
    server.execute_command("ACL", "SETUSER", "default", "-set", "-getex")
    send(kit, "/notes")
    release("NEW")
    kit.reload()
    assert times("OLD-notes", send(kit, "/notes", "yes")) == 1
    assert len(caplog.records) == 1


def test_redis_is_used_again_after_a_failure(release, store, server, monkeypatch):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 0)
    kit = Kit.load("skills", store=store)
    server.execute_command("ACL", "SETUSER", "default", "-set", "-getex")
    send(kit, "/notes")
    assert server.dbsize() == 0
    server.execute_command("ACL", "SETUSER", "default", "+set", "+getex")
    send(kit, "/notes", "yes")
    assert server.dbsize() == 1


def test_a_server_that_never_answers_does_not_hang_a_request(release, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        kit = Kit.load("skills", store=f"redis://127.0.0.1:{silent.getsockname()[1]}/0")
        assert times("OLD-notes", send(kit, "/notes", "yes")) == 1
    assert "Redis is not available" in caplog.text


def test_a_bad_url_is_refused_without_showing_its_password():
    with pytest.raises(ConfigError, match="store must be") as refused:
        Kit.load(store="rdis://app:hunter2@127.0.0.1/0")
    assert "hunter2" not in str(refused.value)
