"""The playground's routes."""

import httpx2
import pytest
from support import SQL, write, write_skill

from promptkit import Kit


def test_other_sites_are_refused(serve, provider):
    url = serve("playground", "--model", "m")
    foreign = [{"host": "other.example"}, {"origin": "http://other.example"}, {"origin": "null"}]
    body = {"task": "x", "query": "x", "embeddings": "cached"}
    for headers in [*foreign, {"sec-fetch-site": "cross-site"}]:
        for route in ("library", "cases", "asset", "runs", "runs/x"):
            assert httpx2.get(f"{url}/api/{route}", headers=headers).status_code == 403
        for route in ("runs", "runs/stop", "match", "compare"):
            assert httpx2.post(f"{url}/api/{route}", json=body, headers=headers).status_code == 403
    assert httpx2.post(f"{url}/api/runs", content='{"task": "x"}').status_code == 400
    assert httpx2.post(f"{url}/api/compare", content='{"embeddings": "cached"}').status_code == 400
    assert httpx2.get(f"{url}/%2e%2e/views.py").status_code == 404
    assert provider.requests == []


def test_a_bad_body_gets_a_message(playground, kit):
    url = playground(kit)
    faults = [{"query": 1}, {"budget": "a"}, {"agent": []}, {"context": 3}, {"why": 1}]
    faults += [{"earlier": each} for each in ("x", [["tool", "x"]], [["user"]], [["user", 1]])]
    for body in [[], *({"query": "x"} | fault for fault in faults)]:
        assert httpx2.post(f"{url}/api/match", json=body).status_code == 400
    for length, status in ((200, 200), (201, 400)):
        body = {"query": "x", "earlier": [["user", "y"]] * length}
        assert httpx2.post(f"{url}/api/match", json=body, timeout=60).status_code == status
    assert httpx2.post(f"{url}/api/match", json={"query": "x" * 2**22}).status_code == 413
    assert "cached" in httpx2.post(f"{url}/api/compare", json={"embeddings": "x"}).json()["error"]


@pytest.mark.parametrize("earlier", [[], [["assistant", "Hello."]], [["user", ""], ["user", SQL]]])
@pytest.mark.parametrize("query", ["", "<system-reminder>x</system-reminder>", "yes"])
def test_messages_that_ask_for_nothing_still_get_an_answer(playground, kit, earlier, query):
    got = httpx2.post(f"{playground(kit)}/api/match", json={"query": query, "earlier": earlier})
    assert [row["name"] for row in got.json()["skills"]] == ["sql"] * (len(earlier) == 2)


def test_the_commands_context_is_a_default(playground, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, keys="when: {plan: [pro]}")
    url = playground(Kit.discover(), context={"plan": "pro"})
    for given, count in (({}, 1), ({"plan": "free"}, 0)):
        got = httpx2.post(f"{url}/api/match", json={"query": SQL, "context": given})
        assert len(got.json()["skills"]) == count


def test_only_the_librarys_own_files_can_be_read(playground, tmp_path):
    secret = write(tmp_path / "private.md", "NOT-YOURS")
    write(tmp_path / "skills/broken/SKILL.md", "---\nname: broken\n---\nMINE")
    (write_skill(tmp_path / "skills", "sql").parent / "notes.md").symlink_to(secret)
    url = playground(Kit.discover())
    findings = httpx2.get(f"{url}/api/library").json()["findings"]
    assert {each["code"] for each in findings} == {"no-description", "resource-link"}
    names = [*(each["file"] for each in findings), "private.md", str(secret)]
    texts = [httpx2.get(f"{url}/api/asset", params={"kind": "file", "name": n}).text for n in names]
    assert ("MINE" in "".join(texts), "NOT-YOURS" in "".join(texts)) == (True, False)
