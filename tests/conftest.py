import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from provider import Provider
from support import free_port, is_listening, program, three_skills, wait_for

from promptkit import Kit
from promptkit.cli import main

_checks = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=120, **_checks)
settings.register_profile("fuzz", max_examples=20_000, **_checks)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
# Downloaded models are shared between tests, although each test has its own home.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
# Without these, LiteLLM, ONNX Runtime and an AWS client each reach for the network.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# What only the `test-all` extra installs.
HEAVY = [
    "agents",
    "boto3",
    "google",
    "huggingface_hub",
    "langchain",
    "langchain_core",
    "langchain_openai",
    "litellm",
    "mcp",
    "moto",
    "onnxruntime",
    "playwright",
    "pydantic_ai",
    "s3fs",
    "tokenizers",
]


def pytest_addoption(parser):
    parser.addoption(
        "--part",
        choices=["light", "heavy"],
        help="Run only one part. A test file is heavy if it imports a package that is in HEAVY.",
    )


def pytest_ignore_collect(collection_path, config):
    part = config.getoption("part")
    if part and collection_path.match("test_*.py") and part_of(collection_path) != part:
        return True
    return None


def part_of(path):
    """From its text, since the light install cannot import a heavy file."""
    imported = re.findall(r"^ *(?:from|import) (\w+)", path.read_text(encoding="utf-8"), re.M)
    return "light" if set(imported).isdisjoint(HEAVY) else "heavy"


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, tmp_path, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PROMPTKIT_CACHE_DIR", str(home / "cache"))
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def kit():
    return Kit.load(three_skills())


@pytest.fixture
def start_redis():
    """Start a Redis of this test's own, and return its URL."""
    processes = []

    def start(*options):
        port = free_port()
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        processes.append(
            subprocess.Popen(map(str, [*command, *options]), stdout=subprocess.DEVNULL)
        )
        wait_for(lambda: is_listening(port))
        return f"redis://127.0.0.1:{port}/0"

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def store(start_redis):
    return start_redis()


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments)])
        return Ran(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def provider(monkeypatch):
    """A local stand-in for providers. OpenAI and Anthropic clients with no arguments reach it."""
    with Provider() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        yield server


@pytest.fixture
def serve(tmp_path):
    """Start a promptkit server on a free port, and return its URL. `.log` has its output."""
    processes = []

    def start(*arguments):
        log = tmp_path / f"server-{len(processes)}.log"
        command = [sys.executable, "-m", "promptkit", *map(str, arguments), "--port", "0"]
        with log.open("w") as output:
            processes.append(subprocess.Popen(command, stdout=output, stderr=output))
        found = wait_for(lambda: re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text()), 60)
        wait_for(lambda: is_listening(int(found[1])), 60)
        start.log = log
        return found[0]

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        process.wait(60)
