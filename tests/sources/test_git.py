import base64
import json
import os
import shutil
import socket
import subprocess
import traceback
from pathlib import Path

import pytest
from source_support import commit, copies, git, skill_text, web_server, zipped
from support import codes, free_port, is_listening, wait_for, write, write_agent, write_skill

from promptkit import ConfigError, Kit
from promptkit.sources import git_command, polled
from promptkit.sources.resolve import remote_source


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "team skills"
    write(write_skill(folder / "skills", "tea", body="One.").parent / "note.md", "Leaves.")
    write_skill(folder / "other", "coffee")
    write_agent(folder / "agents", "cook")
    commit(folder)
    return folder


def url(folder, rest=""):
    return f"git+{folder.as_uri()}{rest}"


def edit(folder, body):
    write_skill(folder / "skills", "tea", body=body)
    return commit(folder)


def test_a_repository_loads_with_its_resources_and_agents(repository):
    kit = Kit.load(url(repository, "#subdirectory=./skills/"), url(repository))
    assert (list(kit.skills), list(kit.agents), kit.diagnostics) == (["tea"], ["cook"], ())
    assert kit.skills["tea"].read_resource("note.md") == "Leaves."
    assert list(Kit.load(url(repository), cache=False).skills) == ["coffee", "tea"]
    assert list(Kit.load(url(repository, "#subdirectory=skills/tea")).skills) == ["tea"]


@pytest.mark.parametrize("protocol", [0, 2])
def test_each_kind_of_ref_gives_its_commit(repository, protocol):
    write(Path.home() / ".gitconfig", f"[protocol]\nversion = {protocol}\n")
    first = git(repository, "rev-parse", "HEAD")
    edit(repository, "Two.")
    git(repository, "tag", "--annotate", "--message=Release", "v1")
    edit(repository, "Three.")
    git(repository, "branch", "topic/main")
    edit(repository, "Four.")
    expected = {first.upper(): "One.", "v1": "Two.", "topic/main": "Three.", "main": "Four."}
    expected[first[:7]] = "One."
    for ref, body in (expected | {"refs/heads/main": "Four."}).items():
        assert Kit.load(url(repository, f"@{ref}")).skills["tea"].instructions == body


def test_list_shows_the_commit_from_a_flag_and_from_the_settings(repository, tmp_path, cli):
    source, head = url(repository, "@main#subdirectory=skills"), edit(repository, "Two.")
    assert f"{source} is at {head}." in cli("list", "--skills", source).out
    write(tmp_path / "pyproject.toml", f'[tool.promptkit]\nskills = ["{source}"]')
    listed = json.loads(cli("list", "--json", "--allow-source", source).out)
    assert listed["repositories"] == [{"source": source, "commit": head}]
    assert list(Kit.discover().skills) == ["tea"]
    assert "created skills/mine" in cli("new", "skill", "mine").out


def test_offline_a_pin_needs_no_git_and_a_branch_says_that_it_is_stale(repository, monkeypatch):
    head = git(repository, "rev-parse", "HEAD")
    Kit.load(url(repository, "@main"))
    shutil.rmtree(repository)
    stale = Kit.load(url(repository, "@main"))
    assert "tea" in stale.skills and codes(stale) == ["source-failed"]
    monkeypatch.setenv("PATH", "")
    pinned = Kit.load(url(repository, f"@{head}"))
    pinned.reload()
    assert "tea" in pinned.skills and not pinned.diagnostics
    with pytest.raises(ConfigError, match="git is not installed"):
        Kit.load(url(repository, "@other"))


def test_a_branch_is_followed_and_survives_an_outage(repository, caplog):
    kit = Kit.load(url(repository), reload=True, poll_interval=0.1)
    edit(repository, "Two.")
    wait_for(lambda: kit.skills["tea"].instructions == "Two.")
    away = repository.rename(repository.with_name("away"))
    wait_for(lambda: codes(kit) == ["source-failed"])
    assert str(kit.diagnostics[0]).startswith(f"{url(repository)}:1: error: git failed")
    assert kit.skills["tea"].instructions == "Two." and "last good version" in caplog.text
    away.rename(repository)
    wait_for(lambda: not kit.diagnostics)


def test_a_broken_file_or_archive_in_a_new_commit_keeps_its_last_good_version(repository):
    packed = write(repository / "packed.skill", zipped({"SKILL.md": skill_text("packed")}))
    commit(repository)
    kit = Kit.load(url(repository, "@main"))
    for text in ("--", "-"):
        write(repository / "skills/tea/SKILL.md", text)
        write(packed, text)
        commit(repository)
        kit.reload()
        assert kit.skills["tea"].read_resource("note.md") == "Leaves." and "packed" in kit.skills
        assert [d.location.removeprefix(url(repository)) for d in kit.diagnostics] == [
            "@main#packed.skill:1",
            "@main#skills/tea/SKILL.md:1",
        ]


def test_what_cannot_be_copied_is_reported(repository, tmp_path):
    tea = repository / "skills/tea"
    (tea / "secret.md").symlink_to(write(tmp_path / "secret.md", "SECRET"))
    (tea / "alias.md").symlink_to("note.md")
    write(tea / "model.bin", "version https://git-lfs.github.com/spec/v1\n")
    write(repository / ".gitattributes", "*.md export-ignore")
    head = commit(repository)
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{head},skills/vendored")
    git(repository, "commit", "--message=Vendor")
    kit = Kit.load(url(repository))
    assert kit.skills["tea"].resources == ("alias.md", "model.bin", "note.md")
    said = " ".join(each.message for each in kit.diagnostics)
    assert codes(kit) == ["bad-entry"] * 3 and all(w in said for w in ("submodule", "LFS", "link"))


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("@nope", 'no branch or tag "nope"'),
        ("@abc123", "7 or more digits"),
        ("@abc1234", 'no branch, tag or commit "abc1234"'),
        ("@" + "a" * 40, "no such commit"),
        ("#subdirectory=skils", 'Did you mean "skills"'),
        ("#subdirectory=*", "has no folder"),
        ("#subdirectory=--help", "has no folder"),
        ("#subdirectory=../..", "takes only subdirectory"),
        ("#egg=skills", "takes only subdirectory"),
        ("@--upload-pack=touch%20ran", "must come a branch"),
        ("@main:refs/heads/x", "must come a branch"),
        ("@", "must come a branch"),
        ("@$(touch${IFS}ran)", "no branch or tag"),
    ],
)
def test_a_bad_ref_or_folder_is_named(repository, rest, cause):
    with pytest.raises(ConfigError, match=cause):
        Kit.load(url(repository, rest))
    assert not copies()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("git+ext::sh -c true", "is no git source"),
        ("git+--upload-pack=true://x/y", "is no git source"),
        ("git+git@localhost:team/skills.git", "git\\+ssh://git@HOST/PATH"),
        ("git+ssh://git@localhost:team/skills.git", "in place of"),
        ("git+ssh://-oProxyCommand=true/x", "cannot start with"),
        ("git+ssh://%2doProxyCommand=true@localhost/x", "cannot start with"),
        ("git+file:///x\n", "line break"),
    ],
)
def test_a_url_is_never_an_option_or_a_command(source, cause):
    with pytest.raises(ConfigError, match=cause):
        remote_source(source)


def test_the_limits_count_only_the_subdirectory(repository, monkeypatch):
    write(repository / "other/big", "x" * 2000)
    commit(repository)
    monkeypatch.setattr("promptkit._base.files.MAX_SOURCE_BYTES", 1000)
    assert "tea" in Kit.load(url(repository, "#subdirectory=skills")).skills
    with pytest.raises(ConfigError, match="more than 1,000 bytes"):
        Kit.load(url(repository))


def test_the_surrounding_repository_takes_no_part(repository, tmp_path, monkeypatch):
    git(tmp_path, "init")
    git(tmp_path, "config", f"url.{tmp_path.as_uri()}/nowhere.insteadOf", repository.as_uri())
    before = sorted((tmp_path / ".git").rglob("*"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / ".git/objects"))
    assert "tea" in Kit.load(url(repository), cache="cache").skills
    assert sorted((tmp_path / ".git").rglob("*")) == before


@pytest.fixture
def private_host(repository):
    git(repository, "update-server-info")

    def answer(request):
        logins = [base64.b64encode(each).decode() for each in (b"ada:hunter2/pw", b"hunter3:")]
        if request.headers["authorization"] not in [f"Basic {login}" for login in logins]:
            return 401
        path = repository / ".git" / request.path.partition("?")[0].removeprefix("/team.git/")
        return path.read_bytes() if path.is_file() else 404

    with web_server(answer) as host:
        yield host


def test_the_users_credential_helper_is_used_and_nobody_is_asked(private_host, monkeypatch):
    asker = write(Path.home() / "ask", f"#!/bin/sh\ntouch {Path.home()}/asked\n")
    asker.chmod(0o755)
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(asker))
    with pytest.raises(ConfigError, match="without asking"):
        Kit.load(f"git+http://{private_host}/team.git")
    assert not (Path.home() / "asked").exists()
    write(Path.home() / ".gitconfig", "[credential]\nhelper = store\n")
    write(Path.home() / ".git-credentials", f"http://ada:hunter2%2Fpw@{private_host}\n")
    assert "tea" in Kit.load(f"git+http://{private_host}/team.git").skills
    assert "tea" in Kit.load(f"git+http://ada@{private_host}/team.git", cache=False).skills


@pytest.mark.parametrize("login", ["ada:hunter2%2Fpw", "hunter3"])
def test_a_password_or_a_token_is_on_no_command_line(private_host, monkeypatch, login):
    log = Path.home() / "commands"
    write(Path.home() / ".gitconfig", "[credential]\nhelper = store\n")
    script = f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("git")} "$@"\n'
    write(Path.home() / "bin/git", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.home()}/bin{os.pathsep}{os.environ['PATH']}")
    assert "tea" in Kit.load(f"git+http://{login}@{private_host}/team.git").skills
    assert "fetch" in log.read_text() and "hunter" not in log.read_text()
    assert not (Path.home() / ".git-credentials").exists()


def test_a_password_is_never_printed_logged_or_stored(private_host, cli, caplog):
    caplog.set_level("DEBUG", "promptkit")
    said = []
    for login in ("ada:hunter2%2Fpw", "ada:hunter2", "hunter2", "ada:hunter2/pw"):
        source = f"git+http://{login}@{private_host}/team.git"
        for command in (["list"], ["list", "--json"], ["lint"], ["hook", "--print-config"]):
            said += cli(*command, "--skills", source)[1:]
        said += cli("lint", source)[1:]
        for bad in (f"{source}@nope", Path(source)):
            with pytest.raises(ConfigError) as raised:
                Kit.load(bad)
            said += traceback.format_exception(raised.value)
    files = [p for p in Path(os.environ["PROMPTKIT_CACHE_DIR"]).rglob("*") if p.is_file()]
    said += [caplog.text, *map(str, files), *(str(path.read_bytes()) for path in files)]
    assert " is at " in said[0] and [text for text in said if "hunter2" in text] == []


def test_a_server_that_never_answers_is_given_up_and_git_is_ended(monkeypatch):
    monkeypatch.setattr(polled, "FETCH_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(ConfigError, match="no answer in 2 seconds"):
            Kit.load(f"git+http://127.0.0.1:{silent.getsockname()[1]}/team.git")
        silent.settimeout(20)
        connection, _ = silent.accept()
        with connection:
            connection.settimeout(20)
            assert connection.makefile("rb").read().startswith(b"GET /team.git")


@pytest.mark.parametrize("ours", ["sha1", "sha256"])
@pytest.mark.parametrize("theirs", ["sha1", "sha256"])
def test_the_servers_kind_of_hash_is_used(tmp_path, monkeypatch, ours, theirs):
    folder = write_skill(tmp_path / "team/skills", "tea").parents[2]
    git(folder, "init", f"--object-format={theirs}")
    head = commit(folder)
    monkeypatch.setenv("GIT_DEFAULT_HASH", ours)
    assert list(Kit.load(url(folder, f"@{head[:8]}#subdirectory=skills")).skills) == ["tea"]


def test_a_short_hash_needs_the_server_only_once(repository):
    source = url(repository, f"@{edit(repository, 'Two.')[:7]}#subdirectory=skills")
    Kit.load(source)
    shutil.rmtree(repository)
    assert Kit.load(source).diagnostics == ()


@pytest.fixture
def daemon(repository):
    """The repository's URL on git's own server, which follows the repository's settings."""
    port = free_port()
    options = ["--export-all", "--listen=127.0.0.1", f"--port={port}", f"--base-path={repository}"]
    server = Path(git(repository, "--exec-path"), "git-daemon")
    with subprocess.Popen([server, *options], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: is_listening(port))
        yield f"git+git://127.0.0.1:{port}/.git"
        process.kill()


def test_only_the_subdirectory_is_downloaded_or_else_a_limit_holds(repository, daemon, monkeypatch):
    write(repository / "other/big", os.urandom(300_000))
    (repository / "skills/all").symlink_to("..")
    commit(repository)
    source = f"{daemon}#subdirectory=skills/tea"
    assert "tea" in Kit.load(source, cache=False).skills
    monkeypatch.setattr(git_command, "MAX_DOWNLOAD_BYTES", 100_000)
    with pytest.raises(ConfigError, match="download has more than 100,000 bytes"):
        Kit.load(source)
    git(repository, "config", "uploadpack.allowFilter", "true")
    assert "tea" in Kit.load(source).skills
    assert "tea" in Kit.load(url(repository, "#subdirectory=skills")).skills


def test_a_server_that_filters_but_gives_no_single_file_still_serves(repository, daemon):
    git(repository, "config", "uploadpack.allowFilter", "true")
    write(Path.home() / ".gitconfig", "[protocol]\nversion = 0\n")
    assert "tea" in Kit.load(f"{daemon}#subdirectory=skills").skills


def test_a_commit_elsewhere_changes_nothing_and_is_looked_at_once(repository, cli, monkeypatch):
    source = url(repository, "#subdirectory=skills")
    kit = Kit.load(source)
    before = kit.skills
    write_skill(repository / "other", "cocoa")
    head = commit(repository)
    kit.reload()
    assert kit.skills is before and len(copies()) == 1
    monkeypatch.setattr(git_command.Git, "fetch", None)
    listed = cli("list", "--skills", source)
    assert f"is at {head}" in listed.out and "error" not in listed.err


@pytest.mark.parametrize("folder", ["linked", "chain", "chain/coffee"])
def test_links_within_the_repository_load_as_from_a_checkout(repository, folder):
    (repository / "linked").mkdir()
    (repository / "linked/coffee").symlink_to("../alias/coffee")
    (repository / "alias").symlink_to("other")
    (repository / "chain").symlink_to("linked")
    write(repository / "other/coffee/note.md", "Beans.")
    commit(repository)
    kit = Kit.load(url(repository, f"#subdirectory={folder}"))
    assert (list(kit.skills), kit.diagnostics) == (["coffee"], ())
    write(repository / "other/coffee/note.md", "Roast.")
    commit(repository)
    kit.reload()
    assert kit.skills["coffee"].read_resource("note.md") == "Roast."
