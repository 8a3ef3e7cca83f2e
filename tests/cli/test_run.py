import json

import pytest
from support import times, write

SCRIPT = [
    [("subagent_run", {"task": "Look at app.py", "agent": "explorer", "role": "[b]scout"})],
    [("Read", {"path": "app.py"})],
    "It prints one.",
    "All fine.",
]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_a_run_shows_its_children_and_prints_the_answer(cli, provider, tmp_path, api):
    write(tmp_path / "app.py", "print(1)")
    provider.script += SCRIPT
    ran = cli("run", "check it", "--model", "m", "--api", api)
    assert (ran.status, ran.out, times("print(1)", provider.requests[2])) == (0, "All fine.\n", 1)
    for shown in ("completed", "[b]scout", "Look at app.py", "Read, Grep, Glob", "It prints one."):
        assert shown in ran.err


def test_events_are_json_lines(cli, provider):
    provider.script += SCRIPT
    lines = cli("run", "check it", "--model", "m", "--events").out.splitlines()
    kinds = [json.loads(line)["type"] for line in lines]
    assert (kinds[1], kinds[-1]) == ("subagent:start", "agent:done")


def test_a_missing_key_is_one_line(cli):
    ran = cli("run", "x", "--model", "m")
    assert (ran.status, "OPENAI_API_KEY" in ran.err.splitlines()[-1]) == (1, True)


def test_an_unreachable_server_is_one_line(cli, provider):
    provider.shutdown()
    provider.server_close()
    ran = cli("run", "x", "--model", "m", "--base-url", provider.url)
    [line] = [line for line in ran.err.splitlines() if line and "starter" not in line]
    assert (ran.status, provider.url in line) == (1, True)


def test_a_malformed_base_url_is_one_line(cli):
    ran = cli("run", "x", "--model", "m", "--base-url", "http://127.0.0.1:80a/v1")
    assert (ran.status, "--base-url must be" in ran.err.splitlines()[-1]) == (1, True)


def test_the_token_limit_stops_a_run(cli, provider):
    provider.script += [[("Glob", {"pattern": "*"})]] * 9
    ran = cli("run", "x", "--model", "m", "--api", "anthropic", "--max-total-tokens", 5)
    assert (ran.status, len(provider.requests)) == (1, 3)
    assert ("token limit" in ran.out, ran.err.endswith(" 6 tokens\n")) == (True, True)


@pytest.mark.parametrize(
    ("flags", "tools"),
    [
        ([], ["Glob"]),
        (["--confine-children"], ["Glob"]),
        (["--no-confine-children"], ["Read", "Grep", "Glob"]),
    ],
)
def test_children_are_confined_by_default(cli, provider, tmp_path, flags, tools):
    write(
        tmp_path / "a" / "lister.md", "---\nname: lister\ndescription: Knits.\ntools: Glob\n---\n"
    )
    provider.script += [[("subagent_run", {"task": "Look"})]]
    ran = cli("run", "x", "--model", "m", "--agents", "a", "--agent", "lister", "--events", *flags)
    assert json.loads(ran.out.splitlines()[1])["tools"] == tools


def test_the_panel_tells_stopped_and_refused_children_from_failed_ones(cli, provider):
    calls = [("subagent_run", {"task": "Look", "max_iterations": most}) for most in (1, 0)]
    provider.script += [calls, [("Glob", {"pattern": "*"})]]
    shown = cli("run", "x", "--model", "m").err
    assert [f"● {word}" in shown for word in ("stopped", "refused", "failed")] == [
        True,
        True,
        False,
    ]
