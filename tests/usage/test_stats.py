import json
import tracemalloc

from support import DOCKER, SQL, write_skill

from promptkit import Kit, Skill, UsageLog
from promptkit.usage.stats import read_stats


def test_stats_count_and_survive_a_torn_line(cli, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "word " * 500)
    write_skill(tmp_path / "skills", "docker", DOCKER)
    kit = Kit.discover(budget=200, observers=[UsageLog("log")])
    tokens = sum(kit.build(query).tokens for query in (SQL, SQL, "hello"))
    with open("log", "ab") as log:
        log.write(b'[1]\n{"version": 1, "skills": ["\xe4')
    stats = json.loads(cli("stats", "log", "--json").out)
    assert (stats["requests"], stats["tokens"], stats["skipped_lines"]) == (3, tokens, 2)
    assert stats["fired"] == stats["reduced"] == {"sql": 2}
    assert "Skills that never fired: docker" in cli("stats", "log").out


def test_memory_does_not_grow_with_the_log(tmp_path):
    Kit.load(observers=[UsageLog("log")]).inject("x")
    (tmp_path / "log").write_bytes((tmp_path / "log").read_bytes() * 20_000)
    tracemalloc.start()
    with open("log", "rb") as log:
        assert read_stats(log).requests == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_stats_split_a_skill_by_version(cli):
    for version in ("1", "2", "2"):
        Kit.load(Skill("sql", SQL, version=version), observers=[UsageLog("log")]).build(SQL)
    stats = json.loads(cli("stats", "log", "--by-version", "--json").out)
    assert {name.split()[0]: count for name, count in stats["fired"].items()} == {
        "sql@1": 1,
        "sql@2": 2,
    }
