"""Who may call the proxy and the playground."""

import httpx2
import pytest
from playwright.sync_api import expect
from support import SQL, times, user, write_skill

CHAT = {"model": "m", "messages": [user(SQL)]}
TOKEN = "dummy-token"


@pytest.fixture(autouse=True)
def skills(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
@pytest.mark.parametrize("command", [["playground"], ["proxy", "--upstream=http://127.0.0.1:9"]])
def test_a_host_other_than_loopback_needs_a_token(cli, monkeypatch, command, host):
    monkeypatch.setenv("PROMPTKIT_TOKEN", "")
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("It was about to listen."))
    ran = cli(*command, "--host", host, "--port", 0)
    assert (ran.status, "PROMPTKIT_TOKEN" in ran.err) == (1, True)


def test_the_proxy_serves_local_pages_and_no_other_site(serve, provider):
    url = f"{serve('proxy', '--upstream', provider.url)}/v1/chat/completions"
    for headers in (
        {"origin": "https://other.example"},
        {"origin": "http://localhost.other.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example", "sec-fetch-site": "same-origin"},
    ):
        assert httpx2.post(url, json=CHAT, headers=headers).status_code == 403
    assert provider.requests == []
    local = {"origin": "http://localhost:3000", "sec-fetch-site": "cross-site"}
    assert httpx2.post(url, json=CHAT, headers=local).status_code == 200


def test_every_worker_of_the_proxy_asks_for_the_token(serve, provider, monkeypatch):
    monkeypatch.setenv("PROMPTKIT_TOKEN", TOKEN)
    url = serve("proxy", "--upstream", provider.url, "--workers", 2)

    def status(headers):
        chat = f"{url}/v1/chat/completions"
        return httpx2.post(chat, json=CHAT, headers=headers, timeout=60).status_code

    assert [status({}), status({"x-promptkit-token": "wrong"})] == [401, 401]
    assert httpx2.get(f"{url}/promptkit/health", timeout=60).status_code == 401
    assert status({"x-promptkit-token": TOKEN, "host": "skills.example"}) == 200
    assert [times("SQL-BODY", request) for request in provider.requests] == [1]


def test_a_browser_logs_in_to_the_playground_with_the_token(serve, browser):
    url = serve("playground", "--token", TOKEN)
    for login in (None, ("me", "wrong")):
        assert httpx2.get(f"{url}/api/library", auth=login).status_code == 401
    for headers, status in (({"host": "team.example"}, 200), ({"origin": "null"}, 403)):
        got = httpx2.get(f"{url}/api/library", auth=("me", TOKEN), headers=headers, timeout=60)
        assert got.status_code == status
    with browser.new_context(http_credentials={"username": "me", "password": TOKEN}) as context:
        page = context.new_page()
        page.goto(url)
        page.locator("#query").fill(SQL)
        expect(page.locator("body")).to_contain_text("SQL-BODY")
    assert TOKEN not in serve.log.read_text()
