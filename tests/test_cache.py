import os
import random
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from support import SQL, starter_kit, write, write_skill

from promptkit import Kit, Skill
from promptkit._base import disk_cache as cache
from promptkit.catalog import builder, loader


def results(kit):
    ranked = [(match.name, match.score) for match in kit.skills.rank(SQL)]
    return dict(kit.skills), dict(kit.agents), kit.diagnostics, ranked, kit.build(SQL).text


def test_a_warm_start_redoes_nothing_and_gives_the_same(tmp_path, monkeypatch):
    write_skill(tmp_path / "skills", "Odd Name", "SQL: indexes", keys="x: {y: [1]}")
    cold = results(Kit.discover())
    monkeypatch.setattr(loader, "parse_file", None)
    monkeypatch.setattr(builder, "make_profile", None)
    assert results(Kit.discover()) == cold
    assert os.listdir(os.environ["PROMPTKIT_CACHE_DIR"])


@pytest.mark.parametrize("others", [[], [Skill("code", "First.")]], ids=["files", "and code"])
def test_a_start_after_an_edit_redoes_only_that_file(tmp_path, monkeypatch, others):
    for name in ("tea", "sql", "git"):
        write_skill(tmp_path / "skills", name)
    Kit.load(["skills", *others])
    write_skill(tmp_path / "skills", "sql", SQL)
    expected = results(Kit.load(["skills", *others], cache=False))
    monkeypatch.setattr(loader, "parse_file", parse := Mock(wraps=loader.parse_file))
    monkeypatch.setattr(builder, "make_profile", profile := Mock(wraps=builder.make_profile))
    assert results(Kit.load(["skills", *others])) == expected
    assert (parse.call_count, profile.call_count) == (1, 1)


def test_a_stale_cache_changes_nothing(tmp_path):
    path = write_skill(tmp_path / "skills", "tea", "Brews slow oolong.")
    before = path.stat()
    Kit.load(["skills", Skill("code", "First.")])
    write_skill(tmp_path / "skills", "tea", "Tunes slow queries")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for sources in (["skills", Skill("code", "First.")], ["skills", Skill("code", "Indexes.")]):
        assert results(Kit.load(sources)) == results(Kit.load(sources, cache=False))


def test_reloading_after_a_warm_start(tmp_path):
    write_skill(tmp_path / "skills", "tea", "Brews slow oolong.")
    Kit.discover()
    kit = Kit.discover()
    write_skill(tmp_path / "skills", "sql", "Tunes slow queries.")
    kit.reload()
    assert results(kit) == results(Kit.discover(cache=False))


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_changes_nothing(tmp_path, seed):
    expected, rng = results(starter_kit(cache=tmp_path)), random.Random(seed)
    for path in tmp_path.iterdir():
        data = bytearray(path.read_bytes())
        at = rng.randrange(len(data))
        data[at] ^= 1 << rng.randrange(8)
        path.write_bytes(data if seed % 3 else data[:at])
    assert results(starter_kit(cache=tmp_path)) == expected


def test_an_unwritable_cache_changes_nothing(tmp_path):
    blocked = write(tmp_path / "a-file", "") / "cache"
    assert results(starter_kit(cache=blocked)) == results(starter_kit(cache=False))


def test_concurrent_writers_agree(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda _: results(starter_kit(cache=tmp_path)), range(12)))
    assert found == [results(starter_kit(cache=False))] * 12
    assert not list(tmp_path.glob("*.tmp"))


def test_the_cache_is_bounded_and_deletes_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_FILES", 4)
    mine = write(tmp_path / "cache" / "mine.arrays", "")
    os.utime(write(tmp_path / "cache" / "promptkit-0.abandoned.tmp", ""), (0, 0))
    for number in range(4):
        Kit.load(write_skill(tmp_path / str(number), "tea"), cache=mine.parent)
    assert (len(list(mine.parent.iterdir())), mine.exists()) == (5, True)


def test_a_hundred_kits_all_start_warm(tmp_path, monkeypatch):
    files = [write_skill(tmp_path / str(number), "tea") for number in range(100)]
    for file in files:
        Kit.load(file)
    monkeypatch.setattr(loader, "parse_file", None)
    monkeypatch.setattr(builder, "make_profile", None)
    assert all("tea" in Kit.load(file).skills for file in files)


@pytest.mark.parametrize("largest", [1, 20_000])
def test_the_limits_hold_although_few_writes_prune(tmp_path, monkeypatch, largest):
    monkeypatch.setattr(cache, "MAX_CACHE_FILES", 100)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 600_000)
    prune, prunes, rng = cache.DiskCache._prune, [], random.Random(0)
    monkeypatch.setattr(cache.DiskCache, "_prune", lambda *given: prunes.append(prune(*given)))
    for number in range(200):
        # Each write is a new process's first.
        entry = {"data": np.zeros(rng.randrange(largest), np.uint8)}
        cache.DiskCache(tmp_path).write(str(number), entry)
        sizes = [path.stat().st_size for path in tmp_path.glob(f"*{cache.SUFFIX}")]
        assert len(sizes) <= 100 and sum(sizes) <= 600_000
    assert len(prunes) < 100 and cache.DiskCache(tmp_path).read("199")


def test_a_warm_start_ranks_by_examples_as_a_cold_one_does_and_follows_an_edit(
    tmp_path, monkeypatch
):
    def scores(**options):
        ranked = Kit.load("skills", **options).skills.rank("my parcel never arrived, 包裹")
        return [(match.name, match.score) for match in ranked]

    for example in ("Where is my parcel?", "包裹还没到"):
        write_skill(tmp_path / "skills", "late", "Tracks.", keys=f'examples: ["{example}"]')
        write_skill(tmp_path / "skills", "paid", "Refunds.", keys="examples: [It never arrived]")
        cold, filling = scores(cache=False), scores()
        with monkeypatch.context() as patched:
            patched.setattr("promptkit.matching.matcher.build_centroids", None)
            assert scores() == filling == cold != []
