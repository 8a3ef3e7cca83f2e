"""`promptkit warm`, and a start from the cache that it leaves."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
from source_support import commit, skill_text, web_server, zipped
from support import SQL, program, unavailable, write, write_skill

from promptkit import ConfigError, Kit
from promptkit.catalog import builder, loader
from promptkit.matching import onnx_model
from promptkit.sources import polled


@pytest.fixture
def cache(tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL)
    return Path(os.environ["PROMPTKIT_CACHE_DIR"])


def is_open(path):
    wanted = 0o005 if path.is_dir() else 0o004
    return path.stat().st_mode & wanted == wanted


@pytest.mark.parametrize("load", [Kit.discover, lambda: Kit.load("skills")])
def test_an_app_redoes_nothing_even_where_the_files_have_new_stamps(cli, cache, monkeypatch, load):
    assert cli("warm").status == 0
    shutil.copytree(Path("skills").rename("built"), "skills")
    monkeypatch.setattr(loader, "parse_file", None)
    monkeypatch.setattr(builder, "make_profile", None)
    assert load().skills.select(SQL)


def test_the_model_and_the_vectors_need_no_hub(cli, cache, tmp_path, monkeypatch):
    try:
        onnx_model.load_model(True)
    except ConfigError as error:
        unavailable(str(error))
    write(tmp_path / "pyproject.toml", "[tool.promptkit]\nsemantic = true")
    assert cli("warm").status == 0
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(onnx_model, "_download", None)
    assert "skipped" not in cli("match", SQL).err
    monkeypatch.setattr(onnx_model.OnnxModel, "_embed", None)
    assert "sql" in Kit.discover().skills


def test_all_but_conversations_and_secrets_is_opened_whatever_the_umask(cli, cache, tmp_path):
    write(write_skill(tmp_path / "team", "tea").parent / ".env", "KEY=1")
    source = f"git+{(tmp_path / 'team').as_uri()}@{commit(tmp_path / 'team')}"
    cli("hook", stdin=json.dumps({"prompt": SQL, "session_id": "one"}))
    before = os.umask(0o077)
    try:
        assert cli("warm", "--skills", source).status == 0
    finally:
        os.umask(before)
    paths = [cache, *(path for path in cache.rglob("*") if path.parent.name != "sessions")]
    assert sorted(path.name for path in paths if not is_open(path)) == [".env", "sessions"]
    shutil.rmtree(tmp_path / "team")
    assert Kit.load(source).diagnostics == ()


def test_a_folder_with_more_in_it_stays_private(cli, cache, monkeypatch):
    write(cache / "diary.txt", "Private.").parent.chmod(0o700)
    assert "not opened" in cli("warm").err and not is_open(cache)
    monkeypatch.delenv("PROMPTKIT_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    Kit.discover()
    assert "other projects" in cli("warm").err


def test_it_fetches_only_what_is_allowed_and_never_settles_for_a_copy(cli, cache, monkeypatch):
    answers = [zipped({"SKILL.md": skill_text("tea")})]
    with web_server(lambda _: answers[0]) as host:
        source = f"http://{host}/team.zip"
        write(Path("pyproject.toml"), f'[tool.promptkit]\nskills = ["{source}"]')
        refused = cli("warm")
        assert refused.status == 1 and f"--allow-source={source}" in refused.err
        monkeypatch.setattr(polled, "START_SECONDS", 0)
        assert [cli("warm", "--allow-source", source).status for _ in range(2)] == [0, 0]
        answers[0] = 500
        assert cli("warm", "--allow-source", source).status == 1


def test_no_cache_and_no_skills_are_errors(cli, cache):
    assert "switched off" in cli("warm", "--no-cache").err
    shutil.rmtree("skills")
    assert "No skills" in cli("warm").err


@pytest.mark.parametrize(("mode", "warnings"), [(0o000, 1), (0o500, 0)])
def test_a_cache_that_cannot_be_read_is_reported_once(cache, mode, warnings):
    Kit.discover()
    cache.chmod(mode)
    # Without these powers, root is held to a file's mode like anyone.
    powers = "--bounding-set=-dac_override,-dac_read_search"
    prefix = [] if os.getuid() else [program("setpriv"), powers]
    app = "from promptkit import Kit; print(*Kit.discover().skills, *Kit.discover().skills)"
    ran = subprocess.run([*prefix, sys.executable, "-c", app], capture_output=True, text=True)
    cache.chmod(0o700)
    assert (ran.stdout, ran.stderr.count("promptkit warm")) == ("sql sql\n", warnings)
