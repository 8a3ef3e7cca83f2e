"""The callback, inside a real LiteLLM proxy. `make test-litellm-proxy` installs one apart.

The file's name keeps it out of the other targets.
"""

import json
import os
import subprocess

import anthropic
import openai
import pytest
from support import DOCKER, SQL, free_port, is_listening, times, user, wait_for, write, write_skill

PROGRAM = os.environ["PROMPTKIT_TESTS_LITELLM"]
KEY = "sk-test-0123456789abcdef0123456789abcdef"
CALLBACK = """
from promptkit import Kit, UsageLog
from promptkit.integrations.litellm import SkillsCallback

callback = SkillsCallback(Kit.discover(observers=[UsageLog("usage.jsonl")]), strict=True)
"""


@pytest.fixture
def url(provider, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    write_skill(tmp_path / "skills", "docker", DOCKER, "DOCKER-BODY")
    write(tmp_path / "promptkit_skills.py", CALLBACK)
    models = {"gpt": ("openai/gpt-4.1", "/v1"), "claude": ("anthropic/claude-haiku-4-5", "")}
    config = {
        "model_list": [
            {
                "model_name": name,
                "litellm_params": {"model": model, "api_base": provider.url + path, "api_key": "k"},
            }
            for name, (model, path) in models.items()
        ],
        "litellm_settings": {"callbacks": ["promptkit_skills.callback"], "telemetry": False},
        "general_settings": {"master_key": KEY},
    }
    port = free_port()
    path = write(tmp_path / "config.yaml", json.dumps(config))
    command = [PROGRAM, "--config", path, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port), 180)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_each_route_is_injected_once_and_a_chain_of_responses_is_followed(url, provider, tmp_path):
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)
    claude = anthropic.Anthropic(base_url=url, api_key=KEY)
    for stream in (False, True):
        provider.requests.clear()
        list(gpt.chat.completions.create(model="gpt", messages=[user(SQL)], stream=stream))
        list(
            claude.messages.create(
                model="claude", max_tokens=9, messages=[user(SQL)], stream=stream
            )
        )
        first = gpt.responses.create(model="gpt", input=SQL, stream=stream)
        identifier = [*first][-1].response.id if stream else first.id
        gpt.responses.create(model="gpt", input=DOCKER, previous_response_id=identifier)
        assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1, 1, 1]
        assert times("DOCKER-BODY", provider.requests[-1]["input"]) == 1
    provider.script.append(400)
    with pytest.raises(openai.BadRequestError):
        gpt.chat.completions.create(model="gpt", messages=[user(SQL)])
    rows = map(json.loads, (tmp_path / "usage.jsonl").read_text().splitlines())
    assert [bool(row["response_id"]) for row in rows] == [True] * 8 + [False]
