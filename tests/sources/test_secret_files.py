"""Neither the file tools nor a skill's resources give a model a secret."""

import pytest
from support import write, write_skill

from promptkit import ConfigError, Kit, SkillTools
from promptkit.subagents import file_tools

KEY = "-----BEGIN PRIVATE KEY-----\\nHUSHxxxxxxxxxxxxxxxx\\n-----END PRIVATE KEY-----"
SECRETS = {
    "config/PROD.ENV": "HUSH",
    "tls/site.key": "HUSH",
    "config/secrets.yaml": "HUSH",
    "secrets/database": "HUSH",
    "account.json": f'{{"private_key": "{KEY}"}}',
    "local.toml": "HUSH",
    "private/notes.md": "HUSH",
    "config/mine.txt": "HUSH",
    "build/credentials.json": "HUSH",
}
ORDINARY = {
    "app.env.example": "TOKEN=",
    "secrets/manager.py": "pass",
    "references/secrets.md": "A key starts -----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg...",
    "config/local.toml": "kept = true",
    "build/report.txt": "Built.",
}


@pytest.fixture
def folder(tmp_path):
    folder = write_skill(tmp_path / "skills", "tea").parent
    write(tmp_path / ".git/HEAD", "")
    write(tmp_path / ".gitignore", b"# caf\xe9\n!\nlocal.toml\r\nprivate/\nbuild/\n")
    write(folder / "config/.gitignore", "mine.txt\n!local.toml")
    for name, text in (SECRETS | ORDINARY).items():
        write(folder / name, text)
    (folder / "link.md").symlink_to("local.toml")
    return folder


def test_the_file_tools_keep_secrets_back(folder):
    write(folder / ".env.local", "HUSH")
    write(folder / "vendored/.git/config", "HUSH")
    (folder / ".env").symlink_to(write(folder / "stages/live", "TOKEN=1"))
    read, grep, glob = file_tools(folder)
    for name in (*SECRETS, "link.md", ".env", ".env.local", "vendored/.git/config"):
        with pytest.raises(ConfigError, match="secret"):
            read(name)
        assert "HUSH" not in grep("HUSH", name) + grep("HUSH", str((folder / name).parent))
    assert glob("*.toml") == "config/local.toml"
    assert all(read(name) for name in ORDINARY)


def test_the_skill_tools_keep_secrets_back(folder):
    tools = SkillTools(Kit.load("skills"))
    for name in (*SECRETS, "link.md"):
        with pytest.raises(ConfigError, match="secret"):
            tools.read_skill_file("tea", name)
    assert {name: tools.read_skill_file("tea", name) for name in ORDINARY} == ORDINARY


@pytest.mark.parametrize("pattern", ["skills/", "skills/*", "*"])
def test_a_skill_that_git_ignores_as_a_whole_keeps_its_files(folder, tmp_path, pattern):
    write(tmp_path / ".gitignore", pattern)
    assert Kit.load("skills").skills["tea"].read_resource("secrets/manager.py") == "pass"
    assert file_tools(folder)[0]("secrets/manager.py") == "1\tpass"
