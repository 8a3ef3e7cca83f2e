"""Embedding functions that fail, and the vectors that kits keep on disk."""

import os
import random
import time
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
from support import DOCKER, GIT, SQL, three_skills

from promptkit import Kit, Skill
from promptkit.kit import engine_of
from promptkit.matching import semantic, vector_cache


class Service:
    cache_key = "service"

    def __init__(self):
        self.texts, self.trouble = [], None

    def __call__(self, texts):
        self.texts += texts
        if self.trouble:
            return self.trouble()
        return [np.random.default_rng(crc32(text.encode())).normal(size=32) for text in texts]


def refuse():
    raise ConnectionError("down")


def scores(kit, query=SQL):
    return [(match.name, match.score) for match in kit.skills.rank(query)]


@pytest.mark.parametrize("trouble", [refuse, lambda: None, lambda: [[1.0, 2.0]]])
def test_words_serve_during_an_outage_which_is_logged_once(caplog, trouble):
    kit, by_words = Kit.load(three_skills(), semantic=(service := Service())), three_skills()
    service.trouble = trouble
    for query in (SQL, DOCKER):
        assert scores(kit, query) == scores(Kit.load(by_words), query) != []
    assert len(caplog.records) == 1
    service.trouble = None
    assert scores(kit) == scores(Kit.load(by_words, semantic=Service()))


def test_a_service_that_times_out_is_left_alone_for_a_while(monkeypatch):
    monkeypatch.setattr(semantic, "_SLOW_FAILURE_SECONDS", 0.001)
    kit = Kit.load(three_skills(), semantic=(service := Service()))
    service.texts, service.trouble = [], lambda: time.sleep(0.002) or refuse()
    assert all(kit.inject(query) for query in (SQL, DOCKER, GIT))
    assert len(service.texts) == 1


def test_kits_share_vectors_on_disk_and_keep_none_twice():
    Kit.load([*three_skills(), Skill("tea", "Brews.")], semantic=Service())
    kit = Kit.load([*three_skills(), Skill("tax", "Files.")], semantic=(service := Service()))
    assert len(service.texts) == 2
    assert engine_of(kit).catalog.skills.matcher._semantic._embedder._vectors == {}


@pytest.mark.parametrize("seed", range(12))
def test_damaged_vectors_change_nothing(seed):
    expected, rng = scores(Kit.load(three_skills(), semantic=Service())), random.Random(seed)
    [path] = Path(os.environ["PROMPTKIT_CACHE_DIR"]).glob("*.arrays")
    data = bytearray(path.read_bytes())
    for _ in range(20):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    path.write_bytes([data, data[: len(data) // 2], data[::-1]][seed % 3])
    assert scores(Kit.load(three_skills(), semantic=Service())) == expected


def test_the_oldest_vectors_make_room(monkeypatch):
    Kit.load(Skill("old", "The first."), semantic=Service())
    monkeypatch.setattr(vector_cache, "MAX_VECTORS", 2)
    Kit.load(Skill("new", "The second."), semantic=Service())
    Kit.load(Skill("old", "The first."), semantic=(service := Service()))
    assert "The first." in service.texts
