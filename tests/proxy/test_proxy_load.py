"""The proxy with large, odd and abandoned requests."""

import asyncio
import http.client
import json
import re
import select
import socket
import subprocess
import sys
import threading
import tracemalloc
from contextlib import contextmanager, suppress

import httpx2
import pytest
import uvicorn
from support import SQL, is_listening, three_skills, user, wait_for, write_skill

from promptkit import Kit
from promptkit.proxy import bodies
from promptkit.proxy.app import Proxy

MIB = 2**20
OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n%s\r\n{}"


@pytest.fixture
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


@contextmanager
def running(upstream, max_open=9, max_held_mib=512):
    """A proxy in this process, where a test can see its memory and change its limits."""
    kit, url = Kit.load(three_skills()), f"http://127.0.0.1:{upstream.getsockname()[1]}"
    app = Proxy(kit, {}, url, max_open=max_open, max_held_mib=max_held_mib)
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning", ws="none"))
    interval = sys.getswitchinterval()
    (thread := threading.Thread(target=asyncio.run, args=(server.serve(),), daemon=True)).start()
    try:
        wait_for(lambda: server.started)
        yield server.servers[0].sockets[0].getsockname()[1]
    finally:
        server.should_exit = server.force_exit = True
        thread.join(30)
        sys.setswitchinterval(interval)


def start(port, body, path="/v1/chat/completions", length=None, headers=b""):
    client = socket.create_connection(("127.0.0.1", port), 30)
    head = b"POST %s HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n%s\r\n"
    client.sendall(head % (path.encode(), length or len(body), headers))
    client.sendall(body)
    return client


def response_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def serve_one(upstream, keep=True, headers=b""):
    """Read one request, answer it, and return its body."""
    with upstream.accept()[0] as server, server.makefile("rb") as file:
        head = b"".join(iter(file.readline, b"\r\n"))
        left, pieces = int(re.search(rb"content-length: (\d+)", head, re.I)[1]), []
        while left:
            left -= len(piece := file.read(min(left, MIB)))
            pieces += [piece] if keep else []
        server.sendall(OK % headers)
    return b"".join(pieces)


def open_count(port):
    return httpx2.get(f"http://127.0.0.1:{port}/promptkit/health").json()["open"]


@pytest.mark.parametrize(
    "value",
    ['"Привет 🙂"', "1e999", "0.10000000000000000001", str(10**30), '"я \\ud83d"', "NaN"],
)
@pytest.mark.parametrize("padding", [0, bodies.LARGE_BYTES])
def test_what_the_proxy_does_not_change_goes_out_as_it_came(upstream, value, padding):
    body = f'{{"messages": {" " * padding}[{json.dumps(user(SQL))}],"x":{value}}}'.encode()
    with running(upstream) as port, start(port, body):
        sent = serve_one(upstream)
    assert (b"SQL-BODY" in sent, sent.endswith(f'"x":{value}}}'.encode())) == (True, True)


def test_an_image_costs_under_four_times_its_size_and_nothing_once_it_is_sent(upstream):
    image = {"type": "image_url", "image_url": {"url": "data:," + "A" * 20 * MIB}}
    content = [{"type": "text", "text": f"{SQL} 🙂"}, image]
    body = json.dumps({"messages": [user(content)]}, ensure_ascii=False).encode()
    with running(upstream) as port:
        tracemalloc.start()
        try:
            with start(port, body), upstream.accept()[0] as server:
                left = len(body)
                while left > 0:
                    left -= len(server.recv(MIB))
                wait_for(lambda: tracemalloc.get_traced_memory()[0] < len(body) / 2)
                assert open_count(port) == 1
            assert tracemalloc.get_traced_memory()[1] < 3.5 * len(body)
        finally:
            tracemalloc.stop()


def test_bodies_past_the_bound_get_503_until_there_is_room(upstream):
    body = b"{}".ljust(3 * MIB)
    with running(upstream, max_held_mib=4) as port:

        def refusal(length):
            with start(port, b"", length=length) as client:
                client.settimeout(0.2)
                with suppress(TimeoutError):
                    response = response_on(client)
                    return response.status, json.load(response)["error"]["message"]

        with start(port, body[:-1], length=len(body)):
            status, message = wait_for(lambda: refusal(len(body)))
            assert (status, "too many large requests" in message) == (503, True)
        assert refusal(5 * MIB)[0] == 413
        wait_for(lambda: open_count(port) == 0)
        with start(port, body) as client:
            assert (serve_one(upstream), response_on(client).status) == (body, 200)


@pytest.mark.parametrize("path", ["/v1/files", "/v1/chat/completions"])
def test_a_client_that_leaves_frees_its_slot_although_the_upstream_reads_nothing(upstream, path):
    with running(upstream) as port:
        length = 64 * MIB if path == "/v1/files" else None
        with start(port, b"x" * 16 * MIB, path, length), upstream.accept()[0] as server:
            assert open_count(port) == 1
            stalled = server.dup()
        with stalled:
            wait_for(lambda: open_count(port) == 0, bodies.STALL_SECONDS - 1)


def test_an_upload_that_cannot_be_read_ahead_is_given_up(upstream, monkeypatch):
    monkeypatch.setattr(bodies, "READ_AHEAD_BYTES", MIB)
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.3)
    with running(upstream) as port, start(port, b"x" * 40 * MIB, "/v1/files") as client:
        response = response_on(client)
        assert (response.status, b"has taken none" in response.read()) == (504, True)
        wait_for(lambda: open_count(port) == 0)


def test_an_upload_larger_than_all_the_memory_still_passes(upstream):
    body, sent = bytes(range(256)) * 40_000, []
    with running(upstream, max_held_mib=1) as port:
        (reader := threading.Thread(target=lambda: sent.append(serve_one(upstream)))).start()
        with start(port, body, "/v1/files") as client:
            assert response_on(client).status == 200
        reader.join()
    assert sent == [body]


@pytest.mark.parametrize(
    ("value", "status", "said"),
    [(b"v" * 9000, 200, "{}"), (b"v" * 200_000, 502, "header over"), (b"a\x01b", 502, "")],
    ids=["long", "too long", "a control byte"],
)
def test_an_upstreams_header_is_relayed_or_named(upstream, value, status, said, capfd):
    with running(upstream) as port, start(port, b"{}") as client:
        with suppress(ConnectionError):
            serve_one(upstream, headers=b"x-odd: %s\r\n" % value)
        response = response_on(client)
        text = response.read().decode()
    assert (response.status, said in text, "did not answer" in text) == (status, True, False)
    assert "Traceback" not in capfd.readouterr().err


def test_a_control_byte_in_a_requests_header_is_refused(upstream, capfd):
    with running(upstream) as port, start(port, b"{}", headers=b"x-odd: a\x01b\r\n") as client:
        assert response_on(client).status == 400
    assert "Traceback" not in capfd.readouterr().err


def test_workers_warn_of_having_no_store_and_stop_with_their_parent(provider, tmp_path):
    write_skill(tmp_path / "skills", "sql")
    command = [sys.executable, "-m", "promptkit", "proxy", "--upstream", provider.url]
    with (log := tmp_path / "log").open("w") as output:
        parent = subprocess.Popen([*command, "--workers=2", "--port=0"], stderr=output)
    try:
        port = int(wait_for(lambda: re.search(r"Forwarding \S+:(\d+) ", log.read_text()), 60)[1])
        wait_for(lambda: is_listening(port), 60)
    finally:
        parent.kill()
        parent.wait()
    wait_for(lambda: not is_listening(port), 60)
    assert "Without --store" in log.read_text()


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/files"])
@pytest.mark.parametrize("trickles", [False, True])
def test_a_stalled_upload_loses_its_place(upstream, monkeypatch, path, trickles):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.3)
    with running(upstream) as port, start(port, b"{", path, length=MIB) as client:
        for _ in range(400 if trickles else 0):
            if select.select([client], [], [], 0.05)[0]:
                break
            client.sendall(b" ")
        assert select.select([client], [], [], 0 if trickles else 20)[0]
        assert response_on(client).status == 408
        wait_for(lambda: open_count(port) == 0)


def test_health_says_when_no_place_is_free(upstream):
    with running(upstream, max_open=1) as port, start(port, b"{", length=MIB):
        wait_for(lambda: open_count(port) == 1)
        health = httpx2.get(f"http://127.0.0.1:{port}/promptkit/health")
    assert (health.status_code, health.json()["status"]) == (503, "full")


def test_a_client_that_stops_reading_loses_its_place(upstream, monkeypatch):
    monkeypatch.setattr(bodies, "UNREAD_SECONDS", 0.3)
    with running(upstream) as port, start(port, b"{}"), upstream.accept()[0] as server:
        server.settimeout(20)
        with pytest.raises(ConnectionError):
            server.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(64 * MIB))
        wait_for(lambda: open_count(port) == 0)
