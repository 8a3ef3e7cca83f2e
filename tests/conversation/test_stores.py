"""Which records are forgotten, and how replicas share them through Redis."""

import socket

import pytest
import redis
from support import assistant, free_port, three_skills, times, user, wait_for, write_skill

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
    monkeypatch.setattr(stores, "MAX_REMEMBERED_RECORDS", 6)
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
    old = Kit.load("skills", namespace="shop", store=store)
    release("NEW")
    new = Kit.load("skills", namespace="shop", store=store)
    send(old, "/notes")
    second = send(new, "/notes", "/plans")
    assert (times("OLD-notes", second), times("NEW-plans", second)) == (1, 1)
    assert send(old, "/notes", "/plans", "yes")["messages"][:-2] == second["messages"]


def test_a_replica_prefers_its_own_later_record_to_one_in_redis(release, store, server):
    kit = Kit.load("skills", namespace="shop", store=store)
    send(kit, "/notes")
    opening = set(server.keys())
    second = send(kit, "/notes", "/plans")
    server.delete(*set(server.keys()) - opening)
    release("NEW")
    kit.reload()
    assert send(kit, "/notes", "/plans", "yes")["messages"][:-2] == second["messages"]


def test_a_record_expires_and_reading_it_renews_it(release, store, server):
    kit = Kit.load("skills", namespace="shop", store=store, store_expiry=EXPIRY)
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
    kit = Kit.load("skills", namespace="shop", store=store)
    server.execute_command("ACL", "SETUSER", "default", "-set", "-getex")
    send(kit, "/notes")
    assert server.dbsize() == 0
    server.execute_command("ACL", "SETUSER", "default", "+set", "+getex")
    send(kit, "/notes", "yes")
    assert server.dbsize() == 1


def test_a_server_that_never_answers_does_not_hang_a_request(release, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        kit = Kit.load(
            "skills", namespace="shop", store=f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        )
        assert times("OLD-notes", send(kit, "/notes", "yes")) == 1
    assert "Redis is not available" in caplog.text


def test_a_bad_url_is_refused_without_showing_its_password():
    with pytest.raises(ConfigError, match="store must be") as refused:
        Kit.load(store="rdis://app:hunter2@127.0.0.1/0")
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("request_", "options"),
    [
        ({"messages": [user("/sql"), assistant()] * 9 + [user("/git")]}, {}),
        ({"messages": [user("/sql"), assistant()] * 9 + [user("/git")]}, {"conversation": "c"}),
        ({"input": "/git", "previous_response_id": "r"}, {"conversation": "c"}),
    ],
)
def test_a_request_reads_in_one_round_trip_and_writes_in_another(
    store, server, request_, options, monkeypatch
):
    kit, trips = Kit.load(three_skills(), store=store), []
    send = redis.Connection.send_packed_command
    monkeypatch.setattr(
        redis.Connection, "send_packed_command", lambda *a, **k: trips.append(1) or send(*a, **k)
    )
    kit.prepare(request_, "responses" if "input" in request_ else "chat", **options)
    wait_for(lambda: len(trips) >= 2)
    assert (len(trips), wait_for(server.dbsize) > 0) == (2, True)


def test_a_redis_that_is_slow_is_not_waited_for(store, server, caplog):
    kit = Kit.load(three_skills(), store=store)
    server.execute_command("CLIENT", "PAUSE", 20_000, "ALL")
    prepared = kit.prepare({"messages": [user("/sql"), assistant(), user("go on")]})
    assert (times("SQL-BODY", prepared), "too slow to answer" in caplog.text) == (1, True)


def test_a_failed_write_does_not_log_the_prompt(store, server, caplog):
    kit = Kit.load(three_skills(), store=store)
    server.config_set("maxmemory", 1)
    kit.prepare({"messages": [user("/sql")]})
    wait_for(lambda: "maxmemory" in caplog.text)
    assert "promptkit:conversation" not in caplog.text


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("/0?socket_timout=1", "socket_timout"), ("/0?db=x", "db"), ("/shop", "database's number")],
)
def test_a_bad_option_in_the_url_is_an_error_at_the_start(store, ending, cause):
    with pytest.raises(ConfigError, match=cause) as refused:
        Kit.load(store=store.replace("//", "//app:hunter2@").removesuffix("/0") + ending)
    assert "hunter2" not in str(refused.value)


def test_a_cluster_is_refused(start_redis):
    with pytest.raises(ConfigError, match="Cluster is not supported"):
        Kit.load(store=start_redis("--cluster-enabled", "yes", "--cluster-port", free_port()))


@pytest.mark.parametrize(
    "refusing", [("CONFIG", "SET", "maxmemory", 1), ("ACL", "SETUSER", "default", "-set")]
)
def test_a_redis_that_refuses_writes_is_still_read(store, server, refusing, caplog):
    first, second = (Kit.load(three_skills(), store=store) for _ in range(2))
    for name in "abc":
        first.prepare({"input": "/sql"}, "responses", conversation=name)
    wait_for(lambda: server.dbsize() == 9)
    server.execute_command(*refusing)
    follow = {"input": "go on", "previous_response_id": "r"}
    sent = [second.prepare(follow, "responses", conversation=name) for name in "abc"]
    assert (times("SQL-BODY", sent), wait_for(lambda: len(caplog.records))) == (3, 1)


def test_tenants_share_their_connections(store, server):
    kits = [Kit.load(three_skills(), store=store, namespace=f"shop-{n}") for n in range(20)]
    assert all(times("SQL-BODY", send(kit, "/sql")) for kit in kits)
    assert server.info()["connected_clients"] < 10


def held_turn(kit, text):
    return kit.prepare({"input": text, "conversation": "conv"}, "responses", conversation="c")


def test_a_record_that_redis_missed_beats_its_stale_one(store, server):
    kit = Kit.load(three_skills(), store=store)
    held_turn(kit, "/sql")
    wait_for(lambda: server.dbsize() == 2)
    stale = {key: server.get(key) for key in server.keys()}  # noqa: SIM118
    assert times("GIT-BODY", held_turn(kit, "/git")) == 1
    wait_for(lambda: server.dbsize() == 3)
    server.flushdb()
    server.mset(stale)
    assert times("GIT-BODY", held_turn(kit, "now /git again")) == 0


def test_a_later_record_wins_although_its_machines_clock_is_behind(store, monkeypatch):
    ahead, behind = (Kit.load(three_skills(), store=store) for _ in range(2))
    held_turn(ahead, "/sql")
    monkeypatch.setattr("time.time_ns", lambda: 0)
    assert times("GIT-BODY", held_turn(behind, "/git")) == 1
    assert times("GIT-BODY", held_turn(ahead, "now /git again")) == 0
