"""Keep the slow steps of loading, parsing and profiling, on disk by the content of each file."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from promptkit.assets.frontmatter import Note
from promptkit.assets.parsing import ParsedFile
from promptkit.cache import DiskCache
from promptkit.matching.profile import Profile


class Stored(NamedTuple):
    parses: Mapping[str, ParsedFile]
    profiles: Mapping[str, Profile]


def read_stored(cache: DiskCache, key: str) -> Stored:
    arrays = cache.read(key)
    if not arrays:
        return Stored({}, {})
    parses, sizes = json.loads(arrays["listing"].tobytes())
    terms, counts, pairs = arrays["terms"], arrays["counts"], arrays["pairs"]
    profiles, term_at, pair_at = {}, 0, 0
    for name, term_count, pair_count, spellings in sizes:
        own_terms, own_pairs = (
            slice(term_at, term_at + term_count),
            slice(pair_at, pair_at + pair_count),
        )
        profiles[name] = Profile(terms[own_terms], counts[own_terms], pairs[own_pairs], spellings)
        term_at, pair_at = own_terms.stop, own_pairs.stop
    return Stored(
        {
            content: ParsedFile(fields, body_start, key_lines, [Note(*note) for note in notes])
            for content, (fields, body_start, key_lines, notes) in parses.items()
        },
        profiles,
    )


def write_stored(cache: DiskCache, key: str, stored: Stored) -> None:
    if not stored.profiles:
        return
    sizes = [(name, len(p.terms), len(p.pairs), p.spellings) for name, p in stored.profiles.items()]
    arrays = {
        part: np.concatenate([getattr(profile, part) for profile in stored.profiles.values()])
        for part in ("terms", "counts", "pairs")
    }
    listing = json.dumps([stored.parses, sizes]).encode()
    cache.write(key, {"listing": np.frombuffer(listing, np.uint8), **arrays})
