import gzip
import http.client
import json
import socket
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import openai
import pytest
import redis
from support import (
    DOCKER,
    SQL,
    assistant,
    is_listening,
    program,
    times,
    user,
    wait_for,
    write_skill,
)

from promptkit import Kit
from promptkit.conversation.record import Record

CHAT = {"model": "m", "messages": [user(SQL)]}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\none\r\n"


@pytest.fixture(autouse=True)
def skills(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    write_skill(tmp_path / "skills", "镜像", DOCKER, "DOCKER-BODY")


@pytest.fixture
def upstream():
    """A bare socket, for tests that play the upstream byte by byte."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        yield listener


def address(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def exchange(url, listener, method="GET", path="/x", body=None, headers=()):
    client = http.client.HTTPConnection(url.removeprefix("http://"), timeout=20)
    client.request(method, path, body, dict(headers))
    server, received = listener.accept()[0], b""
    server.settimeout(20)
    while b"\r\n\r\n" not in received or not received.endswith(body or b""):
        received += server.recv(65536)
    return client, server, received


def test_the_three_formats_through_real_sdks_and_two_workers(serve, provider, tmp_path):
    url = serve("proxy", "--upstream", provider.url, "--workers", 2, "--usage-log", "usage.jsonl")
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="SECRET")
    history = [user(SQL), assistant(), user(DOCKER)]
    raw = client.chat.completions.with_raw_response.create(model="m", messages=history)
    list(client.responses.create(model="m", input=SQL, stream=True))
    with anthropic.Anthropic(base_url=url).messages.stream(**CHAT, max_tokens=9) as stream:
        assert stream.get_final_text() == "Done."
    assert raw.headers["x-promptkit-skills"] == "sql,%E9%95%9C%E5%83%8F"
    assert provider.paths == ["/v1/chat/completions", "/v1/responses", "/v1/messages"]
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1, 1]
    assert provider.headers[0]["authorization"] == "Bearer SECRET"
    logged = (tmp_path / "usage.jsonl").read_text()
    assert (logged.count("\n"), "SECRET" in logged + serve.log.read_text()) == (3, False)
    ids = [json.loads(line)["response_id"] for line in logged.splitlines()]
    assert ids == ["chat_1", "resp_2", "msg_3"]


def test_chains_reloads_and_many_streams(serve, provider, tmp_path):
    url = serve("proxy", "--upstream", provider.url)
    client = openai.OpenAI(base_url=f"{url}/v1", max_retries=0)
    first = client.responses.create(model="m", input=SQL)
    write_skill(tmp_path / "skills", "new")
    wait_for(lambda: httpx2.get(f"{url}/promptkit/health").json()["skills"] == 3)
    client.responses.create(model="m", input="yes", previous_response_id=first.id)
    assert provider.requests[1]["instructions"] == provider.requests[0]["instructions"]

    def text(_):
        chunks = client.chat.completions.create(**CHAT, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with ThreadPoolExecutor(30) as pool:
        assert set(pool.map(text, range(60))) == {"Done."}


def test_all_else_passes_unchanged(serve, upstream):
    url, zipped = serve("proxy", "--upstream", f"{address(upstream)}/base"), gzip.compress(b"gone")
    for method, path, body in [
        ("PUT", "/v1//a%2Fb?x=%20&y", b"\xff\0"),
        ("POST", "/v1/chat/completions", b"{not json"),
        ("POST", "/v1/chat/completions", b'{ "messages" : [ ], "n": 1.50 }'),
    ]:
        client, server, received = exchange(url, upstream, method, path, body, {"x-api-key": "k"})
        assert received.startswith(f"{method} /base{path} HTTP/1.1".encode())
        assert b"x-api-key: k" in received and b"cookie" not in received.lower()
        head = "HTTP/1.1 307 Moved\r\nlocation: /y\r\nset-cookie: a=1\r\nset-cookie: b=2\r\n"
        head += f"connection: close\r\ncontent-encoding: gzip\r\ncontent-length: {len(zipped)}"
        server.sendall(f"{head}\r\n\r\n".encode() + zipped)
        response = client.getresponse()
        assert (response.status, response.read()) == (307, zipped)
        assert response.headers.get_all("set-cookie") == ["a=1", "b=2"]


def test_streams_are_unbuffered_and_either_side_can_end_them(serve, upstream):
    url = serve("proxy", "--upstream", address(upstream), "--max-open", 1)
    for has_started in (False, True):
        client, server, _ = exchange(url, upstream, "POST", "/v1/messages", b"{}")
        if has_started:
            server.sendall(STREAM_HEAD)
            with client.getresponse() as response:
                assert response.read(3) == b"one"
                assert httpx2.get(f"{url}/x").status_code == 503
        client.close()
        assert server.recv(1) == b""
        wait_for(lambda: httpx2.get(f"{url}/promptkit/health").json()["open"] == 0)
    client, server, _ = exchange(url, upstream)
    server.sendall(STREAM_HEAD)
    response = client.getresponse()
    server.close()
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_refusals(serve, upstream):
    url = serve("proxy", "--upstream", address(upstream))
    upstream.close()
    dead = httpx2.post(f"{url}/v1/chat/completions?key=SECRET", json=CHAT)
    assert (dead.status_code, "did not answer" in dead.json()["error"]["message"]) == (502, True)
    assert "SECRET" not in dead.text + serve.log.read_text()
    for path, length, status in (("/v1/messages", 2**30, 413), ("@127.0.0.1/x", 0, 400)):
        client = http.client.HTTPConnection(url.removeprefix("http://"), timeout=20)
        client.request("POST", path, headers={"content-length": length})
        assert client.getresponse().status == status


def test_start_up_mistakes_are_one_line(cli, upstream):
    assert "plain URL" in cli("proxy", "--upstream", "localhost:1").err
    port = upstream.getsockname()[1]
    assert "Cannot listen" in cli("proxy", "--upstream", address(upstream), "--port", port).err


@pytest.fixture
def redis_server(upstream):
    port = upstream.getsockname()[1]
    upstream.close()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0", process
        process.kill()


def test_a_conversation_spans_a_deploy_and_outlives_redis(serve, provider, redis_server, tmp_path):
    store, process = redis_server
    write_skill(tmp_path / "next", "sql", SQL, "NEW-BODY")
    flags = "--upstream", provider.url, "--store", store, "--namespace", "shop"
    old, new = (serve("proxy", *flags, "--skills", folder) for folder in ("skills", "next"))

    def system_sent(url, *history):
        httpx2.post(f"{url}/v1/chat/completions", json={"messages": history}).raise_for_status()
        return provider.requests[-1]["messages"][0]["content"]

    opening = system_sent(old, user(SQL))
    assert system_sent(new, user(SQL), assistant(), user("yes")) == opening
    assert "NEW-BODY" in system_sent(new, user(SQL))
    client = redis.Redis.from_url(store)
    for key in client.scan_iter():
        assert (client.ttl(key) > 0, json.loads(client.get(key))["version"]) == (True, 3)
    process.kill()
    process.wait()
    assert "NEW-BODY" in system_sent(new, user(f"{SQL}!"), assistant(), user("yes"))
    assert "Redis is not available" in serve.log.read_text()


@pytest.mark.parametrize("record", [b"[", b'{"version": 99}', b'{"version": 1}'])
def test_a_record_that_cannot_be_read_is_replayed(redis_server, record):
    request = {"messages": [user(SQL), assistant(), user(DOCKER)]}
    expected = Kit.discover(store=redis_server[0], namespace="shop").prepare(request)
    client = redis.Redis.from_url(redis_server[0])
    [key] = client.keys()
    assert Record.from_json(client.get(key)).to_json().encode() == client.get(key)
    client.set(key, record)
    assert Kit.discover(store=redis_server[0], namespace="shop").prepare(request) == expected


def test_the_token_stays_here_and_the_providers_key_goes_on(serve, upstream):
    url = serve("proxy", "--upstream", address(upstream), "--token", "dummy-token")
    headers = {"X-Promptkit-Token": "dummy-token", "authorization": "Bearer dummy-key"}
    _, _, received = exchange(url, upstream, headers=headers)
    assert (b"Bearer dummy-key" in received, b"dummy-token" in received) == (True, False)


def test_a_compressed_request_gets_its_skills_or_is_refused(serve, provider):
    url = f"{serve('proxy', '--upstream', provider.url, '--max-held', 2)}/v1/chat/completions"
    data = json.dumps(CHAT).encode()
    for encoding, body, status in [
        ("gzip", gzip.compress(data), 200),
        ("Deflate", zlib.compress(b" " * 2**20 + data), 200),
        ("identity", data, 200),
        ("gzip", gzip.compress(b" " * 2**22 + data), 413),
        ("gzip", gzip.compress(data)[:-9], 400),
        ("gzip", gzip.compress(data) * 2, 400),
        ("gzip", data, 400),
        ("br", data, 415),
        ("identity", b'{"a": %s%s, %s' % (b"[" * 50_000, b"]" * 50_000, data[1:]), 400),
    ]:
        got = httpx2.post(url, content=body, headers={"content-encoding": encoding}, timeout=60)
        assert got.status_code == status
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1, 1]


def test_a_request_that_would_lose_its_policy_is_refused(serve, provider, tmp_path):
    write_skill(
        tmp_path / "skills", "rules", body="{{ name }}", keys="always: true\ntemplate: true"
    )
    url = serve("proxy", "--upstream", provider.url) + "/v1/chat/completions"
    replies = [httpx2.post(url, json={"messages": [user(SQL)]}), httpx2.post(url, content=b"[")]
    assert ([each.status_code for each in replies], provider.requests) == ([500, 400], [])
    assert ("rules" in replies[0].text, "rules" in serve.log.read_text()) == (False, True)
