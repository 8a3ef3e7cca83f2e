"""Kits that add a few skills to one library share it, and choose as if they did not."""

import gc
import os
import random
import tracemalloc
from pathlib import Path

import pytest
from support import write_skill

from promptkit import Kit, Skill
from promptkit.catalog import overlays
from promptkit.matching import tables

WORDS = """refund order parcel invoice password warranty discount delivery account payment thing
people help broken late cancel change address gift card 退款 包裹 cuenta pedido c++ the of"""


def prose(rng, length):
    return " ".join(rng.choices(WORDS.split(), k=length))


def write_random(root, name, rng):
    keys = ["", "", f"tags: [{prose(rng, 1)}]", f"triggers: [{prose(rng, 2)}]"]
    keys += [f"examples: [{prose(rng, 5)}]", "disable-model-invocation: true"]
    description = prose(rng, 6) + rng.choice([".", f". Not for {prose(rng, 2)}."])
    write_skill(root, name, description, prose(rng, rng.randrange(300)), rng.choice(keys))


def flat(sources, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlays, "FEWEST_SHARED_FILES", 10**9)
        return Kit.load(sources, cache=False, **settings)


def assert_same(kit, other, rng):
    assert (dict(kit.skills), kit.diagnostics) == (dict(other.skills), other.diagnostics)
    for query in [prose(rng, rng.randint(1, 8)) for _ in range(15)] + ["pasword", "zebra"]:
        ours, theirs = ({m.name: m.score for m in k.skills.rank(query, 99)} for k in (kit, other))
        assert ours == pytest.approx(theirs, abs=1e-5)
        assert kit.build(query).explain() == other.build(query).explain()


@pytest.mark.parametrize("seed", range(4))
def test_an_overlay_scores_as_one_library_does_and_follows_edits(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "_LEAST_DENSE_FREQUENCY", 20)
    rng, settings = random.Random(seed), {"tag_weight": seed / 2}
    for number in range(30):
        write_random(tmp_path / "shared", f"s{number}", rng)
    for name in ("s3", "own"):
        write_random(tmp_path / "tenant", name, rng)
    Kit.load("shared")
    sources = ["tenant", Skill("code", prose(rng, 5)), "shared"]
    kit = Kit.load(sources, **settings)
    assert kit.skills["s1"] is Kit.load(["tenant", "shared"]).skills["s1"]
    assert_same(kit, flat(sources, **settings), rng)
    write_random(tmp_path / "shared", "s1", rng)
    write_random(tmp_path / "tenant", "s2", rng)
    kit.reload()
    assert_same(kit, flat(sources, **settings), rng)


def test_an_overlay_costs_a_fraction_of_the_library_and_shows_no_other_tenant(tmp_path):
    rng, cache = random.Random(0), Path(os.environ["PROMPTKIT_CACHE_DIR"])
    for number in range(30):
        body = " ".join(f"word{rng.randrange(3000)}" for _ in range(1000))
        write_skill(tmp_path / "shared", f"s{number}", body=body)

    def load(tenant):
        write_skill(tmp_path / tenant, tenant, f"Sells {tenant}.")
        tracemalloc.start()
        kit = Kit.load([tenant, "shared"])
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return kit, held, sorted(cache.iterdir())

    (_, whole, entries), _, (kit, held, later_entries) = map(load, ["tea", "rice", "soap"])
    assert held < whole / 8 and later_entries == entries
    assert [match.name for match in kit.skills.rank("tea rice soap")] == ["soap"]


def test_an_overlay_may_have_nothing_to_match(tmp_path):
    for number in range(30):
        write_skill(tmp_path / "shared", f"s{number}", keys="disable-model-invocation: true")
    (tmp_path / "tenant").mkdir()
    Kit.load("shared")
    assert Kit.load(["tenant", "shared"]).inject("do things") == ""
